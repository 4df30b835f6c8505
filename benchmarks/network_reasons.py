"""Networks' contributions on one thread, beside shap's explainers on the same model and 1,000-row reference.

shap gets our compiled `predict`, which is faster than calling Keras.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import shap
from threadpoolctl import threadpool_limits

import sparkml_axnn as sa
from benchmarks.contributions import timed
from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import make_loans
from sparkml_axnn.engine.local import LocalRows
from sparkml_axnn.mlp.explainer import MlpExplainer
from sparkml_axnn.predictor import Ranking
from sparkml_axnn.reasons.codebook import Codebook
from sparkml_axnn.ridges.explainer import RidgeExplainer

_TRAINING_ROWS, _TOP = 100_000, 4
_RIDGE_ROWS, _FFNN_ROWS, _SHAP_ROWS = 100_000, 300, 12


def _demo_model(kind: str, seed: int) -> tuple[sa.Model, np.ndarray, np.ndarray]:
    """The model, each column's code, and encoded loans that it was not trained on, the adverse ones first."""
    config = load_config("conf/demo.yaml").given() | {"model": {"kind": kind}, "seed": seed}
    model = sa.train(make_loans(np.arange(_TRAINING_ROWS)), config)
    loans = make_loans(np.arange(2 * _RIDGE_ROWS), seed=seed).query("fico > 0").head(_RIDGE_ROWS)
    loans = loans.iloc[np.argsort(~model.bundle.is_adverse(1 / (1 + np.exp(-_margins(model, loans)))), kind="stable")]
    return model, Codebook(model.bundle.wordings, model.bundle.encoder).player_of, _encoded(model, loans)


def _encoded(model: sa.Model, loans) -> np.ndarray:
    batches = LocalRows.of(loans[model.inputs])._batches()
    return np.concatenate([model.bundle.encoder.encode(batch).matrix for batch in batches])


def _margins(model: sa.Model, loans) -> np.ndarray:
    return model.bundle.predictor.predict(_encoded(model, loans))


def _game_for_shap(model: sa.Model, player_of: np.ndarray, loan: np.ndarray):
    """The worth of 0/1 coalitions of codes. shap's own masker would make each column a player."""
    reference, predict = model.bundle.reference, model.bundle.predictor.predict

    def worth(coalitions: np.ndarray) -> np.ndarray:
        return np.array(
            [
                np.average(predict(np.where(held[player_of] > 0, loan, reference.matrix)), weights=reference.weights)
                for held in coalitions
            ]
        )

    return worth


def _by_shap(method: str, budget: int, model: sa.Model, player_of: np.ndarray, loans: np.ndarray) -> np.ndarray:
    n_codes, values = player_of.max() + 1, []
    none, whole = np.zeros((1, n_codes)), np.ones((1, n_codes))
    for loan in loans:
        worth = _game_for_shap(model, player_of, loan)
        if method == "permutation":
            values.append(shap.PermutationExplainer(worth, none)(whole, max_evals=budget, silent=True).values[0])
        else:
            values.append(
                shap.KernelExplainer(worth, none).shap_values(whole, nsamples=budget, l1_reg=0, silent=True)[0]
            )
    return np.array(values)


def _medians(runs: list[list[dict]]) -> list[dict]:
    return [
        {
            key: value if isinstance(value, str) else float(np.median([row[key] for row in rows]))
            for key, value in rows[0].items()
        }
        for rows in zip(*runs, strict=True)
    ]


def _ridges(seed: int) -> list[dict]:
    model, player_of, loans = _demo_model("axnn", seed)

    def ours(rows: np.ndarray) -> np.ndarray:
        return RidgeExplainer(model.bundle.predictor, player_of, model.bundle.reference).contributions(rows)

    fewest = partial(_by_shap, "permutation", 2 * player_of.max() + 3, model, player_of)  # one order and its reverse
    with threadpool_limits(1):
        ours(loans[:10]), fewest(loans[:1])
        (seconds, values), (peer_seconds, theirs) = timed(partial(ours, loans)), timed(partial(fewest, loans[:200]))
    our_rate, peer_rate = len(loans) / seconds, len(theirs) / peer_seconds
    error = np.abs(theirs - values[: len(theirs)]).max()
    return [
        {
            "ours, rows/s": our_rate,
            "shap, rows/s": peer_rate,
            "ratio": our_rate / peer_rate,
            "shap's largest error": error,
        }
    ]


def _reasons(values: np.ndarray) -> np.ndarray:
    order = np.argsort(-values, axis=1)[:, :_TOP]
    return np.where(np.take_along_axis(values, order, axis=1) > 0, order, -1)


def _ffnn(seed: int) -> list[dict]:
    model, player_of, loans = _demo_model("ffnn", seed)
    loans, ranking = loans[:_FFNN_ROWS], Ranking(1, _TOP, np.array([code.inquiries for code in model.bundle.wordings]))
    explainer = MlpExplainer(model.bundle.predictor, player_of, model.bundle.reference)
    assert not explainer.is_exact
    with threadpool_limits(1):
        explainer.estimates(loans[:1], ranking)
        seconds, (values, errors) = timed(partial(explainer.estimates, loans, ranking))
        explainer.is_exact = True
        with ThreadPoolExecutor() as pool:
            exact = np.vstack(list(pool.map(lambda loan: explainer.estimates(loan[None], ranking)[0], loans)))
        ours = {
            "ours, ms a loan": 1000 * seconds / len(loans),
            "same top four": np.mean(np.all(_reasons(values) == _reasons(exact), axis=1)),
            "RMS error": np.sqrt(np.mean((values - exact) ** 2)),
            "RMS standard error": np.sqrt(np.mean(errors**2)),
        }
        peers = {
            method: _peer_ms(method, model, player_of, loans, exact, ours["RMS error"])
            for method in ("permutation", "kernel")
        }
    ratio = min(peers.values()) / ours["ours, ms a loan"]
    return [ours | {f"shap {method}, ms": cost for method, cost in peers.items()} | {"ratio": ratio}]


def _peer_ms(
    method: str, model: sa.Model, player_of: np.ndarray, loans: np.ndarray, exact: np.ndarray, goal: float
) -> float:
    """Its budget doubles until it is as accurate as ours, and its cost is then interpolated to that very error."""
    budget, earlier = 4 * player_of.max() + 6, None
    _by_shap(method, budget, model, player_of, loans[:1])
    while True:
        seconds, values = timed(partial(_by_shap, method, budget, model, player_of, loans[:_SHAP_ROWS]))
        point = np.log([np.sqrt(np.mean((values - exact[:_SHAP_ROWS]) ** 2)), 1000 * seconds / _SHAP_ROWS])
        if point[0] <= np.log(goal):
            return float(
                np.exp(point[1] if earlier is None else np.interp(np.log(goal), *np.transpose([point, earlier])))
            )
        budget, earlier = 2 * budget, point


def run_ridges(seeds: list[int]) -> list[dict]:
    return _medians([_ridges(seed) for seed in seeds])


def run_ffnn(seeds: list[int]) -> list[dict]:
    return _medians([_ffnn(seed) for seed in seeds])
