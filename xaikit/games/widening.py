"""Standard errors that stay honest when a few terms make up the variance.

A variance is a sum of squared terms. If they are few, or skewed, the samples that miss a large
term get both a wrong estimate and a small error, and ±1.96 errors cover far less than 95%.
"""

from dataclasses import replace

import numpy as np

from xaikit.games.estimate import Estimate
from xaikit.games.family import Family

#: A value is *rare* if its variance is less than this many times its largest term.
_RARE = 3


def widened(estimate: Estimate, family: Family) -> Estimate:
    """Count the largest term twice, which for normal terms is about Student's correction.

    Where some players were seen to matter only rarely, others may have been missed altogether, as
    in Good and Turing's argument. Those borrow the rare players' typical term.
    """
    variance, largest = estimate.stderr**2, estimate.largest + np.zeros(estimate.stderr.shape)
    seen = estimate.stderr > 1e-10 * np.abs(estimate.values).max(axis=0)
    rare = seen & (variance < _RARE * largest)
    possible = family.can_matter
    if len(variance) > len(possible):  # pairs of players
        possible = np.outer(possible, possible).ravel()
    for k in np.flatnonzero(rare.any(axis=0)):
        few = possible & (rare[:, k] | ~seen[:, k])
        typical = np.quantile(largest[rare[:, k], k], 0.25)
        largest[few, k] = np.maximum(largest[few, k], typical)
    return replace(estimate, stderr=np.sqrt(variance + largest), largest=0.0)
