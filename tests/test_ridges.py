"""The ridge predictor and its Shapley values, with no Keras."""

import numpy as np
import pytest

from sparkml_axnn.networks.bank import directions, joined, new_bank, pruned, shapes
from sparkml_axnn.networks.design import fit_design
from sparkml_axnn.networks.export import to_predictor
from sparkml_axnn.predictor import Reference
from sparkml_axnn.ridges.explainer import RidgeExplainer
from tests.oracles import against_reference, assert_close

LEVELS = [4, 30, 0, 0, 0, 0, 0, 0, 0]


def random_rows(seed, n=2000):
    """Categories, a heavy tail with infinities, a flag, a count, a constant, and gaps in most."""
    rng = np.random.default_rng(seed)
    columns = [
        rng.integers(0, 4, n),
        rng.geometric(0.2, n).clip(max=29),
        rng.lognormal(10, 2, n),
        rng.random(n) < 0.1,
        rng.poisson(1, n),
        np.ones(n),
    ]
    rows = np.column_stack([*columns, *rng.uniform(-1, 1, (3, n))]).astype(np.float32)
    rows[:3, 2] = 1e37
    rows[:, :7][rng.random((n, 7)) < 0.1] = np.nan
    return rows


def random_bank(design, seed, most_features):
    rng, n_inputs = np.random.default_rng(seed), len(design.curves)
    banks = []
    for reads, limit in (
        (np.eye(n_inputs, dtype=bool)[:, design.is_number], 1),
        (np.ones((n_inputs, 6), bool), most_features),
        (np.ones((n_inputs, 9), bool), 1),
    ):
        bank = new_bank(reads, 2 + len(banks) * 2, np.ones(n_inputs, bool), rng)
        filled = {
            name: rng.normal(0, 0.2, getattr(bank, name).shape).astype(np.float32)
            for name in ("linear", "step", "bend")
        }
        banks.append(pruned(bank._replace(**filled), design, 0.1, limit))
    return banks


def margin_by_formula(bank, inputs):
    return bank.bias + inputs @ bank.linear + shapes(bank, inputs.astype(float) @ directions(bank)).sum(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_saved_tables_equal_the_network_even_on_unseen_extremes(seed):
    design, rows = fit_design(random_rows(seed), np.ones(2000), LEVELS, range(9)), random_rows(seed + 100)
    rows[:5, 6:], rows[5:10, 6:], rows[10:15] = 1e37, -1e37, np.nan
    banks = random_bank(design, seed, 5)
    expected = 0.5 + sum(margin_by_formula(bank, design.inputs(rows)) for bank in banks)
    assert_close(to_predictor(joined(banks), design, 0.5).predict(rows), expected, expected, 1e-4)


def test_inputs_are_centred_scaled_and_keep_their_order():
    rows = random_rows(0)
    design = fit_design(rows, np.ones(len(rows)), LEVELS, range(9))
    inputs = design.inputs(rows)
    assert np.abs(inputs).max() < 6
    for index in np.flatnonzero(design.is_number):
        values = rows[:, design.column[index]]
        ordered = inputs[np.argsort(values)[: np.count_nonzero(~np.isnan(values))], index]
        assert np.diff(ordered).min() > -1e-6
        assert ordered.mean() == pytest.approx(0, abs=1e-4)
        assert 0.8 < ordered.std() < 1.01


@pytest.mark.parametrize("share", [0.001, 0.08, 0.5, 0.9])
@pytest.mark.parametrize("sentinel", [9999, 1e37, -1e37])
def test_a_far_cluster_does_not_squeeze_the_ordinary_values(sentinel, share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(20_000) < share, sentinel, rng.random(20_000)).astype(np.float32)
    design = fit_design(values[:, None], np.ones(len(values)), [0], [0])
    assert np.diff(design.inputs(np.linspace(0, 1, 21, dtype=np.float32)[:, None])[:, 0]).min() > 0.01


def test_rare_counts_and_far_tails_stay_apart():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.repeat([0, 1, 2, 5], [19_970, 15, 10, 5]), rng.lognormal(0, 1.5, 20_000)])
    design = fit_design(rows.astype(np.float32), np.ones(len(rows)), [0, 0], [0, 1])
    assert np.diff(design.inputs(np.array([[0, 50], [1, 100], [2, 150], [5, 250]], np.float32)), axis=0).min() > 0.05


@pytest.mark.parametrize("n_reference", [1, 40])
@pytest.mark.parametrize(
    ("seed", "most_features", "n_players"), [(0, 2, 9), (1, 5, 9), (2, 8, 9), (3, 5, 4), (4, 5, 1)]
)
def test_contributions_equal_enumeration(seed, most_features, n_players, n_reference):
    rows, rng = random_rows(seed), np.random.default_rng(seed)
    design = fit_design(rows, np.ones(len(rows)), LEVELS, range(9))
    model = to_predictor(joined(random_bank(design, seed, most_features)), design, 0)
    players, reference = (
        rng.permutation(np.arange(9, dtype=np.int32) % n_players),
        Reference(rows[-n_reference:], rng.random(n_reference)),
    )
    explainer, margin = RidgeExplainer(model, players, reference), model.predict(rows[:25])
    expected, base = against_reference(model.predict, rows[:25], *reference, players)
    contributions = explainer.contributions(rows[:25])
    assert np.abs(contributions - expected).max() <= explainer.noise < 1e-4
    assert explainer.base_value == pytest.approx(base[0], abs=1e-9)
    assert_close(contributions.sum(axis=1) + explainer.base_value, margin, margin, 1e-9)
    np.testing.assert_array_equal(explainer.contributions(np.tile(rows[:25], (200, 1)))[-25:], contributions)
