"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import sparkml_axnn as sa
from sparkml_axnn.config.sections import Csv
from sparkml_axnn.features.dates import day_number, to_days
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.reading import read_rows
from tests.books import assert_same_scores, bare, config, to_spark, write_config
from tests.test_csv import cells

CLEAN = [["id", "rate", "n"], ["007", "1.5", "1200"], ["8", "22.25", None]]
NAMES = {"columns": CLEAN[0]}


def read(spark, path, **options):
    return read_rows(spark, str(path), Request(Csv(**options), known=["rate"], verbatim=["id"]))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Loans, in May\n\nAs of 2026-05-31\nid,rate,n\n007,1.5,1200\n8,22.25,\n", {}),
        ('\ufeff"Loans; May";;\r\n;;\r\nid;rate;n\r\n007;1,5;1.200\r\n8;22,25;\r\n;;\r\n', {}),
        ('sep=|\n"A title\nof two lines"\nid|rate|n\n007|1.5|1,200\n8|22.25|\n', {}),
        ("id;rate;n\n007;1,5;1\u00a0200\n8;22,25;\n", {}),
        ("id,rate,n\n007,1.5,1'200\n8,22.25,\n", {}),
        ("X1,X2,X3\nid,rate,n\n007,1.5,1200\n8,22.25,\n", {}),
        ("id,rate,n\r007,1.5,1200\r8,22.25,\r", {}),
        ("\ufeff007,1.5,1200\n8,22.25,\n", NAMES),
        ("007;1,5;1200\n8;22,25;\n", NAMES),
        ('007 1.5 1200\n8 22.25 ""\n', NAMES),
        ("id,rate,n\n007,1.5,1200\n8,22.25,\n", NAMES),
        ("Title\n007,1.5,1200\n8,22.25,\n", NAMES | {"title_rows": 1}),
        ("Prêts\r\nid\trate\tn\r\n007\t1.5\t1200\r\n8\t22.25\t\r\n", {"encoding": "UTF-16"}),
    ],
)
def test_titles_decimal_commas_and_absent_headers(spark, tmp_path, content, options):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(content.encode(options.get("encoding", "utf-8"))))
    assert cells(read(spark, tmp_path / "a.csv.gz", **options)) == CLEAN


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (
            ["007,1.5,SECRET\n"],
            {},
            r"^No line .*0\.csv|^No line .* names the column 'rate'\. If the file has no header",
        ),
        (["id,rat\n1,2\n"], {}, "Did you mean 'rat'"),
        (["1,2,3\nid,rate,n\n4,5,6\n"], {}, "row of data above its header"),
        (["May;;\nid;rate;n\n1;2;3\n", "June;;\nid;rate;n\n4;5;6\n"], {}, "same header lines"),
        (["Title\nid,rate,n\n1,2,3\nEnd of report\n"], {}, "starts with 'End of report' has more or fewer"),
        (["1,2,3,SECRET\n"], NAMES, "more or fewer fields than the 3 columns"),
        (['id,rate,n\n1,"a"b,SECRET\n'], {}, "stray or unclosed quote"),
        (["id;rate\n1;950\n2;12.500\n"], {}, "'rate' has '12.500', whose point could"),
        (["id,rate\n1,2\nTotal (1 loan),2\n,Grand total\n"], {}, "row of totals"),
    ],
)
def test_what_is_ambiguous_is_named_and_no_other_value_is_shown(spark, tmp_path, files, options, message):
    for index, content in enumerate(files):
        (tmp_path / f"{index}.csv").write_text(content)
    with pytest.raises(sa.InputError, match=message) as error:
        read(spark, tmp_path, **options).select(["id"]).fold(len)
    assert "SECRET" not in str(error.value)


def test_a_list_does_not_decide_the_decimal_mark_and_a_loan_is_no_header(spark, tmp_path):
    (tmp_path / "a.csv").write_text("|n|codes|rate\n0|12,500|1,5|Rate\n")
    assert cells(read(spark, tmp_path)) == [["_c0", "n", "codes", "rate"], ["0", "12,500", "1,5", "Rate"]]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_file_in_a_subfolder_is_not_skipped_in_silence(spark, tmp_path, ending):
    (tmp_path / "late").mkdir()
    for name in ("a", "late/b"):
        getattr(pd.DataFrame({"rate": [1]}), f"to_{ending}")(tmp_path / f"{name}.{ending}")
    with pytest.raises(sa.InputError, match=rf"would skip .*late/b\.{ending}"):
        read(spark, tmp_path)


