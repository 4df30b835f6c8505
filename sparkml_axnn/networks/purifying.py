"""Find the main effects that hide inside interactions. It changes the terms of a margin, never its sum."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.networks.design import Design
from sparkml_axnn.predictor import Reference
from sparkml_axnn.ridges.main_effects import Curve, MainEffects
from sparkml_axnn.ridges.ridge_sum import RidgeSum

_KNOTS = 17


def purified(model: RidgeSum, design: Design, sample: Reference) -> RidgeSum:
    """Fit each ridge by an additive function of its own columns, over a sample of the training rows."""
    if not len(model.column):
        return model
    splines = _with_splines(design, sample, set(model.column.tolist()))
    inputs, root_weights = splines.inputs(sample.matrix), np.sqrt(sample.weights)[:, None]
    values = model.grouped_ridges(sample.matrix, np.arange(len(model.shapes), dtype=np.int32)).T
    columns = [tuple(model.column[model.ridge == ridge].tolist()) for ridge in range(len(model.shapes))]
    weights, means = np.zeros((len(columns), inputs.shape[1])), np.average(values, axis=0, weights=sample.weights)
    for own in set(columns):
        ridges, used = [ridge for ridge, read in enumerate(columns) if read == own], np.isin(splines.column, own)
        basis = inputs[:, used] * root_weights
        gram, moments = basis.T @ basis, basis.T @ (values[:, ridges] * root_weights)
        weights[np.ix_(np.array(ridges), np.flatnonzero(used))] = np.linalg.lstsq(gram, moments, rcond=1e-8)[0].T
    curves = [
        splines.combined(column, weights[ridge])
        for column, ridge in zip(model.column.tolist(), model.ridge.tolist(), strict=True)
    ]
    return replace(model, additive=MainEffects.of(0, curves), means=means)


def _with_splines(design: Design, sample: Reference, read: set[int]) -> Design:
    """Of the columns `read`. A number becomes centred hats on its quantiles; its missing dummy takes their edges."""
    matrix = sample.matrix
    inputs: list[tuple[Curve, int]] = []
    knots: dict[int, NDArray[np.float32]] = {}
    for curve, column, is_number in zip(design.curves, design.column.tolist(), design.is_number, strict=True):
        if column not in read:
            continue
        if is_number:
            values = matrix[~np.isnan(matrix[:, column]), column]
            knots[column] = np.union1d(
                np.quantile(values, np.linspace(0, 1, _KNOTS), method="nearest"), curve.edges[[0, -1]]
            )
            inputs += [(Curve.through(knots[column], hat, 0), column) for hat in np.eye(len(knots[column]))]
        elif column in knots:
            inputs.append((Curve.through(knots[column], np.zeros(len(knots[column])), 1), column))
        else:
            inputs.append((curve, column))
    columns = np.array([column for _, column in inputs], np.int32)
    means = [np.average(curve(matrix[:, column]), weights=sample.weights) for curve, column in inputs]
    curves = [
        curve._replace(level=curve.level - mean, missing=curve.missing - mean)
        for (curve, _), mean in zip(inputs, means, strict=True)
    ]
    return replace(design, curves=curves, column=columns, special_flags=[])
