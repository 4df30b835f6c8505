import csv
import gzip

import pandas as pd
import pytest

import sparkml_axnn as sa
from sparkml_axnn.config.sections import Csv
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.reading import read_rows
from tests.books import assert_same_scores, bare, config, write_config


def read(spark, path, **options):
    return read_rows(spark, str(path), Request(Csv(**options), known=["id"], verbatim=["id"]))


def cells(rows):
    table = rows.frame().toArrow()
    return [table.column_names, *map(list, zip(*table.to_pydict().values(), strict=True))]


CLEAN = [["id", "name", "x"], ["007", "Zoë", "1.5"], ["8", None, "15D"]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,name,x\n007,Zoë,1.5\n8,,15D", {}),
        ("\ufeffid;name;x\r\n007;Zoë;1.5\r\n\r\n8;;15D\r\n;;\r\n", {}),
        ('"id"\t"name"\t"x"\n"007"\t"Zoë"\t"1.5"\n"8"\t""\t"15D"\n', {}),
        ("\n id | name|x\n007|Zoë|1.5\n8||15D\n", {}),
        ("id;name;x\n007;Zoë;1,5\n8;;15D\n", {"decimal": ",", "encoding": "windows-1252"}),
        ("id\tname\tx\r\n007\tZoë\t1.5\r\n8\t\t15D\r\n", {"encoding": "UTF-16"}),
    ],
)
def test_files_as_people_save_them_give_the_clean_cells(spark, tmp_path, content, options):
    (tmp_path / "a.csv").write_bytes(content.encode(options.get("encoding", "utf-8")))
    assert cells(read(spark, tmp_path / "a.csv", **options)) == CLEAN


def test_quotes_line_breaks_and_gzip(spark, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b'id,note\n1,"a ""b"",\nc"\n2,back\\slash\n'))
    assert cells(read(spark, tmp_path / "a.csv.gz"))[1:] == [["1", 'a "b",\nc'], ["2", "back\\slash"]]


def test_a_decimal_comma_leaves_ids_alone(spark, tmp_path):
    (tmp_path / "a.csv").write_text("id;x\n1.234;1.234,5\n2,5;1.234\n")
    assert cells(read(spark, tmp_path / "a.csv", decimal=","))[1:] == [["1.234", "1234.5"], ["2,5", "1234"]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([b"id,x,y\n1,2,3\n4,5\n"], "starts with '4' has more or fewer fields"),
        ([b"id,x,y\n1,2,3\n4,5,6,7\n"], "starts with '4' has more or fewer fields"),
        ([b'id,x\n1,"open\n2,b\n3,c\n'], "unclosed quote"),
        ([b"id,x\n1,Zo\xeb\n"], "not UTF-8"),
        ([b"id,x\n1,2\n", b"x,id\n3,4\n"], "same header"),
        ([b"id,x\n1,2\nid,x\n3,4\n"], "repeats its header"),
        ([b"id,id\n1,2\n"], "2 columns named 'id'"),
        ([b"id,x\n1,2\nTotal,2\n"], "row of totals"),
        ([b'id,x\n1,"a\n2,x\n3,"b\n4,y\n'], "stray or unclosed quote"),
        ([b"\n"], "is empty"),
    ],
)
def test_what_spark_would_misread_is_refused(spark, tmp_path, files, message):
    for index, content in enumerate(files):
        (tmp_path / f"{index}.csv").write_bytes(content)
    with pytest.raises(sa.InputError, match=message):
        read(spark, tmp_path).select(["id"]).fold(len)


def test_conditions_compare_numbers_as_numbers_and_codes_as_text(spark, tmp_path):
    (tmp_path / "a.csv").write_text("id,paid,due,zip\n1,9,10,007\n2,2e+01,3,70\n3,NA,1,7\n")
    rows = read(spark, tmp_path / "a.csv")
    for condition, ids in {
        "paid < due": ["1"],
        "paid > 10": ["2"],
        "paid is null": ["3"],
        "zip like '0%'": ["1"],
    }.items():
        assert [row[0] for row in cells(rows.where(condition))[1:]] == ids


