"""Stop any estimator at a tolerance, by running it with growing budgets and pooling the runs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.widening import widened

Estimator = Callable[[Family, Sampling, np.random.Generator], Estimate]
#: Coalitions per player in the first run: fewer give a standard error too rough to stop on.
FIRST_RUN = 100
_GROWTH = 4


def in_stages(
    estimator: Estimator,
    family: Family,
    sampling: Sampling,
    rng: np.random.Generator,
    first: int | None = None,
) -> Estimate:
    if sampling.tolerance is None:
        return widened(estimator(family, sampling, rng), family)
    left, budget, so_far = sampling.budget, first or FIRST_RUN * family.n_players, None
    while True:
        budget = left if left < 3 * budget else budget  # the last run is the best: keep it large
        estimate = widened(estimator(family, replace(sampling, budget=budget), rng), family)
        so_far = estimate if so_far is None else _pooled(so_far, estimate)
        left -= budget
        if not left or sampling.reached(so_far.stderr):
            return so_far
        shortfall = min(float(so_far.stderr.max()) / sampling.tolerance, _GROWTH) ** 2
        budget = min(left, int(budget * np.clip(1.2 * shortfall, 1.5, _GROWTH)))


def _pooled(a: Estimate, b: Estimate) -> Estimate:
    """Two independent runs, weighted by precision. One weight for all players keeps the sum."""
    first, second = (np.maximum(e.stderr**2 - e.lasting, 0) for e in (a, b))
    total = first.sum(axis=0) + second.sum(axis=0)
    share = np.divide(second.sum(axis=0), total, out=np.zeros(total.shape), where=total > 0)
    lasting = share * a.lasting + (1 - share) * b.lasting
    variance = share**2 * first + (1 - share) ** 2 * second + lasting
    values = share * a.values + (1 - share) * b.values
    return Estimate(values, np.sqrt(variance), n_games=b.n_games, lasting=lasting)
