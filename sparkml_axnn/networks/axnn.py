"""AxNN (Chen, Vaughan, Nair and Sudjianto 2020): grow GAMnets for the main effects, then xNNs for the interactions.

Each round trains the last architecture and one with a unit more, refits the stage's mixture weights, and keeps the
candidate with the lower AdaNet objective. Our own last step retrains the chosen ridges and the main effects together.
"""

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sparkml_axnn.config.networks import AxNNSettings
from sparkml_axnn.networks.bank import Bank, joined
from sparkml_axnn.networks.learners import Learners
from sparkml_axnn.networks.shard import Margin
from sparkml_axnn.quadratic import minimise

log = logging.getLogger(__name__)

_PATIENCE = 2  # rounds in a row that add nothing
_COMPLEXITY_PRICE, _LEARNER_PRICE = 1e-3, 1e-5  # AdaNet's lambda and beta, as shares of the loss
_NEWTON_STEPS = 6


class _Mixture(NamedTuple):
    banks: list[Bank]
    margins: list[Margin]
    weights: NDArray[np.float64]
    margin: Margin  # of the whole model so far
    objective: float


class Search:
    def __init__(self, learners: Learners, settings: AxNNSettings) -> None:
        assert settings.ridges and settings.units and settings.steps  # noqa: PT018
        self._ridges, self._units, self._steps = settings.ridges, settings.units, settings.steps
        self._learners, self._settings, self._shard = learners, settings, learners.loop.shard
        self.history: list[dict[str, Any]] = []

    def run(self, offset: Margin) -> list[Bank]:
        """The banks whose margins add to `offset`."""
        settings = self._settings
        main, main_margin = self._stage(1, settings.main_rounds, offset)
        # A projection of hundreds of features fits noise before it finds an interaction.
        learners = self._learners = self._learners.narrowed(main, settings.interaction_features)
        interactions, margin = self._stage(2, settings.interaction_rounds or 0, main_margin)
        if not interactions or not settings.refit_steps:
            return main + interactions
        # Stage 1 took the interactions for noise, and ridges have main effects of their own, so a fresh GAMnet
        # takes its place. Pruned features may return.
        freed = [learners.unpruned(bank) for bank in interactions]
        start = joined([learners.new_gamnet(max(bank.scale.shape[1] for bank in freed)), *freed])
        refitted = learners.fit(start, offset, settings.refit_steps, settings)
        entry = {"stage": "refit", "ridges": refitted.n_ridges}
        kept = self._record(entry, margin, offset + learners.margin(refitted), standard_errors=0)
        return [refitted] if kept else main + interactions

    def _stage(self, stage: int, most_rounds: int, offset: Margin) -> tuple[list[Bank], Margin]:
        current, units, idle_rounds = _Mixture([], [], np.empty(0), offset, np.inf), self._units, 0
        for number in range(1, most_rounds + 1):
            base = current.margin if self._settings.ensemble == "boosting" else offset
            candidates = {
                size: self._mix(current, self._learn(stage, size, base), offset) for size in (units, units + 1)
            }
            size, best = min(candidates.items(), key=lambda item: item[1].objective)
            objectives = {str(size): self._shard.reported(each.objective) for size, each in candidates.items()}
            entry = {"stage": stage, "round": number, "ridges": best.banks[-1].n_ridges, "units": size}
            entry |= {"objective_by_units": objectives, "mixture_weights": best.weights.tolist()}  # type: ignore[dict-item]
            # The very first learner need only help, so that a few validation events do not leave a constant model.
            if self._record(entry, current.margin, best.margin, standard_errors=int(bool(self.history))):
                current, units, idle_rounds = best, size, 0
            elif (idle_rounds := idle_rounds + 1) == _PATIENCE:
                break
        banks = [bank.times(weight) for bank, weight in zip(current.banks, current.weights, strict=True) if weight]
        return banks, current.margin

    def _learn(self, stage: int, units: int, offset: Margin) -> Bank:
        learners = self._learners
        if stage == 1:
            return learners.fit(learners.new_gamnet(units), offset, self._steps)
        return learners.fit(learners.new_xnn(self._ridges, units), offset, self._steps, self._settings)

    def _mix(self, current: _Mixture, bank: Bank, offset: Margin) -> _Mixture:
        """Minimise the mean loss plus the sum of (lambda r(h) + beta) |w|, with r = sqrt(parameters / rows)."""
        shard, rows, team = self._shard, self._shard.training, self._shard.team
        banks, margins = [*current.banks, bank], [*current.margins, self._learners.margin(bank)]
        outputs, label, weight = np.array(margins), shard.label[rows], shard.weight[rows] / shard.all_training
        complexity = np.sqrt([each.size / shard.effective_rows for each in banks])
        prices = shard.loss(current.margin[rows], rows) * (_COMPLEXITY_PRICE * complexity + _LEARNER_PRICE)
        mixture = np.append(current.weights, 0)
        for _ in range(_NEWTON_STEPS if shard.is_binary else 1):
            fitted = offset[rows] + mixture @ outputs[:, rows]
            fitted, curvature = (expit(fitted), expit(fitted) * expit(-fitted)) if shard.is_binary else (fitted, 1)
            hessian = team.total((outputs[:, rows] * (weight * curvature)) @ outputs[:, rows].T)
            hessian += np.eye(len(banks)) * 1e-14
            gradient = team.total(outputs[:, rows] @ (weight * (fitted - label)))
            solved = minimise(hessian, hessian @ mixture - gradient, prices, np.zeros(len(banks), np.int64), mixture)
            mixture = team.total(solved) / team.size  # Workers on different CPUs could round it differently.
        margin = offset + mixture @ outputs
        objective = shard.loss(margin[rows], rows) + float(prices @ np.abs(mixture))
        return _Mixture(banks, margins, mixture, margin, objective)

    def _record(self, entry: dict[str, Any], before: Margin, after: Margin, *, standard_errors: int) -> bool:
        """Add a round to the history, and say whether it lowers the validation loss by so many standard errors."""
        shard, training, held_out = self._shard, self._shard.training, self._shard.validation
        kept = shard.is_better(after[held_out], before[held_out], held_out, standard_errors)
        train, validation = (shard.reported(shard.loss(after[rows], rows)) for rows in (training, held_out))
        self.history.append(entry | {"train_loss": train, "validation_loss": validation, "kept": kept})
        log.info("Stage %s: validation loss %.6g%s.", entry["stage"], validation, "" if kept else ", not kept")
        return kept
