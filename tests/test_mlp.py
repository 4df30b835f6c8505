"""The feed-forward predictor and its Shapley values, with no Keras."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from sparkml_axnn.mlp.explainer import MlpExplainer
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.networks.design import fit_design
from sparkml_axnn.predictor import Ranking, Reference
from tests.oracles import against_reference, assert_close
from tests.test_ridges import LEVELS, random_rows

FUNCTIONS = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "sigmoid": expit, "identity": lambda x: x}


def random_network(design, activation, widths, seed, gain=1.5):
    rng, sizes = np.random.default_rng(seed), pairwise([len(design.curves), *widths, 1])
    layers = [rng.normal(0, gain / min(n_in, 16) ** 0.5, (1 + n_in, n_out)).astype(np.float32) for n_in, n_out in sizes]
    return Mlp(design.table, design.column, layers, activation, 3.0, 0.5)


def by_formula(model, design, rows):
    x = design.inputs(rows).astype(float)
    for index, layer in enumerate(model.layers):
        x = layer[0] + (FUNCTIONS[model.activation](x) if index else x) @ layer[1:]
    return 3 + 0.5 * x[:, 0]


def ranking(n_players, top=4, sign=1, inquiries=()):
    return Ranking(sign, top, np.isin(np.arange(n_players), inquiries))


@pytest.mark.parametrize("widths", [[1], [64, 32], [17, 5, 40]])
@pytest.mark.parametrize("activation", FUNCTIONS)
def test_the_kernel_equals_numpy_in_any_batch_and_after_saving(activation, widths):
    rows = random_rows(0)
    design = fit_design(rows, np.ones(len(rows)), LEVELS, range(9))
    model = random_network(design, activation, widths, 0, gain=3)
    margin, expected = model.predict(rows), by_formula(model, design, rows)
    assert_close(margin, expected, np.abs(expected).max(), 2e-6)
    np.testing.assert_array_equal(Mlp.from_arrays(model.to_arrays()).predict(rows[700:701]), margin[700:701])


@pytest.mark.parametrize(("n_players", "n_reference"), [(1, 5), (2, 1), (4, 30), (9, 1), (9, 20)])
def test_few_codes_are_exact(n_players, n_reference):
    rows, rng = random_rows(n_players), np.random.default_rng(0)
    rows[:, 5] = 1
    design = fit_design(rows, np.ones(len(rows)), LEVELS, range(9))
    model, players = random_network(design, "relu", [20, 9], 1), np.arange(9, dtype=np.int32) % n_players
    reference = Reference(rows[-n_reference:], rng.random(n_reference))
    explainer = MlpExplainer(model, players, reference)
    values, errors = explainer.estimates(rows[:70], ranking(n_players))
    expected, base = against_reference(lambda x: by_formula(model, design, x), rows[:70], *reference, players)
    assert_close(values, expected, base)
    assert_close(values.sum(axis=1) + explainer.base_value, model.predict(rows[:70]), 1, 1e-12)
    assert not errors.any()
    assert n_players < 9 or not values[:, 5].any()


@pytest.fixture(scope="module")
def game():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1200, 10)).astype(np.float32)
    model = random_network(fit_design(rows, np.ones(len(rows)), [0] * 10, range(10)), "tanh", [16, 8], 2)
    return model, np.arange(10, dtype=np.int32), rows[:200], Reference(rows[200:], rng.lognormal(0, 1, 1000))


@pytest.mark.parametrize("n_reference", [1, 1000])
def test_sampled_values_add_up_and_have_honest_standard_errors(game, n_reference):
    model, players, loans, reference = game
    explainer = MlpExplainer(model, players, Reference(*(each[:n_reference] for each in reference)))
    assert explainer.is_exact == (n_reference == 1)
    explainer.is_exact = True
    exact, _ = explainer.estimates(loans, ranking(10))
    explainer.is_exact = False
    values, errors = explainer.estimates(loans, ranking(10))
    assert_close(values.sum(axis=1) + explainer.base_value, model.predict(loans), 1, 1e-12)
    assert np.std((values - exact) / errors) == pytest.approx(1, abs=0.1)
    top, true_top = (np.where(np.sort(-each)[:, :4] < 0, np.argsort(-each)[:, :4], -1) for each in (values, exact))
    assert np.mean(np.all(top == true_top, axis=1)) >= 0.97
    np.testing.assert_array_equal(explainer.estimates(loans[77:78], ranking(10))[0], values[77:78])


def test_close_calls_get_more_samples(game):
    model, players, loans, reference = game
    explainer = MlpExplainer(model, players, reference)
    first_values, first_errors = explainer.estimates(loans, ranking(10, top=0))
    for asked in (ranking(10, top=1), ranking(10, top=1, sign=-1)):
        harm, errors = np.sort(asked.sign * first_values), explainer.estimates(loans, asked)[1]
        gap, shrunk = (harm[:, -1] - harm[:, -2]) / first_errors.max(axis=1), np.all(errors < first_errors, axis=1)
        assert shrunk[gap < 1].sum() == np.sum(gap < 1) > 0
        assert not shrunk[(gap > 5) & (harm[:, -1] > 0.1)].any()
    doubtful = np.abs(first_values[:, 3]) < first_errors[:, 3]
    errors = explainer.estimates(loans[doubtful], ranking(10, top=0, inquiries=[3]))[1]
    assert np.sum(errors[:, 3] < first_errors[doubtful, 3]) == doubtful.sum() > 0
