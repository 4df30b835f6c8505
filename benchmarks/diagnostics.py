"""Diagnostics of 100,000 rows and 54 features on the margin, on one thread: whole calls on a pandas frame."""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import xgboost as xgb
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits
from woodelf.pdp import woodelf_pdp, woodelf_pdp_joint

import sparkml_axnn as sa
from benchmarks import workload
from benchmarks.contributions import N_ROWS
from benchmarks.processes import timed
from sparkml_axnn.engine import local

_CALLS = {
    "PDP of all features, 20 points": partial(sa.partial_dependence, grid=20),
    "H for all 1,431 pairs, 10 points": partial(sa.h_statistics, grid=10),
    "Permutation importance, one repeat": partial(sa.permutation_importance, repeats=1),
}
_BRUTE_ROWS = (N_ROWS, 2000, N_ROWS)  # for each call; the time is scaled from there


def _ours(call, model: sa.Model, rows) -> float:
    call(model, rows.head(1000))  # Loading compiled code, like importing a peer, is not timed.
    return float(np.median([timed(partial(call, model, rows))[0] for _ in range(3)]))


@contextmanager
def _one_thread():
    with threadpool_limits(1), patch.object(local, "cores", lambda: 1):
        yield


def run_trees() -> list[dict]:
    """Woodelf has two algorithms for each job, and the faster counts. It is spared H's own sums."""
    rows, fitted, table = workload.loans(N_ROWS, seed=1), xgb.XGBClassifier(), []
    fitted.load_model(workload.booster(6).save_raw())
    fitted.set_params(n_jobs=1)
    inputs, config = rows[workload.FEATURES], {"data": {"target": "bad"}, "import": {"predicts": "bad"}}
    model = sa.import_model(fitted, rows, config)
    weighted = sa.import_model(fitted, rows.assign(w=1), config | {"data": {"target": "bad", "weight": "w"}})
    peers = [
        ("woodelf_pdp", [partial(woodelf_pdp, fitted, inputs, 20, use_woodelfhd=way) for way in (True, False)]),
        (
            "woodelf_pdp_joint",
            [partial(woodelf_pdp_joint, fitted, inputs, 10, use_woodelfhd=way) for way in (True, False)],
        ),
        (
            "scikit-learn",
            [partial(permutation_importance, fitted, inputs, rows["bad"], scoring="roc_auc", n_repeats=1)],
        ),
    ]
    with _one_thread():
        for (work, call), (name, ways) in zip(_CALLS.items(), peers, strict=True):
            ours, theirs = _ours(call, model, rows), min(timed(way)[0] for way in ways)
            uneven = _ours(call, weighted, rows.assign(w=np.random.default_rng(0).random(N_ROWS)))
            table.append(
                {
                    "work": work,
                    "ours, s": ours,
                    "peer": name,
                    "peer, s": theirs,
                    "ratio": theirs / ours,
                    "ours with a weight for each row, s": uneven,
                }
            )
    return table


def run_axnn() -> list[dict]:
    folder, rows, table = workload.WORK / "axnn", workload.loans(N_ROWS, seed=1), []
    if not folder.exists():
        sa.train(
            workload.loans(workload.TRAINING_ROWS, seed=0), {"data": {"target": "bad"}, "model": {"kind": "axnn"}}
        ).save(folder)
    model = sa.load(folder)
    with _one_thread():
        for (work, call), count in zip(_CALLS.items(), _BRUTE_ROWS, strict=True):
            ours, brute = _ours(call, model, rows), timed(partial(call, model, rows.head(count), method="brute"))[0]
            table.append(
                {
                    "work": work,
                    "ours, s": ours,
                    "brute force, s": brute * N_ROWS / count,
                    "ratio": brute * N_ROWS / count / ours,
                }
            )
    return table
