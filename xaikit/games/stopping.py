"""Run an estimator in stages and pool them: to stop at a tolerance, and to bound its memory."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array, check_scale
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.widening import widened

Estimator = Callable[[Family, Sampling, np.random.Generator], Estimate]
#: Coalitions per player in the first run: fewer give a standard error too rough to stop on.
FIRST_RUN = 100
#: A run keeps what it plays, so it is held to about this many coalitions, and worths.
MAX_RUN, MAX_WORTHS = 2**21, 2**24
_GROWTH = 4


def in_stages(
    estimator: Estimator,
    family: Family,
    sampling: Sampling,
    rng: np.random.Generator,
    first: int | None = None,
    most: int = MAX_RUN,
) -> Estimate:
    """``first`` is the budget of the first run towards a tolerance, and ``most`` that of any."""
    check_scale(family.empty, family.full)
    most = max(min(most, MAX_WORTHS // family.n_outputs), 2 * FIRST_RUN * family.n_players)
    budget = most if sampling.tolerance is None else first or FIRST_RUN * family.n_players
    left, so_far = sampling.budget, None
    while True:
        budget = min(budget, most)
        if left < min(3 * budget, 2 * most):  # the last run is the best: keep it large
            budget = left
        estimate = estimator(family, replace(sampling, budget=budget), rng)
        estimate = widened(estimate, family.can_matter, family.fraction)
        if so_far is None:
            so_far = estimate
        elif sampling.tolerance is None:
            so_far = _pooled(so_far, estimate, 1 - budget / (sampling.budget - left + budget))
        else:
            so_far = _pooled(so_far, estimate, _by_precision(so_far, estimate))
        left -= budget
        if not left or sampling.reached(so_far.stderr) or not _removable(so_far).any():
            return so_far
        if sampling.tolerance is not None:
            shortfall = min(float(so_far.stderr.max()) / sampling.tolerance, _GROWTH) ** 2
            budget = int(budget * np.clip(1.2 * shortfall, 1.5, _GROWTH))


def _removable(estimate: Estimate) -> Array:
    """The variance that more sampling would shrink."""
    variance: Array = np.maximum(estimate.stderr**2 - estimate.lasting, 0)
    return variance


def _by_precision(a: Estimate, b: Estimate) -> Array:
    """The weight of ``a``. One weight for all players keeps their sum."""
    first, second = _removable(a).sum(axis=0), _removable(b).sum(axis=0)
    share: Array = np.divide(second, first + second, out=np.zeros(first.shape), where=second > 0)
    return share


def _pooled(a: Estimate, b: Estimate, share: Array | float) -> Estimate:
    """Two independent runs, of which ``a`` gets this share."""
    lasting = share * a.lasting + (1 - share) * b.lasting
    variance = share**2 * _removable(a) + (1 - share) ** 2 * _removable(b) + lasting
    values = share * a.values + (1 - share) * b.values
    return Estimate(values, np.sqrt(variance), n_games=b.n_games, lasting=lasting)
