"""Another library's model in our form, with what is needed to feed it and to check it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.config.base import value_text
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.precision import rounded_up, stand_ins
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.nodes import Nodes
from sparkml_axnn.trees.preorder import LinkedTrees, to_preorder

Predict = Callable[[NDArray[np.float64]], NDArray[np.floating]]
Levels = dict[int, list[str] | None]


@dataclass(frozen=True)
class Foreign:
    source: str  # for messages and the manifest
    kind: str | None  # the model.kind that would train its like
    task: Literal["binary", "regression"]
    ensemble: TreeEnsemble
    column_names: list[str]  # empty where it was trained on a bare array
    levels: Levels  # by categorical column; None where the model does not name them
    predict: Predict | None  # the library's own scores, of columns in which a category is its code and missing is NaN
    reading: dict[str, Any] = field(default_factory=dict)  # the encoder's settings
    rounds: int | None = None
    null_levels: dict[int, int] = field(default_factory=dict)  # by column: the code that it gave to None
    possible_codes: dict[int, int] = field(default_factory=dict)  # numbers that may be a category's codes: their top
    native_files: dict[str, bytes] = field(default_factory=dict)

    def encoder(self, inputs: list[Input], column_names: list[str]) -> Encoder:
        return Encoder(inputs=inputs, column_names=column_names, **self.reading)


def reading(missing: float | None, edges: dict[int, list[float]], **more: Any) -> dict[str, Any]:
    """For the libraries but XGBoost."""
    return {"missing_value": missing, "rounds_before_missing": False, "edges": edges} | more


def level_text(value: object) -> str:
    """A float32 is saved widened, but the data spells it short."""
    is_widened = isinstance(value, float) and not value.is_integer() and float(np.float32(value)) == value
    return str(np.float32(value)) if is_widened else value_text(value)  # type: ignore[arg-type]


def _numeric_splits(trees: LinkedTrees) -> NDArray[np.bool_]:
    is_numeric = trees.left >= 0
    is_numeric[list(trees.right_categories)] = False
    return is_numeric


def in_single_precision(trees: LinkedTrees) -> Nodes:
    """For a model that rounds its inputs to float32, and sends them left where they are <= a double."""
    return to_preorder(trees._replace(threshold=rounded_up(np.nextafter(trees.threshold, np.inf))))


def in_double_precision(trees: LinkedTrees) -> tuple[Nodes, dict[int, list[float]]]:
    """For a model that sends doubles left where they are <= a double. Also gives the encoder's `edges`."""
    first_right = np.nextafter(trees.threshold, np.inf)
    thresholds, edges = rounded_up(first_right), {}
    is_finite = _numeric_splits(trees) & np.isfinite(first_right)
    for column in np.unique(trees.column[is_finite]).tolist():
        splits = is_finite & (trees.column == column)
        distinct, place = np.unique(first_right[splits], return_inverse=True)
        thresholds[splits], edges[column] = stand_ins(distinct)[place], distinct.tolist()
    return to_preorder(trees._replace(threshold=thresholds)), edges


def with_sets_on_the_right(trees: LinkedTrees, on_the_left: list[int]) -> LinkedTrees:
    """Swap the children of the splits whose `right_categories` really go left."""
    left, right, missing_right = trees.left.copy(), trees.right.copy(), trees.missing_right.copy()
    left[on_the_left], right[on_the_left] = trees.right[on_the_left], trees.left[on_the_left]
    missing_right[on_the_left] ^= True
    return trees._replace(left=left, right=right, missing_right=missing_right)


def number_fillers(filler: float | None, n_columns: int, levels: Levels) -> dict[int, float]:
    """By column: what training put in the place of a missing number."""
    return {} if filler is None else dict.fromkeys(set(range(n_columns)) - set(levels), filler)


def with_fillers(trees: LinkedTrees, fillers: Mapping[int, float]) -> LinkedTrees:
    """Send missing values the way of their column's filler."""
    missing_right = trees.missing_right.copy()
    for column, filler in fillers.items():
        splits = trees.column == column
        missing_right[splits] = filler > trees.threshold[splits]
    for node, codes in trees.right_categories.items():
        if trees.column[node] in fillers:
            missing_right[node] = np.isin(fillers[trees.column[node]], codes)
    return trees._replace(missing_right=missing_right)


def filled(matrix: NDArray[np.float64], fillers: Mapping[int, float]) -> NDArray[np.float64]:
    return np.where(np.isnan(matrix), [fillers.get(column, np.nan) for column in range(matrix.shape[1])], matrix)


def split_on_codes(subject: str) -> InputError:
    return InputError(
        f"This LightGBM model splits {subject} on its codes, as it does one that is ordered or not in "
        "categorical_feature, and does not record which. Train it on plain numbers, or name it in categorical_feature."
    )
