"""Fit `kind: logistic`."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sparkml_axnn.bundle.files import SCORECARD
from sparkml_axnn.bundle.scorecard import scorecard
from sparkml_axnn.config import Config
from sparkml_axnn.config.models import LogisticSettings
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, QualityError
from sparkml_axnn.examples.split import TRAIN
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.io.formulas import spreadsheet_csv
from sparkml_axnn.quadratic import minimise
from sparkml_axnn.ridges.main_effects import MainEffects
from sparkml_axnn.training.fitting import Fitted, monotone_signs, training_sample
from sparkml_axnn.training.logistic.derivatives import Slots
from sparkml_axnn.training.logistic.terms import Term, binned_term, category_term, flag_term, linear_term
from sparkml_axnn.training.survey import Survey

MAX_COEFFICIENTS = 6000  # Each partition holds a Hessian of this size squared.
_MOST_PASSES = 100
_TOLERANCE = 1e-11  # of the objective: the least gain that is worth another pass


class LogisticTrainer:
    """Minimises the weighted log-loss, with weights of mean 1, plus (|b| or b^2 / 2) / C over all but the intercept."""

    def __init__(self, config: Config, encoder: Encoder, survey: Survey) -> None:
        assert isinstance(config.model, LogisticSettings)
        self._settings, self._seed, self._encoder, self._survey = config.model, config.seed, encoder, survey
        self._signs = monotone_signs(config, encoder)
        for_a_number = self._settings.max_bins if self._settings.terms == "binned" else 2
        sizes = {
            source.name: len(source.columns) * 2 - 2 + (len(source.levels) + 1 if source.levels else for_a_number)
            for source in encoder.inputs
        }
        if sum(sizes.values()) > MAX_COEFFICIENTS:
            largest = max(sizes, key=sizes.__getitem__)
            raise InputError(
                f"This logistic model would have {sum(sizes.values()):,} coefficients, "
                f"and the limit is {MAX_COEFFICIENTS:,}. "
                f"'{largest}' alone has {sizes[largest]:,}. Group a category's levels, or lower model.max_bins."
            )

    def fit(self, examples: Rows) -> Fitted:
        terms = self._terms(examples)
        coefficients, passes = self._newton(examples, terms)
        model = _as_model(terms, coefficients)
        record: dict[str, Any] = {"passes": passes, "settings": self._settings.effective()}
        files = (
            {SCORECARD: spreadsheet_csv(scorecard(model, self._encoder))} if self._settings.terms == "binned" else {}
        )
        return Fitted(model, record, files)

    def _terms(self, examples: Rows) -> list[Term]:
        matrix, weights = training_sample(examples, self._seed)
        settings, terms = self._settings, []
        for source in self._encoder.inputs:
            for place, column in enumerate(source.columns):
                present = ~np.isnan(matrix[:, column])
                seen = matrix[present, column], weights[present]
                if source.kind == "categorical":
                    terms.append(category_term(len(source.levels), *seen))
                elif place:  # a special value's flag, which may be too rare for the sample
                    terms.append(flag_term())
                elif settings.terms == "binned":
                    terms.append(binned_term(settings.max_bins, *seen))
                else:
                    terms.append(linear_term(settings.clip, *seen))
        return terms

    def _net_of_missing(self, terms: list[Term]) -> Any:
        """From the penalised coefficients to the terms' own.

        A special value leaves its column missing, so its flag takes missing's coefficient back. Otherwise the two
        would share its effect, and a true null would inherit half.
        """
        last = np.cumsum([term.coding.shape[1] for term in terms])  # each term's coefficient for missing
        net = sparse.eye_array(last[-1] + 1, format="lil")
        for source in self._encoder.inputs:
            for flag in source.columns[1:]:
                net[last[flag] - 1, last[source.columns[0]]] = -1
        return net.tocsr()

    def _newton(self, examples: Rows, terms: list[Term]) -> tuple[NDArray[np.float64], int]:
        slots = Slots(terms)
        net = self._net_of_missing(terms)
        coded = partial(_by_coefficient, terms, net)
        # The coefficient for missing, last in each term, is free of the term's order.
        own = [[sign] * (term.coding.shape[1] - 1) + [0] for sign, term in zip(self._signs, terms, strict=True)]
        signs = np.concatenate([[0], *own])
        penalty = np.append(0, np.full(len(signs) - 1, 1 / self._settings.C))
        lasso, ridge = (penalty, 0 * penalty) if self._settings.penalty == "lasso" else (0 * penalty, penalty)
        good, bad = self._survey.training_weight
        scale = self._survey.rows[TRAIN] / (good + bad)

        best, best_objective = np.append(np.log(bad / good), np.zeros(len(signs) - 1)), np.inf
        trial = best
        for passes in range(1, _MOST_PASSES + 1):
            found = examples.fold_partitions(
                partial(slots.derivatives, _as_model(terms, net @ trial), examples.threads())
            )
            assert found is not None
            loss, slopes, half_hessian = found
            objective = scale * loss + lasso @ np.abs(trial) + ridge @ trial**2 / 2
            if objective > best_objective * (1 + _TOLERANCE):  # The step overshot.
                trial = (best + trial) / 2
                continue
            best, best_objective = trial, objective
            hessian = coded(np.ascontiguousarray(coded(half_hessian).T))
            hessian = scale * (hessian + hessian.T)
            # Under a lasso, twin terms make it singular.
            hessian[np.diag_indices_from(hessian)] += ridge + 1e-10 * hessian[0, 0]
            gradient = scale * coded(slopes) + ridge * best
            trial = minimise(np.ascontiguousarray(hessian), hessian @ best - gradient, lasso, signs, best)
            if gradient @ (best - trial) + lasso @ (np.abs(best) - np.abs(trial)) <= _TOLERANCE * objective:
                return net @ trial, passes
        raise QualityError(
            f"The logistic fit did not converge in {_MOST_PASSES} passes. "
            "A feature may give the outcome away; if not, lower model.C."
        )


def _by_coefficient(terms: list[Term], net: Any, by_slot: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the first axis. Each term's coding is dense, so a sparse product would be many times slower."""
    intercept, *own, _ = np.split(by_slot, 1 + np.cumsum([0, *(len(term.coding) for term in terms)]))
    coded = [term.coding.T @ part for term, part in zip(terms, own, strict=True)]
    return np.asarray(net.T @ np.concatenate([intercept, *coded]))


def _as_model(terms: list[Term], coefficients: NDArray[np.float64]) -> MainEffects:
    ends = 1 + np.cumsum([0, *(term.coding.shape[1] for term in terms)])
    intercept, *own, _ = np.split(coefficients, ends)
    return MainEffects.of(intercept[0], [term.curve(part) for term, part in zip(terms, own, strict=True)])
