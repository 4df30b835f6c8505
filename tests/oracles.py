"""Shapley values by their definition. Nothing here shares code with the kernels."""

import json
from functools import cache
from itertools import combinations
from math import comb

import numpy as np


def shapley(worth, n_players):
    """`worth(coalition)` gives one value for each row. Returns (rows, players), and the empty coalition's worth."""
    worth = cache(worth)
    values = []
    for player in range(n_players):
        others = [other for other in range(n_players) if other != player]
        coalitions = (frozenset(members) for size in range(n_players) for members in combinations(others, size))
        values.append(
            sum((worth(c | {player}) - worth(c)) / (n_players * comb(n_players - 1, len(c))) for c in coalitions)
        )
    return np.transpose(values), worth(frozenset())


def against_reference(margin, rows, reference, weights, player_of):
    def worth(coalition):
        from_loan = np.isin(player_of, list(coalition))
        blends = np.where(from_loan, rows[:, None, :], reference[None, :, :])
        margins = margin(blends.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
        return np.average(margins.astype(float), axis=1, weights=weights)

    return shapley(worth, max(player_of) + 1)


def against_cover(booster, rows, player_of):
    """The path-dependent game, walked on XGBoost's own JSON. The intercept is left out."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]

    def goes_left(tree, node):
        values = rows[:, tree["split_indices"][node]]
        if tree["split_type"][node]:
            place = tree["categories_nodes"].index(node)
            left = ~np.isin(
                values, tree["categories"][tree["categories_segments"][place] :][: tree["categories_sizes"][place]]
            )
        else:
            left = values < np.float32(tree["split_conditions"][node])
        return np.where(np.isnan(values), tree["default_left"][node], left)

    left_of = cache(lambda index, node: goes_left(trees[index], node))

    def expected(index, node, coalition):
        tree = trees[index]
        left, right = tree["left_children"][node], tree["right_children"][node]
        if left < 0:
            return np.full(len(rows), tree["split_conditions"][node])
        known = player_of[tree["split_indices"][node]] in coalition
        share = left_of(index, node) if known else tree["sum_hessian"][left] / tree["sum_hessian"][node]
        return share * expected(index, left, coalition) + (1 - share) * expected(index, right, coalition)

    return shapley(
        lambda coalition: sum(expected(index, 0, coalition) for index in range(len(trees))), max(player_of) + 1
    )


def assert_close(actual, expected, margin, tolerance=1e-5):
    """Relative to the size of each row's margin, or to 1 where that is smaller."""
    size = np.maximum(1, np.abs(np.asarray(margin, float)))
    assert np.shape(actual) == np.shape(expected)
    assert np.max(np.abs(np.asarray(actual, float) - np.asarray(expected, float)).T / size) < tolerance
