"""The `score` job: read, score, pass the gates, and publish the scores with a record of the run."""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.spark import by_position
from sparkml_axnn.errors import QualityError, listing
from sparkml_axnn.examples.carrying import carried_columns, check_inputs
from sparkml_axnn.io.reading import read_rows, source_locations
from sparkml_axnn.io.store import Location
from sparkml_axnn.scoring.gates import arithmetic_faults, feed_faults
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.scoring.sinks import sink_at
from sparkml_axnn.scoring.tally import Tally
from sparkml_axnn.version import versions

log = logging.getLogger(__name__)


def score_and_publish(
    spark: SparkSession,
    bundle: Bundle,
    source: str,
    destination: str,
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
    config, data, sink = (
        bundle.config,
        bundle.config.data,
        sink_at(spark, destination, file_format, overwrite=overwrite),
    )
    known, verbatim = bundle.inputs + config.passed_through, config.code_columns(bundle.inputs)
    rows = read_rows(spark, source, data.csv, known=known, verbatim=verbatim, only_known=True)
    sink.check(rows, [*protected, *source_locations(source)])
    check_inputs(rows, bundle)
    selected, scorer = rows.where(where) if where else rows, Scorer(bundle, contributions=contributions)
    carry = carried_columns(rows, bundle, scorer.schema, with_inputs=with_inputs)
    scores, get_tally = selected.map_and_fold(scorer.score_and_tally, scorer.schema, bundle.inputs + data.id, carry)
    opened = time.perf_counter()

    def conclude(written: DataFrame | None) -> dict[str, Any]:
        tally = get_tally() or Tally()
        faults = [*arithmetic_faults(tally), *feed_faults(tally, bundle)]
        if data.id and config.gates.unique_ids and tally.rows["total"] > 1 and not faults:
            faults += _repeated_ids(selected.select(data.id).df if written is None else written, len(data.id))
        if faults:
            raise QualityError("No scores were published.\n" + "\n".join(f"  {fault}" for fault in faults))
        tally.warn()
        if not tally.rows["total"]:
            log.warning("The data has no rows, so the output is empty.")
        counts = tally.report(bundle)
        counts["rows"]["left_out"] = rows.count() - tally.rows["total"] if where else 0
        return {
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
            **counts,
            "started": started.isoformat(timespec="seconds"),
            "versions": versions() | {"spark": spark.version},
            "timings": {
                "open_seconds": round(opened - clock, 3),
                "score_seconds": round(time.perf_counter() - opened, 3),
            },
        }

    return sink.publish(scores, conclude)


def _repeated_ids(frame: DataFrame, n_ids: int) -> list[str]:
    """The ids are the frame's first columns. A null id repeats nothing."""
    placed = by_position(frame)
    ids = placed.columns[:n_ids]
    counts = placed.select(*ids).dropna(how="all").groupBy(*ids).count()
    with readable_failures():
        repeated = counts.where(F.col("count") > 1).head(1)
    return [
        f"The id {listing([' '.join(map(str, row[:-1]))])} is in {row[-1]:,} rows, and others may repeat too. "
        "Remove the copies or, where a loan has several rows on purpose, set gates.unique_ids to false."
        for row in repeated
    ]
