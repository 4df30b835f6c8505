"""The codes: which features each one holds, and its wording in every state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import Code
from sparkml_axnn.errors import InputError, listing, suggestion
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.features.matching import MISSING, loose


@dataclass(frozen=True)
class Wording:
    """What one code says. It is plain data, saved with the model, so a new release never rewords a letter."""

    code: str
    features: list[str]
    text: str
    missing_text: str
    special_text: dict[str, str]  # by the special values that all of its features share
    inquiries: bool


def word_codes(config: Config, encoder: Encoder) -> list[Wording]:
    features = encoder.features
    codes = config.reasons.codes or {feature: Code(features=[feature]) for feature in features}
    held = [feature for code in codes.values() for feature in code.features]
    if unknown := [feature for feature in held if feature not in features]:
        raise InputError(
            f"reasons.codes names {listing(unknown)}, which the model does not read.{suggestion(unknown[0], features)}"
        )
    if absent := [feature for feature in features if feature not in held]:
        raise InputError(f"reasons.codes must hold every feature exactly once, but lacks {listing(absent, 50)}.")
    if clash := sorted({rule.code for rule in config.decision.no_score} & set(codes)):
        raise InputError(f"{listing(clash)} is both a reason code and a no_score code.")
    return [_word(name, code, encoder) for name, code in codes.items()]


def _word(name: str, code: Code, encoder: Encoder) -> Wording:
    inputs = [source for source in encoder.inputs if source.feature in code.features]
    shared = [
        value for value in inputs[0].specials if all(loose(value) in map(loose, source.specials) for source in inputs)
    ]
    if stray := [value for value in code.special_text if loose(value) not in map(loose, shared)]:
        raise InputError(
            f"reasons.codes.{name}.special_text has {listing(stray)}, "
            "which data.special_values must list for each of its features."
        )
    given = {loose(value): text for value, text in code.special_text.items()}
    # The defaults name the features, not `text`, which may claim a direction: "Income too low".
    subject = ", ".join(code.features)
    return Wording(
        code=name,
        features=code.features,
        text=code.text or name,
        missing_text=code.missing_text or f"No information on {subject}",
        special_text={
            value: given.get(loose(value), f"Special value {value} reported for {subject}") for value in shared
        },
        inquiries=code.inquiries,
    )


@dataclass(frozen=True)
class Codebook:
    wordings: list[Wording]
    encoder: Encoder

    @property
    def codes(self) -> list[str]:
        return [wording.code for wording in self.wordings]

    @cached_property
    def player_of(self) -> NDArray[np.int32]:
        """The index of each matrix column's code."""
        code_of = {feature: index for index, wording in enumerate(self.wordings) for feature in wording.features}
        return np.array([code_of[name] for name in self.encoder.features], np.int32)[self.encoder.feature_of]

    @cached_property
    def texts(self) -> list[str]:
        """Code by code: its usual text, its text when missing, then those of its special values."""
        return [
            text
            for wording in self.wordings
            for text in (wording.text, wording.missing_text, *wording.special_text.values())
        ]

    @cached_property
    def _lookups(self) -> list[tuple[int, list[tuple[int, NDArray[np.int32]]]]]:
        """By code: the index of its usual text, and for each of its inputs the text index by `state - MISSING`."""
        lookups, usual = [], 0
        for wording in self.wordings:
            special = {loose(value): usual + 2 + place for place, value in enumerate(wording.special_text)}
            tables = [
                (
                    index,
                    np.array(
                        [usual + 1, usual, *(special.get(loose(value), usual + 1) for value in source.specials)],
                        np.int32,
                    ),
                )
                for index, source in enumerate(self.encoder.inputs)
                if source.feature in wording.features
            ]
            lookups.append((usual, tables))
            usual += 2 + len(wording.special_text)
        return lookups

    def text_indexes(self, states: NDArray[np.int16], codes: NDArray[np.intp]) -> NDArray[np.int32]:
        """(code, row) indexes into `texts`, filled for `codes`. Missing and special inputs together read as missing."""
        indexes = np.empty((len(self.wordings), states.shape[1]), np.int32)
        for code in codes:
            row, (usual, tables) = indexes[code], self._lookups[code]
            first, *others = (table.take(states[index] - MISSING) for index, table in tables)
            row[:] = first
            for other in others:
                differs = other != row
                row[differs] = np.where((other[differs] == usual) | (row[differs] == usual), usual, usual + 1)
        return indexes
