"""Read a small Parquet file whole, with no Spark."""

import pyarrow as pa
import pyarrow.parquet as pq

from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import locate


def read_small_table(path: str) -> pa.Table:
    """One file, or a folder of parts as Spark writes it."""
    location = locate(path)
    if not location.exists():
        raise InputError(f"There is no file at {location}.")
    entries = location.entries()
    files = [location] if entries is None else [location / name for name in sorted(entries) if name[0] not in "._"]
    try:
        return pa.concat_tables(pq.ParquetFile(pa.BufferReader(file.read())).read() for file in files)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{location} must be Parquet, and cannot be read as such: {error}") from None
