"""The limits that guard a model in use."""

from typing import Annotated

from pydantic import Field

from sparkml_axnn.config.base import OneOrMore, Section
from sparkml_axnn.config.models import Fraction

_Positive = Annotated[float, Field(gt=0)]


class Gates(Section):
    """What stops `score` from publishing."""

    additivity: _Positive = 1e-4
    emptied: Fraction = 0.95
    unseen: Fraction = 0.9
    min_rows: int = Field(default=100, ge=1)
    ignore: OneOrMore[str] = []
    unique_ids: bool = True


class Monitoring(Section):
    """What makes `monitor` exit with 3."""

    score_psi: _Positive = 0.25
    feature_psi: _Positive = 0.25
    reasons_psi: _Positive = 0.25
    missing_rise: Fraction = 0.1
    unseen_rise: Fraction = 0.05
    auc_drop: Fraction = 0.05
    mse_rise: _Positive = 0.5
    calibration: _Positive = 0.25
    min_rows: int = Field(default=100, ge=1)
    ignore: OneOrMore[str] = []
