"""Solve Newton's step under a lasso penalty and sign constraints."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel

_SWEEPS_A_ROUND, _MOST_ROUNDS = 20, 200


def minimise(
    hessian: NDArray[np.float64],
    target: NDArray[np.float64],
    lasso: NDArray[np.float64],
    signs: NDArray[np.int64],
    start: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The x that minimises x.H.x / 2 - target.x + sum(lasso |x|), with signs * x >= 0. H is positive definite.

    Coordinate descent finds which coefficients are not zero, but crawls on correlated terms. So each round
    also moves towards the exact solution for those coefficients, as far as their signs hold.
    """
    x, has_kink = start.copy(), (lasso > 0) | (signs != 0)
    if not has_kink.any():
        return np.asarray(np.linalg.solve(hessian, target), np.float64)
    for _ in range(_MOST_ROUNDS):
        _descend(hessian, target, lasso, signs, x, _SWEEPS_A_ROUND)
        free = np.flatnonzero((x != 0) | ~has_kink)
        exact = np.linalg.solve(hessian[np.ix_(free, free)], (target - lasso * np.sign(x))[free])
        crossing = has_kink[free] & (exact * x[free] < 0)
        if crossing.any():
            reach = x[free][crossing] / (x[free] - exact)[crossing]
            x[free] += reach.min() * (exact - x[free])
            x[free[crossing][reach.argmin()]] = 0
            continue
        x[free] = exact
        pull = np.delete(target - hessian @ x, free)
        pull = np.where(np.delete(signs, free) * pull < 0, 0, np.abs(pull))
        if np.all(pull <= np.delete(lasso, free) + 1e-9 * np.abs(target).max()):
            break
    return x


@kernel
def _descend(
    hessian: NDArray[np.float64],
    target: NDArray[np.float64],
    lasso: NDArray[np.float64],
    signs: NDArray[np.int64],
    x: NDArray[np.float64],
    sweeps: int,
) -> None:
    pull = target.copy()
    for index in range(len(x)):
        for other in range(len(x)):
            pull[other] -= hessian[index, other] * x[index]
    for _ in range(sweeps):
        for index in range(len(x)):
            alone = pull[index] + hessian[index, index] * x[index]
            best = np.sign(alone) * max(0.0, abs(alone) - lasso[index]) / hessian[index, index]
            step = (0.0 if signs[index] * best < 0 else best) - x[index]
            if step != 0.0:
                x[index] += step
                for other in range(len(x)):
                    pull[other] -= hessian[index, other] * step
