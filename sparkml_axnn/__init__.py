"""Credit models on Spark, scored with exact Shapley reason codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparkml_axnn.errors import InputError, QualityError
from sparkml_axnn.version import __version__

if TYPE_CHECKING:
    from sparkml_axnn.config import Config
    from sparkml_axnn.model import Model, import_model, load, train

__all__ = ["Config", "InputError", "Model", "QualityError", "__version__", "import_model", "load", "train"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and config errors need not wait for the numeric libraries."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'config' if name == 'Config' else 'model'}"), name)
