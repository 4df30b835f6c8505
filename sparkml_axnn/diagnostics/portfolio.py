"""The rows that diagnostics run over: encoded once, and kept for every pass."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config.diagnostics import MAX_GRID, MAX_SAMPLE, MAX_SEED
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.errors import InputError, check_count
from sparkml_axnn.examples.axes import Axis, Spread
from sparkml_axnn.examples.carrying import check_inputs
from sparkml_axnn.examples.encoded import Examples, encoded_examples
from sparkml_axnn.examples.sampling import sample_examples, weighted_sample
from sparkml_axnn.examples.split import Splitter
from sparkml_axnn.predictor import Reference

GRID_ROWS = 20_000  # the sample that places grid points, and serves correlations, ATDEV and SLIM's knots


@dataclass(frozen=True)
class Portfolio:
    """Without the rows that have no score or no weight."""

    bundle: Bundle
    examples: Rows
    _spreads: dict[str, Spread] = field(default_factory=dict)

    @cached_property
    def n_rows(self) -> int:
        return self.examples.count()

    @cached_property
    def sample(self) -> Examples:
        return sample_examples(self.examples, GRID_ROWS, 0)

    def sampled(self, size: int, seed: int = 0) -> "Portfolio":
        """At most `size` of the rows, drawn by weight and held in this process."""
        check_count("sample", size, 1, MAX_SAMPLE)
        if size >= self.n_rows:
            return self
        table = pa.table(sample_examples(self.examples, size, seed).batch())
        return Portfolio(self.bundle, LocalRows(table.column_names, table.columns))

    def reference(self) -> Reference:
        """As a `population` reference would be drawn from these rows."""
        return weighted_sample(self.examples, self.bundle.config.reasons.reference_rows, 0)

    def shuffled(self, seed: int) -> "Portfolio":
        return replace(self, examples=self.examples.shuffled(seed))

    def fold(self, summarise: Callable[[Examples], tuple[NDArray[Any], ...]]) -> Sums:
        sums = self.examples.fold(partial(_summarised, summarise))
        assert sums is not None
        return sums

    def spread(self, feature: str) -> Spread:
        if feature not in self._spreads:
            self._spreads[feature] = Spread(self.bundle.encoder, feature, self.sample.matrix, self.sample.weight)
        return self._spreads[feature]

    def axes(self, features: list[str], grid: int) -> list[Axis]:
        check_count("grid", grid, 2, MAX_GRID)
        return [self.spread(feature).axis(grid) for feature in features]


def _summarised(summarise: Callable[[Examples], tuple[NDArray[Any], ...]], batch: pa.RecordBatch) -> Sums:
    return Sums(summarise(Examples.of(batch)))


@contextmanager
def open_portfolio(
    rows: Rows,
    bundle: Bundle,
    sample: int | None = None,
    *,
    with_labels: bool = False,
    seed: int = 0,
    splitter: Splitter | None = None,
) -> Iterator[Portfolio]:
    check_count("seed", seed, 0, MAX_SEED)
    check_inputs(rows, bundle)
    config = bundle.config
    if config.data.weight and not rows.has(config.data.weight):
        raise InputError(
            f"The model weighs rows by '{config.data.weight}', which the data lacks. "
            "Add that column, with 1 in each row if they weigh the same."
        )
    if not all(map(rows.has, config.data.id)):  # Ids only help to draw samples.
        config = config.with_data(id=[])
    with encoded_examples(rows, config, bundle.encoder, splitter, with_labels=with_labels) as examples:
        portfolio = Portfolio(bundle.for_workers(), examples)
        if not portfolio.n_rows:
            raise InputError("The data has no rows that can be scored.")
        yield portfolio if sample is None else portfolio.sampled(sample, seed)
