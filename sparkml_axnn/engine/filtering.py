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
        values = _typed(df, [df.columns[position] for position in mentioned])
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


def _typed(df: DataFrame, columns: Sequence[str]) -> list[Column]:
    """Columns of numbers become numbers: as text, 9 would come after 10. Codes such as 007 stay text."""
    words = ", ".join(map(repr, MISSING_WORDS))
    present = [f"if(lower(trim({name})) IN ({words}), NULL, trim({name}))" for name in columns]
    patterns = {"bigint": r"^(?!0\d)", "double": r"^(?!0\d)[-+.\deE]+$", "boolean": "(?i)^(true|false)$"}
    misfits = [
        F.count_if(
            F.expr(value).isNotNull()
            & (F.expr(f"try_cast({value} AS {kind})").isNull() | ~F.expr(value).rlike(pattern))
        )
        for value in present
        for kind, pattern in patterns.items()
    ]
    with readable_failures():
        counts = df.select(*misfits).collect()[0]
    typed = []
    for index, (name, value) in enumerate(zip(columns, present, strict=True)):
        fitting = [kind for place, kind in enumerate(patterns) if counts[index * len(patterns) + place] == 0]
        typed.append(F.expr(f"try_cast({value} AS {fitting[0]})" if fitting else f"nullif(trim({name}), '')"))
    return typed
