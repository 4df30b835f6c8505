"""Local CSV files through Arrow, where every line is tidy. Spark's reader mends or refuses all others."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparkml_axnn.engine.batches import Batches, joined
from sparkml_axnn.engine.scanned import Scan
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.io.csv_layout import (
    DELIMITERS,
    LINES_SAMPLED,
    UNUSED,
    Layout,
    decimal_mark,
    find_layout,
    may_hold_numbers,
)
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.store import locate

_BLOCK_BYTES, _BATCH_BYTES = 2 << 20, 8 << 20
_ODD = r"\x00-\x08\x0b-\x1f\x{fffd}\x{feff}"  # characters that the two parsers might treat apart


def scan(files: Sequence[str], request: Request) -> Scan | None:
    options = request.csv
    if options.decimal or options.encoding.upper() not in ("UTF-8", "UTF8"):
        return None
    try:
        layout, *others = (_plain_layout(file, request) for file in files)
        if not layout or any(own != layout for own in others):
            return None
        if not all(_is_tidy(file, layout) for file in files):
            return None
        n_rows = sum(map(len, _batches(files, layout, layout.names[:1])))  # A ragged row fails here.
    except (pa.ArrowException, OSError, InputError):
        return None
    schema = pa.schema((name, pa.string()) for name in layout.names)
    return Scan(schema, n_rows, partial(_batches, files, layout), options)


def _plain_layout(file: str, request: Request) -> Layout | None:
    """Without its sample, so that files' layouts compare. Only Spark checks a file against Hadoop's checksum."""
    lines = chain.from_iterable(own[:LINES_SAMPLED].to_pylist() for own in _lines(file))
    layout = find_layout(top := list(islice(lines, LINES_SAMPLED)), request.csv, request.known, file)
    is_plain = (
        top
        and len(layout.lines_above) == len(layout.above) <= 1
        and not request.csv.title_rows
        and layout.delimiter in DELIMITERS
        and len(set(map(folded_name, layout.names))) == len(layout.names) > 1
        and not decimal_mark(layout, may_hold_numbers(layout, request.verbatim))
        and not locate(file).hidden_sibling("crc").exists()
    )
    return layout._replace(sample=[]) if is_plain else None


def _open(file: str, names: list[str], wanted: list[str], parsing: csv.ParseOptions) -> csv.CSVStreamingReader:
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(wanted, pa.string()),
        include_columns=wanted,
        null_values=[""],
        strings_can_be_null=True,
    )
    return csv.open_csv(file, csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES), parsing, as_text)


def _lines(file: str) -> Iterator[pa.Array]:
    with _open(file, ["line"], ["line"], csv.ParseOptions(delimiter=UNUSED, quote_char=False)) as reader:
        yield from (batch["line"] for batch in reader if len(batch))


def _is_tidy(file: str, layout: Layout) -> bool:
    """The header is at the top and nowhere else, and each other line is a loan, with quotes only around fields."""
    field, header = rf'("([^"{_ODD}]|"")*"|[^"{layout.edge}{_ODD}]*)', layout.lines_above
    for place, lines in enumerate(_lines(file)):
        if not place:
            if lines[: len(header)].to_pylist() != header:
                return False
            lines = lines[len(header) :]
        faults = [
            pc.invert(pc.match_substring_regex(lines, f"^{field}({layout.edge}{field})*$")),
            pc.match_substring_regex(lines, layout.line_of_totals),
            pc.match_substring_regex(lines, rf"{layout.empty_line}|^\s*$"),
            *(pc.equal(lines, own) for own in header),
        ]
        if any(pc.any(own).as_py() for own in faults):
            return False
    return True


def _batches(files: Sequence[str], layout: Layout, names: list[str]) -> Batches:
    def read(file: str) -> Batches:
        with _open(file, layout.names, names, csv.ParseOptions(delimiter=layout.delimiter)) as reader:
            for place, batch in enumerate(filter(len, reader)):
                yield batch if place else batch[len(layout.above) :]

    return joined(filter(len, chain.from_iterable(map(read, files))), _BATCH_BYTES)
