import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sparkml_axnn as sa
from sparkml_axnn.io import store
from tests.books import assert_same_scores, make_book

KEPT = Path(__file__).parent / "saved_models"


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved / "model", tmp_path / "model")


def test_a_saved_model_comes_back_whole(model, book, folder):
    loaded = sa.load(folder)
    assert loaded.manifest == model.manifest
    assert_same_scores(loaded.score(book, contributions=True), model.score(book, contributions=True))
    assert sorted(path.name for path in folder.iterdir()) == [
        "booster.json",
        "manifest.json",
        "profile.json",
        "reference.parquet",
        "trees.npz",
    ]
    assert not {"loan_id", "bad", "branch"} & set(pd.read_parquet(folder / "reference.parquet"))


@pytest.mark.parametrize("kept", sorted(KEPT.iterdir()), ids=lambda path: path.name)
def test_models_saved_by_earlier_code_score_as_they_did(kept):
    scores = sa.load(kept / "model").score(pd.read_parquet(kept / "loans.parquet"), contributions=True)
    pd.testing.assert_frame_equal(scores, pd.read_parquet(kept / "scores.parquet"), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kept", sorted(KEPT.glob("*/model/profile.json")), ids=lambda path: path.parents[1].name)
def test_profiles_saved_by_earlier_code_still_serve(kept):
    figures = sa.monitor(sa.load(kept.parent), make_book()).figures
    assert figures["passed"]
    assert max(line["psi"] for line in figures["tables"]["features"]) < 1e-9
    assert "psi" in figures["reasons"]


@pytest.mark.parametrize("name", ["booster.json", "manifest.json", "reference.parquet", "trees.npz"])
def test_a_cut_or_absent_file_is_refused_by_name(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(sa.InputError, match=name):
        sa.load(folder)
    (folder / name).unlink()
    with pytest.raises(sa.InputError, match=f"has no {name}"):
        sa.load(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"format_version": 99}, "format version 99"), ({"cutoff": 0.5}, "was edited"), ({"metrics": {}}, "was edited")],
)
def test_a_newer_or_edited_manifest_is_refused(folder, edit, message):
    (folder / "manifest.json").write_text(json.dumps(json.loads((folder / "manifest.json").read_text()) | edit))
    with pytest.raises(sa.InputError, match=message):
        sa.load(folder)


def test_only_our_own_folder_is_replaced_and_only_when_asked(model, folder):
    with pytest.raises(sa.InputError, match="already exists"):
        model.save(folder)
    with pytest.raises(sa.InputError, match="is not a model folder"):
        model.save(folder.parent, overwrite=True)
    (theirs := folder.parent / "theirs").mkdir()
    (theirs / "manifest.json").write_text("{}")
    with pytest.raises(sa.InputError, match="is not a model folder"):
        model.save(theirs, overwrite=True)
    (folder / "sign-off.pdf").touch()
    with pytest.raises(sa.InputError, match=r"also holds 'sign-off\.pdf'"):
        model.save(folder, overwrite=True)
    assert sa.load(folder).model_id == model.model_id


def test_a_failed_swap_puts_the_old_folder_back(model, folder, monkeypatch):
    rename = store._Local.rename

    def failing(source, target):
        if source.name == "new":
            raise OSError("disk full")
        rename(source, target)

    monkeypatch.setattr(store._Local, "rename", failing)
    with pytest.raises(OSError, match="disk full"):
        model.revise({"reasons": {"top": 1}}).save(folder, overwrite=True)
    assert sa.load(folder).model_id == model.model_id
    assert [path.name for path in folder.parent.iterdir()] == ["model"]


def test_a_folder_set_aside_by_a_killed_run_is_restored(model, folder):
    folder.rename(folder.parent / ".model.previous")
    with pytest.raises(sa.InputError, match="already exists"):
        model.save(folder)
    assert sa.load(folder).model_id == model.model_id
