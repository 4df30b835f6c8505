"""A model's output on one scale, by the fastest way that its form allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.forms import form_of
from sparkml_axnn.config.decision import LEAST_SCORE
from sparkml_axnn.config.diagnostics import SCALES
from sparkml_axnn.errors import InputError, check_choice, listing, suggestion
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.reasons.codebook import Codebook
from sparkml_axnn.whatif import Dependence, Grid, Matrix, Other, depend_by_swapping, only, swap_by_predicting


@dataclass(frozen=True)
class Response:
    """Light enough to send with each task. `method` is `auto`, or `brute` for nothing but predictions."""

    bundle: Bundle
    scale: str = "margin"
    method: str = "auto"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, SCALES)
        check_choice("method", self.method, ("auto", "brute"))
        if self.scale == "log_odds" and self.bundle.config.data.task != "binary":
            raise InputError("A regression has no log-odds. Use the scale `margin` or `score`.")

    @property
    def _equals_margin(self) -> bool:
        return self.scale == "margin" or (self.scale == "log_odds") == self.bundle.is_log_odds

    @property
    def unit(self) -> str:
        """What the values are, for the record."""
        if self.scale == "log_odds" or (self.scale == "margin" and self.bundle.is_log_odds):
            return "log_odds"
        return "probability" if self.bundle.config.data.task == "binary" else "prediction"

    @cached_property
    def swaps_fast(self) -> bool:
        return self.method == "auto" and form_of(self.bundle.predictor).swapped is not None

    @cached_property
    def depends_fast(self) -> bool:
        return self.method == "auto" and self._equals_margin and form_of(self.bundle.predictor).dependence is not None

    @property
    def swap_method(self) -> str:
        return "changed terms only" if self.swaps_fast else "brute force"

    @property
    def dependence_method(self) -> str:
        return "from the model's structure" if self.depends_fast else self.swap_method

    def _rescaled(self, margins: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._equals_margin:
            return margins
        return self.bundle.to_score(margins) if self.scale == "score" else self.bundle.to_log_odds(margins, LEAST_SCORE)

    def predict(self, matrix: Matrix) -> NDArray[np.float64]:
        return self._rescaled(self.bundle.predictor.predict(matrix))

    def swapped(self, matrix: Matrix, other: Other, player_of: NDArray[np.int32]) -> NDArray[np.float64]:
        predictor = self.bundle.predictor
        swap = (self.swaps_fast and form_of(predictor).swapped) or swap_by_predicting
        return self._rescaled(swap(predictor, matrix, other, player_of))

    def swept(self, matrix: Matrix, points: Matrix, player_of: NDArray[np.int32]) -> NDArray[np.float64]:
        """(point, 1 + players, rows): `swapped`, with each of the points as every row's other."""
        return np.array([self.swapped(matrix, np.broadcast_to(own, matrix.shape), player_of) for own in points])

    def dependence(self, matrix: Matrix, weights: NDArray[np.float64], grid: Grid) -> Dependence:
        predictor = self.bundle.predictor
        if self.depends_fast and (shortcut := form_of(predictor).dependence):
            return shortcut(predictor, matrix, weights, grid)
        return depend_by_swapping(self.swapped, matrix, weights, grid)


def recorded(table: pd.DataFrame, scale: str, rows: int, method: str, **more: Any) -> pd.DataFrame:
    """Every result says how it was made, in columns that survive a CSV file."""
    return table.reset_index(drop=True).assign(**more, scale=scale, rows=rows, method=method)


def naming(bundle: Bundle, by: str, names: list[str]) -> pd.DataFrame:
    """A table's first columns: `feature`, or `code` and its `text`."""
    texts = {wording.code: wording.text for wording in bundle.wordings}
    return pd.DataFrame({by: names} | ({"text": [texts[name] for name in names]} if by == "code" else {}))


def players(bundle: Bundle, by: str, names: Sequence[str] | str | None) -> tuple[list[str], NDArray[np.int32]]:
    """The named features or codes, or all of them, and each matrix column's place among those."""
    check_choice("by", by, ("feature", "code"))
    codebook = Codebook(bundle.wordings, bundle.encoder)
    known, player_of = (
        (codebook.codes, codebook.player_of) if by == "code" else (bundle.encoder.features, bundle.encoder.feature_of)
    )
    if names is None:
        return known, player_of
    spellings, places = {folded_name(name): name for name in known} | dict(zip(known, known, strict=True)), {}
    for name in map(str, [names] if isinstance(names, str) else names):
        found = spellings.get(name) or spellings.get(folded_name(name))
        if found is None:
            raise InputError(f"The model has no {by} '{name}'.{suggestion(name, known)} It has {listing(known, 12)}.")
        places[found] = known.index(found)
    if not places:
        raise InputError(f"The list of {by}s is empty. Leave it out to cover them all.")
    return list(places), only(player_of, np.array(list(places.values())))
