"""Compare the groups of a protected column."""

import pandas as pd

from sparkml_axnn.validation.chance import gap_in_errors


def with_impact(groups: pd.DataFrame) -> pd.DataFrame:
    """The adverse impact ratio is a group's approval rate over the highest of any group that is not small.

    `impact_z` is that gap in standard errors. Loans whose group is missing are never the benchmark.
    """
    if "approval_rate" not in groups:
        return groups
    tables = []
    for _, own in groups.groupby(["model", "column"], sort=False):
        large = own[~own["small"] & (own["group"] != "missing") & (own["approval_rate"] > 0)]
        if len(large):
            best = own.loc[large["approval_rate"].idxmax()]
            own = own.assign(
                benchmark=best["group"],
                impact_ratio=own["approval_rate"] / best["approval_rate"],
                impact_z=gap_in_errors(
                    best["approval_rate"], best["effective_rows"], own["approval_rate"], own["effective_rows"]
                ),
            )
        tables.append(own)
    return pd.concat(tables)
