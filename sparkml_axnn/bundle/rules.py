"""A single tree as rules, one for each leaf, from which a loan can be scored by hand."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.features.encoder import Encoder, Input
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.nodes import LEAF, Nodes
from sparkml_axnn.trees.prediction import step_from

_Test = tuple[int, int]  # a split, and the child that the path takes


def rules_text(tree: TreeEnsemble, encoder: Encoder) -> str:
    """Highest score first. Every loan meets exactly one rule, and a level that training never saw counts as missing."""
    nodes, reach = tree.nodes, tree.reach
    spread = np.ptp(nodes.value[nodes.column == LEAF])
    digits = 6 + (int(np.log10(max(1, np.abs(nodes.value).max() / spread))) if spread else 0)  # to tell the rules apart
    source_of = {column: source for source in encoder.inputs for column in source.columns}
    leaves, blocks = np.flatnonzero(nodes.column == LEAF), []
    for number, leaf in enumerate(leaves[np.argsort(-nodes.value[leaves], kind="stable")], 1):
        tests: dict[str, list[_Test]] = {}
        for split, child in _path(nodes, leaf):
            tests.setdefault(source_of[nodes.column[split]].name, []).append((split, child))
        lines = [_condition(tree, source_of[nodes.column[own[0][0]]], own) for own in tests.values()]
        score = nodes.value[leaf] + tree.intercept + tree.offset
        head = f"Rule {number}: score {score:.{digits}g}, for {100 * reach[leaf]:.3g}% of the training weight"
        blocks.append(head + ("\n  if  " + "\n  and ".join(lines) if lines else "") + "\n")
    return "\n".join(blocks)


def _path(nodes: Nodes, node: int) -> list[_Test]:
    path = []
    while (parent := int(nodes.parent[node])) >= 0:
        path.append((parent, node))
        node = parent
    return path[::-1]


def _condition(tree: TreeEnsemble, source: Input, tests: list[_Test]) -> str:
    """All of a path's tests on one feature, as the values that pass them."""
    nodes, main, flags = tree.nodes, source.columns[0], source.flags or []

    def passes(value: float, flag: int | None = None) -> bool:
        read = [np.float32(value if nodes.column[split] == main else nodes.column[split] == flag) for split, _ in tests]
        return all(
            step_from(nodes, tree.steps, np.uint32(split), own) == child
            for (split, child), own in zip(tests, read, strict=True)
        )

    if source.kind == "categorical":
        named, ranges = [repr(level) for code, level in enumerate(source.levels) if passes(code)], []
    else:
        named = [
            f"special {flag}" for flag, column in zip(flags, source.columns[1:], strict=True) if passes(np.nan, column)
        ]
        edges = np.array([nodes.threshold[split] for split, _ in tests if nodes.column[split] == main], np.float32)
        ranges = [_range(source.name, low, high) for low, high in _pieces(edges) if passes(float(low))]
    named += ["missing"] if passes(np.nan) else []
    listed = " or ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
    if not ranges:
        return f"{source.name} is {listed}"
    return f"({ranges[0]}, or is {listed})" if named else ranges[0]


def _pieces(edges: NDArray[np.float32]) -> Iterator[tuple[np.float32, np.float32]]:
    ends = np.unique(np.append(edges, np.array([-np.inf, np.inf], np.float32)))
    return pairwise(ends)


def _range(name: str, low: np.float32, high: np.float32) -> str:
    lower, upper = (np.format_float_positional(end, trim="-") for end in (low, high))
    if np.isinf(low):
        return f"{name} has an ordinary value" if np.isinf(high) else f"{name} < {upper}"
    return f"{name} >= {lower}" if np.isinf(high) else f"{lower} <= {name} < {upper}"
