"""Local Parquet files through Arrow, where they hold nothing that Spark would read another way."""

import time
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from sparkml_axnn.engine.batches import Batches, joined
from sparkml_axnn.engine.local import BATCH_ROWS
from sparkml_axnn.engine.scanned import Scan
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.features.numbers import is_text
from sparkml_axnn.io.formats import Request

_LEAST_BYTES = 256 << 10  # Small files are read together.
_AS_THEY_ARE = (pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(), pa.date32())


def scan(files: Sequence[str], request: Request) -> Scan | None:
    """None where Spark must judge the files: they are damaged, differ in their columns, or hold a rare type."""
    schema, n_rows = None, 0
    for file in files:
        try:
            with _open(file) as opened:
                own, n_rows = _spark_schema(opened), n_rows + opened.metadata.num_rows
        except (pa.ArrowException, OSError):
            return None
        if own is None or (schema is not None and own != schema):
            return None
        schema = own
    return schema and Scan(schema, n_rows, partial(_batches, files, schema))


def _open(file: str) -> pq.ParquetFile:
    return pq.ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit="us", page_checksum_verification=True)


def _spark_schema(file: pq.ParquetFile) -> pa.Schema | None:
    stored, layout = file.schema_arrow, file.schema
    if len(set(map(folded_name, stored.names))) < len(stored) or any(map(pa.types.is_nested, stored.types)):
        return None
    if _has_julian_dates(file) and any(map(pa.types.is_temporal, stored.types)):
        return None
    kinds = [_spark_type(kind, layout.column(place).physical_type) for place, kind in enumerate(stored.types)]
    return None if None in kinds else pa.schema(zip(stored.names, kinds, strict=True))


def _has_julian_dates(file: pq.ParquetFile) -> bool:
    """Spark once wrote early dates in that calendar, and still can."""
    notes = file.metadata.metadata or {}
    is_old = notes.get(b"org.apache.spark.version", b"3.1") < b"3.1"
    return is_old or any(key.startswith(b"org.apache.spark.legacy") for key in notes)


def _spark_type(kind: pa.DataType, physical: str) -> pa.DataType | None:
    if pa.types.is_timestamp(kind):
        if not kind.tz and physical != "INT96":
            return pa.timestamp("us")
        # Spark gives an instant in the machine's zone, whose name only it knows.
        return None if time.timezone or time.daylight else pa.timestamp("us", "UTC")
    if is_text(kind):
        return pa.string()
    return kind if kind in _AS_THEY_ARE or pa.types.is_decimal128(kind) else None


def _batches(files: Sequence[str], schema: pa.Schema, names: list[str]) -> Batches:
    wanted = pa.schema(map(schema.field, names))
    return joined((batch for file in files for batch in _read(file, wanted)), _LEAST_BYTES)


def _read(file: str, wanted: pa.Schema) -> Batches:
    try:
        with _open(file) as opened:
            for batch in opened.iter_batches(BATCH_ROWS, columns=wanted.names, use_threads=False):
                _check_text(batch, file)
                yield batch.select(wanted.names).cast(wanted, safe=False)  # Nanoseconds are cut off.
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The file {file} is damaged or cut short ({str(error).strip()[:200]}).") from None


def _check_text(batch: pa.RecordBatch, file: str) -> None:
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            raise InputError(f"Column '{name}' of {file} is not UTF-8 text, as Parquet requires.") from None