@pytest.mark.parametrize("roles", [{}, {"id": None, "exclude": "loan_id"}], ids=["by id", "by values"])
def test_a_csv_file_trains_the_same_model_as_its_frame(cli, book, tmp_path, roles):
    book.to_csv(tmp_path / "loans.csv", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC)  # as R writes it, index and all
    settings = write_config(tmp_path, config(data=roles))
    assert cli("train", settings, "--data", tmp_path / "loans.csv", "--out", tmp_path / "m").status == 0
    model = sa.train(book, settings)
    assert sa.load(tmp_path / "m").model_id == model.model_id
    assert cli("score", tmp_path / "m", "--data", tmp_path / "loans.csv", "--out", tmp_path / "s").status == 0
    columns = ["loan_id", "score", "reason_1_text"]
    assert_same_scores(pd.read_parquet(tmp_path / "s")[columns], model.score(book)[columns])


@pytest.mark.parametrize("word", ["Exempt", "1,136"])
def test_a_stray_word_does_not_make_numbers_a_category(cli, book, tmp_path, word):
    count = 100 if word == "Exempt" else len(book)
    book.assign(rate=book["income"].astype(str).mask(book.index < count, word))[["loan_id", "rate", "bad"]].to_csv(
        tmp_path / "a.csv", index=False
    )
    result = cli(
        "train",
        write_config(tmp_path, bare(data={"id": "loan_id"})),
        "--data",
        tmp_path / "a.csv",
        "--out",
        tmp_path / "m",
    )
    assert (result.status, f"'rate' should hold numbers, but has '{word}'" in result.err) == (2, True)


def test_a_word_can_be_a_special_value_and_where_counts_what_it_leaves_out(cli, book, tmp_path):
    rate = book["fico"].astype(str).mask(book["bad"].eq(1) & (book.index % 2 == 0), "Exempt")
    book.assign(rate=rate).to_csv(tmp_path / "a.csv", index=False)
    settings = bare(
        data={"features": "rate", "id": "loan_id", "special_values": {"rate": "exempt"}, "where": "inq_6m < 3"}
    )
    assert (
        cli(
            "train",
            write_config(tmp_path, settings),
            "--data",
            tmp_path / "a.csv",
            "--where",
            "product > 1",
            "--out",
            tmp_path / "m",
        ).status
        == 0
    )
    model = sa.load(tmp_path / "m")
    assert model.manifest["rows"]["left_out"] == len(book.query("inq_6m >= 3 or product == 1"))
    exempt, number = model.score(pd.DataFrame({"rate": ["EXEMPT", "800"], "loan_id": 0}))["score"]
    assert exempt > 0.8 > 0.2 > number


def test_a_decimal_point_under_a_decimal_comma_is_refused(spark, tmp_path):
    (tmp_path / "a.csv").write_text("id,x\n1,50.123\n2,50.12\n")
    with pytest.raises(sa.InputError, match=r"^Column 'x' has '50\.12', but data\.csv\.decimal is ','.*categorical\.$"):
        read(spark, tmp_path / "a.csv", decimal=",").fold(len)


def test_folders_named_for_a_column_supply_it(spark, tmp_path):
    (tmp_path / "day=01").mkdir()
    (tmp_path / "day=01" / "a.csv").write_text("id,x\n007,2\n")
    assert cells(read(spark, tmp_path)) == [["id", "x", "day"], ["007", "2", "01"]]


def test_a_cut_gzip_file_is_named(spark, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id,x\n" + b"1,2\n" * 1000)[:-12])
    with pytest.raises(sa.InputError, match="damaged or cut short"):
        read(spark, tmp_path / "a.csv.gz").fold(len)
