"""Make the book, train on it and score it, as a user would."""

import json
import logging
from importlib.resources import files
from typing import Any

import yaml
from pyspark.sql import SparkSession

from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import loan_book
from sparkml_axnn.io.publishing import FolderKind, check_destination, publishing
from sparkml_axnn.io.reading import read_rows
from sparkml_axnn.io.store import Location
from sparkml_axnn.model import MODEL_FOLDER, Model, train
from sparkml_axnn.scoring.nightly import SCORES_FOLDER, SPARK_PARTS, score_to_folder

log = logging.getLogger(__name__)

_CONFIG, _DEFAULT_PATH = "demo.yaml", "demo-output/loans"
_LOANS_FOLDER = FolderKind("the demo's loan book", "_demo.json", SPARK_PARTS)


def run_demo(
    spark: SparkSession, n_rows: int, folder: Location, *, overwrite: bool
) -> tuple[Model, list[dict[str, Any]]]:
    """Returns the model, and a few loans with their reasons."""
    loans, model_folder, scores = folder / "loans", folder / "model", folder / "scores"
    for destination, kind in ((loans, _LOANS_FOLDER), (model_folder, MODEL_FOLDER), (scores, SCORES_FOLDER)):
        check_destination(destination, kind, overwrite=overwrite)
    log.info("Making %s loans in %s.", f"{n_rows:,}", loans)
    with publishing(loans, _LOANS_FOLDER, overwrite=overwrite) as staged:
        loan_book(spark, n_rows).write.parquet(staged.uri)
        (staged / _LOANS_FOLDER.marker).write(json.dumps({"rows": n_rows}).encode())

    text = files(__package__).joinpath(_CONFIG).read_text().replace(_DEFAULT_PATH, json.dumps(loans.path))
    if not (folder / _CONFIG).exists():  # The user may have edited it.
        (folder / _CONFIG).write(text.encode())
    config = load_config(yaml.safe_load(text))
    model = train(read_rows(spark, loans.path, config.data.csv).frame(), config)
    model.save(model_folder.path, overwrite=overwrite)
    log.info("Scoring into %s.", scores)
    score_to_folder(spark, model.bundle, loans.path, scores, with_inputs=True, overwrite=overwrite)

    scored = read_rows(spark, scores.path, config.data.csv).frame()
    shown = scored.where("adverse").head(3) + scored.where("status = 'no_score'").head(1)
    return model, [loan.asDict() for loan in shown]
