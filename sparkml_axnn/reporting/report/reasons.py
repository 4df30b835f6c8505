"""The reasons' frequency and stability, and any worked loans."""

from collections.abc import Iterator

from sparkml_axnn.plots.bars import code_names
from sparkml_axnn.plots.performance import shares
from sparkml_axnn.reporting.blocks import Block, Columns, chart, count, note, table
from sparkml_axnn.validation.finding import amount, percent
from sparkml_axnn.validation.job import Validation

_CODES = 20


def blocks(validation: Validation) -> Iterator[Block]:
    tables = validation.tables
    if "reasons" not in tables:
        yield "No loan in this data gets reasons."
        return
    lines = tables["reasons"].assign(name=code_names).query("given > 0")
    given = lines.pivot_table("given", "name", "model", "sum", fill_value=0, sort=False)
    who = "adverse loans" if validation.panel.champion.cutoff is not None else "loans"
    yield chart(
        shares(
            "How often each code is a reason",
            given.head(_CODES),
            f"Share of {who}",
            f"The first {_CODES}." * (len(given) > _CODES),
        )
    )
    first = lines[lines["model"] == (name := lines["model"].iloc[0])]
    headings: Columns = {
        "code": ("Code", str),
        "text": ("Wording", str),
        "first": ("As the first reason", percent),
        "given": ("As any reason", percent),
    }
    yield table(f"The reasons of {name}, among {first['rows'].iloc[0]:,} {who}", first, headings)
    if "reason_stability" in tables:
        headings = {
            "model": ("Model", str),
            "comparison": ("Reference", str),
            "rows": ("Loans", count),
            "same_first": ("Same first reason", percent),
            "same_set": ("Same set of reasons", percent),
            "shared": ("Reasons in common", percent),
        }
        yield table("How much the reasons depend on the reference", tables["reason_stability"], headings)
        yield note(
            "Another sample is drawn from this data: afresh for a population reference, "
            "and the next nearest passing loans for a "
            "cutoff one. The cutoff and population references ask different questions, so they need not agree."
        )
    if "loans" not in tables:
        yield note("No single loan is shown. --loans asks for a few.")
        return
    for _, loan in tables["loans"].groupby("number"):
        top = loan.iloc[0]
        headings = {
            "code": ("Code", str),
            "inputs": ("Inputs", str),
            "contribution": ("Contribution", "{:+.4f}".format),
            "reason": ("Reason given", str),
        }
        points = f", {top['points']:.1f} points" if "points" in loan else ""
        yield table(f"Loan {top['loan']}: score {amount(top['score'])}{points}", loan, headings, loan["reason"].notna())
        yield note(
            f"The base value of {top['base_value']:.4f} and the contributions sum to the margin, {top['margin']:.4f}."
        )
