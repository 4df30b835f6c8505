"""Read CSV through Spark, with its silent defaults turned into errors. Every column arrives as text."""

import csv
import logging
import re
from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.config.sections import Csv
from sparkml_axnn.engine.failures import raise_input_error
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.names import folded_name

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_LINES_SAMPLED = 10


def read_csv(spark: SparkSession, path: str, options: Csv, verbatim: Collection[str]) -> DataFrame:
    """`verbatim` names the columns, such as ids, that `options.decimal` leaves alone."""
    line = F.regexp_replace("value", "\x00", "")  # UTF-16, seen as bytes
    lines = spark.read.text(path).select(line.alias("line"), F.col("_metadata.file_path").alias("file"))
    lines = lines.where(F.trim("line") != "")
    top = [row.line for row in lines.head(_LINES_SAMPLED)]
    if not top:
        raise InputError(f"{path} is empty: a CSV file needs at least its header line.")
    delimiter = options.delimiter or _delimiter_of(top)
    records = list(csv.reader(top, delimiter=delimiter))
    if sum(map(bool, records[0])) == 1 and any(sum(map(bool, fields)) > 2 for fields in records):
        raise InputError(f"{path} starts with a title, {top[0][:40]!r}. Remove the lines above the header.")
    encoding = options.encoding.upper().replace("-", "")
    has_line_breaks = _check_lines(lines, top[0], delimiter, is_utf8=encoding == "UTF8")

    own = [f"sparkml_axnn_{position}" for position in range(len(records[0]))]
    reader = spark.read.schema(", ".join(f"{name} string" for name in own)).options(
        sep=delimiter,
        escape='"',
        encoding=options.encoding,
        mode="FAILFAST",
        unescapedQuoteHandling="RAISE_ERROR",  # Otherwise two stray quotes join the rows between them.
        columnPruning=False,  # Otherwise a ragged row is seen only when every column is read.
        multiLine=has_line_breaks or encoding.startswith(("UTF16", "UTF32")),  # It stops Spark splitting a file.
    )
    header = reader.csv(path).select(*own).first() or ()
    names = [(name or "").strip() or f"_c{position}" for position, name in enumerate(header)]
    df = reader.csv(path, header=True).where(F.coalesce(*own).isNotNull())
    names += df.columns[len(own) :]  # from folders such as state=CA
    columns = [df[position].cast("string") for position in range(len(names))]
    if decimal := options.decimal:
        kept = set(map(folded_name, verbatim))
        for position, name in enumerate(names[: len(own)]):
            if folded_name(name) not in kept:
                columns[position] = _plain_number(columns[position], name, decimal)
    return df.select(*columns).toDF(*names)


def _delimiter_of(lines: Sequence[str]) -> str:
    """The commonest candidate in the first line that has any, outside quotes."""
    bare = (re.sub(r'"[^"]*"', "", line) for line in lines)
    return max(_DELIMITERS, key=next((line for line in bare if set(line) & set(_DELIMITERS)), "").count)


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
        F.count_if(line.rlike(rf'^({edge}|"")+$')).alias("empty"),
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
    if empty := sum(file.empty for file in files):
        log.warning("Skipping %s rows in which every field is empty.", f"{empty:,}")
    return any(file.opened for file in files)


def _plain_number(text: Column, name: str, decimal: str) -> Column:
    """A number in the other style is an error: it shows that 1.234 in this file does not mean what was declared."""

    def written_with(mark: str) -> tuple[Column, str]:
        groups = r"[%s\x{a0}\x{202f} ']" % ("." if mark == "," else ",")
        digits = rf"([1-9]\d{{0,2}}({groups}\d{{3}})+|\d*)([{mark}]\d+)?([eE][-+]?\d+)?"
        return text.rlike(rf"^\s*[-+\x{{2212}}]?[$€£]?\s*{digits}\s*[%€]?\s*$"), groups

    (is_number, groups), (is_in_other_style, _) = written_with(decimal), written_with("." if decimal == "," else ",")
    refusal = raise_input_error(
        F.lit(f"Column '{name}' has '"),
        text,
        F.lit(
            f"', but data.csv.decimal is '{decimal}'. "
            "Change that setting, or list a column of codes under data.categorical."
        ),
    )
    plain = F.replace(F.regexp_replace(text, groups, ""), F.lit(decimal), F.lit("."))
    return F.when(is_number, plain).when(is_in_other_style, refusal).otherwise(text)
