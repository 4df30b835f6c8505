"""Networks' contributions for the demo book's 14 codes, on one thread, beside shap on the same model and reference."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import shap
from scipy.special import expit
from threadpoolctl import threadpool_limits

import sparkml_axnn as sa
from benchmarks.processes import timed
from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import load_config
from sparkml_axnn.demo.book import make_loans
from sparkml_axnn.mlp.explainer import MlpExplainer
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.predictor import Ranking
from sparkml_axnn.reasons.codebook import Codebook
from sparkml_axnn.ridges.explainer import RidgeExplainer

_ROWS, _TOP = 100_000, 4
_ENUMERATED_LOANS, _PERMUTED_LOANS, _KERNEL_LOANS = 300, 200, 10


@dataclass
class Game:
    bundle: Bundle
    player_of: np.ndarray
    loans: np.ndarray  # encoded, and not those that it was trained on

    @classmethod
    def of(cls, kind: str, seed: int) -> "Game":
        config = load_config("conf/demo.yaml").given() | {"model": {"kind": kind}, "seed": seed}
        bundle = sa.train(make_loans(np.arange(_ROWS)), config).bundle
        loans = make_loans(np.arange(_ROWS, 3 * _ROWS)).query("fico > 0").head(_ROWS)
        matrix = bundle.encoder.encode(pa.RecordBatch.from_pandas(loans)).matrix
        return cls(bundle, Codebook(bundle.wordings, bundle.encoder).player_of, matrix)

    def worth(self, loan: np.ndarray) -> Callable:
        """Of 0/1 coalitions of codes, for shap, whose own masker would make each column a player.

        It gets the fastest prediction that we know: our tables for ridges, and BLAS on scaled inputs for an FFNN.
        """
        model, (reference, weights) = self.bundle.predictor, self.bundle.reference
        predict, player_of = model.predict, self.player_of
        if isinstance(model, Mlp):
            scaled = model.input_values(np.vstack([loan, reference]))
            (loan,), reference = np.split(np.ascontiguousarray(scaled.T, np.float32), [1])
            predict, player_of = partial(_by_blas, model), player_of[model.column]
        shares = weights / weights.sum()
        return lambda held: np.array([predict(np.where(each[player_of], loan, reference)) @ shares for each in held])

    def by_permutation(self, loans: np.ndarray) -> np.ndarray:
        """At shap's least budget: one order and its reverse."""
        none = np.zeros((1, len(self.bundle.wordings)))
        options = {"max_evals": 2 * none.size + 1, "silent": True}
        return np.vstack(
            [shap.PermutationExplainer(self.worth(loan), none)(none + 1, **options).values for loan in loans]
        )

    def by_kernel(self, loans: np.ndarray, budget: int) -> np.ndarray:
        none, options = np.zeros((1, len(self.bundle.wordings))), {"nsamples": budget, "l1_reg": 0, "silent": True}
        return np.vstack(
            [shap.KernelExplainer(self.worth(loan), none).shap_values(none + 1, **options) for loan in loans]
        )


def _by_blas(model: Mlp, x: np.ndarray) -> np.ndarray:
    for index, layer in enumerate(model.layers):
        x = (np.tanh(x, out=x) if index else x) @ layer[1:]
        x += layer[0]
    return model.intercept + model.spread * x[:, 0]


def _ridges(seed: int) -> dict:
    game = Game.of("axnn", seed)

    def ours(loans: np.ndarray) -> np.ndarray:
        return RidgeExplainer(game.bundle.predictor, game.player_of, game.bundle.reference).contributions(loans)

    with threadpool_limits(1):
        ours(game.loans[:10]), game.by_permutation(game.loans[:1])
        seconds, values = timed(partial(ours, game.loans))
        peer_seconds, theirs = timed(partial(game.by_permutation, game.loans[:_PERMUTED_LOANS]))
    return {
        "ours, rows/s": len(values) / seconds,
        "shap, rows/s": len(theirs) / peer_seconds,
        "ratio": len(values) / seconds * peer_seconds / len(theirs),
        "shap's largest error": np.abs(theirs - values[: len(theirs)]).max(),
    }


def _reasons(values: np.ndarray) -> np.ndarray:
    return np.where(np.sort(-values) < 0, np.argsort(-values), -1)[:, :_TOP]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _ffnn(seed: int) -> dict:
    game = Game.of("ffnn", seed)
    bundle = game.bundle
    loans = game.loans[bundle.is_adverse(expit(bundle.predictor.predict(game.loans)))][:_ENUMERATED_LOANS]
    ranking = Ranking(1, _TOP, np.array([code.inquiries for code in bundle.wordings]))
    explainer = MlpExplainer(bundle.predictor, game.player_of, bundle.reference)
    assert not explainer.is_exact
    explainer.estimates(loans[:1], ranking)
    seconds, (values, errors) = timed(partial(explainer.estimates, loans, ranking))
    explainer.is_exact = True
    with ThreadPoolExecutor() as pool:
        exact = np.vstack(list(pool.map(lambda loan: explainer.estimates(loan[None], ranking)[0], loans)))
    with threadpool_limits(1):
        peer_seconds = _kernel_seconds(game, loans[:_KERNEL_LOANS], exact[:_KERNEL_LOANS], _rms(values - exact))
    return {
        "same top four": np.mean(np.all(_reasons(values) == _reasons(exact), axis=1)),
        "RMS error": _rms(values - exact),
        "RMS standard error": _rms(errors),
        "ours, ms a loan": 1000 * seconds / len(loans),
        "Kernel SHAP, ms a loan": 1000 * peer_seconds,
        "ratio": peer_seconds * len(loans) / seconds,
    }


def _kernel_seconds(game: Game, loans: np.ndarray, exact: np.ndarray, goal: float) -> float:
    """For one loan. The budget doubles until the error is ours, and the cost is then interpolated to that error."""
    points, budget = [], 256
    while not points or points[0][0] > np.log(goal):
        seconds, values = timed(partial(game.by_kernel, loans, budget))
        points.insert(0, np.log([_rms(values - exact), seconds / len(loans)]))
        budget *= 2
    return float(np.exp(np.interp(np.log(goal), *np.transpose(points[:2]))))


def _by_seed(measure: Callable[[int], dict], seeds: list[int]) -> list[dict]:
    rows = [measure(seed) for seed in seeds]
    rows.append(pd.DataFrame(rows).median().to_dict())
    return [{"seed": seed} | row for seed, row in zip([*seeds, "median"], rows, strict=True)]


run_ridges, run_ffnn = partial(_by_seed, _ridges), partial(_by_seed, _ffnn)
