"""Credit models on Spark, scored with exact Shapley reason codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparkml_axnn.errors import InputError, QualityError
from sparkml_axnn.version import __version__

if TYPE_CHECKING:
    from sparkml_axnn import plots
    from sparkml_axnn.config import Config
    from sparkml_axnn.explaining import (
        ale,
        atdev,
        contributions,
        correlations,
        effect_curves,
        h_statistics,
        ice,
        integrated_gradients,
        leave_one_out,
        lime,
        mean_contributions,
        partial_dependence,
        partial_dependence_2d,
        permutation_importance,
        slim,
    )
    from sparkml_axnn.model import Model, import_model, load, train, tune
    from sparkml_axnn.validating import monitor, report

__all__ = [
    "Config",
    "InputError",
    "Model",
    "QualityError",
    "__version__",
    "ale",
    "atdev",
    "contributions",
    "correlations",
    "effect_curves",
    "h_statistics",
    "ice",
    "import_model",
    "integrated_gradients",
    "leave_one_out",
    "lime",
    "load",
    "mean_contributions",
    "monitor",
    "partial_dependence",
    "partial_dependence_2d",
    "permutation_importance",
    "plots",
    "report",
    "slim",
    "train",
    "tune",
]
_MODULES = {"Config": "config"} | dict.fromkeys(("Model", "import_model", "load", "train", "tune"), "model")
_MODULES |= dict.fromkeys(("monitor", "report"), "validating")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and config errors need not wait for the numeric libraries."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "plots":
        return import_module(f"{__name__}.plots")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'explaining')}"), name)
