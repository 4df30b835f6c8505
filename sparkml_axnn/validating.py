"""The validation report and monitoring, for a pandas or Spark frame."""

from collections.abc import Mapping, Sequence
from typing import Any

from sparkml_axnn.engine import rows_of
from sparkml_axnn.model import Model
from sparkml_axnn.reporting.document import Monitoring, Report
from sparkml_axnn.reporting.monitor import make_monitoring
from sparkml_axnn.reporting.report import make_report
from sparkml_axnn.validation.settings import ReportSettings

_A_FRAME: dict[str, str | None] = {"path": None, "where": None}


def report(
    models: Model | Sequence[Model] | Mapping[str, Model], df: Any, *, period: str | None = None,
    holdout: bool = False, loans: int = 0, seed: int = 0,
) -> Report:  # fmt: skip
    """The first model is the champion. `df` is the development data or, with `holdout`, rows that no model has seen."""
    if not isinstance(models, Mapping):
        listed = [models] if isinstance(models, Model) else list(models)
        kinds = [model.kind for model in listed]
        models = {
            kind if kinds.count(kind) == 1 else f"{kind} {number}": model
            for number, (kind, model) in enumerate(zip(kinds, listed, strict=True), 1)
        }
    bundles = {str(name): model.bundle for name, model in models.items()}
    return make_report(rows_of(df), bundles, ReportSettings(period, holdout, loans, seed), _A_FRAME)


def monitor(model: Model, df: Any) -> Monitoring:
    """Drift since training. The result's `passed` is false where the command would exit with 3."""
    return make_monitoring(rows_of(df), model.kind, model.bundle, _A_FRAME)
