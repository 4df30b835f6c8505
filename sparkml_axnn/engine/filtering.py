"""Apply a user's Spark SQL condition."""

from collections.abc import Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkml_axnn.engine.failures import readable_failures
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.numbers import MISSING_WORDS


def filtered(df: DataFrame, names: Sequence[str], condition: str, *, untyped: bool) -> DataFrame:
    """`df` names its columns by position, and `names` are the user's names for them."""
    mentioned = [
        position for position, name in enumerate(names) if name.replace("`", "``").lower() in condition.lower()
    ]
    values = [df[position] for position in mentioned]
    if untyped and values:
        values = _typed(df, values)
    hidden = [f"sparkml_axnn_{name}" for name in df.columns]
    view = df.select(
        *(df[position].alias(name) for position, name in enumerate(hidden)),
        *(value.alias(names[position]) for position, value in zip(mentioned, values, strict=True)),
    )
    try:
        return view.where(condition).select(*hidden).toDF(*df.columns)
    except AnalysisException as error:
        cause = str(error).split(" Did you mean")[0].split(" SQLSTATE")[0].strip()
        raise InputError(f"The condition {condition!r} cannot be applied: {cause}") from None


def _typed(df: DataFrame, columns: Sequence[Column]) -> list[Column]:
    """Columns of numbers become numbers: as text, 9 would come after 10. Codes such as 007 stay text."""
    texts = [F.when(F.trim(column) != "", F.trim(column)) for column in columns]
    present = [F.when(~F.lower(text).isin(*MISSING_WORDS), text) for text in texts]
    kinds = ("bigint", "double", "boolean")
    misfits = [
        F.count_if(value.isNotNull() & (value.try_cast(kind).isNull() | ~value.rlike(pattern)))
        for value in present
        for kind, pattern in zip(kinds, (r"^(?!0\d)", r"^(?!0\d)[-+.\deE]+$", "(?i)^(true|false)$"), strict=True)
    ]
    with readable_failures():
        counts = df.select(*misfits).collect()[0]
    typed = []
    for index, (text, value) in enumerate(zip(texts, present, strict=True)):
        fitting = [kind for place, kind in enumerate(kinds) if counts[index * len(kinds) + place] == 0]
        typed.append(value.try_cast(fitting[0]) if fitting else text)
    return typed
