"""Choose the reader for a model, a file or a folder. Nothing is unpickled."""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import locate
from sparkml_axnn.training.importing.foreign import Foreign

# By package, with scikit-learn last since the others' estimators inherit from it. Each loads only when needed.
_READERS = {"xgboost": "from_xgboost", "lightgbm": "from_lightgbm", "pyspark": "from_mllib", "sklearn": "from_sklearn"}


def _reader(package: str) -> ModuleType:
    return import_module(f"{__package__}.{_READERS[package]}")


def read_model(source: Any, config: Config) -> Foreign:
    foreign: Foreign = _read_path(source, config) if isinstance(source, str | os.PathLike) else _read(source, config)
    if config.import_.rounds and foreign.rounds is None:
        raise InputError(f"import.rounds applies to XGBoost and LightGBM, not to {foreign.source}.")
    return foreign


def _read(fitted: Any, config: Config) -> Any:
    packages = {kind.__module__.partition(".")[0] for kind in type(fitted).__mro__}
    for package in _READERS:
        if package in packages:
            return _reader(package).read(fitted, config)
    raise InputError(
        f"A {type(fitted).__name__} cannot be imported: only trees from XGBoost, LightGBM, scikit-learn and MLlib can."
    )


def _read_path(path: str | os.PathLike[str], config: Config) -> Any:
    file = locate(path)
    if not file.exists():
        raise InputError(f"There is no model file at {file}.")
    if (entries := file.entries()) is not None:
        if "metadata" not in entries:
            raise InputError(f"{file} is a folder, but not one that MLlib saved: it has no metadata.")
        return _reader("pyspark").read_folder(file, config)
    content = file.read()
    start = content[:64].decode("utf-8-sig", "replace")
    if start.startswith("{"):
        return _reader("xgboost").read_file(content, str(file), config)
    if start.split()[:1] == ["tree"]:
        return _reader("lightgbm").read_file(content, str(file), config)
    raise InputError(
        f"{file} is neither XGBoost's JSON or UBJSON nor LightGBM's text, as save_model writes them. Pickles are never "
        "opened, since they can run code: in Python, pass a scikit-learn model to import_model as an object."
    )
