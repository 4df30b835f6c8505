"""How the figures about a set of loans are headed and shown."""

from sparkml_axnn.reporting.blocks import Columns, count, three, two
from sparkml_axnn.validation.finding import amount, percent

_FIXED: Columns = {
    "model": ("Model", str),
    "rows": ("Rows", count),
    "auc": ("AUC", three),
    "gini": ("Gini", three),
    "ks": ("KS", three),
    "log_loss": ("Log-loss", "{:.4g}".format),
    "brier": ("Brier", "{:.4g}".format),
    "mse": ("MSE", amount),
    "rmse": ("RMSE", amount),
    "mae": ("MAE", amount),
    "r2": ("R²", three),
    "lift": ("Lift", two),
    "captured": ("Captured so far", percent),
    "approval_rate": ("Approved", percent),
    "impact_ratio": ("Impact ratio", two),
    "good_declined": ("Good loans declined", percent),
    "bad_approved": ("Bad loans approved", percent),
    "no_score_rate": ("No score", percent),
    "points": ("Points", "{:.1f}".format),
    "cutoff": ("Cutoff", amount),
}
METRICS = ("auc", "gini", "ks", "log_loss", "brier", "mse", "rmse", "mae", "r2")


def columns(*names: str, is_binary: bool) -> Columns:
    """Any other name is a column of text."""
    outcome, show = ("Bad rate", percent) if is_binary else ("Mean outcome", amount)
    known = {**_FIXED, "actual_approved": (f"{outcome} of the approved", show)}
    known |= dict.fromkeys(("actual", "bad_rate", "mean_target"), (outcome, show))
    known |= dict.fromkeys(("predicted", "mean_score"), ("Predicted", show))
    return {name: known.get(name, (name.replace("_", " ").capitalize(), str)) for name in names}
