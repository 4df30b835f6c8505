"""Contributions of 100,000 rows on one thread, from a fitted booster to an array: parsing and tables included."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import shap
import xgboost as xgb
from threadpoolctl import threadpool_limits

from benchmarks import workload
from benchmarks.peers.woodelf_calls import WOODELF_CALLS
from benchmarks.processes import timed
from sparkml_axnn.predictor import Reference
from sparkml_axnn.trees.explainer import TreeExplainer
from sparkml_axnn.trees.xgboost_format import parse_booster

N_ROWS = 100_000
_SLOW_PEER_ROWS = {"pred_contribs": 2000, "shap": 50}


def ours(booster: xgb.Booster, rows: pd.DataFrame, reference: pd.DataFrame | None) -> np.ndarray:
    ensemble = parse_booster(booster.save_raw("json")).ensemble
    frozen = None if reference is None else Reference(reference.to_numpy(), np.ones(len(reference)))
    return TreeExplainer(ensemble, np.arange(rows.shape[1]), frozen).contributions(rows.to_numpy())


def fastest_woodelf(booster: xgb.Booster, rows: pd.DataFrame, reference: pd.DataFrame | None) -> str:
    """Which of its entry points is faster, on a tenth of the trees."""
    sample = booster[::10]
    return min(WOODELF_CALLS, key=lambda name: timed(partial(WOODELF_CALLS[name], sample, rows, reference))[0])


def slow_peers(booster: xgb.Booster, reference: pd.DataFrame | None) -> dict[str, Callable]:
    """Each starts its peer, and returns a function of the rows."""

    def start_shap() -> Callable:
        background = None if reference is None else shap.maskers.Independent(reference, max_samples=len(reference))
        return partial(shap.TreeExplainer(booster, background).shap_values, check_additivity=False)

    def start_xgboost() -> Callable:
        return lambda rows: booster.predict(xgb.DMatrix(rows, nthread=1), pred_contribs=True)[:, :-1]

    return {"shap": start_shap} | ({"pred_contribs": start_xgboost} if reference is None else {})


def rows_apart(theirs: np.ndarray, expected: np.ndarray) -> int:
    return int(np.sum(np.abs(theirs - expected).max(axis=1) > 1e-5))


def compare(depth: int, reference: pd.DataFrame | None) -> dict:
    booster, rows = workload.booster(depth), workload.loans(N_ROWS, seed=1)[workload.FEATURES]
    booster.set_param({"nthread": 1})
    ours(booster, rows.head(100), reference)  # Loading compiled code, like importing a peer, is not timed.
    runs = [timed(partial(ours, booster, rows, reference)) for _ in range(3)]
    our_seconds, expected = float(np.median([seconds for seconds, _ in runs])), runs[0][1]

    entry = fastest_woodelf(booster, rows, reference)
    seconds, values = timed(partial(WOODELF_CALLS[entry], booster, rows, reference))
    peers, differences = {"Woodelf": seconds}, {"Woodelf": rows_apart(values, expected)}
    for name, start in slow_peers(booster, reference).items():
        count = _SLOW_PEER_ROWS["pred_contribs" if reference is None else name]
        start_up, explain = timed(start)
        seconds, values = timed(partial(explain, rows.head(count)))
        peers[name], differences[name] = start_up + seconds * N_ROWS / count, rows_apart(values, expected[:count])
    return {
        "depth": depth,
        "reference": "tree_path" if reference is None else f"{len(reference):,} rows",
        "ours, s": our_seconds,
        **{f"{name}, s": peers.get(name) for name in ("Woodelf", "pred_contribs", "shap")},
        "XGBoost's predict, s": timed(partial(booster.inplace_predict, rows))[0],
        "ratio to fastest": min(peers.values()) / our_seconds,
        "Woodelf entry": entry,
        "rows apart from ours by 1e-5": ", ".join(f"{name} {value}" for name, value in differences.items()),
    }


def run(depths: list[int]) -> list[dict]:
    for depth in depths:
        workload.booster(depth)
    with threadpool_limits(1):
        return [compare(depth, reference) for depth in depths for reference in (None, workload.reference())]
