"""Permutation importance: how much worse the model does once a feature is shuffled across the rows.

The rows are first put in a random order across all partitions. Each batch is then a fair sample, and rows take their
new values from others of their batch, drawn in proportion to weight. Correlated features cover for each other:
shuffle them together, by code.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.config.diagnostics import MAX_REPEATS
from sparkml_axnn.diagnostics.portfolio import Portfolio
from sparkml_axnn.diagnostics.response import Response, naming, players, recorded
from sparkml_axnn.errors import InputError, check_choice, check_count
from sparkml_axnn.examples.encoded import Examples
from sparkml_axnn.examples.histogram import area_under_curve
from sparkml_axnn.examples.sampling import sample_examples
from sparkml_axnn.features.bins import bins_of, parting_edges

_AUC_BINS = 2048


def permutation_importance(
    portfolio: Portfolio,
    response: Response,
    names: Sequence[str] | None,
    by: str,
    repeats: int,
    metric: str | None,
    seed: int,
) -> pd.DataFrame:
    bundle = portfolio.bundle
    metrics = ("auc", "log_loss", "mse") if bundle.config.data.task == "binary" else ("mse",)
    check_choice("metric", metric := metric or metrics[0], metrics)
    check_count("repeats", repeats, 1, MAX_REPEATS)
    names, player_of = players(bundle, by, names)
    edges = np.empty(0)
    if metric == "auc":
        sample = sample_examples(portfolio.examples, 2 * _AUC_BINS, 0)
        edges = parting_edges(response.predict(sample.matrix), sample.weight, _AUC_BINS)
    sums, weight = portfolio.shuffled(seed).fold(_Shuffles(response, player_of, repeats, metric, edges, seed))
    if metric == "auc" and not sums[0, 0].sum(axis=0).all():
        raise InputError("The data has only one outcome, so it has no AUC. Use other rows, or the metric `log_loss`.")
    figures = area_under_curve(sums) if metric == "auc" else sums / weight
    losses = (figures[:, 1:] - figures[:, :1]) * (-1 if metric == "auc" else 1) + 0.0  # (repeat, player)
    importance = losses.mean(axis=0)
    table = naming(bundle, by, names).assign(
        importance=importance,
        std=losses.std(axis=0, ddof=1) if repeats > 1 else np.nan,
        share=importance.clip(0) / (importance.clip(0).sum() or 1),
    )
    table = table.sort_values("importance", ascending=False, kind="stable")
    scale = "fall in auc" if metric == "auc" else f"rise in {metric}"
    return recorded(table, scale, portfolio.n_rows, response.swap_method, baseline=figures[0, 0], repeats=repeats)


@dataclass(frozen=True)
class _Shuffles:
    response: Response
    player_of: NDArray[np.int32]
    repeats: int
    metric: str
    edges: NDArray[np.float64]
    seed: int

    def __call__(self, examples: Examples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        random, at_most = np.random.default_rng([self.seed, *examples.key[:4].tolist()]), np.cumsum(examples.weight)
        sums, size = [], len(at_most)
        for _ in range(self.repeats):  # Evenly spaced draws give each row once, where the weights are equal.
            donors = np.searchsorted(at_most[:-1], (np.arange(size) + random.random()) / size * at_most[-1])
            other = random.permutation(donors)
            sums.append(self._sums(self.response.swapped(examples.matrix, other, self.player_of), examples))
        return np.array(sums), at_most[-1:]

    def _sums(self, margins: NDArray[np.float64], examples: Examples) -> NDArray[np.float64]:
        bundle, label, weight = self.response.bundle, examples.label, examples.weight
        if self.metric == "auc":
            is_bad, size = label.astype(np.uint32), 2 * (len(self.edges) + 1)
            counts = [np.bincount(2 * bins_of(own, self.edges) + is_bad, weight, size) for own in margins]
            return np.reshape(counts, (len(margins), -1, 2))
        losses = (
            bundle.log_loss(margins, label) if self.metric == "log_loss" else (bundle.to_score(margins) - label) ** 2
        )
        return np.asarray((losses * weight).sum(axis=1))
