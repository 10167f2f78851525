"""A small weighted background that stands in for a large one."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.local.background import Background
from xaikit.local.gower import Gower

#: Clusters are found on at most this many rows (or five per cluster), and weighted on all.
MAX_ROWS = 3000
MAX_CLUSTERS = 2000
_ROUNDS = 20


def summarize(ex: Explainer, k: int = 50, *, random_state: Any = None) -> Background:
    """Up to ``k`` real rows of the data, each weighted by the share of the data nearest to it.

    This is k-means for mixed data: k-medoids under Gower's distance. A centre is a row of the
    data, so it has no fractional categories or impossible combinations. Shapley values against a
    summary are exact for that summary; their standard errors do not cover its gap to the data,
    as they do for a random sample (``background=100``).

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0, 1, 2, 50], "kind": ["a", "a", "a", "b"]})
    >>> summary = xk.summarize(xk.Explainer(lambda d: d.u, X), 2, random_state=0)
    >>> summary.rows.u.tolist(), summary.weights.tolist()
    ([1, 50], [0.75, 0.25])
    """
    data, rng = Evaluator(ex).ex.data, generator(resolve_seed(random_state), 0)
    if check_count("k", k) > MAX_CLUSTERS:
        raise ValueError(
            f"A summary has at most {MAX_CLUSTERS:,} rows. Pass background={k} to sample."
        )
    weights = np.ones(len(data)) if ex.sample_weight is None else ex.sample_weight
    some, size = np.flatnonzero(weights), max(MAX_ROWS, 5 * k)
    if len(some) > size:
        some = np.sort(rng.choice(some, size, replace=False))
    span = np.vstack([np.fmin.reduce(data.values), np.fmax.reduce(data.values)])
    distances = _distances(Gower.of(data.schema, data.values[some]), data.values[some], span)
    np.fill_diagonal(distances, 0)
    centres = np.sort(some[_medoids(distances, weights[some], int(k), rng)])

    gower, shares = Gower.of(data.schema, data.values[centres]), np.zeros(len(centres))
    for part in batches(len(data), gower.queries_per_batch):
        nearest = _distances(gower, data.values[part], span).argmin(axis=1)
        shares += np.bincount(nearest, weights[part], len(centres))
    return Background(data.take(centres[shares > 0]).to_frame(), shares[shares > 0] / shares.sum())


def _distances(gower: Gower, rows: Array, span: Array) -> Array:
    """Rows with nothing to compare count as far apart."""
    return np.nan_to_num(gower.distances(rows, span), copy=False, nan=1.0)


def _medoids(distances: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """Seed as k-means++ does; then assign rows and move centres in turn until nothing moves."""
    centres: list[int] = []
    gaps = np.ones(len(weights))
    while len(centres) < k and gaps.any():
        odds = weights * gaps**2
        centres.append(rng.choice(len(odds), p=odds / odds.sum()))
        gaps = np.minimum(gaps, distances[centres[-1]])
    for _ in range(_ROUNDS):
        nearest = distances[centres].argmin(axis=0)
        clusters = (np.flatnonzero(nearest == c) for c in np.unique(nearest))
        moved = [at[(distances[np.ix_(at, at)] @ weights[at]).argmin()] for at in clusters]
        if moved == centres:
            break
        centres = moved
    return np.array(centres)
