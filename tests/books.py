"""A small book with every kind of column, and a config for it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost as xgb
import yaml

CODES = {
    "R01": {"features": ["fico"], "text": "Credit score"},
    "R02": {"features": ["inq_6m", "inq_12m"], "text": "Inquiries", "inquiries": True},
    "R03": {"features": ["income"], "text": "Income too low", "missing_text": "Income not provided"},
    "R04": {"features": ["since_delq"], "text": "Recent delinquency", "special_text": {-8: "No usable history"}},
    "R05": {"features": ["home", "product"], "text": "Home and product"},
}


def make_book(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    book = pd.DataFrame(
        {
            "loan_id": [f"{number:05}" for number in range(n)],
            "fico": np.where(rng.random(n) < 0.03, -9, rng.integers(500, 850, n)),
            "inq_6m": rng.poisson(1, n),
            "income": np.where(rng.random(n) < 0.15, np.nan, rng.lognormal(11, 0.5, n).round(2)),
            "since_delq": np.where(rng.random(n) < 0.3, rng.choice([-7, -8], n), rng.integers(0, 60, n)),
            "home": rng.choice(np.array(["RENT", "OWN", "MORTGAGE", None]), n),
            "product": rng.integers(1, 8, n),
            "branch": rng.choice(["north", "south"], n),
            "weight": rng.choice([0.5, 1, 4], n),
        }
    )
    book["inq_12m"] = book["inq_6m"] + rng.poisson(1, n)
    log_odds = (
        -2.5
        - (book["fico"] - 700) / 100 * (book["fico"] > 0)
        + 0.3 * book["inq_6m"]
        + (11 - np.log(book["income"])).fillna(1.2)
        + book["since_delq"].map({-7: -0.5, -8: 1.5}).fillna(0)
        + (book["home"] == "RENT") * (book["fico"] < 650)
        + 0.8 * book["product"].isin([3, 6])
    )
    return book.assign(bad=(rng.logistic(size=n) < log_odds).astype(int))


def scorecard_book(n, seed=0, intercept=-2.5):
    """A linear logit fits it exactly, and its protected columns and months have no effect."""
    rng = np.random.default_rng(seed)
    book = pd.DataFrame(
        {
            "loan_id": np.arange(n),
            "x": rng.normal(size=n),
            "z": rng.normal(size=n),
            "home": rng.choice(["rent", "own", "other"], n, p=[0.5, 0.4, 0.1]),
            "sex": rng.choice(["F", "M"], n),
            "age": rng.integers(18, 80, n),
            "month": pd.to_datetime({"year": 2020, "month": rng.integers(1, 13, n), "day": 1}),
            "weight": rng.choice([0.5, 1, 3], n),
        }
    )
    log_odds = intercept + 0.9 * book["x"] + 0.5 * book["z"] + 0.4 * (book["home"] == "rent")
    return book.assign(bad=(rng.logistic(size=n) < log_odds).astype(int))


def config(**sections):
    """Each keyword is merged into its section; None removes a section or a key."""
    settings = {
        "data": {
            "id": "loan_id",
            "target": "bad",
            "weight": "weight",
            "keep": ["branch"],
            "categorical": ["product"],
            "special_values": {"since_delq": [-7, -8]},
        },
        "model": {"n_estimators": 30, "max_depth": 4, "learning_rate": 0.2},
        "decision": {
            "cutoff": 0.3,
            "no_score": [{"column": "fico", "values": [-9, None], "code": "N01", "text": "No credit file"}],
        },
        "reasons": {"top": 2, "codes": CODES},
    }
    for name, section in sections.items():
        settings[name] = settings.get(name, {}) | section if isinstance(section, dict) else section
    return settings


def bare(**sections):
    """A config with little but the target, for frames of a test's own."""
    return (
        {"model": {"n_estimators": 40, "learning_rate": 0.3}}
        | sections
        | {"data": {"target": "bad"} | sections.get("data", {})}
    )


def write_config(folder, settings):
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


def by_id(scores, column="loan_id"):
    """Spark or pandas scores, in one order and with one type for a boolean with nulls."""
    frame = scores if isinstance(scores, pd.DataFrame) else scores.toArrow().to_pandas()
    if "adverse" in frame:
        frame = frame.astype({"adverse": "boolean"})
    return frame.sort_values(column).reset_index(drop=True)


def assert_same_scores(first, second):
    pd.testing.assert_frame_equal(by_id(first), by_id(second), check_exact=True)


def to_spark(spark, frame):
    return spark.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False))


def with_sample(book):
    return book.assign(sample=np.resize(["train", "train", "Validation", "TEST "], len(book)))


def booster_of(model):
    return xgb.Booster(model_file=bytearray(model.bundle.native_files["booster.json"]))
