"""The one encoder, for training, scoring and explaining."""

from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import BaseModel

from sparkml_axnn.errors import InputError
from sparkml_axnn.features.matching import MISSING, OTHER, find
from sparkml_axnn.features.numbers import is_text, parse_text, to_numbers
from sparkml_axnn.features.precision import LARGEST, Narrowing
from sparkml_axnn.jit import kernel


class Input(BaseModel, frozen=True):
    """One column of the user's data, and the matrix columns that it fills.

    - numeric: one column; where `flags` is given, special values leave it missing, and each flag has a 0/1 column.
    - categorical: one column of indexes into `levels`; missing for an unseen level.
    - one_hot: a 0/1 column for each of the first `len(columns)` levels; a level "nan" stands for missing.
    """

    name: str
    feature: str
    kind: Literal["numeric", "categorical", "one_hot"]
    columns: list[int]
    levels: list[str] = []
    specials: list[str] = []
    flags: list[str] | None = None
    null_level: int | None = None  # the level that an imported model knows a null by


class Encoded(NamedTuple):
    matrix: NDArray[np.float32]  # (rows, columns), column-major, NaN where missing
    states: NDArray[np.int16]  # (inputs, rows): MISSING, OTHER or an index into the input's specials
    unseen: NDArray[np.int64]  # by input: how many rows hold a level that the model does not know


class Encoder(BaseModel, frozen=True):
    inputs: list[Input]
    column_names: list[str]
    # The rest says how an imported model's library reads its columns.
    missing_value: float | None = None  # what it was trained to read as missing
    rounds_before_missing: bool = True  # as XGBoost does, which looks for that value in float32, and in codes too
    zero_up_to: float = 0  # the size up to which a number counts as zero
    edges: dict[int, list[float]] = {}  # by column, where it compares doubles
    complete_columns: list[int] = []  # in which it has no score for a missing value

    @property
    def names(self) -> list[str]:
        return [source.name for source in self.inputs]

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(source.feature for source in self.inputs))

    @property
    def feature_of(self) -> NDArray[np.int32]:
        """By matrix column: its place among `features`."""
        places = {feature: place for place, feature in enumerate(self.features)}
        feature_of = np.empty(len(self.column_names), np.int32)
        for source in self.inputs:
            feature_of[source.columns] = places[source.feature]
        return feature_of

    @cached_property
    def _special_numbers(self) -> list[NDArray[np.float64]]:
        return [parse_text(pa.array(source.specials, pa.string()))[0] for source in self.inputs]

    @cached_property
    def _narrowings(self) -> dict[int, Narrowing]:
        return {column: Narrowing(edges) for column, edges in self.edges.items()}

    @cached_property
    def _plain(self) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """By input: whether it is a number with no special treatment, and its first column."""
        is_usual = self.missing_value is None and not self.zero_up_to
        plain = [
            is_usual and own.kind == "numeric" and not own.specials and own.columns[0] not in self.edges
            for own in self.inputs
        ]
        return np.array(plain), np.array([(*own.columns, 0)[0] for own in self.inputs])

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        matrix = np.empty((len(batch), len(self.column_names)), np.float32, order="F")
        states = np.empty((len(self.inputs), len(batch)), np.int16)
        unseen = np.zeros(len(self.inputs), np.int64)
        is_plain, first_columns = self._plain
        with np.errstate(over="ignore"):
            are_filled = len(batch) == 1 and self._fill_plain_at_once(batch, matrix)
            for index in np.flatnonzero(~is_plain).tolist() if are_filled else range(len(self.inputs)):
                source = self.inputs[index]
                if is_plain[index]:
                    matrix[:, source.columns[0]] = to_numbers(batch.column(source.name), source.name)
                elif source.kind == "numeric":
                    self._encode_numbers(index, batch.column(source.name), matrix, states[index])
                else:
                    unseen[index] = _encode_levels(source, batch.column(source.name), matrix, states[index])
        _finish_plain(matrix.T, is_plain, first_columns, states)
        if self.missing_value is not None:
            is_missing = matrix == np.float32(self.missing_value)
            if not self.rounds_before_missing:
                is_missing[:, [source.columns[0] for source in self.inputs if source.kind != "one_hot"]] = False
            matrix[is_missing] = np.nan
        for column in self.complete_columns:
            if np.isnan(matrix[:, column]).any():
                raise InputError(
                    f"Column '{self.column_names[column]}' has a missing or unknown value, and the imported model "
                    "has no score for one. Fill it as in training, name that filler as import.missing, "
                    "or add a no_score rule."
                )
        return Encoded(matrix, states, unseen)

    def _fill_plain_at_once(self, loan: pa.RecordBatch, matrix: NDArray[np.float32]) -> bool:
        """For one loan, a call for each column costs more than the model does. False unless all are typed numbers."""
        is_plain, first_columns = self._plain
        try:
            numbers = loan.select(list(compress(self.names, is_plain))).to_tensor(null_to_nan=True)
        except pa.ArrowException:
            return False
        matrix[:, first_columns[is_plain]] = numbers.to_numpy()
        return True

    def _encode_numbers(
        self, index: int, column: pa.Array, matrix: NDArray[np.float32], state: NDArray[np.int16]
    ) -> None:
        source = self.inputs[index]
        numbers = to_numbers(column, source.name, source.specials)
        if self.zero_up_to:
            numbers = np.where(np.abs(numbers) <= self.zero_up_to, 0, numbers)
        absent = np.isnan(numbers)
        state[:] = OTHER
        if self.missing_value:  # A zero that a sparse matrix dropped is still a zero to the customer.
            state[numbers == self.missing_value] = MISSING
        values = matrix[:, source.columns[0]]
        np.clip(numbers, -LARGEST, LARGEST, out=values)
        if source.columns[0] in self.edges:
            self._narrowings[source.columns[0]].hold(numbers, values)
        if self.missing_value is not None:
            values[numbers == self.missing_value] = np.nan
        if absent.any():
            values[absent] = np.nan  # one NaN bit pattern, for hashing
            is_worded = source.specials and is_text(column.type)
            state[absent] = find(column.filter(absent), source.name, source.specials) if is_worded else MISSING
        for place, special in enumerate(self._special_numbers[index].tolist()):
            state[numbers == special] = place
        if source.flags is not None and source.specials:
            values[state >= 0] = np.nan
            for flag, target in zip(source.flags, source.columns[1:], strict=True):
                matrix[:, target] = state == source.specials.index(flag)


