import json
import shutil

import numpy as np
import pandas as pd
import pytest

import sparkml_axnn as sa
from tests.books import assert_same_scores, bare, config, write_config


def record_of(folder):
    return json.loads((folder / "_run.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def score(cli, saved, tmp_path):
    def run(*options, data=saved / "loans.parquet", out=tmp_path / "scores", model=saved / "model"):
        return cli("score", model, "--data", data, "--out", out, *options)

    return run


def test_the_command_writes_pythons_scores_and_a_record(score, model, book, tmp_path):
    loans = book.assign(home=book["home"].mask(book.index < 40, "BOAT"))
    loans.to_parquet(tmp_path / "loans.parquet")
    result = score("--contributions", "--where", "inq_6m < 3", data=tmp_path / "loans.parquet")
    kept = loans.query("inq_6m < 3")
    expected, scored = model.score(kept, contributions=True), kept.query("fico > 0")
    assert result.status == 0
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), expected)
    record = record_of(tmp_path / "scores")
    assert record["rows"] == {
        "total": len(kept),
        "scored": len(scored),
        "no_score": len(kept) - len(scored),
        "adverse": expected["adverse"].sum(),
        "adverse_without_reason": 0,
        "left_out": len(loans) - len(kept),
    }
    assert record["missing"] == scored[model.features].isna().sum().to_dict()
    assert record["unseen"] == {"home": (scored["home"] == "BOAT").sum(), "product": 0}
    assert "value of 'home' that the model has not seen" in result.err
    errors = expected.filter(regex="^contribution_|base_value").sum(axis=1) - expected["margin"]
    assert record["largest_additivity_error"] == pytest.approx(errors.abs().max(), rel=1e-3)
    assert (record["model_id"], record["cutoff"]) == (model.model_id, 0.3)


def test_the_fingerprint_follows_the_content_alone(score, spark, saved, book, tmp_path):
    spark.read.parquet(str(saved / "loans.parquet")).repartition(5).write.orc(str(tmp_path / "shuffled"))
    book.assign(inq_6m=book["inq_6m"] + (book.index == 9)).to_parquet(tmp_path / "changed.parquet")
    prints = []
    for data in (saved / "loans.parquet", tmp_path / "shuffled", tmp_path / "changed.parquet"):
        assert score("--overwrite", data=data).status == 0
        prints.append(record_of(tmp_path / "scores")["input"]["fingerprint"])
    assert prints[0] == prints[1] != prints[2]


def test_no_rows_give_the_full_schema(score, model, book, tmp_path):
    book.head(1).iloc[:0].astype({"loan_id": "string", "home": "string", "branch": "string"}).to_parquet(
        tmp_path / "none.parquet"
    )
    for options in ({"data": tmp_path / "none.parquet"}, {}):
        assert score("--overwrite", "--where", "false", **options).status == 0
        assert list(pd.read_parquet(tmp_path / "scores")) == list(model.score(book))
        assert record_of(tmp_path / "scores")["rows"]["total"] == 0


def test_a_declined_loan_that_beats_the_average_has_a_reason_only_under_cutoff(score, tmp_path):
    risk = np.repeat([0, 1, 2], 1500)
    rows = pd.DataFrame(
        {
            "loan_id": range(4500),
            "x": risk,
            "bad": np.random.default_rng(0).random(4500) < np.take([0.02, 0.08, 0.9], risk),
        }
    )
    rows.query("x == 1").to_parquet(tmp_path / "loans.parquet")
    for reference, unexplained in (("cutoff", 0), ("population", 1500)):
        settings = bare(data={"id": "loan_id"}, decision={"cutoff": 0.05}, reasons={"reference": reference})
        sa.train(rows, settings).save(tmp_path / reference)
        result = score("--overwrite", model=tmp_path / reference, data=tmp_path / "loans.parquet")
        scores = pd.read_parquet(tmp_path / "scores")
        assert scores["adverse"].all()
        assert (
            scores["reason_1_code"].isna().sum()
            == record_of(tmp_path / "scores")["rows"]["adverse_without_reason"]
            == unexplained
        )
        assert ("1,500 adverse loans have no reason" in result.err) == bool(unexplained)


