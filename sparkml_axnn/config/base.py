"""What all sections of a config share."""

from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, model_validator

from sparkml_axnn.errors import suggestion


def value_text(value: object) -> str:
    """The one spelling of a data value: 3 and 3.0 are both "3"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _as_text(value: Any) -> Any:
    return value if value is None or isinstance(value, list | dict) else value_text(value)


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(_as_list)]
Value = Annotated[str, BeforeValidator(_as_text)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        str_min_length=1,
        defer_build=True,
    )

    @classmethod
    def field_names(cls) -> dict[str, str]:
        """By each way of writing a key."""
        field_of: dict[str, str] = {}
        for name, field in cls.model_fields.items():
            aliases = (
                field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else [field.alias]
            )
            field_of |= {alias: name for alias in aliases if isinstance(alias, str)} | {name: name}
        return field_of

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        field_of = cls.field_names()
        seen: dict[str, str] = {}
        for key in given:
            if key not in field_of:
                hint = suggestion(str(key), field_of) or f" The keys here are: {', '.join(field_of)}."
                raise ValueError(f"unknown key '{key}'.{hint}")
            if seen.setdefault(field_of[key], key) != key:
                raise ValueError(f"'{seen[field_of[key]]}' and '{key}' are the same setting; keep one.")
        # A key left blank takes its default.
        return {key: value for key, value in given.items() if value is not None}
