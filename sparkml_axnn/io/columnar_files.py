"""Parquet and ORC through Spark, which takes one file's schema for all and fills other files' gaps with nulls."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from sparkml_axnn.engine.spark import SparkRows, by_position
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.features.names import folded_name
from sparkml_axnn.io.formats import Request

_FOOTERS_AT_ONCE = 16


def write(df: DataFrame, kind: str, folder: str) -> DataFrameReader:
    if kind == "orc" and (unreadable := [name for name in df.columns if "`" in name]):
        raise InputError(
            f"Spark could not read back the ORC column {listing(unreadable)}. Write Parquet, or rename it."
        )
    df.write.format(kind).save(folder)
    return df.sparkSession.read.format(kind)


def read(spark: SparkSession, kind: str, path: str, request: Request) -> SparkRows:
    """Every file must hold the wanted columns that any holds."""
    df = spark.read.format(kind).load(path)
    files = sorted(df.inputFiles())
    settings = spark._jsparkSession.sessionState().newHadoopConf()
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        schemas = list(pool.map(partial(_footer, spark._jvm, settings, kind, {}), files))
    anywhere = {name for schema in schemas for name in schema}
    wanted = anywhere & set(map(folded_name, request.known)) if request.only_known else anywhere
    for file, schema in zip(files, schemas, strict=True):
        if absent := sorted(wanted - set(schema)):
            raise InputError(f"{file} has no column {listing(absent)}, which other files of the data have.")
    return SparkRows.of(_with_timestamps(df, schemas[0]) if schemas else df)


def _footer(jvm: Any, settings: Any, kind: str, known: dict[str, dict[str, str]], uri: str) -> dict[str, str]:
    """One file's columns, and for Parquet how each is stored."""
    path = jvm.org.apache.hadoop.fs.Path(jvm.java.net.URI(uri))
    try:
        if kind == "orc":
            orc = jvm.org.apache.orc.OrcFile
            reader = orc.createReader(path, orc.readerOptions(settings))
            names = jvm.java.lang.String.join("\n", reader.getSchema().getFieldNames())
            reader.close()
            return dict.fromkeys(map(folded_name, names.split("\n")), "")
        footer = jvm.org.apache.parquet.hadoop.ParquetFileReader.readFooter(settings, path)
    except Py4JJavaError as error:
        raise InputError(
            f"The file {uri} is damaged, or is not {kind}: {error.java_exception.getMessage()[:200]}"
        ) from None
    schema = footer.getFileMetaData().getSchema()
    if (text := schema.toString()) not in known:  # Each field costs round trips to the JVM.
        known[text] = {
            folded_name(field.getName()): str(field.getLogicalTypeAnnotation()) for field in schema.getFields()
        }
    return known[text]


def _with_timestamps(df: DataFrame, stored: dict[str, str]) -> DataFrame:
    """pandas writes nanoseconds, which Spark reads only as integers."""
    columns = []
    for position, (name, kind) in enumerate(df.dtypes):
        column, how = f"c{position}", stored.get(folded_name(name), "")
        if kind == "bigint" and how.startswith("TIMESTAMP(NANOS"):
            micros = f"c{position} div 1000"
            naive = f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * ({micros})"
            column = f"timestamp_micros({micros})" if "true" in how else naive
        columns.append(column)
    return by_position(df).selectExpr(*columns).toDF(*df.columns)
