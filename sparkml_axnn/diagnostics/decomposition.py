"""The ridge decomposition: a model's margin as a sum of main effects and interactions.

Ridges that read the same features are one term. What is additive in them goes to the main effects.
Overlapping interactions can show as their union.
"""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.errors import InputError
from sparkml_axnn.ridges.main_effects import MainEffects
from sparkml_axnn.ridges.ridge_sum import RidgeSum


def has_effects(bundle: Bundle) -> bool:
    return isinstance(bundle.predictor, MainEffects | RidgeSum)


class Decomposition:
    def __init__(self, bundle: Bundle) -> None:
        model, features = bundle.predictor, bundle.encoder.features
        if not isinstance(model, MainEffects | RidgeSum):
            raise InputError("Only logistic, gamnet, xnn and axnn models are sums of effects.")
        self.bundle, self._model = bundle.for_workers(), model
        self.main = model.main if isinstance(model, RidgeSum) else model
        self._feature_of = bundle.encoder.feature_of
        ridges, self.intercept = [], float(self.main.intercept)
        if isinstance(model, RidgeSum):
            read = self._feature_of[model.column]
            ridges = [tuple(np.unique(read[model.ridge == index])) for index in range(len(model.shapes))]
            self.intercept += float(model.means.sum())
        self.terms = list(dict.fromkeys([(index,) for index in range(len(features))] + ridges))
        self._term_of = np.array([self.terms.index(term) for term in ridges], np.int32)
        quoted = [f"`{name}`" if ":" in name else name for name in features]
        self.names = [":".join(quoted[index] for index in term) for term in self.terms]

    def values(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(terms, rows). With the intercept, a row's values sum to its margin."""
        values, model = np.zeros((len(self.terms), len(matrix))), self._model
        pieces = [self.main.grouped(matrix, self._feature_of)]
        if isinstance(model, RidgeSum):
            pieces += [
                model.grouped_ridges(matrix, self._term_of) - np.bincount(self._term_of, model.means)[:, None],
                -model.additive.grouped(matrix, self._term_of[model.ridge], model.column),
                model.additive.grouped(matrix, self._feature_of[model.column], model.column),
            ]
        for piece in pieces:
            values[: len(piece)] += piece
        return values
