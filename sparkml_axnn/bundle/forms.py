"""The forms that a predictor can take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.predictor import Explainer, Predictor
from sparkml_axnn.ridges.main_effects import MainEffects, MainEffectsExplainer
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.explainer import TreeExplainer


class Form(NamedTuple):
    file: str
    predictor: type[Predictor]
    explainer: Callable[
        [Any, NDArray[np.int32], Any], Explainer
    ]  # of the predictor, each column's player, the reference


FORMS = (Form("trees.npz", TreeEnsemble, TreeExplainer), Form("main_effects.npz", MainEffects, MainEffectsExplainer))


def form_of(predictor: Predictor) -> Form:
    return next(form for form in FORMS if isinstance(predictor, form.predictor))
