"""Samplers that learn from the trials so far. A failed trial counts as the worst, so that they steer away from it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from sparkml_axnn.config.space import Space
from sparkml_axnn.tuning.trials import Trial

_CANDIDATES, _REDRAWS = 2000, 10


def _losses(ended: Sequence[Trial]) -> NDArray[np.float64]:
    losses = np.array([trial.loss for trial in ended], np.float64)
    return np.where(np.isnan(losses), np.nanmax(losses), losses)


def tpe(space: Space, ended: Sequence[Trial], running: Sequence[Trial], seed: int) -> list[float]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    kinds = optuna.distributions
    ranges: dict[str, Any] = {
        own.name: kinds.FloatDistribution(0, 1) if own.span else kinds.CategoricalDistribution(own.grid())
        for own in space.dimensions
    }
    losses, tried = _losses(ended), [space.values(trial.point) for trial in (*ended, *running)]
    with warnings.catch_warnings(action="ignore"):  # of features that Optuna calls experimental
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=0, multivariate=True, seed=seed)
        )
        # A running trial counts as the worst too, so that those beside it try something else.
        for values, loss in zip(tried, [*losses, *[losses.max()] * len(running)], strict=True):
            point = {own.name: min(max(own.position(values[own.name]), 0), 1) for own in space.dimensions}
            study.add_trial(optuna.trial.create_trial(params=point, distributions=ranges, value=float(loss)))
        for _ in range(_REDRAWS):
            drawn = study.ask(ranges)
            suggestion = [float(drawn.params[name]) for name in ranges]
            if space.values(suggestion) not in tried:
                break
    return suggestion


def _fitted_process(space: Space, ended: Sequence[Trial]) -> Any:
    """Of the trials' losses, under a Matérn kernel with a length for each setting."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    losses, known = _losses(ended), _inputs(space, np.array([trial.point for trial in ended]))
    # A few very bad trials would otherwise set the scale, and hide the differences among the good ones.
    losses = np.log(losses - losses.min() + ((np.median(losses) - losses.min()) or np.ptp(losses) or 1))
    kernel = kernels.ConstantKernel(1, (0.1, 10)) * kernels.Matern(np.ones(known.shape[1]), (0.1, 20), nu=2.5)
    process = GaussianProcessRegressor(kernel + kernels.WhiteKernel(0.01, (1e-5, 1)))
    with warnings.catch_warnings(action="ignore"):  # of lengths at their bounds, as those of idle settings should be
        return process.fit(known, (losses - losses.mean()) / (losses.std() or 1))


def expected_losses(space: Space, ended: Sequence[Trial], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """On a scale that serves only to rank the points."""
    return np.asarray(_fitted_process(space, ended).predict(_inputs(space, points)))


def gaussian_process(space: Space, ended: Sequence[Trial], running: Sequence[Trial], seed: int) -> list[float]:
    """The candidate with the largest expected improvement."""
    random, process = np.random.default_rng(seed), _fitted_process(space, ended)
    points = np.array([trial.point for trial in (*ended, *running)])
    known, losses = _inputs(space, points), process.y_train_
    expected, kernel = process.predict(known), process.kernel_
    # A running trial is believed to turn out as expected, which leaves little to gain beside it.
    process.set_params(kernel=kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
    process.fit(known, np.append(losses, expected[len(ended) :]))
    near_best = points[random.choice(np.argsort(losses)[:3], _CANDIDATES)]
    near_best = (near_best + random.normal(0, 0.1, near_best.shape)).clip(0, 1)
    candidates = np.vstack([random.random(near_best.shape), near_best])
    inputs = _inputs(space, candidates)
    with warnings.catch_warnings(action="ignore"):  # of variances that rounding takes below zero
        mean, spread = process.predict(inputs, return_std=True)
    gap, spread = expected.min() - mean, np.maximum(spread, 1e-9)
    improvement = gap * norm.cdf(gap / spread) + spread * norm.pdf(gap / spread)
    improvement[np.any([(inputs == own).all(axis=1) for own in known], axis=0)] = -1
    return list(map(float, candidates[improvement.argmax()]))


def _inputs(space: Space, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Positions moved to their values' own; a list of words or shapes has no order, and becomes dummies."""
    columns = []
    for dimension, positions in zip(space.dimensions, points.T, strict=True):
        snapped = np.array([dimension.position(dimension.at(own)) for own in positions.tolist()])
        is_ordered = all(isinstance(choice, int | float) for choice in dimension.choices)
        columns += [snapped] if is_ordered else [snapped == own for own in dimension.grid()]
    return np.array(columns, np.float64).T


SAMPLERS: dict[str, Callable[[Space, Sequence[Trial], Sequence[Trial], int], list[float]]] = {
    "tpe": tpe,
    "gp": gaussian_process,
}
