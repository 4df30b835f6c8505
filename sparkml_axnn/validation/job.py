"""The figures of the validation report."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.diagnostics.portfolio import open_portfolio
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError, check_count
from sparkml_axnn.features.matching import loose
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.validation.behaviour import behaviour
from sparkml_axnn.validation.grouping import find_groups
from sparkml_axnn.validation.panel import Panel
from sparkml_axnn.validation.performance import Measurement, Tables
from sparkml_axnn.validation.placing import place, usable_splitter
from sparkml_axnn.validation.segments import Segments
from sparkml_axnn.validation.settings import MOST_LOANS, ReportSettings
from sparkml_axnn.validation.worked_loans import worked_loans

log = logging.getLogger(__name__)

MOST_MODELS = 8


@dataclass(frozen=True)
class Validation:
    bundles: Mapping[str, Bundle]
    panel: Panel
    tables: Tables  # each has the column `model`
    by_model: dict[str, Tables]  # the diagnostics among them, as the plots take them
    rows: int
    conditions: list[str]  # the models' own, where they were applied
    period: str | None
    ungrouped: dict[str, str]  # protected columns, and why they have no table


def validate(rows: Rows, bundles: Mapping[str, Bundle], settings: ReportSettings) -> Validation:
    """The first model is the champion."""
    _check(bundles, settings)
    (champion_name, champion), configs = next(iter(bundles.items())), [bundle.config for bundle in bundles.values()]
    # They chose the development rows, so they do not bear on a holdout. A pandas frame cannot run them.
    conditions = (
        [] if settings.holdout or not rows.can_filter else [own.data.where for own in configs if own.data.where]
    )
    for condition in (conditions := list(dict.fromkeys(conditions))):
        rows = rows.where(condition)
    if not (count := rows.count()):
        hint = (
            f" where {' and '.join(conditions)}, as the model's data.where asks. For new data, pass --holdout"
            * bool(conditions)
        )
        raise InputError(f"The data has no rows{hint}.")
    protected = list({folded_name(name): name for own in configs for name in own.data.protected}.values())
    period = settings.period or next(
        (own.split.time for own in configs if own.split.time and rows.has(own.split.time)), None
    )
    groups, periods = find_groups(rows, list(filter(rows.has, protected)), period, champion.config.data.date_format)
    directions = {name: way for own in reversed(configs) for name, way in own.model.monotone.items()}

    placements, by_model, segments = [], {}, None
    for name, bundle in bundles.items():
        log.info("Examining %s.", name)
        splitter = usable_splitter(rows, bundle, holdout=settings.holdout)
        with open_portfolio(rows, bundle, with_labels=True, seed=settings.seed, splitter=splitter) as portfolio:
            placements.append(place(portfolio.examples, name, bundle, splitter, holdout=settings.holdout))
            by_model[name] = behaviour(
                portfolio, placements[-1], directions | bundle.config.model.monotone, settings.seed
            )
            segments = segments or Segments.of(portfolio)
    assert segments is not None
    log.info("Measuring performance.")
    panel = Panel(list(bundles), [bundle.for_workers() for bundle in bundles.values()], placements)
    tables = Measurement(panel, segments, list(filter(None, groups.values())), periods).tables(rows)
    if settings.loans and len(loans := worked_loans(rows, panel.champion, settings.loans, settings.seed)):
        tables["loans"] = loans.assign(model=champion_name)
    for key in dict.fromkeys(key for own in by_model.values() for key in own):
        tables[key] = pd.concat(own[key].assign(model=name) for name, own in by_model.items() if key in own)
    ungrouped = {
        name: "has too many values to group" if name in groups else "is not in the data"
        for name in protected
        if not groups.get(name)
    }
    tables = {key: table.reset_index(drop=True) for key, table in tables.items()}
    return Validation(bundles, panel, tables, by_model, count, conditions, period, ungrouped)


def _check(bundles: Mapping[str, Bundle], settings: ReportSettings) -> None:
    check_count("The number of models", len(bundles), 1, MOST_MODELS)
    check_count("loans", settings.loans, 0, MOST_LOANS)
    meanings = [
        {
            "task": data.task,
            "target": folded_name(data.target),
            "bad": set(map(loose, data.bad or ["1"])),
            "leave_out": {own and loose(own) for own in data.leave_out},
            "weight": folded_name(data.weight or ""),
        }
        for data in (bundle.config.data for bundle in bundles.values())
    ]
    for name, own in zip(bundles, meanings, strict=True):
        if differing := [key for key in own if own[key] != meanings[0][key]]:
            raise InputError(f"{name} and the champion differ in data.{differing[0]}, so they cannot share a report.")
