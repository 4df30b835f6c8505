"""Explanations of single loans."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
import shap

import sparkml_axnn as sa
from tests.books import config, to_spark
from tests.models import KINDS, formula_model, model_of, scorable


def wide(table, column):
    return table[column].to_numpy().reshape(table["loan"].nunique(), -1)


@pytest.fixture
def loans(book):
    return scorable(book).head(4)


def test_all_four_accounts_agree_for_an_additive_model(loans):
    model = model_of("logistic")
    expected = model.score(loans, contributions=True).filter(like="contribution_")
    table = sa.contributions(model, loans)
    assert list(table["loan"].unique()) == list(loans["loan_id"])
    np.testing.assert_allclose(wide(table, "contribution"), expected)
    np.testing.assert_allclose(wide(sa.leave_one_out(model, loans), "leave_one_out"), expected, atol=1e-12)
    np.testing.assert_allclose(wide(sa.integrated_gradients(model, loans), "integrated_gradient"), expected, atol=1e-12)
    np.testing.assert_allclose(wide(sa.lime(model, loans, samples=50_000), "lime"), expected, atol=0.03)


def test_a_product_against_zero_has_the_known_accounts():
    """Losing either factor loses all of ab. LIME keeps the other with odds of e^(1 / (3 * 0.75^2)) to 1."""
    model, loan = formula_model(lambda a, b, c: a * b + c), pd.DataFrame({"a": [2], "b": [3], "c": [1]}, index=["x"])
    assert sa.leave_one_out(model, loan, reference=loan * 0)["leave_one_out"].tolist() == [6, 6, 1]
    table, kept = sa.lime(model, loan, reference=loan * 0, samples=100_000), 1 / (1 + np.exp(-1 / (3 * 0.75**2)))
    np.testing.assert_allclose(table["lime"], [6 * kept, 6 * kept, 1], atol=0.04)
    assert 0.7 < table["fidelity"][0] < 0.9
    assert set(table["loan"]) == {"x"}


@pytest.mark.parametrize("kind", ["xgboost", "random_forest", "xnn", "ffnn"])
def test_leave_one_out_equals_scoring_the_loan_with_each_reference_value(kind, book, loans):
    model, reference = model_of(kind), scorable(book).tail(30)
    table = sa.leave_one_out(model, loans.head(1), by="feature", scale="score", reference=reference)
    for line in table.itertuples():
        blends = loans.iloc[[0] * 30].assign(**{line.feature: reference[line.feature].to_numpy()})
        without = np.average(model.score(blends)["score"], weights=reference["weight"])
        assert line.leave_one_out == pytest.approx(model.score(loans)["score"].iloc[0] - without, abs=1e-6)


def numeric_gradients(model, loan, start):
    """Central differences along the path, on which each curve's value moves in a straight line."""
    network, player_of = model.bundle.predictor, model.bundle.encoder.feature_of
    curves = network.inputs if hasattr(network, "layers") else network.parts
    ours, theirs = (
        curves.grouped(row, np.arange(len(network.column), dtype=np.int32), network.column).T for row in (loan, start)
    )

    def output(values):
        if not hasattr(network, "layers"):
            positions = (values[:, network.ridge == ridge].sum(axis=1) for ridge in range(len(network.shapes)))
            return sum(
                np.interp(at, np.arange(len(shape)), shape) for at, shape in zip(positions, network.shapes, strict=True)
            )
        activate = {"tanh": np.tanh, "relu": lambda x: x.clip(0), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}[
            network.activation
        ]
        for layer in network.layers[:-1]:
            values = activate(layer[0] + values @ layer[1:])
        return network.spread * (values @ network.layers[-1][1:])[:, 0]

    path = theirs + np.linspace(0, 1, 4001)[1::2, None] * (ours - theirs)
    nudges = [1e-5 * (ours - theirs) * (player_of[network.column] == player) for player in range(player_of.max() + 1)]
    credits = np.array([np.mean(output(path + nudge) - output(path - nudge)) / 2e-5 for nudge in nudges])
    return (
        credits
        if hasattr(network, "layers")
        else credits + np.diff(network.main.grouped(np.vstack([start, loan]), player_of))[:, 0]
    )


