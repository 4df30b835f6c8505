"""From a path, a dict or a Config to a Config, with errors that say where the fault is."""

import logging
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml
from pydantic import ValidationError

from sparkml_axnn.config.decision import CUTOFF_KEYS
from sparkml_axnn.config.sections import DRAWN_REFERENCES, Config
from sparkml_axnn.errors import InputError, listing

log = logging.getLogger(__name__)

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str]
_REVISABLE = {
    "decision": None,
    "reasons": None,
    "gates": None,
    "monitoring": None,
    "data": ("path", "where", "csv", "date_format", "keep", "leave_out"),
}


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: YAML would read code 010 as 8, and state NO as false."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        start: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _settings(source: ConfigSource) -> dict[str, Any]:
    if isinstance(source, Config):
        return source.given()
    if isinstance(source, Mapping):
        return dict(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A config must be a path, a dict or a Config; got {type(source).__name__}.")
    try:
        with Path(source).open("rb") as file:
            settings = yaml.load(file, _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read the config {source}: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"The config {source} is not UTF-8 text (at byte {error.position}). Save it as UTF-8."
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"The config {source} is not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"The config {source} must hold sections such as `data:`.")
    return settings


def load_config(source: ConfigSource) -> Config:
    try:
        return Config.model_validate(_settings(source))
    except ValidationError as error:
        raise InputError(
            "The config is not valid:\n" + "\n".join(_explain(fault) for fault in error.errors())
        ) from None


def _explain(fault: Any) -> str:
    # pydantic names the branches of a union in the location, and those names hold brackets.
    place = ".".join(str(part) for part in fault["loc"] if "[" not in str(part) and part != "constrained-int")
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        message = "this setting is required."
    else:
        expected = "Input should be a section of keys and values" if fault["type"] == "model_type" else fault["msg"]
        message = f"{expected}; got {str(fault['input'])[:80]!r}."
    return f"  {place}: {message}" if place else f"  {message}"


class Revision(NamedTuple):
    config: Config
    names_reference: bool  # A reference file is read again only where the changes name it.


def load_revision(current: Config, source: ConfigSource) -> Revision:
    """Keys that the changes give replace the model's own, and null resets one. Nothing is removed by omission."""
    changes, merged = _settings(source), current.given()
    changes.pop("tuning", None)  # A whole config may serve `tune` too.
    for name, section in changes.items():
        before = merged.get(name)
        if isinstance(section, dict) and isinstance(before, dict):
            if set(CUTOFF_KEYS) & set(section):
                before = before | dict.fromkeys(CUTOFF_KEYS)
            if section.get("reference") not in (None, *DRAWN_REFERENCES):
                before = before | {"reference_rows": None}
            merged[name] = before | section
        elif section is not None:
            merged[name] = section
    revised = load_config(merged)
    if fixed := _fixed_changes(current.model_dump(by_alias=True), revised.model_dump(by_alias=True)):
        raise InputError(
            f"revise leaves the predictor as it is, so it cannot change {listing(fixed)}. Train a new model instead."
        )
    given = {name: dict(changes.get(name) or {}) for name in ("decision", "reasons")}
    if kept := [
        f"{name}.{key}" for name, keys in given.items() for key in revised.given().get(name, {}) if key not in keys
    ]:
        log.info("Kept from the model: %s. To reset one, set it to null.", ", ".join(kept))
    return Revision(revised, "reference" in given["reasons"])


def _fixed_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed = []
    for name, section in new.items():
        revisable = _REVISABLE.get(name, ())
        if revisable is None or section == old[name]:
            continue
        if isinstance(section, dict):
            changed += [
                f"{name}.{key}" for key in section if section[key] != old[name].get(key) and key not in revisable
            ]
        else:
            changed.append(name)
    return changed
