"""Score each batch with all the models, so that they are compared on the same loans."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.examples.encoded import needed_columns
from sparkml_axnn.examples.outcomes import read_labels, read_weights, with_outcomes
from sparkml_axnn.examples.split import TRAIN
from sparkml_axnn.reasons.no_score import SCORABLE
from sparkml_axnn.validation.placing import STANDINGS, Placement
from sparkml_axnn.validation.rates import Vector
from sparkml_axnn.whatif import Matrix

BATCH_BYTES = 32 << 20  # Histograms of margins are costly to merge.
NO_PART = -1


class Loans(NamedTuple):
    """Rows with weight that some model scores."""

    batch: pa.RecordBatch
    label: Vector
    weight: Vector
    parts: NDArray[np.int8]  # (model, row); NO_PART where it gives no score
    margins: Vector  # (model, row)
    matrix: Matrix  # the champion's
    judged: NDArray[np.bool_]  # scored and held out by every model

    def of_model(self, model: int, rows: NDArray[np.bool_] | NDArray[np.intp]) -> tuple[Vector, Vector, Vector]:
        return self.margins[model, rows], self.label[rows], self.weight[rows]


@dataclass(frozen=True)
class Panel:
    """The champion comes first."""

    names: list[str]
    bundles: list[Bundle]
    placements: list[Placement]

    @property
    def champion(self) -> Bundle:
        return self.bundles[0]

    @property
    def is_binary(self) -> bool:
        return self.champion.config.data.task == "binary"

    @property
    def standing(self) -> str:
        """What the judged rows are to the model that knows them best."""
        return min((placement.standing for placement in self.placements), key=STANDINGS.index)

    @property
    def columns(self) -> list[str]:
        pairs = zip(self.bundles, self.placements, strict=True)
        return [
            name
            for bundle, placement in pairs
            for name in needed_columns(bundle.config.with_data(id=[]), bundle.encoder.names, placement.splitter)
        ]

    def score(self, batch: pa.RecordBatch, *, only_judged: bool = False) -> Loans:
        data = self.champion.config.data
        batch = with_outcomes(batch, data)
        parts = np.full((len(self.bundles), len(batch)), NO_PART, np.int8)
        for own, bundle, placement in zip(parts, self.bundles, self.placements, strict=True):
            scorable = bundle.rules.first_met(batch) == SCORABLE
            own[scorable] = placement.splitter.parts(batch.filter(scorable)) if placement.splitter else TRAIN
        judged = np.all([placement.judged_part for placement in self.placements] == parts.T, axis=1)
        kept = judged.copy() if only_judged else np.any(parts != NO_PART, axis=0)
        weight = read_weights(batch.filter(kept), data)
        kept[kept] = weight > 0
        batch, parts = batch.filter(kept), parts[:, kept]
        margins, matrix = (
            np.full(parts.shape, np.nan),
            np.zeros((len(batch), len(self.champion.encoder.column_names)), np.float32, order="F"),
        )
        for model, bundle in enumerate(self.bundles):
            scored = parts[model] != NO_PART
            encoded = bundle.encoder.encode(batch.filter(scored)).matrix
            margins[model, scored] = bundle.predictor.predict(encoded)
            if model == 0:
                matrix[scored] = encoded
        return Loans(batch, read_labels(batch, data), weight[weight > 0], parts, margins, matrix, judged[kept])
