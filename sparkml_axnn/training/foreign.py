"""Read an XGBoost model that was trained elsewhere, and work out how it reads the data."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow as pa
import xgboost as xgb

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.features.matching import OTHER, find
from sparkml_axnn.features.profile import Profile, known_levels
from sparkml_axnn.io.store import locate
from sparkml_axnn.trees.xgboost_format import ParsedBooster


def booster_json(fitted: Any) -> bytes:
    """From a Booster, an estimator that holds one, or the path of a .json or .ubj file."""
    if isinstance(fitted, str | os.PathLike):
        fitted = _load(fitted)
    if hasattr(fitted, "get_booster"):
        fitted = fitted.get_booster()
    if not isinstance(fitted, xgb.Booster):
        raise InputError(f"This version imports XGBoost models only, and got a {type(fitted).__name__}.")
    return bytes(fitted.save_raw("json"))


def _load(path: str | os.PathLike[str]) -> xgb.Booster:
    file = locate(path)
    if not file.exists() or file.entries() is not None:
        raise InputError(f"There is no model file at {file}.")
    content = file.read()
    cure = "Save the booster with save_model('model.json'), and import that file."
    if not content.startswith(b"{"):
        raise InputError(
            f"{file} is not in XGBoost's JSON or UBJSON format. Pickles are never opened, since they can run code. "
            f"{cure}"
        )
    try:
        return xgb.Booster(model_file=bytearray(content))
    except (xgb.core.XGBoostError, UnicodeDecodeError):
        raise InputError(f"XGBoost cannot read {file}: it is damaged, or is not a saved model. {cure}") from None


def missing_value(fitted: Any, config: Config) -> float | None:
    """An estimator remembers what it read as missing; a booster does not."""
    stated, own = config.import_.missing, getattr(fitted, "missing", None)
    if not isinstance(own, int | float) or math.isnan(own):
        return stated
    if stated not in (None, own):
        raise InputError(f"import.missing is {stated:g}, but the estimator was fitted with missing={own:g}.")
    return float(own)


def column_names(booster: ParsedBooster, config: Config) -> list[str]:
    names = booster.column_names or config.data.features or []
    if len(names) != booster.ensemble.n_columns:
        raise InputError(
            f"The model's file does not name its {booster.ensemble.n_columns} columns. "
            "List them under data.features, in the order of training."
        )
    return names


def plan_inputs(booster: ParsedBooster, config: Config, available: Sequence[str]) -> list[Input]:
    """Dummies are read from the data where it has them all, and are otherwise made from their source column."""
    names, settings = column_names(booster, config), config.import_
    present = {name.strip().lower() for name in available}
    feature_of = {name: name for name in names}
    inputs: dict[int, Input] = {}
    for feature, patterns in settings.one_hot.items():
        dummies = [name for name in names if any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)]
        if not dummies:
            raise InputError(
                f"import.one_hot.{feature} matches none of the model's columns, which are {listing(names, 20)}."
            )
        if claimed := [name for name in dummies if feature_of[name] != name]:
            raise InputError(f"import.one_hot puts {listing(claimed)} in more than one feature.")
        feature_of |= dict.fromkeys(dummies, feature)
        if feature.lower() in present and not {name.lower() for name in dummies} <= present:
            columns, levels = (
                [names.index(name) for name in dummies],
                [_level(name, feature, patterns) for name in dummies],
            )
            source = Input(
                name=feature,
                feature=feature,
                kind="one_hot",
                columns=columns,
                levels=levels,
                specials=config.data.specials(feature),
            )
            inputs |= dict.fromkeys(columns, source)
    if stray := [name for name in settings.categories if name not in [names[column] for column in booster.levels]]:
        raise InputError(f"import.categories names {listing(stray)}, which the model does not split as a category.")
    for column, name in enumerate(names):
        if column not in inputs:
            levels = _levels(booster, column, name, config) if column in booster.levels else []
            specials = config.data.specials(name) if feature_of[name] == name else []
            inputs[column] = Input(
                name=name,
                feature=feature_of[name],
                kind="categorical" if levels else "numeric",
                columns=[column],
                levels=levels,
                specials=specials,
            )
    return [source for column, source in sorted(inputs.items()) if column == source.columns[0]]


def _level(dummy: str, feature: str, patterns: Sequence[str]) -> str:
    """What the * stands for, or else what follows the feature's name."""
    forms = [re.escape(pattern).replace(r"\*", "(.*)") for pattern in patterns if pattern.count("*") == 1]
    for form in (re.escape(feature) + r"[_=.: -](.+)", *forms):
        if found := re.fullmatch(form, dummy):
            return found[1].strip()
    raise InputError(
        f"Cannot tell which value of '{feature}' the dummy '{dummy}' stands for. "
        "Give import.one_hot a pattern with one *."
    )


def _levels(booster: ParsedBooster, column: int, name: str, config: Config) -> list[str]:
    saved, stated = booster.levels[column], config.import_.categories.get(name)
    levels = stated or [level.strip() for level in saved or []]
    if not levels:
        raise InputError(
            f"The model's file does not name the categories of '{name}'. "
            f"List them under import.categories.{name}, in the order of their codes."
        )
    if saved and levels != [level.strip() for level in saved]:
        raise InputError(f"import.categories.{name} differs from the model's own list, which is {listing(saved)}.")
    if len(set(levels)) < len(levels):
        raise InputError(f"Two categories of '{name}' are the same but for outer spaces, so they cannot be told apart.")
    return levels


def imported_encoder(
    inputs: Sequence[Input], names: list[str], profiles: Mapping[str, Profile], missing: float | None
) -> Encoder:
    """Levels that have no dummy, such as a dropped first one, are known too where the data shows them."""
    return Encoder(
        inputs=[_with_seen_levels(source, profiles) for source in inputs], column_names=names, missing_value=missing
    )


def _with_seen_levels(source: Input, profiles: Mapping[str, Profile]) -> Input:
    if source.kind == "numeric":
        return source
    seen = known_levels(source.name, profiles[source.name])
    places = find(pa.array(seen, pa.string()), source.name, source.levels)
    others = [level for level, place in zip(seen, places, strict=True) if place == OTHER]
    if others and not np.any(places >= 0):
        raise InputError(
            f"No value of '{source.name}' is one that the model knows: "
            f"the data has {listing(others)}, and the model {listing(source.levels)}."
        )
    return source.model_copy(update={"levels": source.levels + others}) if source.kind == "one_hot" else source
