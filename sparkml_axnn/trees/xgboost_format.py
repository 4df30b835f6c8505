"""Read the JSON that XGBoost saves."""

import json
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.preorder import LinkedTrees, to_preorder

_LOGISTIC = ("binary:logistic", "reg:logistic")  # Their base_score is a probability.
_BINARY = (*_LOGISTIC, "binary:logitraw")
_REGRESSION = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
)


@dataclass(frozen=True)
class ParsedBooster:
    ensemble: TreeEnsemble
    task: Literal["binary", "regression"]
    rounds: int
    column_names: list[str]  # empty where it was trained on a bare array
    levels: dict[int, list[str] | None]  # by categorical column; None where the file does not name them


def parse_booster(saved: bytes, rounds: int | None = None) -> ParsedBooster:
    """Keep the first `rounds` rounds: by default, up to the best one where it stopped early."""
    learner = json.loads(saved)["learner"]
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    objective = learner["objective"]["name"]
    if booster["name"] == "gblinear":
        raise InputError("This XGBoost model is linear (gblinear); only tree boosters can be imported.")
    if objective not in _BINARY + _REGRESSION:
        raise InputError(
            f"The XGBoost objective '{objective}' is not supported. Use one of {listing(_BINARY + _REGRESSION)}."
        )
    if int(settings.get("num_target", 1)) != 1:
        raise InputError(
            f"This XGBoost model has {settings['num_target']} outputs; only models with one are supported."
        )

    model = booster.get("gbtree", booster)["model"]
    available = len(model["iteration_indptr"]) - 1
    rounds = rounds or int(learner["attributes"].get("best_iteration", available - 1)) + 1
    if not 0 < rounds <= available:
        raise InputError(f"The XGBoost model has {available} rounds, so {rounds or 'one'} cannot be used.")
    trees = model["trees"][: model["iteration_indptr"][rounds]]
    scales = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(trees)

    intercept = np.float32(settings["base_score"].strip("[]"))
    if objective in _LOGISTIC:  # In XGBoost's own precision, step by step.
        intercept = np.float32(-np.log(np.float64(np.float32(1) / intercept - np.float32(1))))
    nodes = to_preorder(_link(trees, scales[: len(trees)]))
    categorical = {index for index, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    categorical |= set(nodes.column[np.diff(nodes.set_start) > 0].tolist())
    return ParsedBooster(
        ensemble=TreeEnsemble(nodes, int(settings["num_feature"]), float(intercept)),
        task="binary" if objective in _BINARY else "regression",
        rounds=rounds,
        column_names=learner.get("feature_names", []),
        levels={column: _level_names(model, column) for column in sorted(categorical)},
    )


def _link(trees: list[dict[str, Any]], scales: list[float]) -> LinkedTrees:
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots = np.cumsum(sizes) - sizes

    def joined(field: str, dtype: DTypeLike) -> NDArray[Any]:
        return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype, sizes.sum())

    def links(field: str) -> NDArray[np.int64]:
        children = joined(field, np.int64)
        return np.where(children < 0, -1, children + np.repeat(roots, sizes))

    conditions = joined("split_conditions", np.float32)  # A leaf keeps its value here.
    return LinkedTrees(
        roots=roots,
        left=links("left_children"),
        right=links("right_children"),
        column=joined("split_indices", np.int64),
        threshold=conditions,
        missing_right=~joined("default_left", np.bool_),
        value=conditions * np.repeat(np.array(scales, np.float32), sizes),
        cover=joined("sum_hessian", np.float64),
        right_categories={
            root + node: tree["categories"][start : start + size]
            for root, tree in zip(roots.tolist(), trees, strict=True)
            for node, start, size in zip(
                tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
            )
        },
    )


def _level_names(model: dict[str, Any], column: int) -> list[str] | None:
    encodings = model.get("cats", {}).get("enc")
    encoding = encodings[column] if encodings else {}
    values, offsets = encoding.get("utf8_bytes") or encoding.get("values"), encoding.get("offsets")
    if not values:
        return None
    if offsets is None:
        return [str(value) for value in values]
    if not all(0 <= byte < 128 for byte in values):
        return None  # XGBoost 3.2 counts characters as bytes, which garbles names beyond ASCII.
    return [bytes(values[start:stop]).decode() for start, stop in pairwise(offsets)]
