"""Work out how a model that was trained elsewhere reads the data's columns."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from sparkml_axnn.config import Config
from sparkml_axnn.config.base import value_text
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.encoder import Input
from sparkml_axnn.features.matching import OTHER, find, loose, loose_keys
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.features.numbers import parse_text
from sparkml_axnn.features.profile import Profile, known_levels
from sparkml_axnn.training.importing.foreign import Foreign, split_on_codes


def column_names(foreign: Foreign, config: Config, available: Sequence[str]) -> list[str]:
    names = foreign.column_names or config.data.features or []
    if len(names) != foreign.ensemble.n_columns:
        raise InputError(
            f"The model does not name its {foreign.ensemble.n_columns} columns. "
            "List them under data.features, in the order of training."
        )
    spelling = {_underscored(name): name.strip() for name in available if foreign.source == "LightGBM"}
    present = set(map(folded_name, available))
    names = [name if folded_name(name) in present else spelling.get(name.lower(), name) for name in names]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The model reads {listing(twice)} in two ways. Give each a column of its own.")
    return names


def _underscored(name: str) -> str:
    """As LightGBM saves a name."""
    return name.lower().replace(" ", "_")


def plan_inputs(foreign: Foreign, names: list[str], config: Config, available: Sequence[str]) -> list[Input]:
    """Dummies are read from the data where it has them, and are otherwise made from their source column."""
    settings, present = config.import_, set(map(folded_name, available))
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
        in_data = [name for name in dummies if folded_name(name) in present]
        if folded_name(feature) in present and in_data != dummies:
            if in_data:
                raise _not_a_dummy(feature, in_data[0])
            columns = [names.index(name) for name in dummies]
            levels = [_level(name, feature, patterns) for name in dummies]
            specials = config.data.specials(feature)
            source = Input(
                name=feature, feature=feature, kind="one_hot", columns=columns, levels=levels, specials=specials
            )
            inputs |= dict.fromkeys(columns, source)
    if stray := [name for name in settings.categories if name not in [names[column] for column in foreign.levels]]:
        raise InputError(f"import.categories names {listing(stray)}, which the model does not split as a category.")
    for column, name in enumerate(names):
        if column not in inputs:
            levels = _levels(foreign, column, name, config) if column in foreign.levels else []
            specials = config.data.specials(name) if feature_of[name] == name else []
            inputs[column] = Input(
                name=name,
                feature=feature_of[name],
                kind="categorical" if column in foreign.levels else "numeric",
                columns=[column],
                levels=levels,
                specials=specials,
                null_level=foreign.null_levels.get(column, _filler_level(levels, foreign, config)),
            )
    return [source for column, source in sorted(inputs.items()) if column == source.columns[0]]


def _filler_level(levels: list[str], foreign: Foreign, config: Config) -> int | None:
    """XGBoost's `missing` is about codes, not levels."""
    filler = (
        None
        if foreign.kind == "xgboost" or config.import_.missing is None
        else loose(value_text(config.import_.missing))
    )
    return next((code for code, key in enumerate(loose_keys(levels)) if filler is not None and key == filler), None)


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


def _levels(foreign: Foreign, column: int, name: str, config: Config) -> list[str]:
    saved, stated = foreign.levels[column], config.import_.categories.get(name)
    levels = stated or [level.strip() for level in saved or []]
    if not levels and saved is None:
        raise InputError(
            f"The model does not name the categories of '{name}'. "
            f"List them under import.categories.{name}, in the order of their codes."
        )
    if saved and levels != [level.strip() for level in saved]:
        raise InputError(f"import.categories.{name} differs from the model's own list, which is {listing(saved)}.")
    if len(set(levels)) < len(levels):
        raise InputError(f"Two categories of '{name}' are the same but for outer spaces, so they cannot be told apart.")
    return levels


def _not_a_dummy(feature: str, name: str) -> InputError:
    return InputError(
        f"import.one_hot.{feature} also matches '{name}', a column of its own in the data. List the dummies by name."
    )


def check_not_codes(source: Input, seen: Profile, top: int, foreign: Foreign) -> None:
    """The column ran from 0 to `top` in training. Now it passes that, and holds just the levels of a category."""
    if seen.levels is None or not np.any(parse_text(seen.levels)[0] > top):
        return
    if any(
        len(own) > top and np.all(find(seen.levels, source.name, own) != OTHER)
        for own in foreign.levels.values()
        if own
    ):
        raise split_on_codes(f"the pandas category '{source.name}'")


def checked_against_data(source: Input, profiles: Mapping[str, Profile], config: Config, *, untyped: bool) -> Input:
    """Refuse levels that cannot be the model's. Those with no dummy, such as a dropped first one, become known."""
    if source.kind == "numeric":
        values = profiles[source.name].levels if source.feature != source.name else pa.array(["0"])
        if values is None or np.any(find(values, source.name, ["0", "1"]) == OTHER):
            raise _not_a_dummy(source.feature, source.name)
        return source
    seen = known_levels(source.name, profiles[source.name])
    if source.kind == "one_hot":
        source = source.model_copy(update={"levels": [_as_in_data(level, seen) for level in source.levels]})
    if untyped and "" in source.levels:  # In a text file, a blank and a null are one.
        source = source.model_copy(update={"null_level": source.levels.index("")})
    places = find(pa.array(seen, pa.string()), source.name, source.levels)
    others = [level for level, place in zip(seen, places, strict=True) if place == OTHER]
    unmet = [level for place, level in enumerate(source.levels) if place not in places and level not in ("nan", "")]
    # A native category's unknown levels are counted at scoring, but a misspelt dummy would pass unseen.
    is_doubtful = bool(unmet) and (source.kind == "one_hot" or 2 * len(others) > len(seen))
    if others and is_doubtful and not config.import_.check_column:
        raise InputError(
            f"The model knows {listing(unmet)} for '{source.name}', which the data never has, "
            f"and the data has {listing(others)}, "
            "which the model does not know. "
            "Spell them as in training or, if both are right, prove it with import.check_column."
        )
    return source.model_copy(update={"levels": source.levels + others}) if source.kind == "one_hot" else source


def _as_in_data(level: str, seen: list[str]) -> str:
    """A dummy's name may spell a null as Python does, or a space as LightGBM does."""
    if level in seen:
        return level
    return (
        "nan" if level in ("None", "<NA>") else next((own for own in seen if _underscored(own) == level.lower()), level)
    )
