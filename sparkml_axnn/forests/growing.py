"""Grow one tree, a level at a time."""

import heapq
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.engine.allreduce import Team
from sparkml_axnn.forests.sample import LabelScale, Sample, draw_bag
from sparkml_axnn.forests.splitting import (
    COUNT,
    LINE,
    TOTAL,
    WEIGHT,
    Candidates,
    Columns,
    Open,
    Splits,
    add_histograms,
    best_splits,
    partition,
)
from sparkml_axnn.trees.nodes import LEAF, aligned_zeros
from sparkml_axnn.trees.preorder import LinkedTrees

# Bins in one batch of histograms: few enough to stay in cache, or enough to be worth an all-reduce.
_BINS_ALONE, _BINS_TOGETHER = 1 << 16, 1 << 18
_NODE = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("middle", np.int64),
        ("sums", np.float64, LINE),
        ("left_sums", np.float64, LINE),
        ("bounds", np.float64, 2),
        ("column", np.int64),
        ("first_right", np.int64),
        ("missing_right", np.bool_),
        ("gain", np.float64),
        ("left", np.int64),  # The right child is the next node.
    ]
)


@dataclass(frozen=True)
class Plan:
    """What all trees share. Settings have the config's names."""

    edges: list[NDArray[np.float32]]  # by column; a category's are 1, 2, ...
    columns: Columns
    feature_of: NDArray[np.int64]  # by column, since a feature's flags are drawn with it
    seed: int
    n_estimators: int
    max_depth: int  # 0 for no limit
    max_leaf_nodes: int | None
    min_samples_leaf: int
    min_samples_split: int
    max_features: int
    max_samples: float | None


