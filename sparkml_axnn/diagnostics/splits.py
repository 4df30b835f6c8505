"""The splits of a SLIM tree, and the screening that leaves a few to be tried on all rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csc_array

from sparkml_axnn.examples.axes import Axis, number_text
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.whatif import Matrix

_FEATURES_TRIED, _SPLITS_TRIED = 4, 2  # for a node; for each of those features
_DAMPING = 1e-3  # so that columns with few rows do not decide


class Split(NamedTuple):
    axis: Axis
    chosen: NDArray[np.bool_]  # by cell: the lowest numbers, or some states

    def holds(self, matrix: Matrix) -> NDArray[np.bool_]:
        return self.chosen[self.axis.cells(matrix)]

    def text(self, inside: bool) -> str:
        """The other side of a number's split also holds its missing and special values."""
        axis = self.axis
        if count := int(self.chosen[: len(axis.numbers)].sum()):
            if count == len(axis.numbers):
                return f"{axis.feature} has {'an' if inside else 'no'} ordinary value"
            return f"{axis.feature} {'<' if inside else '>='} {number_text(axis.edges[count - 1])}"
        labels = [state.label for state, own in zip(axis.states, self.chosen[len(axis.numbers) :], strict=False) if own]
        return f"{axis.feature} is {'' if inside else 'not '}{' or '.join(labels)}"


def screened_splits(
    axes: list[Axis],
    sample: Examples,
    design: NDArray[np.float64],
    gram: NDArray[np.float64],
    model: NDArray[np.float64],
    least_share: float,
) -> list[Split]:
    """Rank splits by the score test: the gain that they would have if both sides had the node's own Gram matrix."""
    if not len(design):
        return []
    shares = sample.weight / sample.weight.sum()
    leans = design[:, :-1] * (design @ np.append(-model, 1))[:, None]
    leans -= shares @ leans
    root, ranked = cholesky(gram[:-1, :-1] + _DAMPING * gram[0, 0] * np.eye(len(model)), lower=True), []
    for axis in axes:
        by_cell = csc_array(
            (shares, axis.cells(sample.matrix), np.arange(len(shares) + 1)), (len(axis) + 1, len(shares))
        )
        mass, whitened = by_cell.sum(axis=1), solve_triangular(root, (by_cell @ leans).T, lower=True).T
        choices = _choices(axis, mass, whitened)
        share = choices @ mass
        is_large = np.minimum(share, 1 - share) >= least_share
        choices, share = choices[is_large], share[is_large]
        gains = ((choices @ whitened) ** 2).sum(axis=1) / (share * (1 - share))
        if len(gains):
            ranked.append((gains.max(), [Split(axis, own) for own in choices[np.argsort(-gains)[:_SPLITS_TRIED]]]))
    return [split for _, own in sorted(ranked, key=lambda entry: -entry[0])[:_FEATURES_TRIED] for split in own]


def _choices(axis: Axis, mass: NDArray[np.float64], leans: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(choice, cell): each state alone, and each cut of the numbers or else of levels that lean alike."""
    size = len(axis.numbers)
    order = np.flatnonzero(mass[: size or len(axis)])
    if not size and len(order) > 1:
        typical = leans[order] / mass[order, None]
        direction = np.linalg.svd(typical * np.sqrt(mass[order, None]), full_matrices=False)[2][0]
        order = order[np.argsort(typical @ direction * np.sign(direction.sum()))]
    cells = np.arange(len(axis) + 1)
    cuts = [cells <= last if size else np.isin(cells, order[: count + 1]) for count, last in enumerate(order)]
    alone = [cells == state for state in range(size, len(axis)) if mass[state]]
    return np.unique(np.array(cuts + alone, np.bool_).reshape(-1, len(cells)), axis=0)
