"""The demo book and the Taiwan file, for comparisons of accuracy."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import make_loans


def books(demo_rows: int = 100_000) -> dict[str, tuple[pd.DataFrame, dict]]:
    """Each book's rows and its `data` section."""
    loans = make_loans(np.arange(demo_rows))
    found = {"demo": loans.query("fico > 0").drop(columns="snapshot_date")}  # The other rows get no score.
    if folder := os.environ.get("SPARKML_AXNN_DATA"):
        found["taiwan"] = pd.read_csv(Path(folder, "taiwan_credit_cards.csv"))
    return {name: (rows, load_config(f"conf/{name}.yaml").given()["data"]) for name, rows in found.items()}


def with_parts(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    parts = np.random.default_rng(seed).choice(["train", "validation", "test"], len(rows), p=[0.7, 0.15, 0.15])
    return rows.assign(part=parts)