@pytest.mark.parametrize("kind", ["xnn", "tanh", "relu", "sigmoid"])
def test_integrated_gradients_equal_numeric_ones_and_add_up(kind, book, loans):
    settings = config(reasons={"reference_rows": 20}) | {"model": {"kind": "ffnn", "steps": 100, "activation": kind}}
    model = model_of({"tanh": "ffnn"}.get(kind, kind)) if kind in ("xnn", "tanh") else sa.train(book, settings)
    scores = model.score(loans, contributions=True)
    totals = wide(sa.integrated_gradients(model, loans), "integrated_gradient").sum(axis=1)
    np.testing.assert_allclose(totals, scores["margin"] - scores["base_value"], atol=3e-3)
    loan, start = (
        sa.diagnostics.loans.gather(sa.engine.rows_of(loans.iloc[[row]]), model.bundle).matrix for row in (0, 1)
    )
    table = sa.integrated_gradients(model, loans.head(1), by="feature", reference=loans.iloc[[1]])
    np.testing.assert_allclose(
        table["integrated_gradient"], numeric_gradients(model, loan, start), atol=0.01 if kind == "relu" else 1e-3
    )


@pytest.mark.parametrize("kind", KINDS)
def test_mean_contributions_are_the_weighted_means_of_the_scored_ones(kind, book):
    model, rows = model_of(kind), scorable(book).head(150)
    scored = model.score(rows, contributions=True).filter(like="contribution_")
    table = sa.mean_contributions(model, rows).set_index("code").loc[model.codes]
    weights = rows["weight"] if model.config.data.weight else None
    np.testing.assert_allclose(table["mean_absolute_contribution"], np.average(scored.abs(), axis=0, weights=weights))
    np.testing.assert_allclose(table["mean_contribution"], np.average(scored, axis=0, weights=weights))


def test_shaps_own_plots_draw_an_explanation(book, spark):
    matplotlib.use("agg")
    model, rows = model_of("xgboost"), scorable(book).head(80)
    explanation, scores = model.explanation(rows), model.score(rows, contributions=True)
    assert isinstance(explanation, shap.Explanation)
    assert explanation.feature_names == model.codes
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, scores["margin"], atol=1e-5)
    np.testing.assert_array_equal(explanation[:, "R04"].data, rows["since_delq"].where(rows["since_delq"] >= 0))
    np.testing.assert_array_equal(model.explanation(to_spark(spark, rows).coalesce(1)).values, explanation.values)
    axes = shap.plots.waterfall(explanation[0], show=False)
    assert f"{rows['inq_6m'].iloc[0]}, {rows['inq_12m'].iloc[0]} = R02" in [
        label.get_text() for label in axes.get_yticklabels()
    ]
    for draw, shown in (
        (shap.plots.beeswarm, explanation),
        (shap.plots.bar, explanation),
        (shap.plots.scatter, explanation[:, "R01"]),
    ):
        matplotlib.pyplot.close("all")
        draw(shown, show=False)
        assert any(axes.has_data() for axes in matplotlib.pyplot.gcf().axes)
    matplotlib.pyplot.close("all")


def test_what_has_no_such_account_is_refused(book, loans):
    model = model_of("xgboost")
    with pytest.raises(sa.InputError, match="Trees are flat"):
        sa.integrated_gradients(model, loans)
    with pytest.raises(sa.InputError, match="no_score rule sets aside '00000'"):
        model.explanation(book.head(1).assign(fico=-9))
    with pytest.raises(sa.InputError, match="Pass some loans as `reference`"):
        sa.lime(model.revise({"reasons": {"reference": "tree_path", "reference_rows": None}}), loans)
    with pytest.raises(sa.InputError, match="no loans to explain"):
        sa.contributions(model, loans.head(0))
