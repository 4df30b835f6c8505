"""Choose the features, and stop columns that should not become one by accident."""

import json
import re
from collections.abc import Mapping, Sequence

import pyarrow as pa

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing, suggestion
from sparkml_axnn.features.numbers import is_numeric, is_text
from sparkml_axnn.features.profile import FEW_LEVELS, Profile

_PROTECTED = re.compile(
    r"\b(sex|gender|female|male|race|racial|ethnic\w*|hispanic|latin[oa]|minority|marital\w*|marriage|married|"
    r"religio\w*|nationality|national origin|citizenship|disab\w+|birth\w*|dob|yob|pregnan\w+|public assistance|"
    r"familial)\b|\b(applicant|borrower|cust(omer)?|client)(age|sex|gender|race)\b"
)
_AGE = re.compile(r"\bage(band|group)?\b")
_THING = r"(loan|account|acct|trade|tradeline|file|credit|vehicle|car|property|building|home|oldest|newest)s?"
_AGE_OF_A_THING = re.compile(rf"\b{_THING} age\b|\bage (of )?(the )?{_THING}\b")
_ID = re.compile(
    r"\b(id|uuid|guid|ssn|iban|key)$|^id\b|^(index|row)$|"
    r"^(loan|account|acct|customer|cust|member|client|application|app|contract|row) ?(id|no|nbr|num|number)$"
)
_DATE_NAME = re.compile(r"\b(date|dt|timestamp|datetime)$|^date\b|\b(issue|pymnt|pull) d$")
_DATE_VALUE = re.compile(
    r"\d{4}[-/.]\d\d?([-/.]\d\d?([ T].*)?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}( .*)?|(\d\d?[- ])?[A-Za-z]{3}[- ]\d\d(\d\d)?"
)
_UNNAMED = re.compile(r"_c\d+|Unnamed: \d+")


def is_unnamed(name: str) -> bool:
    """The index column that pandas and R write with a blank header."""
    return bool(_UNNAMED.fullmatch(name))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def is_age(name: str) -> bool:
    return bool(_AGE.search(words := _words(name)) and not _AGE_OF_A_THING.search(words))


def named_columns(config: Config) -> list[str]:
    """The columns that have a role other than being a feature."""
    data, split = config.data, config.split
    single = [data.target, data.weight, split.column, split.time, config.import_.check_column]
    return [*filter(None, single), *data.id, *data.keep, *data.protected, *data.exclude, *split.by]


def choose_features(columns: Sequence[str], config: Config) -> list[str]:
    taken = set(named_columns(config))
    features = config.data.features or [name for name in columns if name not in taken and not is_unnamed(name)]
    if not features:
        raise InputError("Every column has another role, so there are no features to train on.")
    return features


def check_feature_settings(features: Sequence[str], config: Config) -> None:
    settings = {
        "data.categorical": config.data.categorical,
        "data.special_values": [name for name in config.data.special_values if name != "*"],
        "model.monotone": list(config.model.monotone),
    }
    for setting, names in settings.items():
        if stray := [name for name in names if name not in features]:
            raise InputError(
                f"{setting} names {listing(stray)}, which is not a feature.{suggestion(stray[0], features)}"
            )
    check_ignored(features, config)


def check_ignored(features: Sequence[str], config: Config) -> None:
    known = [*features, *(rule.column for rule in config.decision.no_score)]
    for section, names in (("gates", config.gates.ignore), ("monitoring", config.monitoring.ignore)):
        if stray := [name for name in names if name not in known]:
            raise InputError(
                f"{section}.ignore names {listing(stray)}, which the model does not read.{suggestion(stray[0], known)}"
            )


def suspects_by_name(schema: pa.Schema, config: Config) -> dict[str, str]:
    """What each doubtful column of the features' schema looks like."""
    suspects = {}
    for field in schema:
        words = _words(field.name)
        if _PROTECTED.search(words) or is_age(field.name):
            suspects[field.name] = "a protected attribute"
        elif pa.types.is_temporal(field.type) or (_DATE_NAME.search(words) and not words.endswith("to date")):
            suspects[field.name] = "a date"
        elif not (is_numeric(field.type) or is_text(field.type)):
            suspects[field.name] = "neither text nor a number"
        elif _ID.search(words) and field.name not in config.data.categorical:
            suspects[field.name] = "an id"
    return suspects


def suspects_by_value(profiles: Mapping[str, Profile], config: Config) -> dict[str, str]:
    suspects = {}
    for name, seen in profiles.items():
        if name in config.data.categorical or not (seen.words or seen.example):
            continue
        levels = [] if seen.levels is None else seen.levels.to_pylist()
        if 2 * sum(bool(_DATE_VALUE.fullmatch(level)) for level in levels) > len(levels):
            suspects[name] = "a date"
        elif not seen.is_numeric and (seen.levels is None or len(levels) > max(FEW_LEVELS, seen.words / 2)):
            suspects[name] = "an id or free text"
    return suspects


def refuse_suspects(suspects: Mapping[str, str], features: Sequence[str], config: Config) -> None:
    if not suspects:
        return
    data = config.data
    protected = [name for name, look in suspects.items() if look == "a protected attribute"]
    ids = [] if data.id else [name for name, look in suspects.items() if look == "an id"][:1]
    excluded = [name for name in suspects if name not in protected + ids]
    roles = {"id": ([], ids), "protected": (data.protected, protected), "exclude": (data.exclude, excluded)}
    lines = [f"  {role}: {json.dumps(old + new, ensure_ascii=False)}" for role, (old, new) in roles.items() if new]
    rest = json.dumps([name for name in features if name not in suspects], ensure_ascii=False)
    raise InputError(
        "These columns would become features by default:\n"
        + "".join(f"  '{name}' looks like {look}\n" for name, look in suspects.items())
        + "Give each a role, with these lines under `data:`\n"
        + "\n".join(lines)
        + f"\nOr, to use one as a feature on purpose, add it to this line:\n  features: {rest}"
    )
