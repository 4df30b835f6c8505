"""A model kind and a file format, each added as docs/design.md says: one file and one registration."""

import pandas as pd
import pytest

import sparkml_axnn as sa
from sparkml_axnn import io
from sparkml_axnn.config.kinds import KINDS, Kind, trainer_class
from sparkml_axnn.io.formats import FORMATS, FileFormat
from tests.books import assert_same_scores, config

_KIND = """
from typing import Literal

from sparkml_axnn.config.forests import CartSettings
from sparkml_axnn.training.forests import ForestTrainer


class Settings(CartSettings):
    kind: Literal["stump"] = "stump"
    max_depth: int = 1


class Trainer(ForestTrainer): ...
"""
_FORMAT = """
from sparkml_axnn.engine.spark import SparkRows


def read(spark, kind, path, request):
    return SparkRows.of(spark.read.json(path))
"""


def test_a_new_kind_trains_saves_and_loads(book, tmp_path, monkeypatch):
    (tmp_path / "stumps.py").write_text(_KIND)
    monkeypatch.setattr(sa, "__path__", [*sa.__path__, str(tmp_path)])
    monkeypatch.setitem(KINDS, "stump", Kind("stumps:Settings", "stumps:Trainer"))
    sa.train(book, config() | {"model": {"kind": "stump"}, "decision": None}).save(tmp_path / "model")
    model = sa.load(tmp_path / "model")
    assert (model.kind, model.score(book)["score"].nunique()) == ("stump", 2)


def test_a_new_format_is_known_by_its_ending(cli, saved, model, book, tmp_path, monkeypatch):
    (tmp_path / "json_files.py").write_text(_FORMAT)
    monkeypatch.setattr(io, "__path__", [*io.__path__, str(tmp_path)])
    monkeypatch.setitem(FORMATS, "json", FileFormat(r"\.jsonl$", "json_files:read", "columnar_files:write"))
    book.to_json(tmp_path / "loans.jsonl", orient="records", lines=True)
    assert cli("score", saved / "model", "--data", tmp_path / "loans.jsonl", "--out", tmp_path / "out").status == 0
    assert_same_scores(pd.read_parquet(tmp_path / "out"), model.score(book))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_names_a_trainer(kind):
    assert callable(trainer_class(kind).fit)


def test_the_package_offers_what_its_fronts_define_and_not_what_they_import():
    assert {"train", "Model", "ale", "report", "plots"} <= set(sa.__all__)
    assert all(getattr(sa, name) for name in sa.__all__)
    assert not any(hasattr(sa, name) for name in ("Bundle", "gather", "Names", "Frame"))
