"""SLIM (Hu et al., 2020): a shallow tree fitted to the model's output, with a main-effects model in each node.

The nodes take the main effects, as linear splines, so the splits are left to carry the interactions. At each level, a
sample screens every split by how its sides' residuals lean. One pass over the rows then sums the Gram matrices of the
best few, and the fall in cross-validated error picks among them. A fifth of the rows, by hash, judge the fit instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, players, recorded
from sparkml_axnn.diagnostics.splines import Fit, Splines, fit, squared_error
from sparkml_axnn.diagnostics.splits import Split, screened_splits
from sparkml_axnn.errors import InputError, check_count
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.features.hashing import mix, uniform
from sparkml_axnn.whatif import Matrix

MAX_FEATURES = 60
_KNOTS, _SPLIT_POINTS, _HELD_OUT = 8, 20, 0.2
_LEAST_GAIN, _LEAST_SHARE = 0.002, 0.02  # of the output's variance; of the weight
Gram = NDArray[np.float64]


class Slim(NamedTuple):
    fidelity: float  # R-squared against the model's output, on the held-out rows
    main_effects_fidelity: float  # the same, with no split
    nodes: pd.DataFrame
    effects: pd.DataFrame


@dataclass
class _Node:
    path: tuple[tuple[Split, bool], ...]  # each split above it, and whether it lies on the chosen side
    parent: int | None
    gram: Gram
    fit: Fit
    split: Split | None = None
    gain: float = np.nan


def slim(portfolio: Portfolio, response: Response, features: Sequence[str] | None, depth: int) -> Slim:
    names, _ = players(portfolio.bundle, "feature", features)
    check_count("depth", depth, 0, 5)
    if len(names) > MAX_FEATURES:
        raise InputError(f"SLIM takes at most {MAX_FEATURES} features, and got {len(names)}. Name the important ones.")
    sample, outputs = portfolio.sample, response.predict(portfolio.sample.matrix)
    splines = Splines(portfolio.axes(names, _KNOTS), float(np.average(outputs, weights=sample.weight)))
    (root,), (held_out,) = (_grams(portfolio, response, splines, [()], held_out=flag) for flag in (False, True))
    if not root[0, 0] or not held_out[0, 0]:
        raise InputError("SLIM needs more distinct rows, so as to fit on some and be judged on others.")

    row_weight = float(root[0, 0] + held_out[0, 0]) / portfolio.n_rows
    nodes, level = [_Node((), None, root, fit(root, np.zeros(len(root) - 1), row_weight))], [0]
    sample = sample.take(~_is_held_out(sample))
    design, axes = splines.design(sample.matrix, response.predict(sample.matrix)), portfolio.axes(names, _SPLIT_POINTS)
    for _ in range(depth):
        tried = []
        for number in level:
            rows, node = _members(nodes[number].path, sample.matrix), nodes[number]
            least = _LEAST_SHARE * root[0, 0] / node.gram[0, 0]
            tried += [
                (number, split)
                for split in screened_splits(axes, sample.take(rows), design[rows], node.gram, node.fit.model, least)
            ]
        if not tried:
            break
        sides = _grams(portfolio, response, splines, [(*nodes[number].path, (split, True)) for number, split in tried])
        level = _split_best(nodes, tried, sides, splines, row_weight)
    return _result(
        nodes,
        _grams(portfolio, response, splines, [node.path for node in nodes], held_out=True),
        splines,
        portfolio,
        response,
    )


def _split_best(
    nodes: list[_Node], tried: list[tuple[int, Split]], sides: Gram, splines: Splines, row_weight: float
) -> list[int]:
    """Returns the new nodes' numbers."""
    children, first, variance = {}, len(nodes), squared_error(nodes[0].gram, None) or np.inf
    for (number, split), side in zip(tried, sides, strict=True):
        node = nodes[number]
        if min(side[0, 0], node.gram[0, 0] - side[0, 0]) < row_weight:
            continue
        both = [
            _Node((*node.path, (split, inside)), number, gram, fit(gram, node.fit.model, row_weight))
            for inside, gram in ((True, side), (False, node.gram - side))
        ]
        before = min(
            node.fit.error, _error_without_interaction(node, side, splines.columns_of(split.axis.feature), row_weight)
        )
        if (gain := (before - sum(child.fit.error for child in both)) / variance) > np.fmax(node.gain, _LEAST_GAIN):
            node.split, node.gain, children[number] = split, gain, both
    nodes += [child for both in children.values() for child in both]
    return list(range(first, len(nodes)))


