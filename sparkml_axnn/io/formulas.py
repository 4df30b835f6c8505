"""Keep users' text from running in a spreadsheet. The patterns suit both Python and Spark."""

_FORMULA = r"'*(=|[-+@].*[(|!])"
GUARD, NEEDS_GUARD, GUARDED = "'", f"^(?={_FORMULA})", f"^'(?={_FORMULA})"
