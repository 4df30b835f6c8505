"""CSV through Spark, with its silent defaults turned into errors. Every column arrives as text."""

import csv
import re
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.errors import InputError

_DELIMITERS = ",;\t|"
_LINES_SAMPLED = 10
_FORMULA = r"'*(=|[-+@].*[(|!])"


def read_csv(spark: SparkSession, path: str, options: Csv, verbatim: Collection[str]) -> DataFrame:
    lines = spark.read.text(path).select(
        F.regexp_replace("value", "\x00", "").alias("line"), F.col("_metadata.file_path").alias("file")
    )
    lines = lines.where(F.trim("line") != "")
    top = [row.line for row in lines.head(_LINES_SAMPLED)]
    if not top:
        raise InputError(f"{path} is empty: a CSV file needs at least its header line.")
    delimiter = options.delimiter or _delimiter_of(top)
    widths = [sum(map(bool, fields)) for fields in csv.reader(top, delimiter=delimiter)]
    if widths[0] == 1 and max(widths) > 2:
        raise InputError(f"{path} starts with a title, {top[0][:40]!r}. Remove the lines above the header.")
    is_utf8 = options.encoding.upper().replace("-", "") == "UTF8"
    has_line_breaks = _check_lines(lines, top[0], delimiter, is_utf8=is_utf8)
    reader = spark.read.options(
        sep=delimiter,
        escape='"',
        encoding=options.encoding,
        mode="FAILFAST",
        columnPruning=False,  # Otherwise a ragged row is seen only when every column is read.
        multiLine=has_line_breaks
        or options.encoding.upper().startswith(("UTF-16", "UTF-32")),  # It stops Spark splitting a file.
    )
    header = reader.csv(path, schema=_text_schema(len(next(csv.reader([top[0]], delimiter=delimiter))))).first() or ()
    names = [(name or "").strip() or f"_c{position}" for position, name in enumerate(header)]
    df = reader.csv(path, header=True, schema=_text_schema(len(names)))
    df = df.where(F.coalesce(*df.columns).isNotNull())  # Spreadsheets save empty rows as bare delimiters.
    if options.decimal:
        kept = {name.lower() for name in verbatim}
        df = df.select(
            *(
                df[place] if name.lower() in kept else _plain_number(df[place], options.decimal)
                for place, name in enumerate(names)
            )
        )
    return df.toDF(*names)


def _delimiter_of(lines: Sequence[str]) -> str:
    """The commonest candidate in the first line that has any, outside quotes."""
    bare = (re.sub(r'"[^"]*"', "", line) for line in lines)
    return max(_DELIMITERS, key=next((line for line in bare if set(line) & set(_DELIMITERS)), "").count)


def _text_schema(width: int) -> str:
    return ", ".join(f"c{position} string" for position in range(width))


def _check_lines(lines: DataFrame, header: str, delimiter: str, *, is_utf8: bool) -> bool:
    """Refuse what Spark would misread in silence. Returns whether a quoted field spans lines."""
    line, edge = F.col("line"), "\\x{" + f"{ord(delimiter):x}" + "}"
    odd_quotes = (F.length(line) - F.length(F.replace(line, F.lit('"')))) % 2 == 1
    opens_a_field = F.regexp_replace(line, rf'(^|{edge})"(?:[^"]++|"")*+"', "$1").rlike(rf'(^|{edge})"')
    quoted = line.contains('"')
    files = lines.groupBy("file").agg(
        F.count_if(line == header).alias("headers"),
        F.count_if(line.contains("\N{REPLACEMENT CHARACTER}")).alias("garbled"),
        F.count_if((line != header) & line.rlike(rf'(?i)^"?(grand )?totals?:?"?{edge}')).alias("totals"),
        F.count_if(quoted & odd_quotes).alias("odd"),
        F.count_if(quoted & opens_a_field).alias("opened"),
    ).collect()  # fmt: skip
    for file in files:
        if is_utf8 and file.garbled:
            raise InputError(
                f"{file.file} is not UTF-8 text. "
                "Save it as UTF-8, or set data.csv.encoding (for example to windows-1252 or UTF-16)."
            )
        if file.headers == 0:
            raise InputError(f"{file.file} does not start with the same header line as the other files.")
        if file.headers > 1:
            raise InputError(f"{file.file} repeats its first line. It must have one header line, at the top.")
        if file.totals == 1:  # Many would be a category.
            raise InputError(f"{file.file} has a row of totals, which would be read as a loan. Remove it.")
        if file.opened and file.odd % 2:
            raise InputError(
                f"{file.file} has a quote that is opened and never closed, which would swallow the rows after it."
            )
    return any(file.opened for file in files)


def _plain_number(text: Column, decimal: str) -> Column:
    groups = r"[.\x{a0}\x{202f} ']" if decimal == "," else r"[,\x{a0}\x{202f} ']"
    is_number = text.rlike(
        rf"^\s*[-+]?[$€£]?\s*([1-9]\d{{0,2}}({groups}\d{{3}})+|\d*)([{decimal}]\d+)?([eE][-+]?\d+)?\s*[%€]?\s*$"
    )
    return F.when(is_number, F.replace(F.regexp_replace(text, groups, ""), F.lit(decimal), F.lit("."))).otherwise(text)


def write_csv(df: DataFrame, path: str) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = [f"'{name}" if re.match(_FORMULA, name) else name for name in df.columns]
    guarded = _respell(df, f"^(?={_FORMULA})", "'").toDF(*names)
    guarded.write.csv(path, header=True, escape='"', ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)


def without_formula_guards(df: DataFrame) -> DataFrame:
    return _respell(df, f"^'(?={_FORMULA})", "").toDF(*(re.sub(f"^'(?={_FORMULA})", "", name) for name in df.columns))


def _respell(df: DataFrame, pattern: str, replacement: str) -> DataFrame:
    df = df.toDF(*(f"c{position}" for position in range(len(df.columns))))
    return df.select(
        *(F.regexp_replace(name, pattern, replacement) if kind == "string" else name for name, kind in df.dtypes)
    )
