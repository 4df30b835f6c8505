"""From a path, a dict or a Config to a Config, with errors that say where the fault is."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml
from pydantic import ValidationError

from sparkml_axnn.config.sections import Config
from sparkml_axnn.errors import InputError, listing

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str]
_REVISABLE = {"decision": None, "reasons": None, "data": ("path", "where", "csv", "keep")}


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
    """A whole config, with `data.target`, replaces `decision` and `reasons`; a partial one changes its own keys."""
    changes, old = _settings(source), current.given()
    whole = isinstance(changes.get("data"), dict) and "target" in changes["data"]
    merged = {name: section for name, section in old.items() if not (whole and name in ("decision", "reasons"))}
    for name, section in changes.items():
        before = merged.get(name)
        if isinstance(section, dict) and isinstance(before, dict):
            if {"cutoff", "adverse_rate"} & set(section):
                before = before | {"cutoff": None, "adverse_rate": None}
            if section.get("reference") not in (None, "cutoff", "population"):
                before = before | {"reference_rows": None}
            merged[name] = before | section
        else:
            merged[name] = section
    revised = load_config(merged)
    if fixed := _fixed_changes(current.model_dump(by_alias=True), revised.model_dump(by_alias=True)):
        raise InputError(
            f"revise leaves the predictor as it is, so it cannot change {listing(fixed)}. Train a new model instead."
        )
    return Revision(revised, "reference" in dict(changes.get("reasons") or {}))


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