def test_numbers_that_are_mostly_one_word_are_still_numbers(book):
    rows = book.assign(income=book["income"].astype(str).mask(book.index % 3 > 0, "None"))
    with pytest.raises(sa.InputError, match="'income' is text, but holds many different numbers"):
        sa.train(rows, config())


def test_an_untidy_export_trains_the_clean_model_and_its_decimal_mark_is_saved(cli, in_process, book, tmp_path):
    untidy = book.assign(
        home=book["home"].mask(book.index % 7 == 0, book["home"].str.title() + " "),
        inq_6m=book["inq_6m"].astype(str) + "%",
        bad=book["bad"].map({1: "Charged Off", 0: "Fully Paid"}).mask(book.index % 5 == 0, lambda own: own.str.lower()),
    )
    untidy = pd.concat([untidy, untidy.head(40).assign(bad="Current")]).rename(columns={"fico": " FICO "})
    (tmp_path / "loans.csv").write_text("Auto loans\n" + untidy.to_csv(sep=";", decimal=",", na_rep="?"))

    def train(**outcomes):
        settings = write_config(tmp_path, config(data={"bad": "Charged Off", "features": clean.features} | outcomes))
        return cli("train", settings, "--data", tmp_path / "loans.csv", "--out", tmp_path / "m")

    clean = sa.train(book, config())
    assert 'good: ["Current", "Fully Paid"]' in train().err
    assert "'Current', which is neither bad nor good" in train(good="Fully Paid").err
    assert train(leave_out="Current").status == 0
    model = sa.load(tmp_path / "m")
    assert (model.predictor_id, model.cutoff) == (clean.predictor_id, clean.cutoff)
    assert model.manifest["rows"]["no_outcome"] == sum(book["fico"][:40] > 0)
    assert (model.config.data.good, model.config.data.csv.decimal) == (["Fully Paid"], ",")

    one = book.query("fico > 0").head(1)
    one.assign(income="45.000", weight=1).to_csv(tmp_path / "one.csv", sep=";")
    assert cli("score", tmp_path / "m", "--data", tmp_path / "one.csv", "--out", tmp_path / "s").status == 0
    assert pd.read_parquet(tmp_path / "s")["score"][0] == clean.score(one.assign(income=45_000))["score"].iloc[0]


def test_missing_outcomes_can_be_left_out(book):
    partly = book.assign(bad=book["bad"].where(book.index >= 100))
    assert (
        sa.train(partly, config(data={"leave_out": [None]})).predictor_id == sa.train(book[100:], config()).predictor_id
    )


@pytest.mark.parametrize(
    "text",
    ["2017-03-01", "2017/3/1 23:59:00", "2017-03-01T08:00:00Z", "20170301", "201703", "2017-03", "01-Mar-2017",
     "1-MAR-17", "01MAR2017", "01MAR2017:10:00:00", "Mar-2017",
     "Mar-17", "March 1, 2017", "1 March 2017", "01.03.2017", "03/2017", "01MAR17", "Mar2017"],
)  # fmt: skip
def test_the_usual_spellings_of_a_date(text):
    assert to_days(pa.array([text]), "day", None).tolist() == [day_number(date(2017, 3, 1))]


def test_a_date_that_could_be_either_needs_its_format():
    days = pa.array(["01/03/2017 9:30 AM", None, "2017-03-01"])
    with pytest.raises(sa.InputError, match=r"'01/03/2017'.*data\.date_format"):
        to_days(days, "day", None)
    assert to_days(days, "day", "%d/%m/%Y")[::2].tolist() == [day_number(date(2017, 3, 1))] * 2
    for text, spelling in (("1032017", "%d%m%Y"), ("01/03/2017 10:30", "%d/%m/%Y %H:%M")):
        assert to_days(pa.array([text]), "day", spelling).tolist() == [day_number(date(2017, 3, 1))]
    with pytest.raises(sa.InputError, match="should hold dates, but has '03/31/2017'"):
        to_days(pa.array(["03/31/2017"]), "day", "%d/%m/%Y")


