"""Make the book, train on it, score it and report on it."""

import json
import logging
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

import yaml

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config, load_config
from sparkml_axnn.demo.book import loan_book
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.examples.encoded import encoded_examples
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.publishing import FolderKind, check_destination, publishing
from sparkml_axnn.io.reading import literal, open_rows
from sparkml_axnn.io.store import Location
from sparkml_axnn.model import MODEL_FOLDER, Model
from sparkml_axnn.reporting.document import Report, report_files
from sparkml_axnn.reporting.report import make_report
from sparkml_axnn.scoring.nightly import score_and_publish
from sparkml_axnn.scoring.sinks import SCORES_FOLDER, SPARK_PARTS
from sparkml_axnn.training.train import prepare
from sparkml_axnn.validation.settings import ReportSettings
from sparkml_axnn.version import provenance

log = logging.getLogger(__name__)

_CONFIG, _DEFAULT_PATH, REPORT = "demo.yaml", "demo-output/loans", "report.html"
_LOANS_FOLDER = FolderKind("the demo's loan book", "_demo.json", SPARK_PARTS)
_CHALLENGERS: dict[str, dict[str, Any]] = {
    "logistic": {"kind": "logistic"},
    "forest": {"kind": "random_forest", "n_estimators": 60, "max_depth": 10},
    "axnn": {"kind": "axnn", "monotone": None},
}


def run_demo(
    launcher: Launcher, n_rows: int, folder: Location, *, overwrite: bool
) -> tuple[Model, list[dict[str, Any]], Report]:
    """Returns the champion, a few loans with their reasons, and the report."""
    loans, scores = folder / "loans", folder / "scores"
    homes = {"xgboost": folder / "model"} | {name: folder / "challengers" / name for name in _CHALLENGERS}
    for destination, kind in (
        (loans, _LOANS_FOLDER),
        (scores, SCORES_FOLDER),
        *((home, MODEL_FOLDER) for home in homes.values()),
    ):
        check_destination(destination, kind, overwrite=overwrite)
    report_files(folder / REPORT, overwrite=overwrite)
    log.info("Making %s loans in %s.", f"{n_rows:,}", loans)
    with publishing(loans, _LOANS_FOLDER, overwrite=overwrite) as staged:
        loan_book(launcher.spark, n_rows).write.parquet(staged.uri)
        (staged / _LOANS_FOLDER.marker).write(json.dumps({"rows": n_rows, **provenance()}).encode())

    text = files(__package__).joinpath(_CONFIG).read_text().replace(_DEFAULT_PATH, json.dumps(loans.path))
    if not (folder / _CONFIG).exists():  # The user may have edited it.
        (folder / _CONFIG).write(text.encode())
    configs = _configs(yaml.safe_load(text))
    rows = open_rows(launcher, loans.path, Request(configs["xgboost"].data.csv)).rows
    bundles = _trained(rows, configs)
    for name, bundle in bundles.items():
        Model(bundle).save(homes[name].path, overwrite=overwrite)
    log.info("Scoring into %s.", scores)
    score_and_publish(launcher, bundles["xgboost"], loans.path, scores.path, with_inputs=True, overwrite=overwrite)
    report = make_report(rows, bundles, ReportSettings(), {"path": loans.path, "where": None})
    report.save((folder / REPORT).path, overwrite=overwrite)

    scored = launcher.spark.read.parquet(literal(scores.uri))
    shown = scored.where("adverse").head(3) + scored.where("status = 'no_score'").head(1)
    return Model(bundles["xgboost"]), [loan.asDict() for loan in shown], report


def _configs(settings: dict[str, Any]) -> dict[str, Config]:
    """The challengers differ from the champion in their `model` section alone."""
    challengers = {name: settings | {"model": settings["model"] | own} for name, own in _CHALLENGERS.items()}
    if not find_spec("keras"):
        log.warning("AxNN is left out, since it needs the package's `nn` extra.")
        del challengers["axnn"]
    return {name: load_config(own) for name, own in ({"xgboost": settings} | challengers).items()}


def _trained(rows: Rows, configs: dict[str, Config]) -> dict[str, Bundle]:
    development = prepare(rows, config := configs["xgboost"], is_searched=False)
    with encoded_examples(
        development.rows, config, development.encoder, development.splitter, development.workers
    ) as examples:
        return {name: development.train(own, examples) for name, own in configs.items()}