def _error_without_interaction(node: _Node, side: Gram, own: list[int], row_weight: float) -> float:
    """Where only the split's own feature differs by side. A split that just adds a knot gains nothing on this."""
    size = len(node.gram) - 1
    columns = np.r_[:size, 0, own, size]
    is_sided = np.isin(np.arange(len(columns)), np.arange(size, len(columns) - 1))
    gram = np.where(is_sided[:, None] | is_sided, side[np.ix_(columns, columns)], node.gram[np.ix_(columns, columns)])
    return fit(gram, np.append(node.fit.model, np.zeros(1 + len(own))), row_weight).error


def _is_held_out(examples: Examples) -> NDArray[np.bool_]:
    return uniform(mix(examples.key, 1)) < _HELD_OUT


def _members(path: Sequence[tuple[Split, bool]], matrix: Matrix) -> NDArray[np.bool_]:
    rows = np.ones(len(matrix), np.bool_)
    for split, inside in path:
        rows &= split.holds(matrix) == inside
    return rows


def _grams(
    portfolio: Portfolio,
    response: Response,
    splines: Splines,
    paths: Sequence[Sequence[tuple[Split, bool]]],
    *,
    held_out: bool = False,
) -> Gram:
    with threadpool_limits(1, "blas"):  # The batches already take all the threads.
        return np.asarray(portfolio.fold(partial(_sum_grams, response, splines, paths, held_out))[0])


def _sum_grams(
    response: Response,
    splines: Splines,
    paths: Sequence[Sequence[tuple[Split, bool]]],
    held_out: bool,
    examples: Examples,
) -> tuple[Gram]:
    examples = examples.take(_is_held_out(examples) == held_out)
    design = splines.design(examples.matrix, response.predict(examples.matrix)) * np.sqrt(examples.weight)[:, None]
    return (np.array([own.T @ own for own in (design[_members(path, examples.matrix)] for path in paths)]),)


def _result(nodes: list[_Node], held_out: Gram, splines: Splines, portfolio: Portfolio, response: Response) -> Slim:
    models = [node.fit.model for node in nodes]
    errors = np.array([squared_error(gram, model) for gram, model in zip(held_out, models, strict=True)])
    spreads, is_leaf = (
        np.array([squared_error(gram, None) for gram in held_out]),
        [node.split is None for node in nodes],
    )
    fidelities = 1 - errors / np.where(spreads > 0, spreads, np.nan)
    rules = [" and ".join(split.text(inside) for split, inside in node.path) or "all loans" for node in nodes]
    table = pd.DataFrame(
        {
            "node": range(len(nodes)),
            "parent": pd.array([node.parent for node in nodes], "Int64"),
            "rule": rules,
            "split_feature": [node.split and node.split.axis.feature for node in nodes],
            "gain": [node.gain for node in nodes],
            "share": [node.gram[0, 0] / nodes[0].gram[0, 0] for node in nodes],
            "mean": [splines.centre + node.gram[0, -1] / node.gram[0, 0] for node in nodes],
            "fidelity": fidelities,
        }
    )
    effects = pd.concat(
        splines.effects(nodes[leaf].gram, models[leaf]).assign(node=leaf, rule=rules[leaf])
        for leaf in np.flatnonzero(is_leaf)
    )
    whole = float(1 - errors[is_leaf].sum() / spreads[0]) if spreads[0] > 0 else np.nan
    record = partial(recorded, scale=response.unit, rows=portfolio.n_rows, method="SLIM with linear splines")
    return Slim(whole, float(fidelities[0]), record(table.assign(tree_fidelity=whole)), record(effects))
