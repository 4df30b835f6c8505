"""Embedded commands read plain files and write Parquet themselves. Spark, on the same files, is the oracle."""

import json
import os
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparkml_axnn as sa
from sparkml_axnn.config import load_config
from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine import launcher, scanned
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.engine.scanned import ScannedRows
from sparkml_axnn.io import local_csv
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.reading import open_rows
from sparkml_axnn.training.train import train_bundle
from tests.books import assert_same_scores, config, make_book, write_config
from tests.conftest import IN_PROCESS

_MOMENT = datetime(2020, 2, 29, 23, 59, 59, 123456)
_TYPES = {
    "id": pa.array([9007199254740993, None]),
    "a.b": pa.array([-1, None], pa.int8()),
    "a": pa.array([1.5, np.nan], pa.float32()),
    "text `x`": pa.array(["007", None], pa.large_string()),
    "level": pa.array(["é", "b"]).dictionary_encode(),
    "amount": pa.array([Decimal("1.25"), None], pa.decimal128(18, 2)),
    "flag": pa.array([True, None]),
    "day": pa.array([date(9999, 12, 31), None]),
    "naive": pa.array([_MOMENT, None], pa.timestamp("ns")),
    "zoned": pa.array([_MOMENT, None], pa.timestamp("ms", "Asia/Tokyo")),
}


def opened(path, **settings):
    return open_rows(Launcher(settings=settings), str(path), Request(Csv(), ["id"])).rows


def values(rows):
    return pa.Table.from_batches(rows.fold(lambda batch: [batch])).to_pandas()


@pytest.mark.parametrize("int96", [False, True])
def test_each_type_arrives_as_spark_delivers_it(in_process, tmp_path, int96):
    pq.write_table(pa.table(_TYPES), path := tmp_path / "a b%[1].parquet", use_deprecated_int96_timestamps=int96)
    rows = opened(path).select(["a", *list(_TYPES)[::-1]])
    if not isinstance(rows, ScannedRows):
        pytest.skip("instants are Spark's to read where the machine is not on UTC")
    assert rows.schema.types == rows.in_spark().schema.types
    assert values(rows).astype(str).equals(values(rows.in_spark()).astype(str))


@pytest.mark.parametrize(
    "layout", ["folder", "glob", "partitioned", "partitioned glob", "unlike", "nested", "unsigned", "setting"]
)
def test_spark_reads_what_is_not_plain(in_process, book, tmp_path, layout):
    rows = book.assign(**{"nested": {"x": [[1]] * len(book)}, "unsigned": {"x": np.uint64(1)}}.get(layout, {}))
    if "partitioned" in layout:
        rows.to_parquet(tmp_path, partition_cols=["product"], index=False)
    else:
        rows[:10].to_parquet(tmp_path / "a.parquet", index=False)
        rows[10:].iloc[:, :: -1 if layout == "unlike" else 1].to_parquet(tmp_path / "b.parquet", index=False)
        for hidden in ("_c.parquet", ".d.parquet"):
            rows.to_parquet(tmp_path / hidden)
    settings = {"spark.sql.files.ignoreCorruptFiles": "false"} if layout == "setting" else {}
    found = opened(tmp_path / "*" if "glob" in layout else tmp_path, **settings)
    assert isinstance(found, ScannedRows) == (layout in ("folder", "glob"))
    assert sorted(values(found)["loan_id"]) == list(book["loan_id"])


@pytest.mark.parametrize("n_rows", [0, 40_000])
def test_scores_and_their_record_equal_sparks(cli, in_process, saved, tmp_path, n_rows):
    pq.write_table(pa.table(make_book(40_000)).slice(0, n_rows), data := tmp_path / "loans.parquet")
    outputs = []
    for own in ("true", "false"):
        in_process.conf.set(IN_PROCESS, own)
        options = "--data", data, "--out", (out := tmp_path / own), "--with-inputs", "--contributions"
        assert cli("score", saved / "model", *options).status == 0
        record = json.loads((out / "_run.json").read_text())
        assert ("spark" in record.pop("versions")) == (own == "false")
        del record["started"], record["timings"], record["output"]["files"]
        outputs.append((record, in_process.read.parquet(str(out)), (out / "_SUCCESS").exists()))
        assert cli("verify", saved / "model", "--scores", tmp_path / "true").status == 0
    ours, sparks = outputs
    assert (ours[0], ours[1].schema, ours[2]) == (sparks[0], sparks[1].schema, True)
    assert_same_scores(ours[1], sparks[1])


