"""A feed-forward network: margin = intercept + spread x the output of dense layers over the inputs' curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.mlp.layers import ACTIVATIONS, Floats, Tail, add_inputs, new_scratch, run_tail
from sparkml_axnn.predictor import Arrays, nested, within
from sparkml_axnn.ridges.main_effects import MainEffects

_SLAB_ROWS = 512


@dataclass(frozen=True, eq=False)
class Mlp:
    inputs: MainEffects  # a curve for each input
    column: NDArray[np.int32]  # by input: the matrix column that it reads
    layers: list[Floats]  # each (1 + inputs, outputs), with the bias first; the last has one output
    activation: str
    intercept: float
    spread: float

    @cached_property
    def tail(self) -> Tail:
        return Tail.of(self.layers[1:], ACTIVATIONS.index(self.activation))

    @cached_property
    def first_bias(self) -> Floats:
        return np.pad(self.layers[0][0], (0, self.tail.widths[0] - self.layers[0].shape[1]))

    def input_values(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        """(inputs, rows)."""
        return self.inputs.grouped(matrix, np.arange(len(self.column), dtype=np.int32), self.column)

    def sums_of(self, values: NDArray[np.float64], group_of: NDArray[np.int32]) -> Floats:
        """(rows, groups, width): what each group of inputs adds to the first layer."""
        sums = np.zeros((values.shape[1], group_of.max() + 1, self.tail.widths[0]), np.float32)
        add_inputs(values, np.ascontiguousarray(self.layers[0][1:]), group_of, sums)
        return sums

    def outputs(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        out, scratch, together = np.empty(len(matrix)), new_scratch(self.tail), np.zeros(len(self.column), np.int32)
        for row in range(0, len(matrix), _SLAB_ROWS):
            sums = self.sums_of(self.input_values(matrix[row : row + _SLAB_ROWS]), together) + self.first_bias
            run_tail(self.tail, sums.ravel(), len(sums), scratch, out[row:])
        return out

    def predict(self, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.intercept + self.spread * self.outputs(matrix)

    def to_arrays(self) -> Arrays:
        plain = {name: np.asarray(getattr(self, name)) for name in ("column", "activation", "intercept", "spread")}
        layers: Arrays = {str(index): layer for index, layer in enumerate(self.layers)}
        return plain | nested("inputs", self.inputs.to_arrays()) | nested("layers", layers)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Mlp":
        fields: dict[str, Any] = {name: arrays[name].item() for name in ("activation", "intercept", "spread")}
        fields |= {"column": arrays["column"], "layers": list(within("layers", arrays).values())}
        return cls(MainEffects.from_arrays(within("inputs", arrays)), **fields)
