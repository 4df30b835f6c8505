"""A worker's rows, and the means that are taken over all the workers' rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.engine.allreduce import Team

_LEAST_SHARE = 0.25  # of a batch, for the rarer outcome
Margin = NDArray[np.float64]


@dataclass(frozen=True)
class Shard:
    """Training rows, then validation rows. A network fits (label - centre) / spread, or log-odds less the centre."""

    team: Team
    x: NDArray[np.float32]
    label: NDArray[np.float32]
    weight: NDArray[np.float32]  # with a mean of 1 over all the workers' training rows
    n_training: int
    all_training: int  # across the workers
    is_binary: bool
    centre: float
    spread: float

    @classmethod
    def of(
        cls,
        team: Team,
        x: NDArray[np.float32],
        label: NDArray[np.float64],
        weight: NDArray[np.float64],
        n_training: int,
        *,
        is_binary: bool,
    ) -> "Shard":
        own_label, own_weight = label[:n_training], weight[:n_training]
        count, mass, weighted = team.total(np.array([n_training, own_weight.sum(), np.sum(own_weight * own_label)]))
        centre, spread = weighted / mass, 1.0
        if is_binary:
            centre = np.log(centre / (1 - centre))
        else:
            spread = float(team.total(np.array([np.sum(own_weight * (own_label - centre) ** 2)]))[0] / mass) ** 0.5
            label = (label - centre) / (spread or 1)
        columns = label.astype(np.float32), (weight * count / mass).astype(np.float32)
        return cls(team, x, *columns, n_training, int(count), is_binary, float(centre), spread)

    @property
    def training(self) -> slice:
        return slice(self.n_training)

    @property
    def validation(self) -> slice:
        return slice(self.n_training, None)

    @cached_property
    def effective_rows(self) -> float:
        """Kish's count of equally weighted training rows that would say as much. All workers must ask at once."""
        squares = self.team.total(np.array([np.sum(self.weight[self.training] ** 2, dtype=np.float64)]))
        return float(self.all_training**2 / squares[0])

    def first_margin(self) -> Margin:
        return np.full(len(self.x), self.centre if self.is_binary else 0.0)

    def row_losses(self, margin: Margin, rows: slice) -> NDArray[np.float64]:
        label = self.label[rows]
        return np.asarray(np.logaddexp(0, margin) - label * margin if self.is_binary else (margin - label) ** 2 / 2)

    def loss(self, margin: Margin, rows: slice) -> float:
        weight = self.weight[rows].astype(np.float64)
        weighted, mass = self.team.total(np.array([np.sum(weight * self.row_losses(margin, rows)), weight.sum()]))
        return float(weighted / mass)

    def is_better(self, margin: Margin, other: Margin, rows: slice, standard_errors: float) -> bool:
        """Whether those rows' margins lose less than `other` does, by more than so many standard errors."""
        gains = self.weight[rows] * (self.row_losses(other, rows) - self.row_losses(margin, rows))
        gain, variance = self.team.total(np.array([gains.sum(), np.sum(gains**2)]))
        return bool(gain > standard_errors * variance**0.5)

    def reported(self, loss: float) -> float:
        """As the metrics have it: log-loss, or the target's own mean squared error."""
        return loss if self.is_binary else 2 * loss * self.spread**2

    @cached_property
    def _rare_and_common(self) -> list[NDArray[np.intp]]:
        is_bad = self.label[self.training] == 1
        return sorted((np.flatnonzero(is_bad), np.flatnonzero(~is_bad)), key=len)

    def batches(
        self, offset: NDArray[np.float32], count: int, size: int, rng: np.random.Generator
    ) -> list[NDArray[np.float32]]:
        """Inputs, labels, weights and offsets. A rare outcome is drawn more often, and weighs that much less."""
        rows, factor = rng.integers(self.n_training, size=(count, size)), np.ones(size, np.float32)
        if self.is_binary:
            (rare, common), n_rare = self._rare_and_common, int(_LEAST_SHARE * size)
            if 0 < len(rare) / self.n_training < n_rare / size:
                for members, places in ((rare, slice(n_rare)), (common, slice(n_rare, None))):
                    rows[:, places] = rng.choice(members, rows[:, places].shape)
                    factor[places] = len(members) / self.n_training * size / len(factor[places])
        x, label, weight, offsets = (column.take(rows, axis=0) for column in (self.x, self.label, self.weight, offset))
        return [x, label, weight * factor, offsets]
