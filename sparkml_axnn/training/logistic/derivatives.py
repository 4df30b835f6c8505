"""One pass over the training rows: the log-loss, and its gradient and Hessian by slot."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sparkml_axnn.engine.batches import Batches, threaded
from sparkml_axnn.engine.summaries import Sums
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.split import TRAIN
from sparkml_axnn.features.bins import find_pieces
from sparkml_axnn.jit import kernel
from sparkml_axnn.ridges.main_effects import MainEffects, by_column
from sparkml_axnn.training.logistic.terms import Term

_BLOCK_ROWS = 2048  # so that the slots of a block stay in cache
_WORTH_THREADS = 40  # terms


class Slots:
    """Slot 0 is the intercept's, and each term's follow in order."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.basis = MainEffects.of(0, [term.basis for term in terms])
        ends = 1 + np.cumsum([len(term.coding) for term in terms])
        self.count, self.of_missing = int(ends[-1]), (ends - 1).astype(np.uint32)
        own = [np.arange(len(term.basis.level)) * (not term.is_linear) for term in terms]
        self.of_piece = np.concatenate([first + slots for first, slots in zip([1, *ends], own, strict=False)]).astype(
            np.uint32
        )

    def derivatives(self, model: MainEffects, threads: Callable[[], int], batches: Batches) -> Iterator[Sums]:
        """The loss, the gradient, and a half that sums with its transpose to the Hessian."""
        basis, loss = self.basis, 0.0
        gradient, hessian = np.zeros(self.count), np.zeros((self.count, self.count))
        n_threads = threads() if len(self.of_missing) >= _WORTH_THREADS else 1
        shares = [np.arange(first, 1 + len(self.of_missing), n_threads) for first in range(n_threads)]
        for examples in map(Examples.of, batches):
            training = np.flatnonzero(examples.part == TRAIN)
            for first in range(0, len(training), _BLOCK_ROWS):
                rows = training[first : first + _BLOCK_ROWS]
                columns, label, weight = by_column(examples.matrix[rows]), examples.label[rows], examples.weight[rows]
                margin = model.predict(columns.T)
                score = expit(margin)
                loss += float(np.sum(weight * (np.logaddexp(0, margin) - label * margin)))
                slots, values = _fill_slots(
                    basis.start, basis.lower, basis.level, basis.slope, self.of_piece, self.of_missing, columns
                )
                orders = weight * (score - label), weight * score * (1 - score)
                list(threaded(partial(_accumulate, slots, values, *orders, gradient, hessian), shares, n_threads))
        hessian[np.diag_indices_from(hessian)] /= 2
        yield Sums((loss, gradient, hessian))


@kernel
def _fill_slots(
    start: NDArray[np.int64],
    lower: NDArray[np.float32],
    level: NDArray[np.float64],
    slope: NDArray[np.float64],
    of_piece: NDArray[np.uint32],
    of_missing: NDArray[np.uint32],
    columns: NDArray[np.float32],
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """Each row's slot and its value, as (rows, 1 + columns)."""
    n_columns, n_rows = columns.shape
    slots, values = np.zeros((1 + n_columns, n_rows), np.uint32), np.ones((1 + n_columns, n_rows))
    pieces = np.empty(n_rows, np.int32)
    for column in range(n_columns):
        find_pieces(lower, start[column], start[column + 1], columns[column], pieces)
        for row in range(n_rows):
            piece, value = pieces[row], columns[column, row]
            if np.isnan(value):
                slots[1 + column, row] = of_missing[column]
            else:
                slots[1 + column, row], values[1 + column, row] = of_piece[piece], level[piece] + slope[piece] * value
    return slots.T.copy(), values.T.copy()


@kernel
def _accumulate(
    slots: NDArray[np.uint32],
    values: NDArray[np.float64],
    first_order: NDArray[np.float64],
    second_order: NDArray[np.float64],
    gradient: NDArray[np.float64],
    hessian: NDArray[np.float64],
    terms: NDArray[np.int64],
) -> None:
    """Each term has its own lines of the Hessian, which stay in cache while the rows pass, and need no lock."""
    for one in terms:
        for row in range(len(slots)):
            row_slots, row_values = slots[row], values[row]
            gradient[row_slots[one]] += first_order[row] * row_values[one]
            scaled, sums = second_order[row] * row_values[one], hessian[row_slots[one]]
            for other in range(np.uint64(one), np.uint64(len(row_slots))):
                sums[row_slots[other]] += scaled * row_values[other]
