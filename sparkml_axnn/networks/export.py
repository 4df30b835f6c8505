"""Turn a trained bank into tables, which score with no Keras."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.networks.bank import Bank, directions, shapes
from sparkml_axnn.networks.design import Design
from sparkml_axnn.ridges.main_effects import Curve, MainEffects
from sparkml_axnn.ridges.ridge_sum import RidgeSum

_MAIN_KNOTS = 1024


def to_predictor(bank: Bank, design: Design, intercept: float) -> MainEffects | RidgeSum:
    weights = directions(bank)
    columns = [np.unique(design.column[reads > 0]).tolist() for reads in bank.reads.T]
    alone = np.array([own[0] if len(own) == 1 else -1 for own in columns], np.int64)
    curves = [_main_effect(bank.only(alone == column), design, column) for column in range(design.n_columns)]
    main = MainEffects.of(intercept + float(bank.bias), curves)
    ridges = [
        (
            {column: design.combined(column, weights[:, ridge]) for column in columns[ridge]},
            partial(_shape, bank.only(np.arange(bank.n_ridges) == ridge)),
        )
        for ridge in np.flatnonzero(alone < 0)
    ]
    return RidgeSum.of(main, ridges) if ridges else main


def _shape(ridge: Bank, positions: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(shapes(ridge, positions[:, None])[:, 0])


def _main_effect(bank: Bank, design: Design, column: int) -> Curve:
    """The linear terms of one column, and the ridges that read nothing else."""
    own = np.flatnonzero(design.column == column)
    linear = design.combined(column, bank.linear * bank.has_linear)
    if not bank.n_ridges:
        return linear
    first = design.curves[own[0]]
    if first.slope.any():  # Knots evenly spread over the scaled value.
        scaled = first(first.edges)
        points = np.union1d(
            first.edges,
            np.interp(np.linspace(scaled[0], scaled[-1], _MAIN_KNOTS), scaled, first.edges).astype(np.float32),
        )
    else:
        points = np.arange(len(first.level), dtype=np.float32)
    probes = np.append(points, np.float32(np.nan))
    inputs = np.column_stack([design.curves[index](probes) for index in own])
    *values, missing = linear(probes) + shapes(bank, inputs @ directions(bank)[own]).sum(axis=1)
    if first.slope.any():
        return Curve.through(points, np.array(values), missing)
    return Curve(first.edges, np.array(values), first.slope, missing)
