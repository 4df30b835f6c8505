"""A forest's test AUC beside scikit-learn's, at equal settings and on the same split."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import sparkml_axnn as sa
from benchmarks.books import books, with_parts

_SETTINGS = {"n_estimators": 200, "max_depth": 12, "min_samples_leaf": 20, "max_features": "sqrt"}


def forest_aucs(rows: pd.DataFrame, data: dict, seed: int, **changes) -> dict[str, float]:
    """scikit-learn has no categories. It gets them as dummies and as codes, and the better result counts."""
    rows, settings = with_parts(rows, seed), _SETTINGS | changes
    model = sa.train(
        rows, {"data": data, "split": {"column": "part"}, "model": {"kind": "random_forest"} | settings, "seed": seed}
    )
    inputs, label = rows[model.features], rows[data["target"]]
    words = list(inputs.select_dtypes(exclude=["number", "bool"]))
    codes = inputs.assign(**{name: inputs[name].astype("category").cat.codes for name in words})
    trains, tests, theirs = rows["part"] == "train", rows["part"] == "test", []
    for matrix in [codes, pd.get_dummies(inputs)][: 1 + bool(words)]:
        peer = RandomForestClassifier(**settings, random_state=seed, n_jobs=-1).fit(matrix[trains], label[trains])
        theirs.append(roc_auc_score(label[tests], peer.predict_proba(matrix[tests])[:, 1]))
    return {"ours": model.metrics["test"]["auc"], "scikit-learn": max(theirs)}


def run(seeds: list[int]) -> list[dict]:
    table = []
    for name, book in books().items():
        for least in (20, 1):
            ours, theirs = np.transpose(
                [list(forest_aucs(*book, seed, min_samples_leaf=least).values()) for seed in seeds]
            )
            figures = {"ours": f"{np.median(ours):.4f}", "scikit-learn": f"{np.median(theirs):.4f}"}
            leads = ", ".join(f"{lead:+.4f}" for lead in ours - theirs)
            table.append({"book": name, "min_samples_leaf": least, **figures, "our lead, by seed": leads})
    return table
