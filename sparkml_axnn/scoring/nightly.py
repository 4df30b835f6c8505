"""The `score` job: read, score, and publish the scores with a record of the run."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.spark import SparkRows, by_position
from sparkml_axnn.errors import QualityError, listing
from sparkml_axnn.examples.carrying import carried_columns, check_inputs
from sparkml_axnn.io.csv_output import READ_BACK, write_csv
from sparkml_axnn.io.publishing import FolderKind, check_destination, publishing
from sparkml_axnn.io.reading import files_read, literal, read_rows, source_locations
from sparkml_axnn.io.store import Location
from sparkml_axnn.scoring.gates import arithmetic_faults, feed_faults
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
        faults = [*arithmetic_faults(tally), *feed_faults(tally, bundle)]
        if data.id and config.gates.unique_ids and tally.rows["total"] > 1 and not faults:
            faults += _repeated_ids(scores, len(data.id), staged, file_format)
        if faults:
            raise QualityError("No scores were published.\n" + "\n".join(f"  {fault}" for fault in faults))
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


def _repeated_ids(scores: SparkRows, n_ids: int, folder: Location, file_format: str) -> list[str]:
    """Reads only the ids of what was written, so the input is still read once. A null id repeats nothing."""
    frame = scores.frame()
    reader = frame.sparkSession.read.schema(frame.schema).options(**(READ_BACK if file_format == "csv" else {}))
    written = by_position(reader.format(file_format).load(literal(folder.uri)))
    ids = written.columns[:n_ids]
    counts = written.select(*ids).dropna(how="all").groupBy(*ids).count()
    with readable_failures():
        repeated = counts.where(F.col("count") > 1).head(1)
    return [
        f"The id {listing([' '.join(map(str, row[:-1]))])} is in {row[-1]:,} rows, and others may repeat too. "
        "Remove the copies or, where a loan has several rows on purpose, set gates.unique_ids to false."
        for row in repeated
    ]
