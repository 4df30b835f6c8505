"""The `tune` job."""

import os
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost as xgb
from matplotlib.image import imread

import sparkml_axnn as sa
from sparkml_axnn.config import load_config
from sparkml_axnn.engine import rows_of
from sparkml_axnn.examples.split import TEST, Splitter
from sparkml_axnn.tuning import job, judging
from tests.books import config, to_spark, with_sample, write_config

GRID = {"method": "grid", "space": {"max_depth": [1, 3], "learning_rate": [0.02, 0.3]}}
TIMES = ["seconds", "finished_at"]


@pytest.mark.parametrize(("metric", "pick"), [("auc", max), ("ks", max), ("log_loss", min), ("mse", min)])
def test_each_trial_scores_as_train_would_and_the_best_wins(book, metric, pick):
    tuned = sa.tune(book, config(tuning=GRID | {"metric": metric}))
    models = [
        sa.train(book, config(model={"max_depth": depth, "learning_rate": rate}))
        for depth in (1, 3)
        for rate in (0.02, 0.3)
    ]
    values = [model.metrics["validation"][{"mse": "brier"}.get(metric, metric)] for model in models]
    np.testing.assert_allclose(tuned.trials()["value"], values, rtol=1e-12)
    best = values.index(pick(values))
    assert list(tuned.trials()["status"] == "winner") == [number == best for number in range(4)]
    assert (tuned.model_id, tuned.metrics) == (models[best].model_id, models[best].metrics)


def test_the_command_saves_trials_plots_and_a_config_that_train_accepts(cli, book, tmp_path):
    book.to_csv(tmp_path / "loans.csv", index=False)
    settings = config(data={"path": str(tmp_path / "loans.csv")}, tuning={"method": "hyperband", "min_budget": 10})
    result = cli("tune", write_config(tmp_path, settings), "--out", tmp_path / "tuned")
    assert result.status == 0, result.err
    assert "layout side_by_side: 2 at a time" in result.err
    assert "6 of 6 done" in result.err
    assert list(pd.read_csv(tmp_path / "tuned" / "trials.csv")["budget"]) == [10, 10, 10, 30, 30, 30]
    assert all(
        imread(tmp_path / "tuned" / f"search_{name}.png")[..., :3].std() > 0.03 for name in ("progress", "settings")
    )
    assert cli("train", tmp_path / "tuned" / "winner.yaml", "--out", tmp_path / "again").status == 0
    assert sa.load(tmp_path / "again").model_id == sa.load(tmp_path / "tuned").model_id
    assert not (tmp_path / "tuned.search").exists()


def test_one_worker_two_side_by_side_and_gangs_run_the_same_trials(spark, book):
    settings = config(tuning={"method": "lhs", "trials": 4}) | {"model": {"kind": "random_forest", "n_estimators": 3}}
    alone, loans = sa.tune(book, settings), to_spark(spark, book).repartition(5)
    for layout in ("side_by_side", "gang"):
        tuned = sa.tune(
            loans, settings | {"compute": {"workers": 2}, "tuning": settings["tuning"] | {"layout": layout}}
        )
        assert (tuned.manifest["tuning"]["layout"], tuned.model_id) == (layout, alone.model_id)
        pd.testing.assert_frame_equal(tuned.trials().drop(columns=TIMES), alone.trials().drop(columns=TIMES))


def test_rows_too_large_to_copy_are_cross_validated_by_gangs(spark, book, monkeypatch):
    settings = config(tuning={"method": "grid", "folds": 2, "space": {"max_depth": [3]}}) | {"model": {"kind": "cart"}}
    alone = sa.tune(book, settings)
    monkeypatch.setattr(job, "SIDE_BY_SIDE_BYTES", 1000)
    tuned = sa.tune(to_spark(spark, book), settings | {"compute": {"workers": 2}})
    assert tuned.manifest["tuning"]["layout"] == "gang"
    assert tuned.trials()["value"][0] == pytest.approx(alone.trials()["value"][0])


@pytest.mark.parametrize("kind", ["logistic", "cart", "ffnn", "gamnet", "xnn", "axnn"])
def test_every_kind_tunes_over_its_default_space(book, kind):
    quick = {"steps": 20} | ({"main_rounds": 1, "interaction_rounds": 1, "refit_steps": 0} if kind == "axnn" else {})
    model = {"kind": kind} | (quick if "nn" in kind or kind == "gamnet" else {})
    tuned = sa.tune(
        book, config(tuning={"method": "random", "trials": 2}, reasons={"reference_rows": 10}) | {"model": model}
    )
    assert tuned.trials()["value"].nunique() == 2
    assert tuned.metrics["validation"]["log_loss"] == pytest.approx(tuned.trials()["value"].min())


