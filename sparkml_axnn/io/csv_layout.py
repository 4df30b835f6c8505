"""Find a CSV file's header, delimiter and decimal mark in its first lines."""

import csv
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import compress
from typing import Literal, NamedTuple

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.errors import InputError, listing, suggestion
from sparkml_axnn.features.names import folded_name

MAX_COLUMNS, LINES_SAMPLED = 20_000, 1000
UNUSED = "\x1f"  # a delimiter that leaves lines whole
DELIMITERS, _HEADER_WITHIN = ",;\t|", 50
_AMOUNT = r"\s*[-+\u2212]?[$€£]?\s*(%s)\s*[%%€]?\s*"
_TOTAL = r"((sub-?|grand )?totals?|sum)( ?\([^)]*\)|: *\d+)?"
_THOUSANDS = r"[1-9]\d{0,2}"


class NoHeaderError(InputError):
    """No line near the top names a column that was asked for."""


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    above: list[list[str]]  # the records above the data: any title, then any header
    lines_above: list[str]
    sample: list[list[str]]  # of the data

    @property
    def edge(self) -> str:
        """The delimiter in a pattern. This and the two below suit both Spark and Arrow."""
        return "\\x{" + f"{ord(self.delimiter):x}" + "}"

    @property
    def line_of_totals(self) -> str:
        return rf'(?i)^({self.edge}|"| )*{_TOTAL}[ :"]*{self.edge}'

    @property
    def empty_line(self) -> str:
        return rf'^({self.edge}|"")+$'


def _records(lines: Sequence[str], delimiter: str) -> list[tuple[list[str], int]]:
    """Each with the number of the line that it ends on."""
    reader, records = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter), []
    with suppress(csv.Error):  # An unclosed quote is reported when the whole file is checked.
        for fields in reader:
            records.append((fields, reader.line_num))
    return records


def sniffed_delimiter(lines: Sequence[str]) -> str:
    with suppress(csv.Error):
        return csv.Sniffer().sniff("\n".join(lines[:_HEADER_WITHIN]), f"{DELIMITERS} ").delimiter
    return ","


def find_layout(lines: Sequence[str], options: Csv, known: Collection[str], path: str) -> Layout:
    """The header is the line that names the most `known` columns. With none known, it is the first."""
    wanted, first = set(map(folded_name, [*known, *options.columns])), options.title_rows or 0
    last = _HEADER_WITHIN if wanted and options.title_rows is None else first + 1
    for delimiters in [options.delimiter] if options.delimiter else [DELIMITERS, " "]:
        hits, _, back, delimiter = max(
            (
                (len(wanted & set(map(folded_name, fields))), _wordiness(fields), -place, own)
                for own in delimiters
                for place, (fields, _) in list(enumerate(_records(lines[: last + _HEADER_WITHIN], own)))[first:last]
            ),
            default=(0, 0, 0, ""),
            key=lambda candidate: candidate[:3],
        )
        if has_header := bool(delimiter) and (2 * hits > len(options.columns) or not wanted):
            break
    if not has_header:
        if not options.columns:
            words = re.split(f'[{DELIMITERS}"]', " ,".join(lines[first : first + 1]))
            raise NoHeaderError(
                f"No line near the top of {path} names the column {listing(dict.fromkeys(known), 4)}."
                f"{suggestion(next(iter(known), ''), map(str.strip, words))} "
                "If the file has no header, list its columns as data.csv.columns."
            )
        fitting = [
            own
            for own in DELIMITERS
            if any(len(fields) == len(options.columns) for fields, _ in _records(lines[first : first + 1], own))
        ]
        delimiter = options.delimiter or (fitting[0] if len(fitting) == 1 else sniffed_delimiter(lines[first:]))
    records, n_above = _records(lines, delimiter), 1 - back if has_header else first
    above, sample = ([fields for fields, _ in own] for own in (records[:n_above], records[n_above:]))
    names = [name.strip() or f"_c{place}" for place, name in enumerate(above[-1] if has_header else options.columns)]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if options.title_rows is None and any(_looks_like_a_loan(fields, len(names)) for fields in above[:-1]):
        raise InputError(
            f"{path} has what looks like a row of data above its header. "
            f"Move the header to the top or, to skip those lines, set data.csv.title_rows to {n_above - 1}."
        )
    return Layout(delimiter, names, above, list(lines[: records[len(above) - 1][1]]) if above else [], sample)


def _wordiness(fields: list[str]) -> int:
    """It tells a header from a title, and from a loan whose outcome is spelt as the target's name is."""
    return sum(bool(own) and not _is_number(own) for own in fields)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(_AMOUNT % r"[\d.,]+", text))


def _looks_like_a_loan(fields: list[str], width: int) -> bool:
    numbers = sum(map(_is_number, fields))
    return len(fields) == width and 2 * sum(map(bool, fields)) > width and 3 * numbers >= width


def may_hold_numbers(layout: Layout, verbatim: Collection[str]) -> list[bool]:
    kept = set(map(folded_name, verbatim))
    return [folded_name(name) not in kept for name in layout.names]


def decimal_mark(layout: Layout, is_read: Sequence[bool]) -> Literal[".", ","] | None:
    """Where the sample's numbers show it, and it matters. 1,200 or 1.200 alone shows nothing."""
    columns = [
        {fields[place] for fields in layout.sample if place < len(fields)} for place, read in enumerate(is_read) if read
    ]

    names = list(compress(layout.names, is_read))

    def holding(pattern: str) -> set[int]:
        amount = re.compile(_AMOUNT % pattern)
        return {place for place, values in enumerate(columns) if any(map(amount.fullmatch, values))}

    def showing(mark: str, other: str) -> set[int]:
        group = rf"[{other}\s']"
        return holding(
            rf"\d+{mark}(\d\d?|\d{{4,}})|(0|\d{{4,}}){mark}\d{{3}}|{_THOUSANDS}({group}\d{{3}})+{mark}\d+|{_THOUSANDS}({other}\d{{3}}){{2,}}"
        )

    commas, points = showing(",", r"\."), showing(r"\.", ",")
    maybe_commas, maybe_points = (holding(rf"{_THOUSANDS}{mark}\d{{3}}") for mark in (",", r"\."))
    is_european = layout.delimiter == ";"  # Spreadsheets write that where the comma is the decimal mark.
    if points and not commas:
        return "." if maybe_commas or is_european or holding(rf"{_THOUSANDS}([\s']\d{{3}})+(\.\d+)?") else None
    # Elsewhere 1,5 may be a list, which says nothing of another column's 1,200.
    if commas and not points:
        return "," if is_european or maybe_commas | maybe_points <= commas else None
    for place in sorted(maybe_points) if not points else ():
        value = min(own for own in columns[place] if "." in own)
        if is_european or "€" in value:
            raise InputError(
                f"Column '{names[place]}' has {value!r}, whose point could mark decimals or thousands. "
                'Set data.csv.decimal to "." or ",", or list a column of codes under data.categorical.'
            )
    return None