class Grower:
    """Every member of the `team` holds some rows, and all make the same tree."""

    def __init__(self, plan: Plan, sample: Sample, team: Team, tree: int) -> None:
        self._plan, self._bins, self._team = plan, sample.bins, team
        self._random = np.random.default_rng([plan.seed, tree])
        bags = (draw_bag(sample, draw, plan.max_samples) for draw in count(tree, plan.n_estimators))
        self._bag = next(bag for bag in bags if team.total(np.array([float(len(bag))]))[0])  # A tiny one can be empty.
        self._spare = np.empty_like(self._bag)
        self._nodes = _leaves(1)
        self._nodes["stop"], self._nodes["bounds"] = len(self._bag), (-np.inf, np.inf)
        self._nodes["sums"] = team.total(np.einsum("ij->j", self._bag))
        self._right_categories: dict[int, NDArray[np.intp]] = {}

    def grow(self, scale: LabelScale) -> LinkedTrees:
        plan, level = self._plan, np.array([0])
        for _ in range(plan.max_depth) if plan.max_depth else count():
            sums = self._nodes["sums"][level]
            self._split(level[sums[:, COUNT] >= max(plan.min_samples_split, 2 * plan.min_samples_leaf)])
            if plan.max_leaf_nodes:
                _keep_best_splits(self._nodes, plan.max_leaf_nodes - 1)
            level = self._add_children(level[self._nodes["column"][level] != LEAF])
            if not len(level):
                break
        return self._linked(scale)

    def _split(self, nodes: NDArray[np.int64]) -> None:
        """Each node draws its features, and draws again where all of those are constant in it."""
        plan, n_features = self._plan, self._plan.feature_of.max() + 1
        turn = self._random.permuted(np.tile(np.arange(n_features) // plan.max_features, (len(nodes), 1)), axis=1)
        for attempt in range(-(-n_features // plan.max_features)):
            if not len(nodes):
                break
            is_tried = turn[:, plan.feature_of] == attempt
            batch = np.cumsum(is_tried @ plan.columns.n_bins) // (
                _BINS_TOGETHER if self._team.size > 1 else _BINS_ALONE
            )
            ends = [*np.flatnonzero(np.diff(batch, prepend=-1)), len(nodes)]
            varies = np.concatenate([self._try(nodes[a:b], is_tried[a:b]) for a, b in pairwise(ends)])
            nodes, turn = nodes[~varies], turn[~varies]

    def _try(self, nodes: NDArray[np.int64], is_tried: NDArray[np.bool_]) -> NDArray[np.bool_]:
        columns, (owner, column) = self._plan.columns, np.nonzero(is_tried)
        first, offset = np.searchsorted(owner, np.arange(len(nodes) + 1)), np.append(0, columns.n_bins[column]).cumsum()
        tried, batch = (
            Candidates(first, column.copy(), offset),
            Open._make(self._nodes[name][nodes] for name in Open._fields),
        )
        histograms = aligned_zeros((offset[-1], LINE), np.float64)
        add_histograms(self._bins, self._bag, batch, tried, histograms)
        splits = best_splits(self._team.total(histograms), batch, tried, columns, self._plan.min_samples_leaf)
        middle = np.zeros(len(nodes), np.int64)
        partition(self._bins, self._bag, self._spare, batch, splits, middle)
        self._record(nodes, splits, middle)
        return splits.varies

    def _record(self, nodes: NDArray[np.int64], splits: Splits, middle: NDArray[np.int64]) -> None:
        columns, is_split = self._plan.columns, splits.column != LEAF
        missing_bin = np.where(is_split, columns.n_bins[splits.column] - 1, 0)
        for name in ("column", "gain", "first_right"):
            self._nodes[name][nodes] = getattr(splits, name)
        self._nodes["middle"][nodes], self._nodes["left_sums"][nodes] = middle, splits.left
        self._nodes["missing_right"][nodes] = splits.goes_right[np.arange(len(nodes)), missing_bin]
        for place in np.flatnonzero(is_split & columns.is_category[splits.column]):
            self._right_categories[int(nodes[place])] = np.flatnonzero(splits.goes_right[place, : missing_bin[place]])

    def _add_children(self, splits: NDArray[np.int64]) -> NDArray[np.int64]:
        parents, children, size = self._nodes[splits], _leaves(2 * len(splits)), len(self._nodes)
        left, right = children[::2], children[1::2]
        left["start"], left["stop"], left["sums"] = parents["start"], parents["middle"], parents["left_sums"]
        right["start"], right["stop"], right["sums"] = (
            parents["middle"],
            parents["stop"],
            parents["sums"] - left["sums"],
        )
        left["bounds"] = right["bounds"] = parents["bounds"]
        # Under a monotone split, neither side's leaves may cross the middle of the two means.
        columns, middle = self._plan.columns, (_means(left) + _means(right)) / 2
        sign = columns.sign[parents["column"]] * (parents["first_right"] < columns.n_bins[parents["column"]] - 1)
        for direction, lower, upper in ((1, left, right), (-1, right, left)):
            lower["bounds"][sign == direction, 1] = upper["bounds"][sign == direction, 0] = middle[sign == direction]
        self._nodes["left"][splits] = size + 2 * np.arange(len(splits))
        self._nodes = np.concatenate([self._nodes, children])
        return np.arange(size, len(self._nodes))

    def _linked(self, scale: LabelScale) -> LinkedTrees:
        nodes, plan = self._nodes, self._plan
        is_split = nodes["column"] != LEAF
        # The edge past a column's last bin sends every value left, to part them from the missing.
        edges = np.concatenate([np.append(own, np.float32(np.inf)) for own in plan.edges])
        first_edge = np.cumsum(plan.columns.n_bins - 1) - (plan.columns.n_bins - 1)
        return LinkedTrees(
            roots=np.array([0]),
            left=np.where(is_split, nodes["left"], -1),
            right=np.where(is_split, nodes["left"] + 1, -1),
            column=nodes["column"].copy(),
            threshold=edges[np.where(is_split, first_edge[nodes["column"]] + nodes["first_right"] - 1, 0)],
            missing_right=nodes["missing_right"].copy(),
            value=(scale.zero + scale.unit * _means(nodes)) / plan.n_estimators,
            cover=nodes["sums"][:, WEIGHT].copy(),
            right_categories=self._right_categories,
        )


def _leaves(size: int) -> NDArray[np.void]:
    nodes = np.zeros(size, _NODE)
    nodes["column"] = LEAF
    return nodes


def _means(nodes: NDArray[np.void]) -> NDArray[np.float64]:
    return np.asarray(np.clip(nodes["sums"][:, TOTAL] / nodes["sums"][:, WEIGHT], *nodes["bounds"].T))


def _keep_best_splits(nodes: NDArray[np.void], most: int) -> None:
    """Undo the splits that growing by largest gain first would not reach. Later levels never bring one back."""
    column, gain, left = nodes["column"], nodes["gain"].tolist(), nodes["left"].tolist()
    is_kept, waiting = np.zeros(len(nodes), np.bool_), [(0.0, 0)]
    while waiting and most:
        _, node = heapq.heappop(waiting)
        if column[node] != LEAF:
            is_kept[node], most = True, most - 1
            for child in (left[node], left[node] + 1) if left[node] else ():
                heapq.heappush(waiting, (-gain[child], child))
    column[~is_kept] = LEAF