def test_a_failed_run_leaves_the_old_output_whole(score, book, tmp_path):
    book.astype({"income": str}).assign(
        income=lambda frame: frame["income"].mask(frame.index == 2998, "oops")
    ).to_parquet(tmp_path / "broken.parquet")
    assert score().status == 0
    before = contents(tmp_path)
    assert score().status == 2
    result = score("--overwrite", data=tmp_path / "broken.parquet")
    assert result.status == 2
    assert result.err.startswith("Error: Column 'income' should hold numbers, but has 'oops'.")
    assert "Traceback" not in result.err
    assert contents(tmp_path) == before


def test_overwrite_never_removes_the_input_the_model_or_a_strangers_folder(score, saved, tmp_path):
    assert score("--with-inputs").status == 0
    model = shutil.copytree(saved / "model", tmp_path / "model")
    (tmp_path / "link").symlink_to(tmp_path / "scores")
    before = contents(tmp_path)
    for data in (tmp_path / "scores", tmp_path / "link", tmp_path / "sco*" / "part-*"):
        assert "which this run reads" in score("--overwrite", data=data).err
    for out in (model, tmp_path, model / "scores"):
        assert "which this run reads" in score("--overwrite", model=model, out=out).err
    assert "Cannot write in" in score(out=model / "trees.npz" / "scores").err
    assert "never replaced" in score("--overwrite", out=model).err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("file_format", ["parquet", "orc", "csv"])
def test_verify_accepts_what_score_wrote(score, cli, saved, tmp_path, file_format):
    assert score("--with-inputs", "--contributions", "--format", file_format).status == 0
    assert "3,000 of 3,000 rows match" in cli("verify", saved / "model", "--scores", tmp_path / "scores").out


def test_verify_shows_a_loan_and_finds_tampering(score, cli, model, saved, tmp_path):
    def verify(*options, model=saved / "model"):
        return cli("verify", model, "--scores", tmp_path / "scores", *options)

    score()
    assert "--with-inputs" in verify().err
    score("--with-inputs", "--overwrite")
    (part,) = (tmp_path / "scores").glob("part-*")
    (part.parent / f".{part.name}.crc").unlink()
    scores = pd.read_parquet(part)
    loan = scores[scores["adverse"].eq(True)].iloc[0]
    assert loan["reason_1_text"] in verify("--id", loan["loan_id"]).out
    assert verify("--id", "nobody").status == 2
    model.revise({"reasons": {"top": 1}}).save(tmp_path / "other")
    assert "were made by model" in verify(model=tmp_path / "other").err

    for column, value in {
        "reason_1_text": "Other",
        "score": loan["score"] + 1e-4,
        "reason_1_contribution": None,
    }.items():
        scores.assign(**{column: scores[column].mask(scores.index == loan.name, value)}).to_parquet(part)
        result = verify()
        assert result.status == 3
        assert (
            f"1 of 3,000 rows differ from what the model gives, in '{column}'. Among them: '{loan['loan_id']}'"
            in result.err
        )
    for altered in (scores.iloc[1:], scores.assign(loan_id=scores["loan_id"].to_numpy()[::-1])):
        altered.to_parquet(part)
        assert "do not match the fingerprint" in verify().err
    (part.parent / "_run.json").write_text("{}")
    assert "_run.json in" in verify().err


def test_formulas_stay_text_in_csv_and_still_verify(score, cli, saved, book, tmp_path):
    book.head(3).assign(branch=["=1+1", "@SUM(A1)", "'=x"], loan_id=["-Ab3", "007", 'a,"b"\nc']).to_parquet(
        tmp_path / "loans.parquet"
    )
    score("--format", "csv", "--with-inputs", data=tmp_path / "loans.parquet")
    written = pd.read_csv(next((tmp_path / "scores").glob("part-*")), dtype=str)
    assert written["branch"].tolist() == ["'=1+1", "'@SUM(A1)", "''=x"]
    assert written["loan_id"].tolist() == ["-Ab3", "007", 'a,"b"\nc']
    assert cli("verify", saved / "model", "--scores", tmp_path / "scores").status == 0


