"""Spaces, designs and samplers, on functions whose best point is known."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import kstest

import sparkml_axnn as sa
from sparkml_axnn.config import load_config
from sparkml_axnn.config.kinds import KINDS
from sparkml_axnn.tuning.searches import new_search
from sparkml_axnn.tuning.trials import Trial, winner
from tests.books import write_config

UNIT = {"low": 0.001, "high": 1}
CUBE = dict.fromkeys(["subsample", "colsample_bytree", "colsample_bynode"], UNIT)


def searched(loss=lambda settings, budget: 0, slots=1, seed=0, model=None, **tuning):
    """The trials and their settings, with `slots` running at once and the latest ending first."""
    config = load_config({"data": {"target": "y"}, "model": model, "tuning": tuning, "seed": seed})
    space = config.tuning.space_for(config.model)
    search, ended, running = new_search(config, space), {}, {}
    while True:
        while len(running) < slots and (trial := search.propose(ended, running)):
            running[trial.number] = trial
        if not running:
            assert len(ended) == search.size
            trials = [ended[number] for number in range(search.size)]
            return trials, [space.settings(trial.point) for trial in trials]
        _, trial = running.popitem()
        ended[trial.number] = Trial(
            trial.number, trial.point, trial.budget, loss(space.settings(trial.point), trial.budget)
        )


def cube(settings):
    return (np.array([list(own.values()) for own in settings]) - UNIT["low"]) / (UNIT["high"] - UNIT["low"])


def test_a_grid_has_every_combination_once():
    space = {
        "max_depth": {"low": 2, "high": 8, "points": 4},
        "eta": {"low": 0.01, "high": 1, "log": True},
        "grow_policy": ["depthwise", "lossguide"],
    }
    _, settings = searched(method="grid", space=space)
    assert [tuple(own.values()) for own in settings] == [
        (depth, rate, policy)
        for depth in (2, 4, 6, 8)
        for rate in (0.01, 0.1, 1)
        for policy in ("depthwise", "lossguide")
    ]
    assert list(settings[0]) == ["max_depth", "learning_rate", "grow_policy"]


def test_random_points_are_uniform_on_their_scales():
    space = {
        "max_depth": {"low": 2, "high": 5},
        "reg_lambda": {"low": 0.01, "high": 100, "log": True},
        "subsample": {"low": 0.5, "high": 1},
    }
    _, settings = searched(method="random", trials=2000, space=space)
    depths = Counter(own["max_depth"] for own in settings)
    assert sorted(depths) == [2, 3, 4, 5]
    assert min(depths.values()) > 440
    assert kstest([np.log10(own["reg_lambda"]) for own in settings], "uniform", (-2, 4)).pvalue > 0.01
    assert kstest([own["subsample"] for own in settings], "uniform", (0.5, 0.5)).pvalue > 0.01


def test_a_latin_hypercube_has_one_point_in_each_slice_and_maximin_spreads_them():
    plain = [cube(searched(method="lhs", trials=20, space=CUBE, seed=seed)[1]) for seed in range(10)]
    spread = cube(searched(method="lhs", trials=20, space=CUBE, maximin=True)[1])
    for points in (*plain, spread):
        assert np.all(np.arange(20) == np.sort(np.floor(20 * points), axis=0).T)
    assert pdist(spread).min() > max(pdist(points).min() for points in plain)


def test_sobol_points_fill_every_binary_box():
    points = cube(searched(method="sobol", trials=32, space=CUBE)[1])
    for bits in range(6):
        assert len({(int(x * 2**bits), int(y * 2 ** (5 - bits))) for x, y, _ in points}) == 32


def bowl(settings, budget):
    return float(np.sum((cube([settings]) - [0.2, 0.7, 0.5]) ** 2))


@pytest.mark.parametrize("method", ["grid", "random", "lhs", "sobol", "hyperband"])
def test_the_seed_alone_fixes_a_batch_designs_trials(method):
    one, many, reseeded = (searched(bowl, *how, method=method, space=CUBE)[0] for how in ((1, 0), (7, 0), (1, 1)))
    assert one == many
    assert (one == reseeded) == (method == "grid")


def test_hyperband_has_the_papers_brackets_and_promotes_the_best_third():
    trials, _ = searched(bowl, method="hyperband", space=CUBE, min_budget=1, max_budget=81)
    rungs = [
        (81, 1),
        (27, 3),
        (9, 9),
        (3, 27),
        (1, 81),
        (34, 3),
        (11, 9),
        (3, 27),
        (1, 81),
        (15, 9),
        (5, 27),
        (1, 81),
        (8, 27),
        (2, 81),
        (5, 81),
    ]
    assert [trial.budget for trial in trials] == [budget for size, budget in rungs for _ in range(size)]
    assert [trial.loss for trial in trials[81:108]] == sorted(trial.loss for trial in trials[:81])[:27]
    assert winner(trials).budget == 81
    assert np.median([trial.loss for trial in trials[121:155]]) < np.median([trial.loss for trial in trials[:81]]) / 3
    assert len({tuple(trial.point) for trial in searched(bowl, method="hyperband", space=CUBE, trials=200)[0]}) == 200


@pytest.mark.parametrize(("method", "gain"), [("gp", 10), ("tpe", 1.5)])
def test_an_adaptive_search_beats_a_random_one(method, gain):
    def best(method):
        return np.median(
            [winner(searched(bowl, 2, seed, method=method, trials=40, space=CUBE)[0]).loss for seed in range(5)]
        )

    assert best(method) < best("random") / gain


@pytest.mark.parametrize("method", ["gp", "tpe"])
def test_an_adaptive_search_steers_from_failures_and_finds_a_choice(method):
    def loss(settings, budget):
        return (
            None
            if settings["activation"] == "identity"
            else abs(np.log(settings["l2"])) + (settings["hidden_layers"] != [8, 4])
        )

    space = {
        "activation": ["identity", "tanh"],
        "l2": {"low": 0.01, "high": 100, "log": True},
        "hidden_layers": [[4], [8, 4], [16]],
    }
    trials, settings = searched(loss, model={"kind": "ffnn"}, method=method, trials=30, space=space)
    assert sum(trial.loss is None for trial in trials[10:]) <= 6
    assert settings[winner(trials).number]["hidden_layers"] == [8, 4]
    assert len(searched(lambda *_: None, method=method, trials=12)[0]) == 12


def test_layer_shapes_come_from_their_parts():
    shapes = {"layers": {"low": 1, "high": 3}, "units": [32, 10], "taper": 0.5}
    _, settings = searched(model={"kind": "ffnn"}, method="grid", space={"hidden_layers": shapes})
    assert [own["hidden_layers"] for own in settings] == [[32], [10], [32, 16], [10, 5], [32, 16, 8], [10, 5, 2]]


def test_a_files_values_take_their_settings_types(tmp_path):
    space = {"max_features": [1, "sqrt"], "max_depth": {"low": 2, "high": 4}, "max_samples": {"low": 0.5, "high": 1}}
    config = load_config(
        write_config(
            tmp_path, {"data": {"target": "y"}, "model": {"kind": "random_forest"}, "tuning": {"space": space}}
        )
    )
    settings = config.tuning.space_for(config.model).settings([0.1, 0.9, 0.5])
    assert [(value, type(value)) for value in settings.values()] == [(2, int), ("sqrt", str), (0.75, float)]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kinds_default_space_is_valid_and_leaves_out_what_the_model_sets(kind):
    _, settings = searched(model={"kind": kind}, method="sobol", trials=16)
    assert (
        len({repr(load_config({"data": {"target": "y"}, "model": {"kind": kind} | own}).model) for own in settings})
        > 12
    )
    name, value = next(iter(settings[0].items()))
    assert name not in searched(model={"kind": kind, name: value}, method="grid")[1][0]


@pytest.mark.parametrize(
    ("tuning", "message"),
    [
        ({"space": {"max_dept": [3]}}, "Did you mean 'max_depth'"),
        ({"space": {"subsample": [0.5, 2]}}, "tuning.space.subsample: Input should be less than or equal to 1"),
        ({"space": {"subsample": {"low": 0, "high": 1}}}, "tuning.space.subsample: Input should be greater than 0"),
        ({"space": {"max_depth": {"low": 2.5, "high": 6}}}, "valid integer"),
        ({"space": {"gamma": {"low": 0, "high": 1, "log": True}}}, "above zero"),
        ({"space": {"gamma": {"low": 1, "high": 1}}}, "must be below"),
        ({"space": {"gamma": {"min": 0, "high": 1}}}, "unknown key 'min'"),
        ({"space": {"gamma": []}}, "one or more values"),
        ({"space": {"eta": [0.1], "learning_rate": [0.2]}}, "twice"),
        ({"space": {"gamma": {"low": 0, "high": 1, "points": 4}}}, "only to the method grid"),
        ({"method": "grid", "trials": 5}, "the grid has 27 points"),
        ({"method": "sobol", "maximin": True}, "does not apply to the method sobol"),
        ({"method": "hyperband", "space": {"n_estimators": [5, 50]}}, "is Hyperband's budget"),
        ({"method": "hyperband", "min_budget": 50, "max_budget": 100}, "at least `eta` times"),
        ({"space": {"max_depth": [4, None]}}, "blank or null"),
        ({"folds": 3, "by": "borrower"}, "name the borrower as split.by"),
        ({"by": "borrower"}, "only with `folds`"),
    ],
)
def test_a_bad_tuning_section_is_refused_before_any_data_is_read(tuning, message):
    with pytest.raises(sa.InputError, match=message):
        load_config({"data": {"target": "y"}, "tuning": tuning})


def test_a_retried_trial_that_turns_out_best_is_promoted_once():
    config = load_config({"data": {"target": "y"}, "tuning": {"method": "hyperband", "min_budget": 1, "max_budget": 9}})
    search, ended = new_search(config, config.tuning.space_for(config.model)), {}

    def run(count, losses):
        for _ in range(count):
            trial = search.propose(ended, {})
            ended[trial.number] = Trial(trial.number, trial.point, trial.budget, losses.get(trial.number, trial.number))

    run(10, {0: None})
    del ended[0]
    run(3, {})
    assert [ended[number].point for number in (9, 10, 11)] == [ended[number].point for number in (1, 0, 2)]


def test_values_are_checked_alone_and_keep_their_types():
    assert len(searched(method="grid", space={"max_depth": [0], "max_leaves": [8, 16]})[1]) == 2
    forest = {"kind": "random_forest"}
    assert repr(searched(model=forest, method="grid", space={"max_features": [1, 1.0]})[1]) == repr(
        [{"max_features": 1}, {"max_features": 1.0}]
    )
    with pytest.raises(sa.InputError, match="max_features"):
        searched(model=forest, space={"max_features": {"low": 0.5, "high": 4}})
    with pytest.raises(sa.InputError, match="a list of shapes"):
        searched(model={"kind": "ffnn"}, space={"hidden_layers": [64, 32]})
    assert searched(model={"kind": "axnn", "ensemble": "stacking"}, method="hyperband")[0][-1].budget == 5000


def test_a_method_or_metric_must_suit_the_model():
    with pytest.raises(sa.InputError, match="no rounds, trees or steps"):
        load_config({"data": {"target": "y"}, "model": {"kind": "cart"}, "tuning": {"method": "hyperband"}})
    with pytest.raises(sa.InputError, match="does not suit a regression"):
        load_config({"data": {"target": "y", "task": "regression"}, "tuning": {"metric": "auc"}})
