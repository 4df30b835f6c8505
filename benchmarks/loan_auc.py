"""Test AUC under default settings, beside InterpretML's EBM, on the same split of the demo book and the Taiwan file."""

from functools import partial

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from benchmarks.books import books, with_parts
from benchmarks.processes import timed

_KINDS = ("axnn", "xgboost", "ffnn", "logistic")


def _ebm_auc(rows: pd.DataFrame, features: list[str], target: str, seed: int) -> float:
    """It holds out its own validation rows, so it gets those too."""
    known, test = rows[rows["part"] != "test"], rows[rows["part"] == "test"]
    model = ExplainableBoostingClassifier(random_state=seed, n_jobs=-1).fit(known[features], known[target])
    return roc_auc_score(test[target], model.predict_proba(test[features])[:, 1])


def _compare(rows: pd.DataFrame, data: dict, seed: int) -> dict[str, tuple[float, float]]:
    rows, results = with_parts(rows, seed), {}
    for kind in _KINDS:
        config = {"data": data, "split": {"column": "part"}, "model": {"kind": kind}, "seed": seed}
        seconds, model = timed(partial(sa.train, rows, config))
        results[kind] = seconds, model.metrics["test"]["auc"]
    return results | {"EBM": timed(partial(_ebm_auc, rows, model.features, data["target"], seed))}


def run(seeds: list[int]) -> list[dict]:
    table = []
    for name, (rows, data) in books().items():
        runs = [_compare(rows, data, seed) for seed in seeds]
        for kind in runs[0]:
            seconds, auc = np.median([each[kind] for each in runs], axis=0)
            lead = np.median([each["axnn"][1] - each[kind][1] for each in runs])
            table.append(
                {
                    "book": name,
                    "model": kind,
                    "test AUC": f"{auc:.4f}",
                    "AxNN's lead": f"{lead:+.4f}",
                    "fit, s": seconds,
                }
            )
    return table
