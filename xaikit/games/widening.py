"""Standard errors that stay honest when a few terms make up the variance.

A variance is a sum of squared terms. If they are few, or skewed, the samples that miss a large
term get both a wrong estimate and a small error, and ±1.96 errors cover far less than 95%.
"""

from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.estimate import Estimate

#: A value is *rare* if its variance is less than this many times its largest term.
_RARE = 3


def widened(estimate: Estimate, possible: Array, fraction: float) -> Estimate:
    """Count the largest term twice, which for normal terms is about Student's correction.

    Where some players were seen to matter only rarely, others may have been missed altogether, as
    in Good and Turing's argument. Those borrow the rare players' median term, if it is
    ``possible`` that they matter. A ``fraction`` of the games can miss every rare player, so then
    the median is that of all players. Arrays end in players (or pairs of them) × outputs.
    """
    if not np.any(estimate.largest):
        return estimate
    variance, largest = estimate.stderr**2, estimate.largest + np.zeros(estimate.stderr.shape)
    seen = estimate.stderr > 1e-10 * np.abs(estimate.values).max(axis=-2, keepdims=True)
    rare = seen & (variance < _RARE * largest)
    if variance.shape[-2] > possible.shape[-1]:
        possible = (possible[..., None] & possible[..., None, :]).reshape(*possible.shape[:-1], -1)
    lenders = seen if fraction < 1 else rare
    count = lenders.sum(axis=-2, keepdims=True)
    ranked = np.sort(np.where(lenders, largest, np.inf), axis=-2)
    median = np.where(count, np.take_along_axis(ranked, (count - 1) // 2, axis=-2), 0)
    largest = np.maximum(largest, median * (possible[..., None] & (rare | ~seen)))
    return replace(estimate, stderr=np.sqrt(variance + largest), largest=0.0)
