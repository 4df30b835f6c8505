import pytest

import sparkml_axnn as sa
from tests.books import CODES, assert_same_scores, config, write_config


@pytest.mark.parametrize(
    "sections",
    [
        {"decision": {"cutoff": 0.2}},
        {"decision": {"cutoff": None, "adverse_rate": 0.1}},
        {"reasons": {"reference": "population"}},
        {"reasons": {"reference": "tree_path", "top": 3, "codes": None}},
        {"decision": {"cutoff": None}},
    ],
)
def test_revising_equals_training_with_the_new_config(model, book, sections):
    retrained = sa.train(book, config(**sections))
    for revised in (model.revise(config(**sections), book), model.revise(sections, book)):
        assert revised.predictor_id == model.predictor_id
        assert revised.model_id == retrained.model_id != model.model_id
    assert_same_scores(revised.score(book), retrained.score(book))


def test_wording_needs_no_data_and_a_new_reference_does(model, book):
    reworded = model.revise({"reasons": {"codes": CODES | {"R01": {"features": "fico", "text": "Bureau score"}}}})
    assert_same_scores(
        reworded.score(book).drop(columns="model_id"),
        model.score(book).drop(columns="model_id").replace("Credit score", "Bureau score"),
    )
    with pytest.raises(sa.InputError, match="development data"):
        model.revise({"decision": {"cutoff": 0.2}})


def test_changed_decisions_are_counted(model, book):
    rule = {"column": "home", "values": [None], "code": "N02", "text": "No address"}
    revised = model.revise({"decision": {"cutoff": 0.2, "no_score": [rule]}}, book)
    before, after = (
        version.score(book)["adverse"].map({True: "adverse", False: "pass"}).fillna("no_score")
        for version in (model, revised)
    )
    moves = (before + "_to_" + after)[before != after].value_counts().to_dict()
    assert len(moves) == 5
    assert revised.manifest["revision"]["decisions"] == {"rows": len(book), "changed": sum(moves.values()), **moves}


def test_a_reference_file_is_read_again_when_it_is_named(model, book, tmp_path):
    named = {"reasons": {"reference": {"file": str(tmp_path / "reference.parquet")}}}
    scorable = book.query("fico > 0")
    scorable.head(3).to_parquet(tmp_path / "reference.parquet")
    first = model.revise(named)
    scorable.head(5).to_parquet(tmp_path / "reference.parquet")
    assert len(first.revise(named).bundle.reference.weights) == 5
    (tmp_path / "reference.parquet").unlink()
    assert len(first.revise({"reasons": {"top": 1}}).bundle.reference.weights) == 3


@pytest.mark.parametrize("sections", [{"model": {"max_depth": 2}}, {"data": {"exclude": "income"}}, {"seed": 4}])
def test_what_shapes_the_predictor_cannot_be_revised(model, book, sections):
    with pytest.raises(sa.InputError, match=f"cannot change '{next(iter(sections))}"):
        model.revise(config(**sections), book)


def test_the_command_prints_the_count(cli, model, saved, book, tmp_path):
    changes = write_config(tmp_path, {"decision": {"cutoff": 0.2}})
    result = cli("revise", saved / "model", changes, "--data", saved / "loans.parquet", "--out", tmp_path / "m")
    assert result.status == 0
    assert f"pass to adverse  {model.score(book)['score'].between(0.2, 0.3).sum()}" in result.out
    assert sa.load(tmp_path / "m").model_id == model.revise(changes, book).model_id


def test_nothing_is_removed_by_omission(model, book):
    revised = model.revise({"data": {"target": "bad"}, "decision": {"cutoff": 0.4}, "reasons": None}, book)
    assert revised.model_id == model.revise(config(decision={"cutoff": 0.4}), book).model_id


def test_a_portfolio_can_be_counted_but_never_becomes_the_reference(model, book):
    tonight = book.head(300).drop(columns=["bad", "weight"])
    with pytest.raises(sa.InputError, match="with its target 'bad'"):
        model.revise({"decision": {"cutoff": 0.2}}, tonight)
    frozen = model.revise({"reasons": {"reference": "population"}}, book)
    assert frozen.revise({"decision": {"cutoff": 0.2}}, tonight).manifest["revision"]["decisions"]["changed"] > 10


def test_the_split_is_found_again_in_data_with_another_column(book):
    rows, rate = book.drop(columns="loan_id"), {"cutoff": None, "adverse_rate": 0.25}
    revised = sa.train(rows, config(data={"id": None})).revise({"decision": rate}, rows.assign(extra=rows.index))
    assert revised.cutoff == sa.train(rows, config(data={"id": None}, decision=rate)).cutoff
