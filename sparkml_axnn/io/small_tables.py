"""Read a small Parquet or CSV file whole, with no Spark."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import locate


def read_small_table(path: str, csv: Csv) -> pa.Table:
    """A `.csv` file, or else Parquet: one file, or a folder of parts as Spark writes it."""
    location = locate(path)
    if not location.exists():
        raise InputError(f"There is no file at {location}.")
    entries = location.entries()
    files = [location] if entries is None else [location / name for name in sorted(entries) if name[0] not in "._"]
    try:
        if location.name.lower().endswith(".csv"):
            return pyarrow.csv.read_csv(
                pa.BufferReader(location.read()),
                pyarrow.csv.ReadOptions(encoding=csv.encoding),
                pyarrow.csv.ParseOptions(delimiter=csv.delimiter or ",", newlines_in_values=True),
                pyarrow.csv.ConvertOptions(decimal_point=csv.decimal or "."),
            )
        return pa.concat_tables(pq.ParquetFile(pa.BufferReader(file.read())).read() for file in files)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {location} as Parquet or CSV: {error}") from None
