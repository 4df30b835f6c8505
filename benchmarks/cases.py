"""Books of several shapes and a model of each kind, under default settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

import sparkml_axnn as sa
from benchmarks.workload import WORK
from sparkml_axnn.config import load_config
from sparkml_axnn.config.kinds import KINDS
from sparkml_axnn.demo.book import make_loans

TRAINING_ROWS, _FILE_ROWS = 20_000, 250_000
_SIGNALS = 10  # of each type of column; any others are noise


def _drawn(n_numbers: int, n_categories: int, numbers: np.ndarray, seed: int) -> pd.DataFrame:
    """Categories have from 3 to 1,000 levels, of very uneven sizes."""
    truth, rng, size = np.random.default_rng(0), np.random.default_rng([seed, numbers[0]]), len(numbers)
    x = (rng.normal(size=(size, 1)) / 2 + rng.normal(size=(size, n_numbers))).round(3)
    log_odds = -2.5 + np.tanh(x[:, :_SIGNALS]) @ truth.normal(0, 0.5, _SIGNALS) + 0.5 * x[:, 0] * (x[:, 1] > 0)
    x[:, 2][rng.random(size) < 0.1] = np.nan
    columns = {f"x{place}": column for place, column in enumerate(x.T)}
    for place, n_levels in enumerate(np.geomspace(3, 1000, n_categories).astype(int)):
        levels = (n_levels * rng.random(size) ** 3).astype(int)
        log_odds += truth.normal(0, 0.3, n_levels)[levels] * (place % 2)
        columns[f"c{place}"] = np.array([f"level {own}" for own in range(n_levels)], object)[levels]
    return pd.DataFrame({"loan_id": numbers, **columns, "bad": (rng.logistic(size=size) < log_odds).astype(int)})


@dataclass(frozen=True)
class Book:
    name: str
    draw: Callable[[np.ndarray, int], pd.DataFrame]
    config: dict
    large: int = 3_000_000

    def path(self, n_rows: int, suffix: str = "parquet", seed: int = 1) -> Path:
        """A folder of files. The models are trained on seed 0."""
        folder = WORK / "books" / f"{self.name}-{n_rows}-{seed}-{suffix}"
        if not (folder / "_SUCCESS").exists():
            folder.mkdir(parents=True, exist_ok=True)
            for start in range(0, n_rows, _FILE_ROWS):
                loans = self.draw(np.arange(start, min(n_rows, start + _FILE_ROWS)), seed)
                if suffix == "csv":
                    pyarrow.csv.write_csv(pa.Table.from_pandas(loans), folder / f"{start:09}.csv")
                else:
                    loans.to_parquet(folder / f"{start:09}.parquet")
            (folder / "_SUCCESS").touch()
        return folder


_PLAIN = {"data": {"id": "loan_id", "target": "bad"}, "decision": {"adverse_rate": 0.15}}
_DEMO = Book("demo", make_loans, load_config("conf/demo.yaml").given())
_NARROW = Book("narrow", partial(_drawn, 10, 0), _PLAIN)
_WIDE = Book("wide", partial(_drawn, 500, 0), _PLAIN, large=250_000)
_CATEGORIES = Book("categories", partial(_drawn, 10, 20), _PLAIN)


@dataclass(frozen=True)
class Case:
    book: Book
    kind: str
    settings: dict = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "-".join([self.book.name, self.kind, *map(str, self.settings.values())][:3])

    def config(self, **sections: dict) -> Path:
        (path := WORK / "cases" / f"{self.name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(self.book.config | {"model": {"kind": self.kind} | self.settings} | sections))
        return path

    def model(self) -> Path:
        if not (folder := WORK / "cases" / self.name).exists():
            sa.train(pd.read_parquet(self.book.path(TRAINING_ROWS, seed=0)), self.config()).save(folder)
        return folder


_FORMS = ("xgboost", "random_forest", "logistic", "ffnn", "axnn")
CASES = {
    case.name: case
    for case in (
        *(Case(_DEMO, kind) for kind in KINDS),
        Case(_NARROW, "xgboost"),
        Case(_NARROW, "xgboost", {"n_estimators": 2000, "max_depth": 2, "early_stopping_rounds": 0}),
        *(Case(book, kind) for book in (_WIDE, _CATEGORIES) for kind in _FORMS),
    )
}
