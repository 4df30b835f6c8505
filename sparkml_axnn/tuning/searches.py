"""What to try next. A search keeps no state but the trials, so it can resume from those alone."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.config import Config
from sparkml_axnn.config.space import Space
from sparkml_axnn.tuning import adaptive
from sparkml_axnn.tuning.designs import design
from sparkml_axnn.tuning.hyperband import Hyperband
from sparkml_axnn.tuning.trials import Trial

Trials = Mapping[int, Trial]  # by number
_TRIALS, _OPENING_TRIALS = 40, 10


class Search(NamedTuple):
    size: int
    # From the trials that have ended and those still running. None means that nothing can start yet.
    propose: Callable[[Trials, Trials], Trial | None]


def new_search(config: Config, space: Space) -> Search:
    tuning, seed = config.tuning, config.seed
    if tuning.method == "hyperband":
        brackets = Hyperband(space, tuning.budgets(config.model), tuning.eta, tuning.trials, seed)
        return Search(brackets.size, brackets.propose)
    size, suggest = tuning.trials or _TRIALS, adaptive.SAMPLERS.get(tuning.method)
    points: NDArray[np.float64] = (
        design("sobol", space, min(_OPENING_TRIALS, max(2, size // 3)), seed)
        if suggest
        else design(tuning.method, space, size, seed, maximin=tuning.maximin)
    )
    size = size if suggest else len(points)

    def propose(ended: Trials, running: Trials) -> Trial | None:
        number = next((own for own in range(size) if own not in ended and own not in running), None)
        if number is None:
            return None
        if suggest is None or number < len(points):
            return Trial(number, points[number].tolist())
        if sum(trial.loss is not None for trial in ended.values()) < 2:  # There is nothing to learn from yet.
            return Trial(number, design("sobol", space, size, seed)[number].tolist())
        return Trial(number, suggest(space, list(ended.values()), list(running.values()), seed + number))

    return Search(size, propose)
