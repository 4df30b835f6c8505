"""Choose the features, and stop columns that should not become one by accident."""

import json
import re
from collections.abc import Mapping, Sequence

import pyarrow as pa

from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing, suggestion
from sparkml_axnn.features.dates import readings, without_times
from sparkml_axnn.features.names import bind, folded_name
from sparkml_axnn.features.numbers import is_numeric, is_text
from sparkml_axnn.features.profile import FEW_LEVELS, Profile

MAX_FEATURES = 5000
_FEWEST_IDS = 200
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
    r"^(loan|account|acct|customer|cust|member|client|application|app|contract|row)"
    r" ?(seq(uence)? )?(id|no|nbr|num|number|ref|reference)$"
)
_DATE_NAME = re.compile(r"\b(date|dt|timestamp|datetime)$|^date\b|\b(issue|pymnt|pull) d$")
_UNNAMED = re.compile(r"_c\d+|Unnamed: \d+")


def is_unnamed(name: str) -> bool:
    """The index column that pandas and R write with a blank header."""
    return bool(_UNNAMED.fullmatch(name))


def name_words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def is_age(name: str) -> bool:
    return bool(_AGE.search(words := name_words(name)) and not _AGE_OF_A_THING.search(words))


def named_columns(config: Config) -> list[str]:
    """The columns that have a role other than being a feature."""
    data, split = config.data, config.split
    single = [data.target, data.weight, split.column, split.time, config.import_.check_column]
    return [*filter(None, single), *data.id, *data.keep, *data.protected, *data.exclude, *split.by]


def known_columns(config: Config) -> list[str]:
    """Every column that the config names, the target first."""
    data, codes = config.data, (config.reasons.codes or {}).values()
    named = [
        *(data.features or []),
        *data.categorical,
        *config.model.monotone,
        *config.decision.ruled_columns,
    ]
    return [*named_columns(config), *named, *(name for code in codes for name in code.features)]


def spellings(config: Config, columns: Sequence[str]) -> list[str]:
    """How the config writes columns' names. A role's spelling wins, or the column could escape that role."""
    required = named_columns(config) + (config.data.features or [])
    free = set(map(folded_name, columns)) - set(map(folded_name, bind(columns, required)))
    others = [*known_columns(config), *config.data.special_values, *config.gates.ignore, *config.monitoring.ignore]
    return required + [name for name in others if folded_name(name) in free]


def choose_features(columns: Sequence[str], config: Config) -> list[str]:
    taken = set(named_columns(config))
    features = config.data.features or [name for name in columns if name not in taken and not is_unnamed(name)]
    if not features:
        raise InputError("Every column has another role, so there are no features to train on.")
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"There are {len(features):,} features, and the limit is {MAX_FEATURES:,}. List fewer under data.features."
        )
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
    known = [*features, *config.decision.ruled_columns]
    for section, names in (("gates", config.gates.ignore), ("monitoring", config.monitoring.ignore)):
        if stray := [name for name in names if name not in known]:
            raise InputError(
                f"{section}.ignore names {listing(stray)}, which the model does not read.{suggestion(stray[0], known)}"
            )


def suspects_by_name(schema: pa.Schema, config: Config) -> dict[str, str]:
    """What each doubtful column of the features' schema looks like."""
    suspects = {}
    for field in schema:
        words = name_words(field.name)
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
    meant = {*config.data.categorical, *config.data.special_values, *config.model.monotone}
    looks = {name: _look(seen) for name, seen in profiles.items() if name not in meant}
    return {name: look for name, look in looks.items() if look}


def _look(seen: Profile) -> str | None:
    if seen.words or seen.strays:
        if seen.levels is not None and _are_dates(seen.levels[:100]) and _are_dates(pa.array(seen.strays, pa.string())):
            return "a date"
        is_varied = seen.levels is None or len(seen.levels) > max(FEW_LEVELS, seen.words / 2)
        return "an id or free text" if is_varied and not seen.is_numeric else None
    whole = seen.whole
    if whole.are_dates and whole.low < whole.high:
        return "a date"
    # Amounts can be all different too, but they neither fill their range nor all have the same many digits.
    is_serial = whole.high - whole.low < 3 * seen.numbers or 1e6 <= whole.high / 10 < whole.low
    return "an id" if whole.are_distinct and is_serial and seen.numbers >= _FEWEST_IDS else None


def _are_dates(texts: pa.Array) -> bool:
    return 2 * sum(bool(readings(text)) for text in without_times(texts).drop_null().to_pylist()) > len(texts)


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