@pytest.mark.parametrize("folds", [None, 3])
def test_no_trial_depends_on_the_test_rows(book, folds):
    rows, settings = with_sample(book), config(split={"column": "sample"}, tuning=GRID | {"folds": folds})
    spoilt = rows.assign(bad=rows["bad"].mask(rows["sample"] == "TEST ", 1 - rows["bad"]))
    honest, other = (sa.tune(own, settings) for own in (rows, spoilt))
    pd.testing.assert_frame_equal(honest.trials().drop(columns=TIMES), other.trials().drop(columns=TIMES))
    assert honest.metrics["test"]["auc"] == pytest.approx(1 - other.metrics["test"]["auc"])


def test_folds_keep_a_borrowers_rows_together_so_that_memory_is_not_rewarded():
    rng = np.random.default_rng(0)
    borrowers = pd.DataFrame(
        {"borrower": np.arange(300), "x": rng.random(300), "z": rng.random(300), "bad": rng.integers(0, 2, 300)}
    )
    rows = borrowers.loc[borrowers.index.repeat(8)].assign(loan=np.arange(2400))
    data, model = {"target": "bad", "id": "loan", "features": ["x", "z"]}, {"kind": "cart", "min_samples_leaf": 1}
    tuning = {"method": "grid", "folds": 4, "metric": "auc", "space": {"max_depth": [30]}}
    settings = {"data": data, "model": model, "tuning": tuning}
    by_loan, by_borrower = (sa.tune(rows, settings | {"split": split}) for split in ({}, {"by": "borrower"}))
    named = {
        "data": {"target": "bad", "id": "loan"},
        "split": {"column": "part"},
        "tuning": tuning | {"by": "borrower"},
    }
    by_column = sa.tune(rows.assign(part="train"), settings | named)
    assert (by_column.features, by_column.trials()["value"][0]) == (["x", "z"], pytest.approx(0.5, abs=0.1))
    assert by_loan.trials()["value"][0] > 0.95
    assert by_borrower.trials()["value"][0] == pytest.approx(0.5, abs=0.1)


def test_a_cross_validated_value_is_the_mean_of_models_trained_on_each_fold(book):
    settings = config(tuning={"method": "grid", "folds": 3, "space": {"max_depth": [3]}}) | {"model": {"kind": "cart"}}
    loaded, rows = load_config(settings), rows_of(book)
    splitter = judging.FoldSplitter.around(Splitter.of(loaded, rows, []), loaded, rows, [])
    parts = splitter.parts(pa.RecordBatch.from_pandas(book))
    folds, values = np.unique(parts[parts != TEST], return_counts=True), []
    assert np.ptp(folds[1]) < 120
    for fold in folds[0]:
        named = book.assign(part=np.select([parts == TEST, parts == fold], ["test", "validation"], "train"))
        model = sa.train(named, config(split={"column": "part"}) | {"model": {"kind": "cart", "max_depth": 3}})
        values.append(model.metrics["validation"]["log_loss"])
    assert sa.tune(book, settings).trials()["value"][0] == pytest.approx(np.mean(values))


def test_rows_are_binned_once_and_repeated_settings_are_fitted_once(book, monkeypatch):
    binnings, fits = (Mock(wraps=getattr(xgb, name)) for name in ("QuantileDMatrix", "train"))
    monkeypatch.setattr(xgb, "QuantileDMatrix", binnings)
    monkeypatch.setattr(xgb, "train", fits)
    tuned = sa.tune(book, config(tuning={"method": "random", "trials": 12, "space": {"max_depth": [1, 2, 3]}}))
    assert len(tuned.trials()) == 12
    assert (binnings.call_count, fits.call_count) == (1 + 1, 3 + 1)  # for the search and the winner


def test_a_failed_trial_is_recorded_and_the_search_goes_on(spark, book):
    def settings(counts):
        return config(tuning={"method": "grid", "space": {"max_features": counts}}) | {
            "model": {"kind": "random_forest", "n_estimators": 2}
        }

    for frame in (book, to_spark(spark, book)):
        trials = sa.tune(frame, settings([50, 2])).trials()
        assert list(trials["status"]) == ["failed", "winner"]
        assert "only 7 features" in trials["error"][0]
    with pytest.raises(sa.InputError, match=r"All 2 trials failed.*only 7 features"):
        sa.tune(book, settings([50, 60]))


def test_a_time_budget_ends_the_search_with_the_best_so_far(book):
    tuned = sa.tune(book, config(tuning={"method": "random", "trials": 5000, "max_minutes": 1e-6}))
    assert list(tuned.trials()["status"]) == ["winner"]


def test_a_hyperband_that_runs_out_of_time_still_trains_on_the_whole_budget(book):
    tuned = sa.tune(book, config(tuning={"method": "hyperband", "max_minutes": 1e-6}))
    assert (tuned.trials()["budget"][0], tuned.config.model.n_estimators, tuned.config.model.learning_rate) == (
        1,
        30,
        0.2,
    )


