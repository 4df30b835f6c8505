"""Work out how a model that was trained elsewhere reads the data's columns."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.encoder import Input
from sparkml_axnn.features.matching import OTHER, find
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.features.profile import Profile, known_levels
from sparkml_axnn.training.importing.foreign import Foreign


def column_names(foreign: Foreign, config: Config, available: Sequence[str]) -> list[str]:
    names = foreign.column_names or config.data.features or []
    if len(names) != foreign.ensemble.n_columns:
        raise InputError(
            f"The model does not name its {foreign.ensemble.n_columns} columns. "
            "List them under data.features, in the order of training."
        )
    # LightGBM saves a name's spaces as underscores.
    spaced = {folded_name(name).replace(" ", "_"): name.strip() for name in available if foreign.source == "LightGBM"}
    present = set(map(folded_name, available))
    return [name if folded_name(name) in present else spaced.get(folded_name(name), name) for name in names]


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


def _levels(foreign: Foreign, column: int, name: str, config: Config) -> list[str]:
    saved, stated = foreign.levels[column], config.import_.categories.get(name)
    levels = stated or [level.strip() for level in saved or []]
    if not levels:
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


def checked_against_data(source: Input, profiles: Mapping[str, Profile], config: Config) -> Input:
    """Refuse levels that cannot be the model's. Those with no dummy, such as a dropped first one, become known."""
    if source.name not in profiles:
        return source
    if source.kind == "numeric":
        values = profiles[source.name].levels
        if values is None or np.any(find(values, source.name, ["0", "1"]) == OTHER):
            raise _not_a_dummy(source.feature, source.name)
        return source
    seen = known_levels(source.name, profiles[source.name])
    places = find(pa.array(seen, pa.string()), source.name, source.levels)
    others = [level for level, place in zip(seen, places, strict=True) if place == OTHER]
    unmet = [level for place, level in enumerate(source.levels) if place not in places and level != "nan"]
    # A native category's unknown levels are counted at scoring, but a misspelt dummy would pass unseen.
    is_doubtful = bool(unmet) if source.kind == "one_hot" else not np.any(places >= 0)
    if others and is_doubtful and not config.import_.check_column:
        raise InputError(
            f"The model knows {listing(unmet)} for '{source.name}', which the data never has, "
            f"and the data has {listing(others)}, "
            "which the model does not know. "
            "Spell them as in training or, if both are right, prove it with import.check_column."
        )
    return source.model_copy(update={"levels": source.levels + others}) if source.kind == "one_hot" else source
