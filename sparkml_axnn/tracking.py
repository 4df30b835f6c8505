"""Log runs and models to MLflow, which the `mlflow` extra installs."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from sparkml_axnn.errors import InputError
from sparkml_axnn.model import Model, load
from sparkml_axnn.version import __version__

_LONGEST_VALUE = 500


def _mlflow() -> Any:
    if not find_spec("mlflow"):
        raise InputError("Logging to MLflow needs the package's `mlflow` extra.")
    import mlflow

    return mlflow


def use_experiment(name: str) -> None:
    """It reaches the server, so call it before the long work."""
    mlflow = _mlflow()
    try:
        mlflow.set_experiment(name)
    except mlflow.exceptions.MlflowException as error:
        raise InputError(f"MLflow cannot use the experiment '{name}'. Check MLFLOW_TRACKING_URI. {error}") from None


def log_run(model: Model, *, with_model: bool = False, with_reference: bool = False) -> str | None:
    """Log the settings, metrics and manifest to the active run, or to a new one.

    `with_model` logs the model as a pyfunc too, and returns its URI. Its reference rows are customers' data, so a model
    that has some needs `with_reference`.
    """
    if with_model and model.bundle.reference is not None and not with_reference:
        raise InputError(
            "This model cannot give reasons without its reference rows, which are customers' data. "
            "Pass with_reference=True to send them, or revise the model to the `tree_path` reference."
        )
    mlflow, manifest = _mlflow(), model.manifest
    config = {name: own for name, own in manifest["config"].items() if name in ("split", "decision", "seed")}
    settings = (
        manifest.get("training", {}).get("settings", {}) | manifest["config"].get("model", {}) | {"kind": model.kind}
    )
    with nullcontext() if mlflow.active_run() else mlflow.start_run():
        mlflow.set_tags({"model_id": model.model_id, "predictor_id": model.predictor_id, "sparkml_axnn": __version__})
        mlflow.log_params({name: str(own)[:_LONGEST_VALUE] for name, own in _flat(config | {"model": settings})})
        mlflow.log_metrics({name.replace(".", "_"): own for name, own in _flat(manifest["metrics"])})
        mlflow.log_dict(manifest, "manifest.json")
        if not with_model:
            return None
        with tempfile.TemporaryDirectory() as folder:
            model.save(saved := Path(folder) / "model")
            requirements = [f"sparkml-axnn=={__version__}"]
            logged = mlflow.pyfunc.log_model(
                name="model", loader_module=__name__, data_path=str(saved), pip_requirements=requirements
            )
        return str(logged.model_uri)


def _flat(sections: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Two levels deep, since the keys below are users' column names."""
    for section, values in sections.items():
        pairs = (
            [(f"{section}.{key}", own) for key, own in values.items()]
            if isinstance(values, dict)
            else [(section, values)]
        )
        yield from ((name, own) for name, own in pairs if own is not None)


class _Pyfunc:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.model.score(frame)


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name, so nothing is pickled."""
    return _Pyfunc(load(path))
