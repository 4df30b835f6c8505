"""The `score` job: read, score, pass the gates, and publish the scores with a record of the run."""

import json
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import QualityError, listing
from sparkml_axnn.examples.carrying import carried_columns, check_inputs
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.reading import FileRows, open_rows
from sparkml_axnn.io.store import Location
from sparkml_axnn.scoring.gates import arithmetic_faults, feed_faults
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.scoring.sinks import sink_at
from sparkml_axnn.scoring.tally import Tally
from sparkml_axnn.version import versions

log = logging.getLogger(__name__)


def score_and_publish(
    launcher: Launcher,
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
    config, data = bundle.config, bundle.config.data
    sink = sink_at(launcher, destination, file_format, overwrite=overwrite)
    known, verbatim = bundle.inputs + config.passed_through, config.code_columns(bundle.inputs)
    rows = sink.accept(open_rows(launcher, source, Request(data.csv, known, verbatim, only_known=True)), protected)
    check_inputs(rows, bundle)
    selected = rows.where(where) if where else rows
    scorer = Scorer(bundle, contributions=contributions, threads=selected.idle_threads)
    carry = carried_columns(rows, bundle, scorer.schema, with_inputs=with_inputs)
    scores, get_tally = selected.map_and_fold(scorer.score_and_tally, scorer.schema, bundle.inputs + data.id, carry)
    opened = time.perf_counter()

    def conclude(written: DataFrame | None) -> dict[str, Any]:
        tally = get_tally() or Tally()
        faults = [*arithmetic_faults(tally), *feed_faults(tally, bundle)]
        if data.id and config.gates.unique_ids and tally.rows["total"] > 1 and not faults:
            faults += _repeated_ids((selected if written is None else _ids_in(written, data.id)).select(data.id))
        if not tally.rows["total"] and (earlier := json.loads(sink.record() or "{}").get("rows", {}).get("total")):
            faults.append(
                f"The data has no rows, and would replace {earlier:,} scores. To allow that, remove them first."
            )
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
                "id_types": [from_arrow_type(kind, True).simpleString() for kind in rows.select(data.id).schema.types],
            },
            **counts,
            "started": started.isoformat(timespec="seconds"),
            "versions": versions()
            | ({"spark": selected.df.sparkSession.version} if isinstance(selected, SparkRows) else {}),
            "timings": {
                "open_seconds": round(opened - clock, 3),
                "score_seconds": round(time.perf_counter() - opened, 3),
            },
        }

    return sink.publish(scores, conclude)


def _ids_in(scores: DataFrame, ids: list[str]) -> SparkRows:
    """They come first, perhaps under other names."""
    return SparkRows.of(scores).take([(name, place) for place, name in enumerate(ids)])


def _repeated_ids(ids: FileRows) -> list[str]:
    if not (found := ids.repeated()):
        return []
    return [
        f"The id {listing([' '.join(map(str, found[0]))])} is in {found[1]:,} rows, and others may repeat too. "
        "Remove the copies or, where a loan has several rows on purpose, set gates.unique_ids to false."
    ]
