"""Open data of which only the target's name is known."""

import csv
import re

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine.launcher import Launcher
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.csv_files import first_lines, text_lines
from sparkml_axnn.io.csv_layout import NoHeaderError, sniffed_delimiter
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.reading import FileRows, find_source, open_rows, read_rows


def open_data(launcher: Launcher, path: str, target: str, ids: list[str], options: Csv) -> tuple[FileRows, str]:
    """A CSV file with no header gets the names column_1 and so on, and its target may be a number or `last`."""
    try:
        return open_rows(launcher, path, Request(options, [target, *ids], ids)).rows, target
    except NoHeaderError as error:
        if not (place := re.fullmatch(r"(?:column_)?(\d+)|last", target)):
            advice = "If the file has no header, give the target's position, as in --target 3 or --target last."
            raise InputError(re.sub("If the file has no header.*", advice, str(error))) from None
    spark = launcher.spark
    pattern = find_source(spark, path).path
    lines = first_lines(text_lines(spark, pattern, options.encoding), pattern, options.encoding)
    delimiter = options.delimiter or sniffed_delimiter(lines)
    first, *others = csv.reader(lines, delimiter=delimiter)
    if _has_words_over_numbers(first, others):
        raise InputError(f"{path} seems to have a header, so give --target the column's name.")
    names = [f"column_{number}" for number in range(1, len(first) + 1)]
    options = options.model_copy(update={"delimiter": delimiter, "columns": names})
    return read_rows(spark, path, Request(options, verbatim=ids)), f"column_{place[1] or len(names)}"


def _has_words_over_numbers(first: list[str], others: list[list[str]]) -> bool:
    numeric = [
        place
        for place in range(len(first))
        if others and all(re.search(r"^[-+$]?\d", "".join(own[place : place + 1])) for own in others[:20])
    ]
    return bool(numeric) and not any(re.search(r"^[-+$]?\d", first[place]) for place in numeric)
