"""The report's figures against scikit-learn and SciPy, and its findings on planted faults."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost as xgb
from scipy import stats
from sklearn import metrics as sk

import sparkml_axnn as sa
from sparkml_axnn.engine import rows_of
from sparkml_axnn.examples.split import TEST, TRAIN, saved_splitter
from sparkml_axnn.validation.job import validate
from sparkml_axnn.validation.settings import ReportSettings
from tests.books import bare, config, make_book, scorecard_book, write_config
from tests.models import KINDS, model_of

CLOSE = {"abs": 1e-4}
ROLES = {"id": "loan_id", "weight": "weight", "protected": ["sex", "age"], "exclude": ["month"]}
LOGISTIC = {"kind": "logistic", "terms": "linear"}


def trained(rows, model=LOGISTIC, **sections):
    return sa.train(
        rows, bare(model=model, decision={"adverse_rate": 0.2}, **sections | {"data": ROLES | sections.get("data", {})})
    )


def parts_of(model, rows):
    return saved_splitter(model.bundle).parts(pa.RecordBatch.from_pandas(rows))


def tables_of(rows, *models, **settings):
    """Without drawing the page."""
    bundles = {str(number): model.bundle for number, model in enumerate(models)}
    return validate(rows_of(rows), bundles, ReportSettings(**settings)).tables


def raised(report):
    return [(finding.topic, finding.text) for finding in report.findings if finding.level != "fact"]


def mean(rows, values):
    return np.average(rows.eval(values), weights=rows["weight"])


def check_metrics(line, rows):
    truth, score, weight = rows["bad"], rows["score"], rows["weight"]
    false, true, _ = sk.roc_curve(truth, score, sample_weight=weight)
    auc = sk.roc_auc_score(truth, score, sample_weight=weight)
    expected = {
        "rows": len(rows),
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": np.abs(true - false).max(),
        "log_loss": sk.log_loss(truth, score, sample_weight=weight),
        "brier": sk.brier_score_loss(truth, score, sample_weight=weight),
        "bad_rate": mean(rows, "bad"),
        "mean_score": mean(rows, "score"),
    }
    assert {name: line[name] for name in expected} == pytest.approx(expected, **CLOSE)
    assert line["brier"] == pytest.approx(expected["brier"], rel=1e-6)


@pytest.fixture(scope="module")
def rare():
    """0.1% are bad, and weights are uneven. One model has more scores than a histogram has bins, and one has ties."""
    rows = scorecard_book(200_000, intercept=-7.6)
    models = (
        trained(rows, split={"test": 0.4}),
        trained(rows, {"kind": "cart", "min_samples_leaf": 5000}, split={"test": 0.4}),
    )
    scored = [rows.assign(part=parts_of(model, rows), **model.score(rows)[["score", "adverse"]]) for model in models]
    assert mean(rows, "bad") == pytest.approx(0.001, rel=0.2)
    return tables_of(rows, *models, period="month"), scored


@pytest.mark.parametrize("number", [0, 1], ids=["distinct scores", "ties"])
def test_every_table_equals_scikit_learns_with_weights_and_a_rare_outcome(rare, number):
    tables, rows = {name: table[table["model"] == str(number)] for name, table in rare[0].items()}, rare[1][number]
    test = rows[rows["part"] == TEST]
    check_metrics(tables["comparison"].iloc[0], test)
    for part, line in enumerate(tables["parts"].to_dict("records")):
        check_metrics(line, rows[rows["part"] == part])

    false, true, _ = sk.roc_curve(test["bad"], test["score"], sample_weight=test["weight"], drop_intermediate=False)
    points = tables["roc"][["false_positive_rate", "true_positive_rate"]].to_numpy().T
    nearest = np.searchsorted(false + true, points.sum(axis=0) - 1e-9)
    assert points == pytest.approx(np.array([false, true])[:, nearest], **CLOSE)

    worst_first = test.groupby("score")["weight"].sum()[::-1] / test["weight"].sum()
    tenths = test["score"].map(1 + (10 * (worst_first.cumsum() - worst_first / 2)).astype(int))
    assert list(tables["deciles"]["decile"]) == sorted(set(tenths))
    for line in tables["deciles"].itertuples():
        own = test[tenths == line.decile]
        assert (line.actual, line.predicted) == pytest.approx((mean(own, "bad"), mean(own, "score")), rel=1e-3)
        assert line.lift == pytest.approx(mean(own, "bad") / mean(test, "bad"), rel=1e-3)
    for line in tables["cutoffs"].itertuples():
        assert line.approval_rate == pytest.approx(mean(test, f"score <= {line.cutoff!r}"), **CLOSE)
        assert line.actual_approved == pytest.approx(mean(test[test["score"] <= line.cutoff], "bad"))

    assert len(tables["periods"]) == 24
    for line in tables["periods"].itertuples():
        own = rows[(rows["month"] == f"{line.period}-01") & ((rows["part"] == TEST) == (line.sample == "test"))]
        assert (line.rows, line.actual, line.predicted) == pytest.approx(
            (len(own), mean(own, "bad"), mean(own, "score"))
        )

    members = {"F": test["sex"] == "F", "M": test["sex"] == "M", "62 and over": test["age"] >= 62}
    groups = tables["groups"].set_index("group")
    for name, is_member in members.items():
        check_metrics(line := groups.loc[name], own := test[is_member])
        (_, declined), (approved, _) = sk.confusion_matrix(
            own["bad"], own["adverse"].astype(int), sample_weight=own["weight"], normalize="true"
        )
        assert (line["good_declined"], line["bad_approved"]) == pytest.approx((declined, approved))
    rates = [1 - mean(test[members[name]], "adverse") for name in "FM"]
    assert groups.loc[["F", "M"], "impact_ratio"].tolist() == pytest.approx(np.divide(rates, max(rates)))

    assert len(tables["segments"]) > 5
    for line in tables["segments"].to_dict("records"):
        words, column = line["segment"].split(), test[line["feature"]]
        if line["feature"] == "home":
            own = test[column == line["segment"]]
        else:
            low, high = (
                (-np.inf, words[1]) if words[0] == "under" else (words[0], np.inf if "over" in words else words[-1])
            )
            own = test[column.astype(np.float32).between(np.float32(low), np.float32(high), "left")]
        if own["bad"].nunique() == 2:
            check_metrics(line, own)


def test_intervals_equal_delongs_by_pairs_and_cover_as_a_bootstrap_does():
    rows = scorecard_book(4000).assign(weight=1.0)
    models = trained(rows), trained(rows, {"kind": "cart"})
    table, test = tables_of(rows, *models)["comparison"], rows[parts_of(models[0], rows) == TEST]
    scores, is_bad = np.array([model.score(test)["score"] for model in models]), test["bad"].to_numpy() == 1
    wins = (np.sign(scores[:, is_bad, None] - scores[:, None, ~is_bad]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / is_bad.sum() + np.cov(wins.mean(axis=1)) / (~is_bad).sum()
    for model, line in enumerate(table.itertuples()):
        assert (line.low, line.high) == pytest.approx(
            stats.norm.interval(0.95, wins[model].mean(), covariance[model, model] ** 0.5)
        )
    paired = stats.norm.interval(0.95, wins[1].mean() - wins[0].mean(), ([1, -1] @ covariance @ [1, -1]) ** 0.5)
    assert (line.difference_low, line.difference_high) == pytest.approx(paired)
    assert table["ks"][0] == pytest.approx(stats.ks_2samp(scores[0, is_bad], scores[0, ~is_bad]).statistic)

    uneven = test.assign(weight=np.random.default_rng(0).lognormal(0, 0.7, len(test)), loan_id=-1 - test["loan_id"])
    resampled = stats.bootstrap(
        (is_bad, scores[0], uneven["weight"]), lambda *own: sk.roc_auc_score(*own[:2], sample_weight=own[2]),
        paired=True, n_resamples=400, method="percentile", rng=np.random.default_rng(0),
    )  # fmt: skip
    ours = tables_of(uneven, models[0], holdout=True)["comparison"]["standard_error"][0]
    assert ours == pytest.approx(resampled.standard_error, rel=0.12)


def test_a_regression_gets_its_equivalents():
    rows = scorecard_book(6000)
    rows["loss"] = 1e6 + 50 * rows["x"] + 20 * rows["z"] + np.random.default_rng(1).normal(0, 40, len(rows))
    roles = {"target": "loss", "task": "regression", "exclude": ["month", "bad"]}
    model = trained(rows, {"n_estimators": 60, "max_depth": 2, "learning_rate": 0.2}, data=roles)
    report, test = sa.report(model, rows, period="month"), rows[parts_of(model, rows) == TEST]
    line, arguments = report.tables["comparison"].iloc[0], (test["loss"], model.score(test)["score"])
    for name, oracle in {"mse": sk.mean_squared_error, "mae": sk.mean_absolute_error, "r2": sk.r2_score}.items():
        assert line[name] == pytest.approx(oracle(*arguments, sample_weight=test["weight"]))
    assert line["low"] < line["mse"] < line["high"] < 1.3 * line["mse"]
    assert {"rmse", "impact_ratio"} <= set(report.tables["groups"])
    assert raised(report) == []
    assert "RMSE" in report.html
    leaky = rows.assign(z=np.exp((rows["loss"] - 1e6) / 20))
    assert tables_of(leaky, trained(leaky, {"n_estimators": 5}, data=roles))["leakage"].query("leaks")[
        "feature"
    ].tolist() == ["z"]


@pytest.mark.parametrize("seed", range(3))
def test_clean_data_raises_nothing(seed):
    rows = scorecard_book(20_000, seed=seed)
    booster = {"max_depth": 2, "learning_rate": 0.2, "monotone": {"x": "increasing"}}
    report = sa.report([trained(rows), trained(rows, booster)], rows, period="month")
    assert (raised(report), report.passed, report.verdict) == ([], True, "The checks raise nothing.")
    assert report.tables["monotone"].query("constrained")["holds"].tolist() == [True]


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows, noise: rows["bad"] * 4 + noise,
        lambda rows, noise: noise.where(rows["bad"] == 0),
        lambda rows, noise: rows["bad"] * (noise > 0) * (100 + noise),
        lambda rows, noise: (1 - rows["bad"]) * (noise > 0),
    ],
    ids=["a noisy copy", "missing for the bad", "recoveries for half", "paid in full for half"],
)
def test_a_leak_is_found(leak):
    rows = scorecard_book(5000)
    rows["later"] = leak(rows, pd.Series(np.random.default_rng(5).normal(size=len(rows))))
    rows["branch"] = np.random.default_rng(6).integers(0, 400, len(rows)).astype(str).astype(object) + "b"
    leaks = tables_of(rows, trained(rows, {"n_estimators": 5}))["leakage"]
    assert leaks.query("leaks")["feature"].tolist() == ["later"]
    assert leaks.set_index("feature")["power"]["branch"] == pytest.approx(0.5, abs=0.05)


def test_planted_disparity_drift_and_a_weak_segment_are_found():
    rows = scorecard_book(60_000)
    rows["sex"] = np.where(rows["x"] + np.random.default_rng(3).normal(0, 0.7, len(rows)) > 0.8, "F", "M")
    rows.loc[::2000, "sex"] = "X"
    rows["later"] = rows["bad"] * 5 + rows["z"]
    assert "'later' alone nearly gives away" in dict(raised(sa.report(trained(rows[:3000]), rows[:3000])))["leakage"]

    rows = rows.drop(columns="later")
    model, new = trained(scorecard_book(20_000, seed=1)), rows
    is_worse = (new["month"] == "2020-07-01") | (new["age"] >= 62) | (new["home"] == "other")
    new["bad"] |= is_worse & (np.random.default_rng(4).random(len(new)) < 0.1)
    report = sa.report(model, new, holdout=True, period="month")
    texts = " ".join(text for _, text in raised(report))
    for expected in (
        "In 2020-07,",
        "Where home is other,",
        "Where age is 62 and over,",
        "scores are too low",
        "impact ratio of 0.",
    ):
        assert expected in texts
    assert "Where sex is F" in texts
    assert "sex is X" not in texts
    assert report.tables["groups"].query("small")["group"].tolist() == ["X"]
    assert "X †" in report.html


def test_codes_are_groups_and_a_large_group_with_no_score_is_found():
    rows, rng = scorecard_book(20_000), np.random.default_rng(2)
    rows["race"] = np.where(rng.random(len(rows)) < 0.6, 5, rng.choice([*[3] * 10, *range(21, 38)], len(rows)))
    rows["x"] = (rows["x"] + 0.8 * (rows["race"] == 3)).mask((rows["race"] == 5) & (rng.random(len(rows)) < 0.4))
    rows["month"] = (2015 + rng.integers(0, 5, len(rows))) * 100 + rows["month"].dt.month
    decision = {"cutoff": 0.15, "no_score": [{"column": "x", "values": [None], "code": "N", "text": "No file"}]}
    settings = bare(
        model=LOGISTIC, data=ROLES | {"protected": ["race", "sex", "age"]}, decision=decision, split={"test": 0.5}
    )
    report = sa.report(sa.train(rows, settings), rows, period="month")
    first, second = (text for topic, text in raised(report) if topic == "fairness")
    assert first.startswith("Where race is 3,")
    assert second.startswith("Where race is 5,")
    assert "get no score" in second
    assert report.tables["periods"]["period"][0] == "2015 Q1"
    with pytest.raises(sa.InputError, match="rows have one outcome"):
        sa.report(trained(few := scorecard_book(600)), few.query("bad == 0"))


def test_a_broken_constraint_and_overfitting_are_found(monkeypatch):
    rows = scorecard_book(4000)
    monkeypatch.setattr(
        "sparkml_axnn.training.forests.monotone_signs", lambda config, encoder: [0] * len(encoder.column_names)
    )
    forest = {"kind": "random_forest", "n_estimators": 5, "min_samples_leaf": 1, "monotone": {"x": "increasing"}}
    found = dict(raised(sa.report(trained(rows, forest), rows)))
    assert "Risk should be increasing in 'x', but is not" in found["monotony"]
    assert "AUC falls from 0.9" in found["overfitting"]


def test_training_rows_are_never_passed_off_as_a_test():
    rows = scorecard_book(3000)

    def standing(model, frame, **settings):
        whole = tables_of(frame, model, **settings)["comparison"].iloc[0]
        return whole["sample"], whole["rows"]

    model = trained(rows)
    parts, new = parts_of(model, rows), scorecard_book(1000, seed=9).assign(loan_id=range(5000, 6000))
    n_test = model.metrics["test"]["rows"]
    assert standing(model, rows.sample(frac=1)) == ("test", n_test)
    assert standing(model, rows[parts == TRAIN])[0] == "train"
    assert standing(model, rows[parts == TRAIN][:500])[0] == "unverified"
    assert standing(model, pd.concat([rows, new])) == ("test", n_test + sum(parts_of(model, new) == TEST))
    assert standing(model, new, holdout=True) == ("holdout", 1000)
    with pytest.raises(sa.InputError, match="was trained on some"):
        standing(model, pd.concat([rows[:200], new]), holdout=True)
    assert standing(model, rows.assign(loan_id=rows["loan_id"].to_numpy()[::-1]))[0] == "unverified"
    assert standing(model, rows.drop(columns="loan_id"))[0] == "unverified"

    by_values = trained(rows, data={"id": None, "exclude": ["month", "loan_id"]})
    assert standing(by_values, rows)[0] == "test"
    assert standing(by_values, rows.assign(age=rows["age"] + 1))[0] == "unverified"
    named = rows.assign(sample=np.resize(["train", "validation", "test"], len(rows)))
    by_column = trained(named, split={"column": "sample"})
    assert standing(by_column, named) == ("test", 1000)
    assert standing(by_column, named.assign(sample=np.roll(named["sample"], 1)))[0] == "unverified"
    assert (
        standing(by_column, named.assign(sample=np.roll(named["sample"], 1), x=named["x"].round(4)))[0] == "unverified"
    )
    assert standing(by_column, rows)[0] == "unverified"
    assert standing(trained(rows, split={"test": 0}), rows)[0] == "validation"

    fitted = xgb.XGBClassifier(n_estimators=3).fit(rows[["x", "z"]], rows["bad"])
    imported = sa.import_model(
        fitted, rows, {"data": {"target": "bad", "weight": "weight"}, "import": {"predicts": "bad"}}
    )
    report = sa.report([model, imported], rows)
    assert set(report.tables["comparison"]["sample"]) == {"unverified"}
    assert not report.passed
    assert "On the same 4" in report.html


def test_challengers_share_only_the_rows_that_all_hold_out():
    rows = scorecard_book(6000)
    first, second = (trained(rows, split={"test": 0.4, "seed": seed}) for seed in (0, 1))
    shared = (parts_of(first, rows) == TEST) & (parts_of(second, rows) == TEST)
    assert tables_of(rows, first, second)["comparison"]["rows"].tolist() == [shared.sum()] * 2
    with pytest.raises(sa.InputError, match=r"differ in data\.weight"):
        tables_of(rows, first, trained(rows, data={"weight": None}))


def test_reason_tables_equal_what_scoring_gives(book):
    model = sa.train(book, config(reasons={"reference_rows": 100}))
    tables, scores = tables_of(book, model, loans=3), model.score(book, contributions=True)
    adverse = scores[scores["adverse"].eq(True)]
    codes, weight = adverse.filter(regex=r"reason_._code"), book["weight"][adverse.index]
    for line in tables["reasons"].dropna().itertuples():
        assert line.first == pytest.approx(np.average(codes.iloc[:, 0] == line.code, weights=weight))
        assert line.given == pytest.approx(np.average((codes == line.code).any(axis=1), weights=weight))
    others = model.revise({"reasons": {"reference": "population"}}, book).score(book).loc[codes.index, codes.columns]
    another, methods = tables["reason_stability"].itertuples()
    assert methods.same_first == pytest.approx(np.average(codes.iloc[:, 0] == others.iloc[:, 0], weights=weight))
    same_sets = [set(ours) == set(theirs) for ours, theirs in zip(codes.to_numpy(), others.to_numpy(), strict=True)]
    assert methods.same_set == pytest.approx(np.average(same_sets, weights=weight))
    assert 0.6 < another.same_first < 1

    assert tables["loans"]["loan"].nunique() == 3
    for line in tables["loans"].itertuples():
        assert line.contribution == adverse.set_index("loan_id").loc[line.loan, f"contribution_{line.code}"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gets_a_report_with_no_loan_in_it_and_is_monitored(kind):
    book, model = make_book(), model_of(kind)
    report = sa.report(model, book)
    assert {"roc", "deciles", "importance", "partial_dependence", "reasons", "leakage"} <= set(report.figures["tables"])
    assert ("effects" in report.tables) == (kind == "xnn")
    assert "loans" not in report.tables
    assert report.tables["comparison"]["auc"][0] == pytest.approx(list(model.metrics.values())[-1]["auc"])
    monitoring = sa.monitor(model, make_book(seed=1))
    assert monitoring.passed, monitoring
    assert "psi" in monitoring.figures["reasons"]


def test_the_command_gives_pandas_figures_from_csv_and_guards_its_files(cli, spark, tmp_path):
    rows = scorecard_book(3000)
    rows.to_csv(tmp_path / "loans.csv", index=False, date_format="%d-%b-%Y")
    settings = bare(model=LOGISTIC, data=ROLES | {"where": "z < 2"}, split={"time": "month", "test_from": "2020-10-01"})
    assert (
        cli("train", write_config(tmp_path, settings), "--data", tmp_path / "loans.csv", "--out", tmp_path / "m").status
        == 0
    )

    def run(name, *options):
        return cli("report", tmp_path / "m", "--data", tmp_path / "loans.csv", "--out", tmp_path / name, *options)

    assert "AUC is 0." in run("report.html").out
    figures, expected = (
        json.loads((tmp_path / "report.json").read_text()),
        sa.report(sa.load(tmp_path / "m"), rows.query("z < 2")),
    )
    assert figures["models"]["m"]["is_development_data"]
    for name in ("comparison", "deciles", "periods", "groups", "segments", "reasons", "leakage", "partial_dependence"):
        ours, theirs = (pd.DataFrame(own["tables"][name]).drop(columns="model") for own in (figures, expected.figures))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6)
    (tmp_path / "notes.json").write_text("{}")
    for name, message in {
        "report.html": "--overwrite",
        "report.pdf": "must end in .html",
        "m/report.html": "overlaps",
    }.items():
        assert message in run(name).err
    assert "never replaced" in run("notes.html", "--overwrite").err
