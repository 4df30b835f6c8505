"""Contributions of 100,000 rows on one thread, for a forest of 100 trees of depth 14.

The peers would take hours, so each runs a few of the trees, and its time is scaled by the count of leaves.
Woodelf gets all the rows, since its cost for each falls as they grow.
"""

import json
from functools import partial

import pandas as pd
import xgboost as xgb
from threadpoolctl import threadpool_limits

from benchmarks import workload
from benchmarks.contributions import N_ROWS, ours, rows_apart, slow_peers
from benchmarks.peers.woodelf_calls import explainer as woodelf  # Its other entry point needs 4^depth memory.
from benchmarks.processes import timed

DEPTH = 14
_PEER_TREES, _SLOW_PEER_ROWS = 1, 1000


def _first_trees(forest: xgb.Booster, count: int) -> xgb.Booster:
    saved = json.loads(forest.save_raw("json"))
    model = saved["learner"]["gradient_booster"]["model"]
    model["gbtree_model_param"] |= {"num_trees": str(count), "num_parallel_tree": str(count)}
    model |= {"trees": model["trees"][:count], "tree_info": [0] * count, "iteration_indptr": [0, count]}
    return xgb.Booster({"nthread": 1}, model_file=bytearray(json.dumps(saved).encode()))


def _leaves(booster: xgb.Booster) -> int:
    return sum(tree.count("leaf") for tree in booster.get_dump())


def compare(forest: xgb.Booster, rows: pd.DataFrame, reference: pd.DataFrame | None) -> dict:
    sample = _first_trees(forest, _PEER_TREES)
    scale, expected = _leaves(forest) / _leaves(sample), ours(sample, rows, reference)
    our_seconds, _ = timed(partial(ours, forest, rows, reference))
    seconds, values = timed(partial(woodelf, sample, rows, reference))
    peers, differences = {"Woodelf": scale * seconds}, {"Woodelf": rows_apart(values, expected)}
    for name, start in slow_peers(sample, reference).items():
        start_up, explain = timed(start)
        seconds, values = timed(partial(explain, rows.head(_SLOW_PEER_ROWS)))
        peers[name] = start_up + scale * seconds * N_ROWS / _SLOW_PEER_ROWS
        differences[name] = rows_apart(values, expected[:_SLOW_PEER_ROWS])
    return {
        "leaves": _leaves(forest),
        "reference": "tree_path" if reference is None else f"{len(reference):,} rows",
        "ours, s": our_seconds,
        **{f"{name}, s": peers.get(name) for name in ("Woodelf", "pred_contribs", "shap")},
        "ratio to fastest": min(peers.values()) / our_seconds,
        "rows apart from ours by 1e-5": ", ".join(f"{name} {value}" for name, value in differences.items()),
    }


def run() -> list[dict]:
    forest, rows = workload.forest(DEPTH), workload.loans(N_ROWS, seed=1)[workload.FEATURES]
    with threadpool_limits(1):
        return [compare(forest, rows, reference) for reference in (None, workload.reference())]
