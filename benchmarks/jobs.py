"""Seconds for each of the other commands, whole and under default settings, by case."""

from collections.abc import Iterator

from benchmarks.cases import CASES, Case
from benchmarks.processes import command, seconds
from benchmarks.workload import WORK

_TRIALS = 4


def _jobs(case: Case, n_rows: int) -> Iterator[tuple[str, list[str]]]:
    (change := WORK / "revision.yaml").write_text("decision: {adverse_rate: 0.1}")
    model, data = WORK / "job-model", case.book.path(n_rows)

    def job(name: str, *arguments: object, out: str) -> tuple[str, list[str]]:
        return name, command(name, *arguments, "--data", data, "--out", WORK / out, "--overwrite")

    yield "init", command("init", data, "--target", case.book.config["data"]["target"])
    yield job("train", case.config(), out=model.name)
    yield job("revise", model, change, out="job-revised")
    yield job("score", model, "--with-inputs", out="scores")
    yield "verify", command("verify", model, "--scores", WORK / "scores")
    yield job("explain", model, out="explanations")
    yield job("report", model, out="report.html")
    yield job("monitor", model, out="monitoring")
    yield job("tune", case.config(tuning={"trials": _TRIALS}), out="job-tuned")


def run(cases: list[str], rows: list[int], jobs: list[str]) -> Iterator[dict]:
    """`train` and `score` always run, since others read what they write."""
    for name in cases or CASES:
        for n_rows in rows:
            chosen = (own for own in _jobs(CASES[name], n_rows) if not jobs or own[0] in (*jobs, "train", "score"))
            yield {"case": name, "rows": f"{n_rows:,}"} | {job: seconds(process) for job, process in chosen}
