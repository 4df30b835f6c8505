"""Read a scikit-learn tree, forest or gradient-boosted model."""

import copy
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import treelite
from numpy.typing import NDArray
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError
from sparkml_axnn.training.importing.converted import linked_trees
from sparkml_axnn.training.importing.foreign import (
    Foreign,
    Levels,
    filled,
    in_double_precision,
    in_single_precision,
    level_text,
    number_fillers,
    reading,
    with_fillers,
)
from sparkml_axnn.trees.ensemble import TreeEnsemble

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
# By loss: what turns the summed trees into log-odds or the prediction.
_SCALES = {"exponential": 2} | dict.fromkeys(("log_loss", "squared_error", "absolute_error", "huber", "quantile"), 1)


def read(fitted: Any, config: Config) -> Foreign:
    name = type(fitted).__name__
    _check_supported(fitted, name)
    averages, n_columns = isinstance(fitted, _TREES + _FORESTS), fitted.n_features_in_
    categories = _categories(fitted)
    try:
        model = treelite.sklearn.import_model(_convertible(fitted))
    except (NotImplementedError, treelite.TreeliteError) as error:
        raise InputError(f"This {name} cannot be imported. {error}.") from None
    scale = 1 / model.num_tree if averages else _SCALES[fitted.loss]
    intercept = 0 if averages else scale * model.get_header_accessor().get_field("base_scores")[0]
    levels: Levels = {column: list(map(level_text, values)) for column, values in categories.items()}
    fillers = number_fillers(config.import_.missing, n_columns, levels)

    trees = linked_trees(model, model.num_tree, scale)
    categories_first = np.array([*categories, *(column for column in range(n_columns) if column not in categories)])
    trees = with_fillers(trees._replace(column=categories_first[trees.column]), fillers)
    nodes, edges = in_double_precision(trees) if isinstance(fitted, _BINNED) else (in_single_precision(trees), {})
    complete = [] if fillers or get_tags(fitted).input_tags.allow_nan else list(range(n_columns))
    return Foreign(
        source=f"scikit-learn's {name}",
        kind="cart" if isinstance(fitted, _TREES) else "random_forest" if averages else None,
        task="binary" if is_classifier(fitted) else "regression",
        ensemble=TreeEnsemble(nodes, n_columns, float(intercept), is_probability=averages and is_classifier(fitted)),
        column_names=list(getattr(fitted, "feature_names_in_", [])),
        levels=levels,
        predict=partial(_predict, fitted, categories, fillers),
        reading=reading(config.import_.missing, edges, complete_columns=complete),
        null_levels={column: list(own).index(None) for column, own in categories.items() if None in list(own)},
    )


def _check_supported(fitted: Any, name: str) -> None:
    if not isinstance(fitted, _TREES + _FORESTS + _BOOSTED + _BINNED):
        raise InputError(
            f"scikit-learn's {name} cannot be imported: only decision trees, random forests, extra trees and gradient "
            "boosting can. From a pipeline or a search, pass the fitted model itself, with the columns that it reads."
        )
    try:
        check_is_fitted(fitted)
    except NotFittedError:
        raise InputError(f"This {name} has not been fitted.") from None
    if getattr(fitted, "n_outputs_", 1) != 1:
        raise InputError(f"This {name} has {fitted.n_outputs_} outputs; only models with one are supported.")
    if is_classifier(fitted) and len(fitted.classes_) != 2:
        raise InputError(f"This {name} has {len(fitted.classes_)} classes; only models with two are supported.")
    if getattr(fitted, "loss", "log_loss") not in _SCALES:
        raise InputError(f"The loss '{fitted.loss}' is not supported, since its trees do not add up to the prediction.")


def _categories(fitted: Any) -> dict[int, NDArray[Any]]:
    """By categorical column: its values in the order of their codes. None has a code, and NaN has none."""
    if getattr(fitted, "is_categorical_", None) is None:
        return {}
    lists = fitted._preprocessor.named_transformers_["encoder"].categories_
    columns = np.flatnonzero(fitted.is_categorical_).tolist()
    return {column: values[values == values] for column, values in zip(columns, lists, strict=True)}


def _convertible(fitted: Any) -> Any:
    """Treelite takes neither a lone tree nor categories of text, nor a forest's size from its trees."""
    if isinstance(fitted, _TREES):
        stand_in = (ensemble.RandomForestClassifier if is_classifier(fitted) else ensemble.RandomForestRegressor)()
        vars(stand_in).update(vars(fitted), estimators_=[fitted])
    else:
        stand_in = copy.copy(fitted)
    if isinstance(fitted, _BINNED):
        stand_in._preprocessor = None  # Its trees read the categories' codes first, and then the numbers.
    else:
        stand_in.n_estimators = len(stand_in.estimators_)  # Early stopping leaves fewer.
    return stand_in


def _predict(
    fitted: Any, categories: dict[int, NDArray[Any]], fillers: dict[int, float], matrix: NDArray[np.float64]
) -> NDArray[np.float64]:
    rows = pd.DataFrame(filled(matrix, fillers))
    for column, values in categories.items():
        rows[column] = pd.Series(values).reindex(rows[column].fillna(-1).astype(int)).to_numpy()
    rows.columns = getattr(fitted, "feature_names_in_", rows.columns)
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(fitted.predict_proba(rows)[:, 1] if is_classifier(fitted) else fitted.predict(rows))
