"""Test AUC under default settings, beside InterpretML's EBM, on the same split of the demo book and the Taiwan file."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from benchmarks.contributions import timed
from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import make_loans

_KINDS = ("axnn", "xgboost", "ffnn", "logistic")


def books() -> dict[str, tuple[pd.DataFrame, dict]]:
    """Each book's rows and its `data` section."""
    loans = make_loans(np.arange(100_000))
    found = {"demo": loans.query("fico > 0").drop(columns="snapshot_date")}  # The other rows get no score.
    if folder := os.environ.get("SPARKML_AXNN_DATA"):
        found["taiwan"] = pd.read_csv(Path(folder, "taiwan_credit_cards.csv"))
    return {name: (rows, load_config(f"conf/{name}.yaml").given()["data"]) for name, rows in found.items()}


def _ebm_auc(rows: pd.DataFrame, features: list[str], target: str, seed: int) -> float:
    """It holds out its own validation rows, so it gets those too."""
    known, test = rows[rows["part"] != "test"], rows[rows["part"] == "test"]
    model = ExplainableBoostingClassifier(random_state=seed, n_jobs=-1).fit(known[features], known[target])
    return roc_auc_score(test[target], model.predict_proba(test[features])[:, 1])


def _compare(rows: pd.DataFrame, data: dict, seed: int) -> dict[str, tuple[float, float]]:
    parts = np.random.default_rng(seed).choice(["train", "validation", "test"], len(rows), p=[0.7, 0.15, 0.15])
    rows, results = rows.assign(part=parts), {}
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
