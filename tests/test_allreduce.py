"""Networks on two Spark workers. `make test-horovod` runs the cases that need Horovod."""

import numpy as np
import pandas as pd
import psutil
import pytest

import sparkml_axnn as sa
from sparkml_axnn.engine import rows_of
from sparkml_axnn.engine.allreduce import joined
from sparkml_axnn.examples.encoded import encoded_examples
from tests.books import config, make_book, to_spark
from tests.test_networks import QUICK

ALLREDUCES = ["builtin", pytest.param("horovod", marks=pytest.mark.horovod)]
MODELS = [QUICK, {"kind": "ffnn", "steps": 2000}]


def in_a_gang(spark, work):
    with rows_of(spark.range(10)).dealt(2, ["id"]) as rows:
        return rows.gang(work)


@pytest.mark.parametrize("allreduce", ALLREDUCES)
def test_a_team_sums_arrays_and_notices_different_weights(spark, allreduce):
    def work(_, worker):
        with joined(worker, allreduce) as team:
            team.check_agreement("abc123")
            with pytest.raises(sa.QualityError, match="different weights"):
                team.check_agreement(f"abc12{team.rank}")
            hosts = {link.laddr.ip for link in psutil.Process().net_connections() if link.status == "LISTEN"}
            return team.allreduce, hosts, team.total(np.full((2, 3), team.rank + 1 + 1e-12))

    name, hosts, total = in_a_gang(spark, work)
    assert name == allreduce
    assert allreduce == "builtin" or hosts == {"127.0.0.1"}  # XGBoost's own workers cannot be told where to listen.
    np.testing.assert_allclose(total, np.full((2, 3), 3 + 2e-12), rtol=1e-15)


@pytest.mark.parametrize("allreduce", ALLREDUCES)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["kind"])
def test_two_workers_reach_one_workers_loss(spark, model, allreduce):
    loans, settings = make_book(12_000), config() | {"model": model}
    together = sa.train(to_spark(spark, loans), settings | {"compute": {"workers": 2, "allreduce": allreduce}})
    assert (together.manifest["training"]["workers"], together.manifest["training"]["allreduce"]) == (2, allreduce)
    alone = sa.train(loans, settings)
    assert together.metrics["test"]["log_loss"] == pytest.approx(alone.metrics["test"]["log_loss"], rel=0.02)


@pytest.mark.horovod
def test_auto_picks_horovod_and_it_gives_the_builtin_model(spark, book):
    auto, builtin = (
        sa.train(to_spark(spark, book), config(compute={"workers": 2, "allreduce": choice}) | {"model": MODELS[1]})
        for choice in ("auto", "builtin")
    )
    assert auto.manifest["training"]["allreduce"] == "horovod"
    assert auto.model_id == builtin.model_id


def test_a_worker_with_no_rows_keeps_step(spark):
    rows = pd.DataFrame({"x": [1.0, 3] * 8, "y": [3.0, 5] * 8, "part": ["train"] * 12 + ["validation"] * 4})
    settings = {"data": {"target": "y", "task": "regression"}, "split": {"column": "part"}, "compute": {"workers": 2}}
    loans = to_spark(spark, rows)
    model = sa.train(loans, settings | {"model": {"kind": "gamnet", "steps": 2000, "l2": 0}})
    np.testing.assert_allclose(model.score(rows)["score"], rows["y"], atol=0.01)
    with encoded_examples(rows_of(loans), model.config, model.bundle.encoder, None, 2) as examples:
        assert "0" in examples.gang(lambda batches, worker: worker.gather(str(sum(map(len, batches)))))


def test_horovod_is_refused_where_it_cannot_be_used(book):
    with pytest.raises(sa.InputError, match="horovod is for networks"):
        sa.train(book, config(compute={"allreduce": "horovod"}))
    with pytest.raises(sa.InputError, match="does not have Horovod"):
        sa.train(book, config(compute={"allreduce": "horovod"}) | {"model": MODELS[1]})
