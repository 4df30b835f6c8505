"""The pages in a real browser."""

import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import sparkml_axnn as sa
from tests.books import bare, scorecard_book

SCRIPT, FORMULA = "<script>console.error(1)</script>", "=1+1"
IMAGE = '"><img src=x onerror=console.error(2)>$x^$'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def hostile():
    rows = (
        scorecard_book(3000)
        .rename(columns={"x": SCRIPT, "z": FORMULA})
        .replace({"rent": IMAGE, "own": FORMULA, "F": SCRIPT})
    )
    rows["loan_id"] = SCRIPT + rows["loan_id"].astype(str)
    codes = {SCRIPT: {"features": [SCRIPT], "text": FORMULA}, FORMULA: {"features": [FORMULA, "home"], "text": IMAGE}}
    roles = {"id": "loan_id", "protected": ["sex", "age"], "exclude": ["month", "weight"]}
    settings = bare(data=roles, decision={"adverse_rate": 0.2, "points": {"pdo": 20}}, reasons={"codes": codes})
    return (
        rows,
        sa.train(rows, settings),
        sa.train(rows, settings | {"model": {"kind": "logistic", "monotone": {SCRIPT: "increasing"}}}),
    )


def check_page(browser, path, least_charts):
    page, faults, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    charts = page.locator("img").all()
    assert len(charts) >= least_charts
    for chart in charts:
        assert chart.evaluate("image => image.complete && image.naturalWidth > 0")
        pixels = np.asarray(Image.open(io.BytesIO(chart.screenshot())).convert("RGB"), int)
        assert np.mean(np.ptp(pixels, axis=2) > 60) > 0.0005, chart.get_attribute("alt")  # Only the data is in colour.
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("script").count() == 0
    text = page.inner_text("body")
    assert [name for name in (SCRIPT, FORMULA, IMAGE) if name not in text] == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 1000})  # A4, less the margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 690


def test_the_report_draws_every_chart_offline_and_keeps_names_as_text(browser, hostile, tmp_path):
    rows, booster, logistic = hostile
    sa.report({SCRIPT: booster, FORMULA: logistic}, rows, period="month", loans=2).save(tmp_path / "report.html")
    check_page(browser, tmp_path / "report.html", 7)


def test_the_monitoring_page_does_too(browser, hostile, tmp_path):
    rows, booster, _ = hostile
    sa.monitor(booster, rows.assign(**{SCRIPT: rows[SCRIPT] + 1})).save(tmp_path / "out")
    check_page(browser, tmp_path / "out" / "monitor.html", 5)


def test_no_csv_holds_a_formula(cli, hostile, tmp_path):
    rows, _, logistic = hostile
    logistic.save(tmp_path / "model")
    rows.to_parquet(tmp_path / "loans.parquet")
    common = tmp_path / "model", "--data", tmp_path / "loans.parquet", "--out"
    assert cli("score", *common, tmp_path / "scores", "--format", "csv", "--with-inputs").status == 0
    assert cli("explain", *common, tmp_path / "explained", "--top", 2, "--repeats", 1).status == 0
    files = list(tmp_path.rglob("[!.]*.csv"))
    assert {file.parent.name for file in files} == {"model", "scores", "explained"}
    cells = pd.concat(pd.read_csv(file, header=None, dtype=str).stack() for file in files)
    assert f"'{FORMULA}" in set(cells)
    assert not cells.str.startswith("=").any()
