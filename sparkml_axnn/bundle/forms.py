"""The forms that a predictor can take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.mlp.explainer import MlpExplainer
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.predictor import Explainer, Predictor, Sampler
from sparkml_axnn.ridges.explainer import RidgeExplainer
from sparkml_axnn.ridges.main_effects import MainEffects, MainEffectsExplainer
from sparkml_axnn.ridges.ridge_sum import RidgeSum
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.explainer import TreeExplainer


class Form(NamedTuple):
    file: str
    predictor: type[Predictor]
    # Made of the predictor, each column's player, and the reference.
    explainer: Callable[[Any, NDArray[np.int32], Any], Explainer | Sampler]
    has_standard_errors: bool = False


FORMS = (
    Form("trees.npz", TreeEnsemble, TreeExplainer),
    Form("main_effects.npz", MainEffects, MainEffectsExplainer),
    Form("ridges.npz", RidgeSum, RidgeExplainer),
    Form("network.npz", Mlp, MlpExplainer, has_standard_errors=True),
)


def form_of(predictor: Predictor) -> Form:
    return next(form for form in FORMS if isinstance(predictor, form.predictor))
