"""Where a run's scores go: a folder, a folder on S3, or a catalog table."""

import json
import logging
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.engine.scanned import Stream
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.formats import FORMATS
from sparkml_axnn.io.parquet_output import write_parts
from sparkml_axnn.io.publishing import FolderKind, already_exists, check_destination, publishing
from sparkml_axnn.io.reading import FileRows, Opened, literal
from sparkml_axnn.io.remote_stores import S3, Hadoop
from sparkml_axnn.io.store import Location, locate, needs_spark

log = logging.getLogger(__name__)

RUN_RECORD = "_run.json"
SPARK_PARTS = r"part-\d+-.*|_SUCCESS|_(committed|started)_.*"
SCORES_FOLDER = FolderKind("a folder of scores", RUN_RECORD, SPARK_PARTS)
_PROPERTY = "sparkml_axnn.run"
# Given what was written, where Spark can read it, this passes the gates and returns the run's record.
Conclude = Callable[[DataFrame | None], dict[str, Any]]


class Sink(Protocol):
    def accept(self, data: Opened, protected: Sequence[Location]) -> FileRows:
        """The rows, in a form whose scores it can write.

        It refuses, before the work, to harm what the run reads or what it did not write.
        """

    def publish(self, scores: SparkRows | Stream, conclude: Conclude) -> dict[str, Any]: ...

    def record(self) -> bytes | None:
        """Of the run that is published there."""

    def source(self, file_format: str) -> str:
        """The scores, as --data would name them."""


def sink_at(launcher: Launcher, path: str, file_format: str = "parquet", *, overwrite: bool = False) -> Sink:
    if path.startswith("table:"):
        return _Table(launcher.spark, path.removeprefix("table:"), file_format, overwrite)
    if needs_spark(path):
        _ = launcher.spark
    return _Folder(locate(path), file_format, overwrite)


@dataclass(frozen=True)
class _Folder:
    folder: Location
    file_format: str
    overwrite: bool

    def accept(self, data: Opened, protected: Sequence[Location]) -> FileRows:
        if isinstance(self.folder, S3) and self.file_format != "parquet":
            raise InputError("Scores at s3:// are Parquet. For another format, use s3a:// with Spark's S3 connector.")
        check_destination(self.folder, SCORES_FOLDER, overwrite=self.overwrite, inputs=[*protected, *data.places])
        return (
            data.rows if self.file_format == "parquet" and not isinstance(self.folder, Hadoop) else data.rows.in_spark()
        )

    def publish(self, scores: SparkRows | Stream, conclude: Conclude) -> dict[str, Any]:
        with publishing(self.folder, SCORES_FOLDER, overwrite=self.overwrite) as staged:
            with readable_failures():
                written = self._write(scores, staged)
            record = conclude(written)
            record["output"]["files"] = sorted(name for name in staged.entries() or [] if name.startswith("part-"))
            (staged / RUN_RECORD).write(json.dumps(record, indent=2, ensure_ascii=False).encode())
        return record

    def _write(self, scores: SparkRows | Stream, folder: Location) -> DataFrame | None:
        if isinstance(scores, Stream) or isinstance(folder, S3):
            write_parts(scores, folder)
            return None
        frame = scores.frame()
        reader: DataFrameReader = FORMATS[self.file_format].function("write")(frame, self.file_format, folder.uri)
        return reader.schema(frame.schema).load(literal(folder.uri))

    def record(self) -> bytes | None:
        return (self.folder / RUN_RECORD).read() if (self.folder / RUN_RECORD).exists() else None

    def source(self, file_format: str) -> str:
        return f"{file_format}:{self.folder}"


@dataclass(frozen=True)
class _Table:
    """It is written under another name, and renamed once it has passed the gates."""

    spark: SparkSession
    name: str
    file_format: str
    overwrite: bool

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+(\.\w+){0,2}", self.name):
            raise InputError(f"A table's name is words joined by dots, as in risk.scores; got {self.name!r}.")

    @property
    def _previous(self) -> str:
        return f"{self.name}__previous"

    def _record_of(self, name: str) -> bytes | None:
        with readable_failures():
            found: dict[str, str] = (
                dict(self.spark.sql(f"SHOW TBLPROPERTIES {name}").collect())
                if self.spark.catalog.tableExists(name)
                else {}
            )
        return bytes.fromhex(found[_PROPERTY]) if _PROPERTY in found else None

    def _repair(self) -> None:
        if self._record_of(self._previous):
            is_replaced = self.spark.catalog.tableExists(self.name)
            self.spark.sql(
                f"DROP TABLE {self._previous}" if is_replaced else f"ALTER TABLE {self._previous} RENAME TO {self.name}"
            )

    def _check_replaceable(self) -> None:
        for name in (self.name, self._previous):
            if self.spark.catalog.tableExists(name) and not self._record_of(name):
                raise InputError(
                    f"The table {name} is not a table of scores, so it is never replaced. Choose another name."
                )
        if self.spark.catalog.tableExists(self.name) and not self.overwrite:
            raise already_exists(f"The table {self.name}")

    def accept(self, data: Opened, protected: Sequence[Location]) -> FileRows:
        rows = data.rows.in_spark()
        if self.file_format not in ("parquet", "orc"):
            raise InputError("A table of scores is Parquet or ORC.")
        self._repair()
        self._check_replaceable()
        if self.record() and set(self.spark.table(self.name).inputFiles()) & set(rows.df.inputFiles()):
            raise InputError(f"The table {self.name} holds data which this run reads. Choose another name.")
        if self.spark.conf.get("spark.sql.catalogImplementation", None) != "hive" and self.name.count(".") < 2:
            log.warning("This catalog forgets its tables when Spark stops. Set spark.sql.catalogImplementation=hive.")
        return rows

    def publish(self, scores: SparkRows | Stream, conclude: Conclude) -> dict[str, Any]:
        assert isinstance(scores, SparkRows)
        (space, dot, own), staged = self.name.rpartition("."), f"{self.name}__run_{uuid.uuid4().hex}"
        with readable_failures():
            for table in self.spark.sql(f"SHOW TABLES {f'IN {space}' * bool(space)} LIKE '{own}__run_*'").collect():
                if re.fullmatch(rf"(?i){own}__run_[0-9a-f]{{32}}", table.tableName):
                    self.spark.sql(f"DROP TABLE IF EXISTS {space}{dot}{table.tableName}")
            try:
                scores.frame().write.format(self.file_format).saveAsTable(staged)
                record = conclude(self.spark.table(staged))
                # In hexadecimal, users' text stays out of the SQL, and Spark does not redact it.
                properties = (
                    f"'{_PROPERTY}' = '{json.dumps(record).encode().hex()}', "
                    f"'sparkml_axnn.model_id' = '{record['model_id']}'"
                )
                self.spark.sql(f"ALTER TABLE {staged} SET TBLPROPERTIES ({properties})")
                self._check_replaceable()
                if self.spark.catalog.tableExists(self.name):
                    self.spark.sql(f"ALTER TABLE {self.name} RENAME TO {self._previous}")
                self.spark.sql(f"ALTER TABLE {staged} RENAME TO {self.name}")
            finally:
                self._repair()
                self.spark.sql(f"DROP TABLE IF EXISTS {staged}")
        return record

    def record(self) -> bytes | None:
        return self._record_of(self.name)

    def source(self, file_format: str) -> str:
        return f"table:{self.name}"
