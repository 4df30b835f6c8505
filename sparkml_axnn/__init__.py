"""Credit models on Spark, scored with exact Shapley reason codes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparkml_axnn.errors import InputError as InputError
from sparkml_axnn.errors import QualityError as QualityError
from sparkml_axnn.version import __version__ as __version__

if TYPE_CHECKING:
    from sparkml_axnn import plots as plots
    from sparkml_axnn.config import Config as Config
    from sparkml_axnn.explaining import *  # noqa: F403
    from sparkml_axnn.model import *  # noqa: F403
    from sparkml_axnn.validating import *  # noqa: F403

_FRONTS = ("model", "explaining", "validating")  # Each public function and class that they define is the package's.


def _defined_in(front: str) -> dict[str, Any]:
    module = import_module(f"{__name__}.{front}")
    public = {name: value for name, value in vars(module).items() if not name.startswith("_") and callable(value)}
    return {name: value for name, value in public.items() if value.__module__ == module.__name__}


def __dir__() -> list[str]:
    return [
        "Config",
        "InputError",
        "QualityError",
        "__version__",
        "plots",
        *(name for own in _FRONTS for name in _defined_in(own)),
    ]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and config errors need not wait for the numeric libraries."""
    if name == "__all__":
        return __dir__()
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name == "Config":
        return import_module(f"{__name__}.config").Config
    for front in () if name.startswith("_") else _FRONTS:
        if name in (defined := _defined_in(front)):
            return defined[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
