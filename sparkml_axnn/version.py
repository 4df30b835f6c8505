"""Our version, and those of the libraries behind a result."""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

__version__ = "0.1.0"
_LIBRARIES = "xgboost xgboost-cpu keras tensorflow horovod pyspark numba numpy pandas pyarrow"


def versions() -> dict[str, str]:
    found = {"sparkml_axnn": __version__, "python": platform.python_version()}
    for library in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def provenance() -> dict[str, Any]:
    return {"created": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions()}
