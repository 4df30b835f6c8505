"""The networks' test MSE, under default settings, on the five functions of Chen, Vaughan, Nair and Sudjianto (2020)."""

from time import perf_counter

import numpy as np
import pandas as pd

import sparkml_axnn as sa

MODELS = {
    "boosting": {"kind": "axnn", "ensemble": "boosting"},
    "stacking": {"kind": "axnn", "ensemble": "stacking"},
    "ffnn": {"kind": "ffnn"},
}
PUBLISHED = {
    "boosting": {"simple": 0.0107, "1": 0.0013, "2": 0.0027, "3": 0.0027, "4": 0.0010},
    "stacking": {"simple": 0.0107, "1": 0.0004, "2": 0.0012, "3": 0.0007, "4": 0.0008},
    "ffnn": {"1": 0.0016, "2": 0.0204, "3": 0.0085, "4": 0.0019},
}
_SIMPLE_TERMS = {"x1", "x2", "x3", "x4", "x1:x2", "x3:x4"}
_SECOND_TERMS = ("x1", "x2", "x3", "x3:x4", "x4:x5:x6", "x4:x7", "x5:x6:x7", "x7:x8:x9:x10")


def example(name: str, seed: int, n_rows: int = 100_000) -> pd.DataFrame:
    """Half of the rows train, and a quarter each validate and test."""
    rng = np.random.default_rng(seed)
    x, part = rng.uniform(-1, 1, (10, n_rows)), np.resize(["train", "train", "validation", "test"], n_rows)
    if name == "1":
        x = (x + 1) / 2
        x[[3, 4, 7, 9]] = 0.6 + 0.4 * x[[3, 4, 7, 9]]
    x1, x2, x3, x4, x5, x6, x7, x8, x9, x10 = x
    functions = {
        "simple": lambda: x1 + x2**2 + x3**3 + np.exp(x4) + x1 * x2 + x3 * x4 + rng.normal(0, 0.1, len(x1)),
        "additive": lambda: x1 + x2**2 + x3**3 + np.exp(x4) + rng.normal(0, 0.1, len(x1)),
        "1": lambda: (
            np.pi ** (x1 * x2) * np.sqrt(2 * x3)
            - np.arcsin(x4)
            + np.log(x3 + x5)
            - x9 / x10 * np.sqrt(x7 / x8)
            - x2 * x7
        ),
        "2": lambda: (
            x1**2 + x2**2 + x3**2 + x3 * x4 + 2 * x4 * x5 * x6 + x4**3 * x7 + x5 * x6 * x7 + x7 * x8 * x9 * x10
        ),
        "3": lambda: (
            x1 * x2
            + 2 ** (x3 + x5 + x6)
            + 2 ** (x3 + x4 + x5 + x7)
            + np.sin(x7 * np.sin(x8 + x9))
            + np.arccos(0.9 * x10)
        ),
        "4": lambda: 1 / (1 + x1**2 + x2**2 + x3**2) + np.sqrt(np.exp(x4 + x5)) + np.abs(x6 + x7) + x8 * x9 * x10,
    }
    return pd.DataFrame(x.T, columns=[f"x{number}" for number in range(1, 11)]).assign(y=functions[name](), part=part)


def config(model: dict, seed: int) -> dict:
    return {"data": {"target": "y", "task": "regression"}, "split": {"column": "part"}, "model": model, "seed": seed}


def _finds_the_terms(name: str, effects: pd.DataFrame) -> bool:
    if name == "additive":
        return effects["order"].max() == 1
    if name == "simple":
        return set(effects["term"][:6]) == _SIMPLE_TERMS and effects["importance"][6:].max() <= 0.01
    found = [set(term.split(":")) for term in effects.query("order <= 5 and importance > 0.001")["term"]]
    return all(any(set(term.split(":")) <= each for each in found) for term in _SECOND_TERMS)


def measure(kind: str, name: str, seed: int) -> tuple[float, float, bool | None]:
    """The saved model's test MSE, the seconds of the whole `train` call, and whether it finds the true terms."""
    rows, start = example(name, seed), perf_counter()
    model = sa.train(rows, config(MODELS[kind], seed))
    seconds, is_judged = perf_counter() - start, kind != "ffnn" and name in ("simple", "2", "additive")
    return model.metrics["test"]["mse"], seconds, _finds_the_terms(name, model.effects(rows)) if is_judged else None


def run(models: list[str], seeds: list[int]) -> list[dict]:
    results = []
    for kind in models:
        figures = PUBLISHED[kind]
        for name in [*figures, *(["additive"] if kind != "ffnn" else [])]:
            errors, seconds, found = zip(*(measure(kind, name, seed) for seed in seeds), strict=True)
            error, published = float(np.median(errors)), figures.get(name)
            results.append(
                {
                    "model": kind,
                    "example": name,
                    "test MSE": error,
                    "worst seed": max(errors),
                    "published": published,
                    "ratio": published and error / published,
                    "slowest fit, s": max(seconds),
                    "seeds that find the terms": None if found[0] is None else sum(found),
                }
            )
    return results
