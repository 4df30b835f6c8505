"""Read CSV through Spark, with its silent defaults turned into errors. Every column arrives as text."""

import logging

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkml_axnn.engine.failures import raise_input_error
from sparkml_axnn.engine.spark import SparkRows
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.csv_layout import LINES_SAMPLED, UNUSED, Layout, decimal_mark, find_layout, may_hold_numbers
from sparkml_axnn.io.formats import Request

log = logging.getLogger(__name__)

_MOST_TOTALS = 3
_INFERS_FOLDERS = "spark.sql.sources.partitionColumnTypeInference.enabled"
_RAGGED = "sparkml_axnn_ragged"


def read(spark: SparkSession, kind: str, path: str, request: Request) -> SparkRows:
    """The rows carry their options, with any decimal mark that was found."""
    options, known, verbatim = request.csv, request.known, request.verbatim
    lines = text_lines(spark, path, options.encoding)
    top = first_lines(lines, path, options.encoding)
    layout = find_layout(top, options, known, path)
    has_line_breaks, inferred = _check_lines(lines, layout, options.encoding), spark.conf.get(_INFERS_FOLDERS)
    spark.conf.set(_INFERS_FOLDERS, "false")  # or the folder branch=007 would give 7
    try:
        df = _parsed(spark, path, layout, options.encoding, has_line_breaks)
    finally:
        spark.conf.set(_INFERS_FOLDERS, str(inferred))
    names = layout.names + df.columns[len(layout.names) :]  # from folders such as state=CA
    columns = [F.col(f"`{name.replace('`', '``')}`").cast("string") for name in df.columns]
    has_numbers = may_hold_numbers(layout, verbatim)
    if not options.decimal and (found := decimal_mark(layout, has_numbers)):
        log.info(
            "Reading numbers with a decimal %s.", "comma" if found == "," else "point, and commas between thousands"
        )
        options = options.model_copy(update={"decimal": found})
    for position, name in enumerate(layout.names):
        if options.decimal and has_numbers[position]:
            columns[position] = _plain_number(columns[position], name, options.decimal)
    return SparkRows.of(df.select(*columns).toDF(*names), options)


def _is(encoding: str, *families: str) -> bool:
    return encoding.upper().replace("-", "").startswith(families)


def text_lines(spark: SparkSession, path: str, encoding: str) -> DataFrame:
    """Each `line` that is not blank, and its `file`."""
    if _is(encoding, "UTF8"):
        lines = spark.read.text(path)
    else:
        wide = _is(encoding, "UTF16", "UTF32")
        lines = spark.read.csv(path, "value string", sep=UNUSED, quote="", encoding=encoding, multiLine=wide)
    return lines.select(F.col("value").alias("line"), F.col("_metadata.file_path").alias("file")).where(
        F.trim("line") != ""
    )


def first_lines(lines: DataFrame, path: str, encoding: str) -> list[str]:
    """Of the first file."""
    top = lines.head(LINES_SAMPLED)
    if not top:
        raise InputError(f"{path} is empty: a CSV file needs at least its header line.")
    if "\N{REPLACEMENT CHARACTER}" in top[0].line or "\x00" in top[0].line:
        raise _garbled(top[0].file, encoding)
    return [row.line for row in top if row.file == top[0].file]


def _garbled(file: str, encoding: str) -> InputError:
    return InputError(
        f"{file} is not {encoding} text. Save it so, or set data.csv.encoding (for example to windows-1252 or UTF-16)."
    )


def _parsed(spark: SparkSession, path: str, layout: Layout, encoding: str, has_line_breaks: bool) -> DataFrame:
    """A ragged row is our own error, since Spark's would write the whole row to its logs."""
    own = [f"sparkml_axnn_{position}" for position in range(len(layout.names))]
    df = spark.read.csv(
        path,
        ", ".join(f"{name} string" for name in (*own, _RAGGED)),
        sep=layout.delimiter,
        escape='"',
        header=bool(layout.above),
        encoding=encoding,
        columnNameOfCorruptRecord=_RAGGED,
        unescapedQuoteHandling="RAISE_ERROR",  # Otherwise two stray quotes join the rows between them.
        multiLine=has_line_breaks or _is(encoding, "UTF16", "UTF32"),  # It stops Spark splitting a file.
    )
    start = F.expr(f"coalesce({', '.join(own)})")  # It reads every column, and only then does Spark see a ragged row.
    is_loan = start.isNotNull()
    if later := [UNUSED.join(filter(None, fields[: len(own)])) for fields in layout.above[1:]]:
        is_loan &= ~F.concat_ws(UNUSED, *own).isin(later)
    refusal = raise_input_error(
        F.lit("In "),
        F.col("_metadata.file_path"),
        F.lit(", the row that starts with '"),
        F.regexp_extract(start, r"^[^,;|\t\n]{0,40}", 0),
        F.lit(
            f"' has more or fewer fields than the {len(own)} columns. Quote fields that hold the delimiter, "
            "and remove any footer."
        ),
    )
    is_kept = (
        F.when(F.col(_RAGGED).isNull(), is_loan)
        .when(is_loan & (F.trim(F.col(_RAGGED)) != ""), refusal)
        .otherwise(False)
    )
    return df.where(is_kept).drop(_RAGGED)


def _check_lines(lines: DataFrame, layout: Layout, encoding: str) -> bool:
    """Refuse what Spark would misread in silence. Returns whether a quoted field spans lines."""
    line, edge = F.col("line"), layout.edge
    above = [own for own in layout.lines_above if own.strip(f'{layout.delimiter}"')]
    odd_quotes = (F.length(line) - F.length(F.replace(line, F.lit('"')))) % 2 == 1
    rest = F.regexp_replace(line, rf'(^|{edge})"(?:[^"]++|"")*+"(?={edge}|$)', "$1")  # without whole quoted fields
    quoted, is_above = line.contains('"'), line.isin(above)
    files = lines.groupBy("file").agg(
        F.count_if(is_above).alias("above"),
        F.count_if(line.rlike("\N{REPLACEMENT CHARACTER}")).alias("garbled"),  # `contains` would compare the raw bytes.
        F.count_if(~is_above & line.rlike(layout.line_of_totals)).alias("totals"),
        F.count_if(line.rlike(layout.empty_line)).alias("empty"),
        F.count_if(quoted & odd_quotes).alias("odd"),
        F.count_if(quoted & rest.rlike(rf'(^|{edge})"')).alias("opened"),
        F.count_if(quoted & rest.rlike(rf'^(?:[^"]++|"")*+"({edge}|$)')).alias("closed"),
    ).collect()  # fmt: skip
    for file in files:
        if file.garbled:
            raise _garbled(file.file, encoding)
        if file.above < len(above):
            raise InputError(f"{file.file} does not start with the same header lines as the other files.")
        if file.above > len(above):
            raise InputError(f"{file.file} repeats its header or title. Those must be at the top, once.")
        if 0 < file.totals <= _MOST_TOTALS:  # Many would be a category.
            raise InputError(f"{file.file} has a row of totals, which would be read as a loan. Remove it.")
        if file.opened and (file.odd % 2 or not file.closed):
            raise InputError(f"{file.file} has a stray or unclosed quote. Inside a quoted field, write a quote twice.")
    if len(above) > 1:
        log.warning("Skipping the title above the header.")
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