@kernel
def _finish_plain(
    by_column: NDArray[np.float32],
    is_plain: NDArray[np.bool_],
    first_columns: NDArray[np.int64],
    states: NDArray[np.int16],
) -> None:
    """What `_encode_numbers` does to such an input, in one pass."""
    largest = np.float32(LARGEST)
    for index in np.flatnonzero(is_plain):
        values, state = by_column[first_columns[index]], states[index]
        for row in range(len(values)):
            is_absent = np.isnan(values[row])
            state[row] = MISSING if is_absent else OTHER
            values[row] = np.float32(np.nan) if is_absent else min(max(values[row], -largest), largest)


def _encode_levels(source: Input, column: pa.Array, matrix: NDArray[np.float32], state: NDArray[np.int16]) -> int:
    codes = find(column, source.name, source.levels)
    state[:] = find(column, source.name, source.specials) if source.specials else OTHER
    state[state == MISSING] = OTHER  # A word such as NA can be a known level.
    state[(codes == MISSING) & (state == OTHER)] = MISSING
    if "" in source.levels and is_text(column.type):  # An imported model can know a blank as a level.
        is_blank = pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "").fill_null(False)
        codes = np.where(is_blank, source.levels.index(""), codes)
    if source.null_level is not None:
        codes = np.where(codes == MISSING, source.null_level, codes)
    if source.kind == "categorical":
        matrix[:, source.columns[0]] = np.where(codes < 0, np.nan, codes)
    else:
        for code, target in enumerate(source.columns):
            matrix[:, target] = (codes == code) | ((codes == MISSING) & (source.levels[code] == "nan"))
    return int(np.count_nonzero(codes == OTHER))
