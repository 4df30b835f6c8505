"""What stops a nightly run, and the points scale."""

import numpy as np
import pandas as pd
import pytest

import sparkml_axnn as sa
from sparkml_axnn.trees.explainer import TreeExplainer
from tests.books import config
from tests.test_nightly import contents

POINTS = {"base_score": 600, "base_odds": 30, "pdo": 40}


@pytest.fixture
def score(cli, saved, tmp_path):
    def run(rows, *options, model=saved / "model"):
        rows.to_parquet(tmp_path / "tonight.parquet")
        return cli(
            "score",
            model,
            "--data",
            tmp_path / "tonight.parquet",
            "--out",
            tmp_path / "out" / "scores",
            "--overwrite",
            *options,
        )

    return run


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"income": np.nan}, "'income' is empty in"),
        ({"home": "R"}, "'home' holds values that training never saw"),
        ({"fico": np.nan}, "3,000 of 3,000 rows meet a no_score rule, most of them on 'fico'"),
    ],
)
def test_a_broken_feed_publishes_nothing_unless_it_is_small_or_ignored(score, model, book, tmp_path, changes, message):
    broken = book.assign(**changes)
    assert score(broken.head(60)).status == 0
    before, result = contents(tmp_path / "out"), score(broken)
    assert (result.status, message in result.err) == (3, True)
    assert contents(tmp_path / "out") == before
    model.revise({"gates": {"ignore": list(changes)}}).save(tmp_path / "lenient")
    assert score(broken, model=tmp_path / "lenient").status == 0


def test_a_feature_that_was_always_nearly_empty_may_arrive_so(score, book, tmp_path):
    sparse = book.assign(income=book["income"].where(book.index % 100 == 0))
    sa.train(sparse, config()).save(tmp_path / "sparse")
    assert score(book.assign(income=np.nan), model=tmp_path / "sparse").status == 0


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_a_repeated_id_fails_the_run_but_null_ids_do_not(score, model, book, tmp_path, file_format):
    rows = book.head(5).assign(loan_id=["7", "007", None, None, 'a\n"b'])
    assert score(rows, "--format", file_format).status == 0
    result = score(twice := pd.concat([rows, book.head(1).assign(loan_id="007")]), "--format", file_format)
    assert (result.status, "The id '007' is in 2 rows" in result.err) == (3, True)
    model.revise({"gates": {"unique_ids": False}}).save(tmp_path / "lenient")
    assert score(twice, model=tmp_path / "lenient").status == 0


@pytest.mark.parametrize("error", [1e-3, np.nan])
def test_contributions_that_do_not_add_up_are_never_returned(model, book, monkeypatch, error):
    right = TreeExplainer.contributions
    monkeypatch.setattr(TreeExplainer, "contributions", lambda self, matrix: right(self, matrix) + error)
    with pytest.raises(sa.QualityError, match="do not add up"):
        model.score(book.head(1), contributions=True)


def test_a_run_whose_contributions_do_not_add_up_publishes_nothing(score, model, book, tmp_path):
    model.revise({"gates": {"additivity": 1e-15}}).save(tmp_path / "strict")
    result = score(book, model=tmp_path / "strict")
    assert (result.status, "do not add up" in result.err) == (3, True)
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("kind", ["xgboost", "cart"])
def test_points_follow_the_scale_and_a_cutoff_in_points_is_exact(book, kind):
    model = sa.train(book, config(decision={"points": POINTS}) | {"model": {"kind": kind}})
    scores = model.score(book).query("status == 'scored' and 0 < score < 1")
    assert scores["points"].to_numpy() == pytest.approx(
        600 + 40 * np.log2((1 - scores["score"]) / scores["score"] / 30)
    )
    for cutoff in scores["points"].drop_duplicates().nsmallest(8)[3:]:
        revised = model.revise({"decision": {"cutoff_points": cutoff}}, book)
        assert revised.score(book).loc[scores.index, "adverse"].tolist() == (scores["points"] < cutoff).tolist()
    assert revised.cutoff == pytest.approx(scores["score"][scores["points"] == cutoff].iloc[0])
    rescaled = model.revise({"decision": {"points": {"pdo": 20}}})
    assert (rescaled.model_id != model.model_id, rescaled.cutoff) == (True, model.cutoff)
    with pytest.raises(sa.InputError, match="moves the cutoff"):
        revised.revise({"decision": {"points": {"pdo": 25}}})


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"decision": {"cutoff": 620}}, "use decision.cutoff_points"),
        ({"decision": {"cutoff": None, "cutoff_points": 620}}, "needs a scale"),
        ({"decision": {"cutoff_points": 620, "points": POINTS}}, "not both"),
        ({"decision": {"cutoff": None, "cutoff_points": 62000, "points": POINTS}}, "must lie between"),
        ({"decision": {"points": POINTS}, "data": {"task": "regression"}}, "binary tasks only"),
    ],
)
def test_a_points_scale_that_cannot_work_is_refused(book, sections, message):
    with pytest.raises(sa.InputError, match=message):
        sa.train(book, config(**sections))
