import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import shap
import xgboost as xgb

from sparkml_axnn.predictor import Reference
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.explainer import TABLE_BUDGET, TreeExplainer
from sparkml_axnn.trees.paths import trace_paths
from sparkml_axnn.trees.prediction import add_by_masks, add_by_steps
from sparkml_axnn.trees.preorder import LinkedTrees, to_preorder
from sparkml_axnn.trees.xgboost_format import parse_booster
from tests.oracles import against_cover, against_reference, assert_close


def random_model(seed, depth, n_columns=9, levels=(3, 50, 300), rounds=5, n=1500, **settings):
    """Noise as the target makes trees full, and repeats features along a path."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, n_columns)).round(1).astype(np.float32)
    for column, count in enumerate(levels):
        rows[:, column] = rng.integers(0, count, n)
    label = np.sin(rows @ rng.normal(size=n_columns)) + rows[:, -1] * rows[:, -2] > 0
    rows[rng.random(rows.shape) < 0.1] = np.nan
    kinds = ["c"] * len(levels) + ["q"] * (n_columns - len(levels))
    params = {
        "objective": "binary:logistic",
        "max_depth": depth,
        "min_child_weight": 0,
        "colsample_bynode": 0.3,
        "seed": seed,
    }
    booster = xgb.train(
        params | settings, xgb.DMatrix(rows, label, feature_types=kinds, enable_categorical=True), rounds
    )
    return booster, parse_booster(booster.save_raw("json")).ensemble, rows


def margin_of(booster):
    return partial(booster.inplace_predict, predict_type="margin")


def random_players(seed, n_columns, n_players):
    return np.random.default_rng(seed).permutation(np.arange(n_columns) % n_players)


CASES = [(seed, depth, players) for seed, depth in enumerate([1, 2, 3, 4, 5, 6, 7, 8, 11]) for players in (3, 6, 9)]


@pytest.mark.parametrize(("seed", "depth", "n_players"), CASES)
def test_contributions_equal_enumeration_against_a_weighted_reference(seed, depth, n_players):
    booster, ensemble, rows = random_model(seed, depth)
    players, weights = random_players(seed, 9, n_players), np.random.default_rng(seed).random(11)
    explainer = TreeExplainer(ensemble, players, Reference(rows[-11:], weights))
    expected, base = against_reference(margin_of(booster), rows[:70], rows[-11:], weights, players)
    assert_close(explainer.contributions(rows[:70]), expected, ensemble.predict(rows[:70]))
    assert explainer.base_value == pytest.approx(base[0], abs=1e-6)


@pytest.mark.parametrize(("seed", "depth", "n_players"), CASES)
def test_tree_path_equals_enumeration(seed, depth, n_players):
    booster, ensemble, rows = random_model(seed, depth, rounds=2, n=500)
    players = random_players(seed, 9, n_players)
    expected, _ = against_cover(booster, rows[:70], players)
    assert_close(TreeExplainer(ensemble, players, None).contributions(rows[:70]), expected, ensemble.predict(rows[:70]))


@pytest.mark.parametrize("seed", range(20))
def test_a_depth_15_forest_equals_enumeration(seed):
    booster, ensemble, rows = random_model(
        seed, 15, 10, levels=(5,), rounds=1, n=3000, num_parallel_tree=3, subsample=0.6, reg_lambda=0
    )
    explainer = TreeExplainer(ensemble, np.arange(10), Reference(rows[-5:], np.ones(5)))
    assert ensemble.max_depth == 15
    assert not all(section.tabled for section in explainer._sections)
    expected, _ = against_reference(margin_of(booster), rows[:10], rows[-5:], np.ones(5), np.arange(10))
    assert_close(explainer.contributions(rows[:10]), expected, ensemble.predict(rows[:10]))


def lopsided_model(seed, depth, n_columns):
    """Splits chip the largest of these noisy labels away one at a time, which makes for long paths."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(1500, n_columns)).astype(np.float32)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    settings = {"max_depth": depth, "reg_lambda": 0, "colsample_bynode": 0.5, "eta": 1, "seed": seed}
    booster = xgb.train(settings, xgb.DMatrix(rows, rng.laplace(size=1500)), 1)
    ensemble = parse_booster(booster.save_raw("json")).ensemble
    assert ensemble.max_depth == depth
    return booster, ensemble, rows


@pytest.mark.parametrize(("depth", "n_players"), [(16, 9), (20, 10), (25, 4), (30, 9), (30, 10)])
def test_both_games_equal_enumeration_down_to_depth_30(depth, n_players):
    booster, ensemble, rows = lopsided_model(depth + n_players, depth, 12)
    players, weights, loans = random_players(depth, 12, n_players), np.arange(1.0, 8), rows[:40]
    expected, _ = against_reference(margin_of(booster), loans, rows[-7:], weights, players)
    for budget in (0, TABLE_BUDGET):
        explainer = TreeExplainer(ensemble, players, Reference(rows[-7:], weights), budget)
        assert_close(explainer.contributions(loans), expected, ensemble.predict(loans))
    expected, _ = against_cover(booster, loans, players)
    assert_close(TreeExplainer(ensemble, players, None).contributions(loans), expected, ensemble.predict(loans))


