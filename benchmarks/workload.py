"""The rows and the model that every tool in a benchmark gets."""

from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb

WORK = Path(__file__).parent / "work"
N_FEATURES, N_TREES, TRAINING_ROWS, REFERENCE_ROWS = 54, 300, 200_000, 1000
FEATURES = [f"x{index:02}" for index in range(N_FEATURES)]


def loans(n_rows: int, seed: int) -> pd.DataFrame:
    """Correlated columns: a third are skewed amounts, a third counts, and six have gaps.

    All are numeric, since the peers do not read XGBoost's categorical splits.
    """
    truth, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    z = rng.standard_normal((n_rows, 6), np.float32) @ truth.normal(0, 0.3, (6, N_FEATURES)).astype(np.float32)
    z += 0.7 * rng.standard_normal(z.shape, np.float32)
    log_odds = -3 + np.tanh(z) @ truth.normal(0, 0.3, N_FEATURES)
    for first, second in truth.choice(N_FEATURES, (20, 2)):
        log_odds += 0.4 * (z[:, first] > 0) * np.tanh(z[:, second])
    z[:, 18:36] = np.round(1000 * np.exp(z[:, 18:36]), 2)
    z[:, 36:] = np.floor(2 * np.exp(z[:, 36:]))
    z[:, :6][rng.random((n_rows, 6)) < 0.05] = np.nan
    frame = pd.DataFrame(z, columns=FEATURES)
    frame["bad"] = (rng.logistic(size=n_rows) < log_odds).astype(np.int32)
    return frame


def booster(depth: int) -> xgb.Booster:
    path = WORK / f"depth-{depth}.json"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        rows = loans(TRAINING_ROWS, seed=0)
        settings = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.1}
        xgb.train(settings, xgb.DMatrix(rows[FEATURES], rows["bad"]), N_TREES).save_model(path)
    return xgb.Booster(model_file=path)


def portfolio(n_rows: int) -> Path:
    """A folder of Parquet files, in an even number so that two cores have equal work."""
    folder = WORK / f"loans-{n_rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        n_files = max(2, n_rows // 500_000)
        size = n_rows // n_files
        for index in range(n_files):
            frame = loans(size, seed=100 + index).drop(columns="bad")
            frame.insert(0, "loan_id", np.arange(index * size, (index + 1) * size))
            frame.to_parquet(folder / f"part-{index}.parquet", index=False)
        (folder / "_SUCCESS").touch()
    return folder


def reference() -> pd.DataFrame:
    return loans(TRAINING_ROWS, seed=0)[FEATURES].head(REFERENCE_ROWS)


def forest(depth: int, n_trees: int = 100) -> xgb.Booster:
    """In XGBoost's format, the only one that all the peers read."""
    path = WORK / f"forest-{depth}-{n_trees}.json"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        rows = loans(TRAINING_ROWS, seed=0)
        settings = {"max_depth": depth, "num_parallel_tree": n_trees, "eta": 1, "reg_lambda": 0, "min_child_weight": 5}
        settings |= {"subsample": 0.632, "colsample_bynode": N_FEATURES**-0.5}
        xgb.train(settings, xgb.DMatrix(rows[FEATURES], rows["bad"]), 1).save_model(path)
    return xgb.Booster(model_file=path)
