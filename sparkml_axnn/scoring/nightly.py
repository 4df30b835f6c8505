"""The `score` job: read, score, and publish the scores with a record of the run."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.examples.carrying import carried_columns, check_inputs
from sparkml_axnn.io.csv_output import write_csv
from sparkml_axnn.io.publishing import FolderKind, check_destination, publishing
from sparkml_axnn.io.reading import files_read, read_rows, source_locations
from sparkml_axnn.io.store import Location
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.scoring.tally import Tally
from sparkml_axnn.version import versions

RUN_RECORD = "_run.json"
SPARK_PARTS = r"part-\d+-.*|_SUCCESS|_(committed|started)_.*"
SCORES_FOLDER = FolderKind("a folder of scores", RUN_RECORD, SPARK_PARTS)


def score_to_folder(
    spark: SparkSession,
    bundle: Bundle,
    source: str,
    destination: Location,
    *,
    where: str | None = None,
    file_format: str = "parquet",
    contributions: bool = False,
    with_inputs: bool = False,
    overwrite: bool = False,
    protected: Sequence[Location] = (),
) -> dict[str, Any]:
    """Returns the run's record. `protected` are paths besides the data that the output must not overlap."""
    started, clock = datetime.now(UTC), time.perf_counter()
    config, data = bundle.config, bundle.config.data
    rows = read_rows(
        spark,
        source,
        data.csv,
        verbatim=config.code_columns(bundle.inputs),
        required=bundle.inputs + config.passed_through,
    )
    inputs = [*protected, *source_locations(source), *files_read(rows)]
    check_destination(destination, SCORES_FOLDER, overwrite=overwrite, inputs=inputs)
    check_inputs(rows, bundle)
    selected = rows.where(where) if where else rows
    scorer = Scorer(bundle, contributions=contributions)
    carry = carried_columns(rows, bundle, scorer.schema, with_inputs=with_inputs)
    scores, get_tally = selected.map_and_fold(scorer.score_and_tally, scorer.schema, bundle.inputs + data.id, carry)
    opened = time.perf_counter()

    with publishing(destination, SCORES_FOLDER, overwrite=overwrite) as staged:
        _write(scores.frame(), staged, file_format)
        tally = get_tally() or Tally()
        record = {
            "model_id": bundle.model_id,
            "predictor_id": bundle.predictor_id,
            "cutoff": bundle.cutoff,
            "input": {"path": source, "where": where, "fingerprint": f"{tally.fingerprint:016x}"},
            "output": {
                "format": file_format,
                "contributions": contributions,
                "copied_columns": {name: rows.columns[position] for name, position in carry.items()},
                "id_types": [kind for _, kind in rows.select(data.id).df.dtypes],
            },
            **tally.report(bundle),
            "started": started.isoformat(timespec="seconds"),
            "versions": versions() | {"spark": spark.version},
        }
        record["rows"]["left_out"] = rows.count() - tally.rows["total"] if where else 0
        record["timings"] = {
            "open_seconds": round(opened - clock, 3),
            "score_seconds": round(time.perf_counter() - opened, 3),
        }
        (staged / RUN_RECORD).write(json.dumps(record, indent=2, ensure_ascii=False).encode())
    tally.warn()
    return record


def _write(scores: DataFrame, folder: Location, file_format: str) -> None:
    with readable_failures():
        if file_format == "csv":
            write_csv(scores, folder.uri)
        else:
            scores.write.format(file_format).save(folder.uri)