@pytest.mark.parametrize(
    ("values", "look"),
    [
        (lambda n: 20170100 + np.arange(n) % 28 + 1, "a date"),
        (lambda n: np.resize([201611, 201612, 201701], n), "a date"),
        (lambda n: np.resize(["31JAN2017", "Feb 3, 2017"], n), "a date"),
        (lambda n: np.arange(n)[::-1] + 500, "an id"),
        (lambda n: np.random.default_rng(0).integers(10**11, 10**12, n), "an id"),
        (lambda n: [f"Called about payment {number}" for number in range(n)], "an id or free text"),
    ],
)
def test_dates_ids_and_free_text_are_known_by_their_values(book, values, look):
    with pytest.raises(sa.InputError, match=f"'extra' looks like {look}\n"):
        sa.train(book.assign(extra=values(len(book))), config())


def test_amounts_that_all_differ_are_no_id(book):
    cents = np.random.default_rng(0).lognormal(16, 0.8, 400).astype(int)
    assert "extra" in sa.train(book.head(400).assign(extra=cents), config(reasons={"codes": None})).features


def test_every_spark_type_is_a_feature_or_is_refused_by_name(spark):
    rows = pd.DataFrame({"loan_id": range(600), "n": np.resize([0, 1, 2, 3, 100, None], 600).astype(float)})
    frame = to_spark(spark, rows.assign(bad=(rows["n"].fillna(3) > 1).astype(int)))
    usable = ["tinyint", "smallint", "int", "bigint", "float", "double", "decimal(18,2)", "decimal(38,10)", "string"]
    refused = {
        "day": F.current_date(), "moment": F.current_timestamp(), "naive": F.current_timestamp().cast("timestamp_ntz"),
        "bytes": F.lit(b"x"), "list": F.array("n"), "pairs": F.create_map(F.lit("k"), "n"), "parts": F.struct("n"),
        "span": F.expr("INTERVAL 1 DAY"), "months": F.expr("INTERVAL 1 MONTH"),
        "vector": array_to_vector(F.array(F.lit(1.0))),
    }  # fmt: skip
    features = {f"as {kind}": F.col("n").cast(kind) for kind in usable} | {
        "flag": F.col("n") > 1,
        "nothing": F.lit(None),
    }
    wide = frame.withColumns(features | refused)
    model = sa.train(wide, bare(data={"id": "loan_id", "features": list(features)}))
    assert model.metrics["test"]["auc"] == 1
    for name in refused:
        with pytest.raises(sa.InputError, match=f"'{name}'"):
            sa.train(wide, bare(data={"id": "loan_id", "features": ["n", name]}))
    changed = frame.withColumns({name: F.col("n").cast("decimal(9,3)") for name in list(features)[:-2]})
    changed = changed.withColumns({"flag": (F.col("n") > 1).cast("string"), "nothing": F.lit(None).cast("int")})
    assert_same_scores(model.score(changed), model.score(wide))
    with pytest.raises(sa.InputError, match="'as int' should hold numbers, but its type is date"):
        model.score(wide.withColumn("as int", F.current_date()))


def test_awkward_names_pass_through_the_commands(cli, book, tmp_path):
    names = {"fico": "bureau.score", "income": "ltv %", "inq_6m": "a[0]", "inq_12m": "back`tick", "since_delq": "score"}
    rows = book.rename(columns=names).assign(**{"a[0]": book["inq_6m"].map(Decimal)})
    rows.to_parquet(tmp_path / "loans.parquet")
    settings = write_config(tmp_path, bare(data={"features": list(names.values()), "where": "`bureau.score` > 0"}))
    assert cli("train", settings, "--data", tmp_path / "loans.parquet", "--out", tmp_path / "m").status == 0
    for file_format in ("parquet", "csv"):
        out = tmp_path / file_format
        assert (
            cli(
                "score", tmp_path / "m", "--data", tmp_path / "loans.parquet", "--out", out, "--format", file_format
            ).status
            == 0
        )
        assert cli("verify", tmp_path / "m", "--scores", out).status == 0


def test_limits_are_refused_before_the_long_work(book, monkeypatch):
    wide = pd.DataFrame(np.zeros((2, 5002))).rename(columns={0: "bad"})
    with pytest.raises(sa.InputError, match="5,001 features, and the limit is 5,000"):
        sa.train(wide, bare())
    monkeypatch.setattr("sparkml_axnn.trees.ensemble.MAX_NODES", 50_000)
    with pytest.raises(sa.InputError, match=r"nodes, and the limit"):
        sa.train(book, config(model={"n_estimators": 100_000, "early_stopping_rounds": 0}))