def test_paths_of_more_than_16_players_equal_shaps_values():
    booster, ensemble, rows = lopsided_model(0, 30, 40)
    assert trace_paths(ensemble.nodes, np.arange(40, dtype=np.int32)).n_slots.max() > 16
    background, margin = rows[-100:], ensemble.predict(rows)
    # shap's own path-dependent values miss the margin by 4e-3 at this depth, hence their looser tolerance.
    for reference, peer, tolerance in ((Reference(background, np.ones(100)), background, 1e-5), (None, None, 2e-3)):
        explainer = TreeExplainer(ensemble, np.arange(40), reference)
        actual = explainer.contributions(rows)
        expected = shap.TreeExplainer(booster, peer).shap_values(rows[:100], check_additivity=False)
        assert_close(actual[:100], expected, margin[:100], tolerance)
        assert_close(actual.sum(axis=1) + explainer.base_value, margin, margin)


@pytest.mark.parametrize("depth", [0, 3, 12])
def test_masks_and_steps_predict_the_same_bits(depth):
    _, ensemble, rows = random_model(depth, depth or 1, gamma=0 if depth else 1e9)
    tiles = ensemble.tiles(rows)
    by_masks, by_steps = np.zeros((2, tiles.values.size // 9), np.float32)
    add_by_masks(ensemble.nodes, ensemble.max_depth, tiles, by_masks)
    add_by_steps(ensemble.nodes, ensemble.steps, tiles, by_steps)
    np.testing.assert_array_equal(by_steps, by_masks)


@pytest.mark.parametrize(
    ("depth", "settings"),
    [
        (3, {}),
        (6, {}),
        (8, {}),
        (14, {}),
        (0, {"grow_policy": "lossguide", "max_leaves": 200}),
        (4, {"gamma": 1e9}),
        (5, {"objective": "reg:squarederror"}),
        (5, {"objective": "binary:logitraw"}),
        (
            6,
            {"tree_method": "exact", "gamma": 3, "levels": (), "colsample_bynode": 1},
        ),  # leaves pruned nodes in the file
    ],
)
def test_margins_and_tree_path_equal_xgboosts(depth, settings):
    booster, ensemble, rows = random_model(depth, depth, n_columns=20, rounds=20, **settings)
    matrix = xgb.DMatrix(rows[:601], feature_types=booster.feature_types, enable_categorical=True)
    margin, expected = booster.predict(matrix, output_margin=True), booster.predict(matrix, pred_contribs=True)
    explainer = TreeExplainer(ensemble, np.arange(20), None)
    assert_close(ensemble.predict(rows[:601]), margin, margin, 1e-6)
    assert_close(explainer.contributions(rows[:601]), expected[:, :-1], margin)
    assert explainer.base_value == pytest.approx(expected[0, -1], abs=1e-5)


@pytest.mark.parametrize("depth", [3, 6, 12])
def test_ungrouped_backgrounds_equal_shaps_interventional_values(depth):
    booster, ensemble, rows = random_model(depth, depth, n_columns=16, levels=(), rounds=15)
    expected = shap.TreeExplainer(booster, rows[-100:], feature_perturbation="interventional").shap_values(rows[:100])
    explainer = TreeExplainer(ensemble, np.arange(16), Reference(rows[-100:], np.ones(100)))
    assert_close(explainer.contributions(rows[:100]), expected, ensemble.predict(rows[:100]))


def conjunction(columns, value):
    """One tree's arrays: `value` where all the columns are at least 0.5, and otherwise 0."""
    depth = len(columns)
    leaves = np.full(depth + 1, -1)
    return LinkedTrees(
        roots=np.array([0]),
        left=np.r_[np.arange(depth) + depth + 1, leaves],
        right=np.r_[np.arange(depth) + 1, leaves],
        column=np.r_[columns, leaves],
        threshold=np.full(2 * depth + 1, 0.5, np.float32),
        missing_right=np.zeros(2 * depth + 1, bool),
        value=np.float32(value) * (np.arange(2 * depth + 1) == depth),
        cover=np.ones(2 * depth + 1),
        right_categories={},
    )


def explain_ones(trees, players, reference):
    ensemble = TreeEnsemble(to_preorder(trees), len(players), 0.0)
    return TreeExplainer(ensemble, np.array(players), reference).contributions(np.ones((1, len(players)), np.float32))[
        0
    ]


def test_codes_are_players_rather_than_sums_of_features():
    zeros = Reference(np.zeros((1, 3), np.float32), np.ones(1))
    terms = (conjunction([0, 1, 2], 1), conjunction([2], 0.2))
    assert sum(explain_ones(term, [0, 0, 1], zeros) for term in terms) == pytest.approx([0.5, 0.7])


def test_a_path_may_hold_more_players_than_a_word_has_bits():
    trees, players = conjunction(np.arange(150), 3), np.arange(150)
    reference = np.ones((1, 150), np.float32)
    reference[0, ::2] = 0
    assert explain_ones(trees, players, Reference(reference, np.ones(1))) == pytest.approx((1 - reference[0]) * 3 / 75)
    assert explain_ones(trees, players, None) == pytest.approx(np.full(150, 3 / 150))


def test_values_on_a_threshold_and_one_ulp_away_reach_xgboosts_leaves():
    booster, ensemble, rows = random_model(0, 5, levels=(), rounds=10)
    splits = np.flatnonzero(ensemble.nodes.column >= 0)
    for direction in (-np.inf, None, np.inf):
        edge, probes = ensemble.nodes.threshold[splits], np.repeat(rows[:8], len(splits), axis=0)
        values = edge if direction is None else np.nextafter(edge, np.float32(direction))
        probes[np.arange(len(probes)), np.tile(ensemble.nodes.column[splits], 8)] = np.tile(values, 8)
        np.testing.assert_allclose(ensemble.predict(probes), margin_of(booster)(probes), atol=1e-6)


def test_all_1000_reference_rows_count():
    _, ensemble, rows = random_model(1, 6)
    halves = [Reference(part, np.ones(len(part))) for part in (rows[:1000], rows[:500], rows[500:1000])]
    whole, first, second = (TreeExplainer(ensemble, np.arange(9), half).contributions(rows[-50:]) for half in halves)
    assert np.abs(first - second).max() > 1e-3
    np.testing.assert_allclose(whole, (first + second) / 2, atol=1e-6)


@pytest.mark.parametrize("depth", [6, 12])
@pytest.mark.parametrize("has_reference", [True, False])
def test_a_row_gets_the_same_bits_in_any_batch_and_the_same_values_without_tables(depth, has_reference):
    _, ensemble, rows = random_model(2, depth, n_columns=14, rounds=60 if depth == 6 else 4)
    reference = Reference(rows[:200], np.arange(1.0, 201)) if has_reference else None
    explainer = TreeExplainer(ensemble, np.arange(14), reference)
    expected = explainer.contributions(rows)
    picks = np.random.default_rng(0).integers(0, len(rows), 17_000)
    for chosen in (picks, picks[:1], picks[:65], picks[:513], picks[:0]):
        np.testing.assert_array_equal(explainer.contributions(rows[chosen]), expected[chosen])
    untabled = TreeExplainer(ensemble, np.arange(14), reference, table_budget=0)
    assert_close(untabled.contributions(rows), expected, ensemble.predict(rows))


def _digest_of_contributions():
    _, ensemble, rows = random_model(3, 9, nthread=1)
    reference = Reference(rows[:50], np.ones(50))
    games = [(reference, TABLE_BUDGET), (reference, 0), (None, 0)]
    values = [TreeExplainer(ensemble, np.arange(9) % 8, *game).contributions(rows) for game in games]
    return hash((*np.ravel(values).tolist(), *ensemble.predict(rows).tolist()))


def test_a_cpu_without_wide_vectors_gives_the_same_bits(tmp_path):
    code = "from tests.test_trees import _digest_of_contributions as digest; print(digest())"
    baseline = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=baseline)) == _digest_of_contributions()


@pytest.mark.parametrize(("written", "probability"), [("5E-1", 0.5), ("[5.18E-2]", 0.0518)])
def test_both_spellings_of_base_score_load(written, probability):
    booster, ensemble, rows = random_model(0, 3, base_score=probability)
    saved = json.loads(booster.save_raw("json"))
    saved["learner"]["learner_model_param"]["base_score"] = written
    ensemble = parse_booster(json.dumps(saved).encode()).ensemble
    explainer, margin = TreeExplainer(ensemble, np.arange(9), None), margin_of(booster)(rows)
    assert_close(explainer.contributions(rows).sum(axis=1) + explainer.base_value, margin, margin)


@pytest.mark.filterwarnings("ignore:.*dart")
def test_dart_weights_its_trees():
    booster, ensemble, rows = random_model(0, 3, rounds=10, booster="dart", rate_drop=0.5)
    margin = margin_of(booster)(rows)
    assert_close(ensemble.predict(rows), margin, margin, 1e-6)


def test_a_matrix_of_the_wrong_width_is_refused():
    _, ensemble, rows = random_model(0, 2)
    with pytest.raises(ValueError, match="9 columns"):
        ensemble.predict(rows[:, :5])
