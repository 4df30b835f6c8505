"""A search space: for each of a model's settings, a map from the unit interval to its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from sparkml_axnn.config.base import Section
from sparkml_axnn.config.models import ModelSettings
from sparkml_axnn.errors import suggestion

_GRID_POINTS = 3
_LAYERS = "hidden_layers"


class Range(Section):
    low: float
    high: float
    log: bool = False
    points: int | None = Field(default=None, ge=2, le=1000)  # for a grid

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not self.low < self.high:
            raise ValueError("`low` must be below `high`. For one value, put it under `model`.")
        if self.log and self.low <= 0:
            raise ValueError("a `log` range must be above zero.")
        return self


@dataclass(frozen=True)
class Dimension:
    """Each value of a list or an integer range owns a stretch of [0, 1)."""

    name: str
    choices: Sequence[Any] = ()
    span: Range | None = None
    is_integer: bool = False

    def at(self, position: float) -> Any:
        if self.span is None:
            return self.choices[min(int(position * len(self.choices)), len(self.choices) - 1)]
        if not self.is_integer:
            return min(max(float(f"{self._between(position, 0):.6g}"), self.span.low), self.span.high)
        return int(min(max(round(self._between(position, 0.5)), self.span.low), self.span.high))

    def _between(self, position: float, margin: float) -> float:
        assert self.span
        low, high = self.span.low - margin, self.span.high + margin
        return float(low * (high / low) ** position if self.span.log else low + (high - low) * position)

    def position(self, value: Any) -> float:
        if self.span is None:
            return (list(map(repr, self.choices)).index(repr(value)) + 0.5) / len(self.choices)
        low, high = self.span.low - self.is_integer / 2, self.span.high + self.is_integer / 2
        return math.log(value / low) / math.log(high / low) if self.span.log else float(value - low) / (high - low)

    def grid(self) -> list[float]:
        """The positions of all of a list, or of a range's ends and evenly between."""
        if self.span is None:
            return list(map(self.position, self.choices))
        count = self.span.points or _GRID_POINTS
        values = [self._between(step / (count - 1), 0) for step in range(count)]
        return list(map(self.position, dict.fromkeys(map(round, values)) if self.is_integer else values))


@dataclass(frozen=True)
class Space:
    dimensions: list[Dimension]

    @classmethod
    def of(cls, model: ModelSettings, given: Mapping[str, Any]) -> "Space":
        """Each value is checked as the `model` section would check it. Raises ValueError."""
        dimensions, fields = [], type(model).field_names()
        for key, values in given.items():
            if (name := fields.get(key)) in (None, "kind", "monotone"):
                raise ValueError(
                    f"tuning.space.{key}: {model.kind} has no such setting to tune.{suggestion(key, fields)}"
                )
            if sum(fields.get(other) == name for other in given) > 1:
                raise ValueError(f"tuning.space names {name} twice.")
            try:
                dimensions += _dimensions(model, name, values)
            except ValidationError as error:
                fault = error.errors()[0]
                place = "".join(f".{part}" for part in fault["loc"][:1] if part in Range.model_fields)
                raise ValueError(f"tuning.space.{key}{place}: {fault['msg'].removeprefix('Value error, ')}") from None
        return cls(dimensions)

    def settings(self, point: Sequence[float]) -> dict[str, Any]:
        values = self.values(point)
        if f"{_LAYERS}.units" in values:
            layers, units, taper = (values.pop(f"{_LAYERS}.{part}", 1) for part in ("layers", "units", "taper"))
            values[_LAYERS] = [max(1, round(units * taper**layer)) for layer in range(layers)]
        return values

    def values(self, point: Sequence[float]) -> dict[str, Any]:
        return {dimension.name: dimension.at(own) for dimension, own in zip(self.dimensions, point, strict=True)}

    def grid_size(self) -> int:
        return math.prod(len(dimension.grid()) for dimension in self.dimensions)

    def grid(self) -> list[tuple[float, ...]]:
        return list(product(*(dimension.grid() for dimension in self.dimensions)))


class _Shape(Section):
    """One value of each part of a layer shape."""

    layers: int = Field(default=1, ge=1, le=10)
    units: int = Field(default=1, ge=1, le=512)
    taper: float = Field(default=1, gt=0, le=1)


def _dimensions(model: ModelSettings, name: str, values: Any) -> list[Dimension]:
    if name == _LAYERS and isinstance(values, Mapping):
        _Shape.model_validate(dict.fromkeys(values))  # names a stray key
        if "units" not in values:
            raise ValueError(f"tuning.space.{name} takes a list of shapes, or `units` and maybe `layers` and `taper`.")
        return [_dimension(_Shape, part, own, f"{name}.{part}") for part, own in values.items()]
    return [_dimension(type(model), name, values, name)]


def _dimension(section: type[Section], key: str, values: Any, name: str) -> Dimension:
    """Each value is checked alone. A combination that the model refuses is a trial that fails."""
    field = section.model_fields[key]
    adapter = TypeAdapter(field.rebuild_annotation(), config={"allow_inf_nan": False})
    if not isinstance(values, Mapping):
        given = values if isinstance(values, list | tuple) else [values]
        if any(value is None for value in given):
            raise ValueError(f"tuning.space.{name} has a blank or null value. For no limit on a depth, write 0.")
        if key == _LAYERS and not all(isinstance(value, list | tuple) for value in given):
            raise ValueError(f"tuning.space.{name} takes a list of shapes, such as [[64], [64, 32]].")
        choices = list(map(adapter.validate_python, given))
        if not choices or len(set(map(repr, choices))) < len(choices):
            raise ValueError(f"tuning.space.{name} must list one or more values, each once.")
        return Dimension(name, choices)
    span = Range.model_validate(values)
    is_integer = span.low.is_integer() and span.high.is_integer() and not _takes(adapter, span.high - 0.5)
    for end in (span.low, span.high):
        adapter.validate_python(int(end) if is_integer else end)
    return Dimension(name, span=span, is_integer=is_integer)


def _takes(adapter: TypeAdapter[Any], value: float) -> bool:
    try:
        adapter.validate_python(value)
    except ValidationError:
        return False
    return True
