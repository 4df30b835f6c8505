"""The effects planted in the demo book. Columns that are not named here have none of their own."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NO_CREDIT_FILE, NEVER_DELINQUENT, NO_USABLE_HISTORY = -9, -7, -8
_INTERCEPT = -3.7


def true_effects(loans: pd.DataFrame) -> pd.DataFrame:
    """Each planted term, in log-odds of charge-off. A name with a colon is an interaction."""
    since, ahead, behind = loans["months_since_delq"], loans["months_after_snapshot"], loans["delinquency"]
    high_ltv = np.tanh((loans["current_ltv"] - 80) / 25)
    return pd.DataFrame(
        {
            "fico": np.where(loans["fico"] == NO_CREDIT_FILE, 0.8, -0.9 * np.tanh((loans["fico"] - 690) / 80)),
            "customer_score": -0.002 * (loans["customer_score"] - 500),
            "utilization": 0.6 * (loans["utilization"] / 100) ** 2,
            "inq_6m": 0.12 * np.minimum(loans["inq_6m"], 5),
            "months_since_delq": np.select(
                [since == NEVER_DELINQUENT, since == NO_USABLE_HISTORY], [-0.25, 0.4], 0.7 * np.exp(-since / 18)
            ),
            "income": (-0.3 * np.log(loans["income"] / 60_000)).fillna(0.45),
            "payment_to_income": 0.05 * np.clip(loans["payment_to_income"] - 8, -4, 12),
            "current_ltv": 0.45 * high_ltv,
            "months_on_book": 0.35 * np.exp(-(((loans["months_on_book"] - 15) / 10) ** 2)),
            "delinquency": 0.55 * behind,
            "dealer_type": loans["dealer_type"].map(
                {"credit_union": -0.25, "franchise": 0, "online": 0.1, "independent": 0.35}
            ),
            "vehicle_type": loans["vehicle_type"].map(
                {"new": -0.15, "certified": -0.05, "used": 0.1, "motorcycle": 0.5}
            ),
            "unemployment_change": 0.25 * loans["unemployment_change"],
            "policy_change": -0.2 * loans["policy_change"],
            # Risk peaks when the loan would fall four cycles behind.
            "months_after_snapshot:delinquency": (behind > 0)
            * (1.4 + 0.5 * behind)
            * np.exp(-(((ahead - (4 - behind)) / 1.5) ** 2)),
            "months_after_snapshot:current_ltv": 0.09 * (ahead - 6.5) * high_ltv,
            "months_after_snapshot:remaining_term": 0.055
            * (ahead - 6.5)
            * np.tanh((loans["remaining_term"] - 38) / 15),
        }
    )


def true_log_odds(loans: pd.DataFrame) -> NDArray[np.float64]:
    return np.asarray(_INTERCEPT + true_effects(loans).sum(axis=1), np.float64)