@pytest.mark.parametrize("most", [0, 10**6])
def test_a_repeated_id_fails_the_run_and_null_ids_do_not(cli, in_process, saved, book, tmp_path, monkeypatch, most):
    monkeypatch.setattr(scanned, "_MOST_COMPARED", most)
    blank = book.assign(loan_id=book["loan_id"].mask(book.index < 5))
    for status, rows in ((3, pd.concat([blank, blank[7:8], blank[7:8]])), (0, blank)):
        rows.to_parquet(tmp_path / "loans.parquet")
        result = cli("score", saved / "model", "--data", tmp_path / "loans.parquet", "--out", tmp_path / "out")
        assert (result.status, (tmp_path / "out").exists()) == (status, not status)
        assert ("'00007' is in 3 rows" in result.err) == bool(status)


def test_a_file_damaged_inside_is_named_and_the_old_scores_stay(cli, in_process, saved, tmp_path):
    whole, options = (saved / "loans.parquet").read_bytes(), ("--out", tmp_path / "out", "--overwrite")
    assert cli("score", saved / "model", "--data", saved / "loans.parquet", *options).status == 0
    before = pd.read_parquet(tmp_path / "out")
    (path := tmp_path / "bad.parquet").write_bytes(b"PAR1" + bytes(5000) + whole[5004:])
    result = cli("score", saved / "model", "--data", path, *options)
    assert (result.status, "bad.parquet is damaged" in result.err) == (2, True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), before)


def test_conditions_and_workers_are_still_honoured(cli, in_process, saved, book, tmp_path):
    settings = config(data={"path": str(saved / "loans.parquet"), "where": "fico > 600"}, compute={"workers": 2})
    assert cli("train", write_config(tmp_path, settings), "--out", tmp_path / "model").status == 0
    manifest = sa.load(tmp_path / "model").manifest
    assert (manifest["rows"]["left_out"], manifest["training"]["workers"]) == ((book["fico"] <= 600).sum(), 2)
    assert (
        cli("report", tmp_path / "model", "--data", saved / "loans.parquet", "--out", tmp_path / "r.html").status == 0
    )
    assert "fico &gt; 600" in (tmp_path / "r.html").read_text()


def test_plain_files_need_no_java(saved, model, book, tmp_path):
    """Nor does it leave a temporary file."""
    (scratch := tmp_path / "scratch").mkdir()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SPARK_", "PYSPARK_"))}
    environment |= {"JAVA_HOME": str(tmp_path), "TMPDIR": str(scratch)}

    def run(*arguments):
        command = [sys.executable, "-m", "sparkml_axnn", *arguments, "--data", saved / "loans.parquet"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert run("train", write_config(tmp_path, config()), "--out", "model").returncode == 0
    assert sa.load(tmp_path / "model").model_id == model.model_id
    assert run("score", "model", "--out", "scores").returncode == 0
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), model.score(book))
    assert not list(scratch.iterdir())
    assert "No Java was found" in run("score", "model", "--out", "more", "--where", "fico > 0").stderr


@pytest.mark.parametrize(("delimiter", "start", "end"), [(",", "", "\n"), ("\t", "\ufeff", "\r\n"), (";", "\n", "\r")])
def test_every_csv_line_that_counts_as_tidy_reads_as_in_spark(in_process, tmp_path, delimiter, start, end):
    random, header, tidy = np.random.default_rng(0), delimiter.join(["id", '"b c"', "d"]), []
    pieces = ["a", "é", " ", "\\", "#", "'", "NA", "\t", "\x00", "\x0c", "\u2028", '"', '""', ",", ";", "Total"]
    for _ in range(600):
        fields = ["".join(random.choice(pieces, random.integers(3))) for _ in range(3)]
        line = delimiter.join(f'"{own}"' if random.random() < 0.4 else own for own in fields)
        (tmp_path / "one.csv").write_text(f"{header}\n{line}\n")
        tidy += [line] if local_csv.scan([str(tmp_path / "one.csv")], Request(Csv(), ["id"])) else []
    assert 100 < len(tidy) < 500
    (path := tmp_path / "all.csv").write_bytes((start + end.join([header, *tidy[:50], "", *tidy[50:]])).encode())
    rows = opened(path)
    assert (type(rows), rows.untyped, rows.count()) == (ScannedRows, True, len(tidy))
    pd.testing.assert_frame_equal(values(rows), values(rows.in_spark()))


@pytest.mark.parametrize(
    "late", [b"Total,9", b"id,rate", b"1,2,3", b"1", b'1,"2', b'1,"a\nb"', b",", b"1,\xe9", b'1,"2"x', b"  "]
)
def test_one_untidy_line_far_down_leaves_a_csv_file_to_spark(tmp_path, late):
    for ending, is_tidy in ((b"", True), (late, False)):
        (path := tmp_path / "loans.csv").write_bytes(b"id,rate\n" + b"1234567,8.5\n" * 200_000 + ending)
        assert bool(local_csv.scan([str(path)], Request(Csv(), ["id"]))) == is_tidy