def test_a_hadoop_file_system_holds_data_model_and_scores(cli, spark, model, saved, book, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.bank.link./risk", tmp_path.as_uri())
    shutil.copy(saved / "loans.parquet", tmp_path)
    root = "viewfs://bank/risk"
    assert (
        cli(
            "train", write_config(tmp_path, config()), "--data", f"{root}/loans.parquet", "--out", f"{root}/model"
        ).status
        == 0
    )
    for _ in range(2):
        assert (
            cli(
                "score", f"{root}/model", "--data", f"{root}/loans.parquet", "--out", f"{root}/scores", "--overwrite"
            ).status
            == 0
        )
    assert_same_scores(pd.read_parquet(tmp_path / "scores"), model.score(book))


def test_tables_and_paths_with_glob_characters_are_read(score, spark, saved, tmp_path):
    spark.read.parquet(str(saved / "loans.parquet")).createOrReplaceTempView("nightly_loans")
    odd = shutil.copy(saved / "loans.parquet", tmp_path / "loans [May] 50%.parquet")
    for data in ("table:nightly_loans", odd):
        assert score("--overwrite", data=data).status == 0
        assert record_of(tmp_path / "scores")["rows"]["total"] == 3000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("absent.parquet", [], "does not exist"),
        ("text.parquet", [], "damaged"),
        ("text.orc", [], "damaged"),
        ("text.xlsx", [], "Cannot tell one format"),
        (None, ["--where", "fco > 1"], "`fco` cannot be resolved"),
        (None, ["--where", "fico / inq_6m > 1"], "DIVIDE_BY_ZERO"),
        (None, ["--where", "fico >"], "Syntax error"),
        (None, ["--where", "home > 1"], "cannot be cast"),
    ],
)
def test_unreadable_data_is_the_users_fault(score, saved, tmp_path, name, options, message):
    for file in ("text.parquet", "text.orc", "text.xlsx"):
        (tmp_path / file).write_text("not what its name says")
    result = score(*options, data=tmp_path / name if name else saved / "loans.parquet")
    assert result.status == 2
    assert message in result.err
    assert len(result.err) < 500


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_every_part_must_hold_the_columns_that_are_read(score, book, tmp_path, file_format):
    (tmp_path / "parts").mkdir()

    def write(rows, name):
        getattr(rows, f"to_{file_format}")(tmp_path / "parts" / f"{name}.{file_format}")

    write(book.head(100).rename(columns={"weight": "a (B) c"}), "a")
    write(book.tail(100).reset_index(drop=True).assign(added=1), "b")
    assert score(data=tmp_path / "parts").status == 0
    write(book.head(100).drop(columns="income"), "c")
    assert f"c.{file_format} has no column 'income'" in score("--overwrite", data=tmp_path / "parts").err


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_pandas_timestamps_are_read_copied_and_verified(cli, score, book, tmp_path, file_format):
    moments = pd.date_range("2016-03-13 02:30:00.000001", periods=len(book), freq="D")
    rows = book.assign(**{"as of (EOD)": moments, "seen": moments.tz_localize("UTC")})
    rows.to_parquet(tmp_path / "loans.parquet")
    roles = {"id": ["loan_id", "as of (EOD)", "seen"], "path": str(tmp_path / "loans.parquet")}
    settings = config(data=roles, split={"time": "as of (EOD)", "validation_from": "2022-01-01"})
    assert cli("train", write_config(tmp_path, settings), "--out", tmp_path / "m").status == 0
    assert sa.load(tmp_path / "m").manifest["rows"] == sa.train(rows, settings).manifest["rows"]
    assert (
        score("--with-inputs", "--format", file_format, model=tmp_path / "m", data=tmp_path / "loans.parquet").status
        == 0
    )
    assert cli("verify", tmp_path / "m", "--scores", tmp_path / "scores").status == 0
    if file_format == "parquet":
        assert pd.read_parquet(tmp_path / "scores")["as of (EOD)"].tolist() == moments.tolist()


def test_an_orc_name_that_spark_cannot_read_is_refused(cli, spark, book, tmp_path):
    sa.train(book, config(data={"id": None, "exclude": ["loan_id"]})).save(tmp_path / "model")
    book.assign(**{"x`": 1}).to_parquet(tmp_path / "loans.parquet")
    spark.read.parquet(str(tmp_path / "loans.parquet")).write.orc(str(tmp_path / "orc"))
    for data, options in (("loans.parquet", ["--format", "orc"]), ("orc", [])):
        result = cli("score", tmp_path / "model", "--data", tmp_path / data, "--out", tmp_path / "out", *options)
        assert (result.status, "ORC column 'x`'" in result.err) == (2, True)
