"""Our version, and those of the libraries behind a result."""

import platform
from contextlib import suppress
from importlib import metadata

__version__ = "0.1.0"


def versions() -> dict[str, str]:
    found = {"sparkml_axnn": __version__, "python": platform.python_version()}
    for library in ("xgboost", "xgboost-cpu", "pyspark", "numba", "numpy", "pandas", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