def test_a_tidy_csv_file_trains_and_scores_as_in_spark(cli, in_process, book, tmp_path):
    book.to_csv(data := tmp_path / "loans.csv", index=False)
    for own in ("true", "false"):
        in_process.conf.set(IN_PROCESS, own)
        assert cli("train", write_config(tmp_path, config()), "--data", data, "--out", tmp_path / own).status == 0
        assert cli("score", tmp_path / own, "--data", data, "--out", tmp_path / f"{own}-scores").status == 0
    assert_same_scores(*(pd.read_parquet(tmp_path / f"{own}-scores") for own in ("true", "false")))


def test_an_empty_feed_never_replaces_scores(cli, in_process, saved, book, tmp_path):
    pq.write_table(pa.table(book).slice(0, 0), tmp_path / "empty.parquet")
    score = partial(cli, "score", saved / "model", "--out", tmp_path / "out", "--overwrite", "--data")
    assert [score(own).status for own in (tmp_path / "empty.parquet", saved / "loans.parquet")] == [0, 0]
    result = score(tmp_path / "empty.parquet")
    assert (result.status, "would replace 3,000 scores" in result.err) == (3, True)
    assert len(pd.read_parquet(tmp_path / "out")) == len(book)


@pytest.mark.parametrize(
    ("master", "settings", "threads"),
    [
        ("local[3]", {"spark.driver.memory": "8g"}, 3),
        (None, {"spark.master": "local"}, 1),
        ("local-cluster[2,1,1024]", {}, None),
        ("yarn", {}, None),
        (None, {"spark.eventLog.enabled": "true"}, None),
        (None, {"spark.local.dir": "/scratch"}, None),
    ],
)
def test_spark_starts_for_any_setting_that_only_it_can_honour(monkeypatch, master, settings, threads):
    monkeypatch.setattr(launcher.SparkSession, "getActiveSession", lambda: None)
    monkeypatch.setattr(os, "environ", {})
    assert Launcher(master, settings)._threads_without_spark() == threads


def test_any_file_that_shows_a_decimal_comma_leaves_the_folder_to_spark(in_process, tmp_path):
    (tmp_path / "1.csv").write_text("id;income;rate\n1;900;2\n")
    (tmp_path / "2.csv").write_text("id;income;rate\n" + "2;59.874;0,5\n" * 9)
    assert set(values(opened(tmp_path))["income"]) == {"900", "59874"}


def test_a_glob_does_not_reach_into_deeper_folders(in_process, tmp_path):
    (tmp_path / "x" / "old").mkdir(parents=True)
    for name in ("x/1.csv", "x/old/1.csv"):
        (tmp_path / name).write_text("id,rate\n1,2\n")
    with pytest.raises(sa.InputError, match="would skip"):
        opened(tmp_path / "*")


def test_a_line_of_blanks_is_no_loan(in_process, tmp_path):
    (tmp_path / "loans.tsv").write_text("id\trate\n1\t2\n \t\n")
    assert opened(tmp_path).count() == 1


def test_dates_in_sparks_old_calendar_are_read_as_spark_wrote_them(in_process, tmp_path):
    frame = in_process.sql("SELECT date'1000-01-01' AS day")
    in_process.conf.set(setting := "spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
    frame.write.parquet(str(tmp_path / "old"))
    in_process.conf.unset(setting)
    assert list(values(opened(tmp_path / "old"))["day"]) == [date(1000, 1, 1)]


def test_text_that_is_not_utf8_is_named(in_process, tmp_path):
    pq.write_table(pa.table({"branch": pa.array([b"Caf\xe9"]).view(pa.string())}), tmp_path / "loans.parquet")
    with pytest.raises(sa.InputError, match=r"Column 'branch' of \S+loans.parquet is not UTF-8"):
        values(opened(tmp_path))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_timestamps_split_alike_in_pandas_arrow_and_spark(in_process, book, tmp_path, zone):
    rows = book.assign(opened=pd.date_range("2020", periods=len(book), freq="h", tz=zone))
    rows.to_parquet(tmp_path / "loans.parquet", index=False)
    settings = load_config(config(data={"id": None, "exclude": ["opened", "loan_id"]}))
    ours = opened(tmp_path)
    assert {train_bundle(own, settings).model_id for own in (ours, ours.in_spark())} == {
        sa.train(rows, settings).model_id
    }
