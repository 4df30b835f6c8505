"""The `explain` command and the plots."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from matplotlib.text import Text

import sparkml_axnn as sa
from sparkml_axnn.engine import rows_of
from sparkml_axnn.reporting.explain import explain_portfolio
from sparkml_axnn.reporting.settings import Settings
from tests.books import bare
from tests.models import model_of, scorable

TABLES = {"importance", "importance_by_code", "contributions", "partial_dependence", "ice", "accumulated_effects"}
TABLES |= {"correlations", "h_statistics", "partial_dependence_2d", "slim_tree", "slim_effects"}


@pytest.fixture(scope="module")
def folder(book, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    book.to_parquet(folder / "loans.parquet")
    book.drop(columns="bad").to_csv(folder / "portfolio.csv", index=False)
    for kind in ("xgboost", "random_forest", "xnn", "ffnn"):
        model_of(kind).save(folder / kind)
    return folder


def written(out, suffix):
    return {path.stem for path in out.glob(f"*.{suffix}")}


def test_explain_writes_every_table_and_plot_with_a_challenger_beside_it(cli, folder, book, tmp_path):
    arguments = ["explain", folder / "xnn", "--against", folder / "random_forest", "--data", folder / "loans.parquet"]
    result = cli(*arguments, "--out", tmp_path / "out", "--top", 3, "--repeats", 2)
    assert result.status == 0, result.err
    assert written(tmp_path / "out", "csv") == written(tmp_path / "out", "png") >= TABLES | {"effects", "main_effects"}
    for name in TABLES:
        assert pd.read_csv(tmp_path / "out" / f"{name}.csv")[["scale", "rows", "method"]].notna().all(axis=None)
        assert imread(tmp_path / "out" / f"{name}.png")[..., :3].std() > 0.03
    curves = pd.read_csv(tmp_path / "out" / "partial_dependence.csv")
    for kind in ("xnn", "random_forest"):
        expected = sa.partial_dependence(model_of(kind), book, scale="log_odds")["partial_dependence"]
        np.testing.assert_allclose(curves.query("model == @kind")["partial_dependence"], expected)
    record = json.loads((tmp_path / "out" / "_explain.json").read_text())
    assert record["models"] == {kind: model_of(kind).model_id for kind in ("xnn", "random_forest")}
    assert "already exists" in cli(*arguments, "--out", tmp_path / "out").err


def test_a_csv_portfolio_with_no_outcomes_and_a_model_with_no_shortcuts(cli, folder, book, tmp_path):
    options = ["--data", folder / "portfolio.csv", "--where", "branch = 'north'", "--slow-sample", 100, "--top", 1]
    result = cli("explain", folder / "ffnn", *options, "--out", tmp_path / "out")
    assert "Permutation importance is left out" in result.err
    assert written(tmp_path / "out", "csv") == TABLES - {"importance", "importance_by_code"}
    rows = {
        name: pd.read_csv(tmp_path / "out" / f"{name}.csv")["rows"][0]
        for name in ("h_statistics", "partial_dependence")
    }
    assert rows == {"h_statistics": 100, "partial_dependence": len(scorable(book).query("branch == 'north'"))}


def test_one_loan_and_the_commands_refusals(cli, folder, book, tmp_path):
    loan, arguments = scorable(book).iloc[[7]], ["explain", folder / "xnn", "--data", folder / "loans.parquet"]
    assert cli(*arguments, "--id", loan["loan_id"].item(), "--out", tmp_path / "out").status == 0
    table = pd.read_csv(tmp_path / "out" / "loan.csv")
    np.testing.assert_allclose(table["contribution"].dropna(), sa.contributions(model_of("xnn"), loan)["contribution"])
    assert table[["lime", "leave_one_out", "integrated_gradient"]].count().tolist() == [5, 5, 5]
    for options, message in (
        (["--id", "nobody", "--out", tmp_path / "out", "--overwrite"], "No loan has the id 'nobody'"),
        (["--id", "00001", "--scale", "score", "--out", tmp_path / "new"], "only --seed and --where apply"),
        (["--out", folder / "xnn", "--overwrite"], "overlaps"),
        (["--out", folder / "xgboost", "--overwrite"], "is not a folder of explanations"),
    ):
        result = cli(*arguments, *options)
        assert (result.status, message in result.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert written(tmp_path / "out", "png") == {"loan"}


def test_names_stay_text_in_plots_and_spreadsheets(cli, tmp_path):
    rng, names = np.random.default_rng(0), ["=1+1", r"$\frac{$", "_a:b"]
    rows = pd.DataFrame(
        {names[0]: rng.random(800), names[1]: rng.choice(["$5^$", "=A1"], 800), names[2]: rng.random(800)}
    )
    rows["bad"] = rng.random(800) < rows[names[0]] * rows[names[2]]
    rows.to_parquet(tmp_path / "loans.parquet")
    sa.train(rows, bare(data={"features": names})).save(tmp_path / "m")
    assert cli("explain", tmp_path / "m", "--data", tmp_path / "loans.parquet", "--out", tmp_path / "out").status == 0
    for path in (tmp_path / "out").glob("*.csv"):
        assert not pd.read_csv(path, dtype=str).stack().str.startswith("=").any()
    assert "'=A1" in set(pd.read_csv(tmp_path / "out" / "partial_dependence.csv")["label"])


@pytest.mark.parametrize("outcomes", [[0, 0], [0, 1, None]])
def test_unmatured_loans_cost_only_the_importance(book, outcomes):
    rows = rows_of(book.assign(bad=np.resize(outcomes, len(book))))
    assert next(explain_portfolio(rows, {"m": model_of("xgboost").bundle}, Settings()))[0] == "partial_dependence"


def test_a_plot_says_what_it_leaves_out_and_refuses_another_plots_table():
    rows = pd.DataFrame({"dealer": [f"d{code}" for code in np.arange(4000) % 40], "bad": np.arange(4000) % 7 == 0})
    table = sa.partial_dependence(
        sa.train(rows, bare(data={"features": "dealer"}, split={"validation": 0, "test": 0})), rows
    )
    assert "Caution: only the 20 commonest levels, with 50% of the weight" in {
        text.replace("\n", " ") for text in texts(sa.plots.curves(table, "dealer"))
    }
    for draw in (sa.plots.importance, sa.plots.heat_map, sa.plots.pair_curves):
        with pytest.raises(sa.InputError, match="This plot draws one of"):
            draw(table)


def texts(figure):
    figure.savefig(io.BytesIO())
    return {text.get_text().strip() for text in figure.findobj(Text)}


def test_a_curve_plot_holds_each_models_values_the_deciles_and_the_caution(book):
    rows = book.assign(inq_12m=book["inq_6m"])
    tables = {kind: sa.partial_dependence(model_of(kind), rows) for kind in ("xgboost", "logistic")}
    figure = sa.plots.curves(tables, ["income", "inq_6m"])
    for line, table in zip(figure.axes[0].lines, tables.values(), strict=True):
        np.testing.assert_array_equal(
            line.get_ydata(), table.query("feature == 'income' and label != 'missing'")["partial_dependence"]
        )
    known = scorable(book).dropna(subset="income")
    deciles = np.quantile(known["income"], np.arange(1, 10) / 10, weights=known["weight"], method="inverted_cdf")
    np.testing.assert_allclose(
        [tick[0, 0] for tick in figure.axes[0].collections[0].get_segments()], deciles, rtol=1e-6
    )
    assert {"xgboost", "logistic", "missing", "log-odds", "Caution: correlated with inq_12m"} <= texts(figure)
    with pytest.raises(sa.InputError, match="cannot mix the scales 'log_odds', 'probability'"):
        sa.plots.curves(tables | {"forest": sa.partial_dependence(model_of("random_forest"), rows)})


def test_bars_and_heat_maps_hold_their_tables_values(book):
    tables = {kind: sa.permutation_importance(model_of(kind), book, repeats=2) for kind in ("xgboost", "imported")}
    (axes,) = sa.plots.importance(tables).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    expected = np.concatenate([table.set_index("feature")["importance"].reindex(names) for table in tables.values()])
    np.testing.assert_allclose(np.nan_to_num([bar.get_width() for bar in axes.patches]), np.nan_to_num(expected))
    table = sa.h_statistics(model_of("xgboost"), book)
    axes = sa.plots.heat_map(table).axes[0]
    cells, across, down = axes.images[0].get_array(), axes.get_xticklabels(), axes.get_yticklabels()
    drawn = {frozenset([across[x].get_text(), down[y].get_text()]): cells[y, x] for y, x in np.argwhere(~cells.mask)}
    assert drawn == {frozenset([line.feature_1, line.feature_2]): line.h_absolute for line in table.itertuples()}