def test_a_short_trials_rounds_are_scaled_to_the_winners_smaller_steps(book):
    tuning = {"method": "hyperband", "max_minutes": 1e-6, "folds": 2, "space": {"max_depth": [2, 3]}}
    tuned = sa.tune(book, config(model={"learning_rate": 0.05}, split={"validation": 0}, tuning=tuning))
    assert tuned.trials()[["budget", "rounds"]].iloc[0].tolist() == [1, 1]  # at a rate of 0.4
    assert (tuned.config.model.n_estimators, tuned.config.model.learning_rate) == (8, 0.05)


def test_with_folds_and_no_validation_rows_the_winner_runs_its_folds_rounds(book):
    model, tuning = (
        {"n_estimators": 300, "early_stopping_rounds": 5},
        {"method": "grid", "folds": 2, "space": {"max_depth": [3]}},
    )
    tuned = sa.tune(book, config(model=model, split={"validation": 0}, tuning=tuning))
    assert tuned.manifest["training"]["rounds"] == round(tuned.trials()["rounds"][0]) < 100


def test_the_winners_config_follows_a_revision(book, tmp_path):
    sa.tune(book, config(tuning=GRID)).revise({"reasons": {"top": 1}}).save(tmp_path / "m")
    assert sa.train(book, tmp_path / "m" / "winner.yaml").model_id == sa.load(tmp_path / "m").model_id


def interrupted(monkeypatch, after):
    fits, real = [], judging.Judge.metrics

    def metrics(*arguments):
        if len(fits) == after:
            raise KeyboardInterrupt
        fits.append(1)
        return real(*arguments)

    monkeypatch.setattr(judging.Judge, "metrics", metrics)
    return fits


@pytest.mark.parametrize("tuning", [{"method": "tpe", "trials": 9}, {"method": "hyperband", "min_budget": 10}])
def test_a_search_resumes_to_the_same_end_but_not_on_other_data_or_another_space(book, tmp_path, tuning):
    settings, journal = config(tuning=tuning), tmp_path / "journal"
    whole = sa.tune(book, settings).trials()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        interrupted(patch, 4)
        sa.tune(book, settings, journal=journal)
    (journal / "trial-3.json").write_text('{"number": 3, "po')
    flipped = book.assign(bad=book["bad"].mask(book.index < 20, 1 - book["bad"]))
    for rows, changed, message in (
        (flipped, settings, "its 'data'"),
        (book, config(tuning=tuning | {"space": {"max_depth": [1, 2]}}), "its 'space'"),
        (book, settings | {"seed": 1}, "its 'seed'"),
    ):
        with pytest.raises(sa.InputError, match=message):
            sa.tune(rows, changed, journal=journal)
    with pytest.MonkeyPatch.context() as patch:
        fits = interrupted(patch, None)
        resumed = sa.tune(book.sample(frac=1, random_state=0), settings, journal=journal).trials()
    assert len(fits) == len(whole) - 3
    pd.testing.assert_frame_equal(resumed.drop(columns=TIMES), whole.drop(columns=TIMES))
    assert not journal.exists()


def test_a_killed_command_resumes(cli, book, tmp_path):
    book.to_parquet(tmp_path / "loans.parquet")
    settings = write_config(
        tmp_path, config(data={"path": str(tmp_path / "loans.parquet")}, tuning={"method": "sobol", "trials": 24})
    )
    arguments, journal = ["tune", str(settings), "--out", str(tmp_path / "m")], tmp_path / "m.search"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_GATEWAY")}
    command = [sys.executable, "-m", "sparkml_axnn", *arguments, "--conf", "spark.driver.memory=1g"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        while len(list(journal.glob("trial-*"))) < 3 and process.poll() is None:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    finished = {path.stem for path in journal.glob("trial-*") if path.read_text().endswith("}")}
    result = cli(*arguments)
    assert f"Resuming after {len(finished)} finished trials" in result.err
    assert {f"trial-{number}" for number in range(24) if f"Trial {number}:" not in result.err} == finished
    assert len(sa.load(tmp_path / "m").trials()) == 24


def test_what_cannot_be_searched_is_refused(book, model, tmp_path):
    with pytest.raises(sa.InputError, match="validation split has too few rows"):
        sa.tune(book, config(split={"validation": 0}, tuning=GRID))
    (tmp_path / "notes.txt").touch()
    with pytest.raises(sa.InputError, match="is not a search's journal"):
        sa.tune(book, config(tuning=GRID), journal=tmp_path)
    with pytest.raises(sa.InputError, match="Only a model that `tune` made"):
        model.trials()


def test_train_says_that_it_leaves_a_tuning_section_aside(book, model, caplog):
    assert sa.train(book, config(tuning=GRID)).model_id == model.model_id
    assert "`tuning` section is for `tune`" in caplog.text
