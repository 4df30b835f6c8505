"""Draw the loans. Each depends on its row number and the seed alone, so any partitioning gives the same book."""

from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from sparkml_axnn.demo.truth import NEVER_DELINQUENT, NO_CREDIT_FILE, NO_USABLE_HISTORY, true_log_odds
from sparkml_axnn.features.hashing import mix, uniform

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_STATES = ["CA", "TX", "FL", "NY", "PA", "IL", "OH", "GA", "NC", "MI", "NJ", "VA", "WA", "AZ", "NV", "LA"]
_FIRST_MONTH, _MONTHS = np.datetime64("2014-01"), 60


class _Draws:
    """Independent random columns, in the order that they are asked for."""

    def __init__(self, row_numbers: NDArray[np.int64], seed: int) -> None:
        self._keys, self._stream = mix(row_numbers.astype(np.uint64), seed), count()

    def uniform(self) -> NDArray[np.float64]:
        return uniform(mix(self._keys, next(self._stream)))

    def normal(self) -> NDArray[np.float64]:
        return np.asarray(ndtri(self.uniform()))

    def whole(self, stop: Any) -> NDArray[np.int32]:
        return np.asarray(self.uniform() * stop, np.int32)

    def counts(self, mean: NDArray[np.float64]) -> NDArray[np.int32]:
        """Geometric, with about this mean."""
        return np.asarray(np.log(self.uniform()) / np.log(mean / (1 + mean)), np.int32)


def make_loans(row_numbers: NDArray[np.int64], seed: int = 0) -> pd.DataFrame:
    draw = _Draws(row_numbers, seed)
    quality, means = draw.normal(), draw.normal()  # unseen traits, through which the columns correlate
    loans: dict[str, NDArray[Any]] = {"loan_id": np.char.mod("L%09d", row_numbers)}
    loans |= _borrowers(draw, quality, means)
    loans |= _contracts(draw, quality, loans["income"])
    loans |= _snapshots(draw, quality, loans)
    loans["income"] = np.where(draw.uniform() < 0.04, np.nan, loans["income"])
    frame = pd.DataFrame(loans)
    frame["charged_off"] = (draw.uniform() < expit(true_log_odds(frame))).astype(np.int32)
    return frame


def _borrowers(draw: _Draws, quality: NDArray[np.float64], means: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    fico = np.clip(700 + 55 * quality + 25 * draw.normal(), 350, 850).astype(np.int32)
    inquiries = draw.counts(np.exp(-0.2 - 0.4 * quality))
    since = np.where(draw.uniform() < expit(0.3 + 1.2 * quality), NEVER_DELINQUENT, 1 + draw.whole(84))
    return {
        "sex": np.where(draw.uniform() < 0.48, "F", "M"),
        "age": np.clip(42 + 4 * means + 11 * draw.normal(), 19, 85).astype(np.int32),
        "state": np.take(_STATES, (len(_STATES) * draw.uniform() ** 1.7).astype(int)),
        "income": np.round(np.exp(11 + 0.4 * means + 0.15 * quality), -2),
        "fico": np.where(draw.uniform() < 0.01, NO_CREDIT_FILE, fico),
        "customer_score": np.clip(500 + 70 * quality + 20 * means + 70 * draw.normal(), 0, 999).astype(np.int32),
        "utilization": np.round(100 * expit(-0.6 - 0.8 * quality + draw.normal()), 1),
        "inq_6m": inquiries,
        "inq_12m": inquiries + draw.counts(np.exp(-0.4 - 0.4 * quality)),
        "months_since_delq": np.where(draw.uniform() < 0.03, NO_USABLE_HISTORY, since),
    }


def _contracts(draw: _Draws, quality: NDArray[np.float64], income: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    amount = np.round(90 * np.sqrt(income) * np.exp(0.3 * draw.normal()), -1)
    term = np.take([36, 48, 60, 72, 84], np.digitize(draw.normal() - 0.4 * quality, [-1.4, -0.8, 0.2, 1.4]))
    monthly_rate = (0.03 + 0.12 * expit(-1 - 1.2 * quality)) / 12
    payment = amount * monthly_rate / (1 - (1 + monthly_rate) ** -term)
    return {
        "dealer_type": np.take(
            ["credit_union", "franchise", "online", "independent"],
            np.digitize(draw.normal() - 0.3 * quality, [-1.1, 0.3, 0.7]),
        ),
        "vehicle_type": np.take(
            ["new", "certified", "used", "motorcycle"], np.digitize(draw.uniform(), [0.35, 0.5, 0.96])
        ),
        "loan_amount": amount,
        "term": term,
        "original_ltv": np.round(np.clip(92 - 7 * quality + 0.25 * (term - 60) + 13 * draw.normal(), 30, 160), 1),
        "payment_to_income": np.round(1200 * payment / income, 2),
    }


def _snapshots(draw: _Draws, quality: NDArray[np.float64], loans: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    month, on_book = draw.whole(_MONTHS), 1 + draw.whole(0.75 * loans["term"])
    cycle = np.sin(2 * np.pi * month / 40)
    balance_to_value = (1 - (on_book / loans["term"]) ** 1.2) / np.exp(-0.013 * on_book)
    return {
        "snapshot_date": (_FIRST_MONTH + month).astype("datetime64[D]").astype(object),
        "calendar_month": month % 12 + 1,
        "months_on_book": on_book,
        "remaining_term": loans.pop("term") - on_book,
        "current_ltv": np.round(loans["original_ltv"] * balance_to_value * np.exp(0.08 * draw.normal()), 1),
        "delinquency": np.digitize(draw.normal() - 0.6 * quality, [1.3, 1.85, 2.25]),
        "months_after_snapshot": 1 + draw.whole(12),
        "unemployment_change": np.round(0.8 * cycle + 0.4 * draw.normal(), 2),
        "house_price_change": np.round(3 - 3 * cycle + 2 * draw.normal(), 2),
        "policy_change": month - on_book >= 18,
    }


def _batch(seed: int, numbers: pa.RecordBatch) -> pa.RecordBatch:
    return pa.RecordBatch.from_pandas(make_loans(numbers["id"].to_numpy(), seed), preserve_index=False)


def loan_book(spark: "SparkSession", n_rows: int, seed: int = 0) -> "DataFrame":
    """The book as a lazy DataFrame: no row passes through the driver."""
    from sparkml_axnn.engine.spark import SparkRows

    numbers = spark.range(n_rows, numPartitions=max(2, n_rows // 500_000))
    schema = _batch(seed, pa.record_batch({"id": [0]})).schema
    return SparkRows.of(numbers).map(partial(_batch, seed), schema).frame()
