"""The forms that a predictor can take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.mlp.explainer import MlpExplainer
from sparkml_axnn.mlp.gradients import network_gradients
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.mlp.swapping import network_swaps
from sparkml_axnn.predictor import Explainer, Predictor, Reference, Sampler
from sparkml_axnn.ridges.explainer import RidgeExplainer
from sparkml_axnn.ridges.main_effects import MainEffects, MainEffectsExplainer
from sparkml_axnn.ridges.ridge_sum import RidgeSum
from sparkml_axnn.ridges.whatif import ridge_dependence, ridge_gradients, ridge_swaps
from sparkml_axnn.trees.dependence import tree_dependence
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.explainer import TreeExplainer
from sparkml_axnn.trees.swapping import tree_swaps
from sparkml_axnn.whatif import Dependence, Grid, Matrix, Swapped


class Form(NamedTuple):
    file: str
    predictor: type[Predictor]
    # Made of the predictor, each column's player, and the reference.
    explainer: Callable[[Any, NDArray[np.int32], Any], Explainer | Sampler]
    # Shortcuts for the diagnostics, which `whatif` describes. Without one, they predict again and again.
    swapped: Swapped | None = None
    dependence: Callable[[Any, Matrix, NDArray[np.float64], Grid], Dependence] | None = None
    # Made of the predictor, one loan, the reference, and each column's player.
    integrated_gradients: Callable[[Any, Matrix, Reference, NDArray[np.int32]], NDArray[np.float64]] | None = None

    @property
    def has_standard_errors(self) -> bool:
        return hasattr(self.explainer, "estimates")  # It makes a Sampler.


_RIDGE_SHORTCUTS: dict[str, Any] = {
    "swapped": ridge_swaps,
    "dependence": ridge_dependence,
    "integrated_gradients": ridge_gradients,
}
FORMS = (
    Form("trees.npz", TreeEnsemble, TreeExplainer, swapped=tree_swaps, dependence=tree_dependence),
    Form("main_effects.npz", MainEffects, MainEffectsExplainer, **_RIDGE_SHORTCUTS),
    Form("ridges.npz", RidgeSum, RidgeExplainer, **_RIDGE_SHORTCUTS),
    Form(
        "network.npz",
        Mlp,
        MlpExplainer,
        swapped=network_swaps,
        integrated_gradients=network_gradients,
    ),
)


def form_of(predictor: Predictor) -> Form:
    return next(form for form in FORMS if isinstance(predictor, form.predictor))
