"""Keep users' text from running in a spreadsheet. The patterns suit both Python and Spark."""

import re

import numpy as np
import pandas as pd

_FORMULA = r"'*(=|[-+@].*[(|!])"
GUARD, NEEDS_GUARD, GUARDED = "'", f"^(?={_FORMULA})", f"^'(?={_FORMULA})"


def _guarded(cell: object) -> object:
    return re.sub(NEEDS_GUARD, GUARD, cell) if isinstance(cell, str) else cell


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    """A spreadsheet needs the byte-order mark, and takes -inf for a formula."""
    guarded = table.map(_guarded).rename(columns=_guarded)
    return str(guarded.replace([-np.inf, np.inf], np.nan).to_csv(index=False, lineterminator="\n")).encode("utf-8-sig")
