"""Pick each loan's principal reasons."""

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import kernel

NO_REASON = -1


@kernel
def rank_reasons(
    contributions: NDArray[np.float64],
    sign: int,
    top: int,
    is_inquiries: NDArray[np.bool_],
    noise: float,
    code_order: NDArray[np.int64],
    reasons: NDArray[np.int32],
) -> None:
    """Fill `reasons[slot, row]`, which starts as NO_REASON, from `contributions[code, row]`.

    A contribution counts where `sign` times it is above `noise`. Those within `noise` of each other
    are tied, and go in `code_order`. Slot `top`, if there is one, takes an inquiries code that missed the top.
    """
    harm = np.empty(len(reasons))
    for row in range(contributions.shape[1]):
        filled, bar = 0, noise
        for code in code_order:
            value = sign * contributions[code, row]
            if value <= bar:
                continue
            slot = filled
            while slot > 0 and value > harm[slot - 1] + noise:
                if slot < top:
                    harm[slot], reasons[slot, row] = harm[slot - 1], reasons[slot - 1, row]
                slot -= 1
            if slot < top:
                harm[slot], reasons[slot, row] = value, code
                filled = min(filled + 1, top)
                bar = harm[top - 1] + noise if filled == top else noise
        if len(reasons) > top:
            harm[top] = 0.0
            for code in code_order:
                value = sign * contributions[code, row]
                if is_inquiries[code] and value > harm[top] + noise:
                    listed = False
                    for slot in range(top):
                        listed |= reasons[slot, row] == code
                    if not listed:
                        harm[top], reasons[top, row] = value, code
