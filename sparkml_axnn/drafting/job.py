"""Give every column a role, and say why."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config, load_config
from sparkml_axnn.diagnostics.leakage import single_feature_power
from sparkml_axnn.diagnostics.portfolio import open_portfolio
from sparkml_axnn.drafting.hints import is_named_like_a_code, is_named_like_an_outcome, special_numbers
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.summaries import Keyed
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.examples.encoded import select_rows
from sparkml_axnn.features import roles
from sparkml_axnn.features.matching import MISSING, find, is_missing_word, loose, merged_spellings
from sparkml_axnn.features.numbers import not_a_number, number_like
from sparkml_axnn.features.profile import FEW_LEVELS, MOST_STRAYS, Profile, fit_encoder, profile
from sparkml_axnn.ridges.main_effects import ZERO, MainEffects
from sparkml_axnn.training.survey import take_survey

_STRONG_ALONE, _FEW_OUTCOMES = 0.8, 12


@dataclass
class Draft:
    """`data` holds the plain settings. The roles hold, by column, the reason for each choice."""

    data: dict[str, Any]
    roles: dict[str, dict[str, str]] = field(
        default_factory=lambda: {role: {} for role in ("id", "protected", "exclude", "categorical")}
    )
    special_values: dict[str, list[Any]] = field(default_factory=dict)
    features: dict[str, str] = field(default_factory=dict)
    dates: list[str] = field(default_factory=list)

    def exclude(self, name: str, reason: str) -> None:
        self.roles["exclude"][name] = reason
        for own in (self.roles["categorical"], self.special_values, self.features):
            own.pop(name, None)

    def config(self) -> Config:
        if not self.features:
            raise InputError(
                "No column is left to be a feature: "
                + listing(self.roles["exclude"] | self.roles["protected"])
                + " have other roles."
            )
        named = {role: list(names) for role, names in self.roles.items()}
        return load_config(
            {"data": self.data | named | {"features": list(self.features), "special_values": self.special_values}}
        )


def draft_config(rows: Rows, data: dict[str, Any], ids: list[str]) -> Draft:
    """`data` has the target, and whatever else the user said."""
    config = load_config({"data": data | {"id": ids}})
    rows, _ = select_rows(rows, config, roles.named_columns(config))
    draft, names = Draft(dict(data)), roles.choose_features(rows.columns, config)
    draft.roles["id"] = dict.fromkeys(ids, "")
    suspects = roles.suspects_by_name(rows.select(names).schema, config)
    profiled = [name for name in names if name not in suspects]
    seen = rows.select([*profiled, config.data.target]).fold(partial(_profiles, profiled, config.data.target))
    if seen is None:
        raise InputError("The data has no rows.")
    _read_target(draft, config, seen.pop(config.data.target), seen.pop(None))
    suspects |= roles.suspects_by_value(seen, config)
    for name in names:
        if name in suspects:
            _set_aside(draft, name, suspects[name])
        else:
            _take(draft, name, seen[name], untyped=rows.untyped)
    _look_closer(draft, rows)
    return draft


def _profiles(names: list[str], target: str, batch: pa.RecordBatch) -> Keyed:
    """Under None is the count of missing outcomes."""
    found = Keyed({name: profile(batch[name], name, [], categorical=False) for name in names})
    found[target] = profile(batch[target], target, [], categorical=True)
    found[None] = int(np.sum(find(batch[target], target, []) == MISSING))
    return found


def _read_target(draft: Draft, config: Config, seen: Profile, n_missing: int) -> None:
    data, levels = config.data, [] if seen.levels is None else merged_spellings(seen.levels.to_pylist())
    named = set(map(loose, [*data.bad, *data.good, *filter(None, data.leave_out)]))
    others = [level for level in levels if loose(level) not in named and not is_missing_word(level)]
    if n_missing and None not in data.leave_out:
        draft.data["leave_out"] = [*data.leave_out, None]
    if data.bad:
        if len(others) > 1 and not data.good:
            raise InputError(
                f"Beside its bad values, the target holds {listing(others)}. Name the good ones with --good."
            )
        if data.good and others:  # They have no outcome yet.
            draft.data["leave_out"] = [*draft.data.get("leave_out", []), *others]
        draft.data["good"] = data.good or others
    elif not set(map(loose, others)) <= {0, 1} or seen.levels is None:
        if seen.levels is not None and (
            len(others) <= _FEW_OUTCOMES or any(isinstance(loose(own), str) for own in others)
        ):
            raise InputError(
                f"The target '{data.target}' holds {listing(others)}. Say which is the bad outcome with --bad."
            )
        draft.data["task"] = "regression"


def _set_aside(draft: Draft, name: str, look: str) -> None:
    if look == "a protected attribute":
        draft.roles["protected"][name] = ""
    elif look == "an id" and not draft.roles["id"]:
        draft.roles["id"][name] = "It looks like an id."
    else:
        draft.exclude(name, f"It looks like {look}.")
        draft.dates += [name] * (look == "a date")


def _take(draft: Draft, name: str, seen: Profile, *, untyped: bool) -> None:
    draft.features[name] = ""
    if is_named_like_an_outcome(name):
        draft.exclude(name, "A likely leak: its name suggests that it is recorded after the outcome.")
    elif not seen.numbers + seen.words:
        draft.exclude(name, "It is always empty.")
    elif seen.is_numeric and len(misspelt := number_like(pa.array(seen.strays, pa.string()))):
        raise not_a_number(name, misspelt[0].as_py())
    elif seen.is_numeric and len(seen.strays) == MOST_STRAYS:
        draft.exclude(name, "It mixes numbers with many different words.")
    elif seen.is_numeric and seen.strays:
        draft.special_values[name] = merged_spellings(seen.strays)
    elif seen.is_numeric and seen.is_text and not untyped and (seen.levels is None or len(seen.levels) > FEW_LEVELS):
        draft.special_values[name] = []  # It makes a typed column of text a number.


def _look_closer(draft: Draft, rows: Rows) -> None:
    """Encode the rows as training would, to find special values, codes and leaks."""
    config = draft.config()
    survey = take_survey(rows, config, list(draft.features), None)
    encoder = fit_encoder(survey.profiles, config, untyped=rows.untyped)
    with open_portfolio(
        rows, Bundle(config, encoder, MainEffects.of(0, [ZERO]), [], None, None), with_labels=True
    ) as portfolio:
        powers, sample = single_feature_power(portfolio), portfolio.sample.matrix
    for source in encoder.inputs:
        values = sample[:, source.columns[0]]
        if source.kind != "numeric":
            continue
        if is_named_like_a_code(source.name) and len(np.unique(values)) <= FEW_LEVELS:
            draft.roles["categorical"][source.name] = "Its name suggests codes, not amounts."
            draft.special_values.pop(source.name, None)
        elif found := special_numbers(values):
            draft.special_values[source.name] = [*source.specials, *found]
    for line in powers.itertuples():
        alone = f"alone it has an {'AUC' if line.scale == 'auc' else 'R-squared'} of {line.power:.2f}"
        if line.leaks and len(draft.features) > 1:
            draft.exclude(line.feature, f"A likely leak: {alone}.")
        elif line.leaks or line.power >= _STRONG_ALONE:
            draft.features[line.feature] = f"A possible leak: {alone}. Is it known at the time of the decision?"
