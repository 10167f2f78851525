"""An order for a category's levels in which neighbours have similar rows.

D. Apley and J. Zhu (2020), "Visualizing the effects of predictor variables in black box
supervised learning models", appendix E.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from xaikit.core.checks import Array
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.overall.bins import Ordered, level_of
from xaikit.overall.sampling import Sample

#: A category with more levels than this keeps their own order.
MAX_LEVELS = 200
N_QUANTILES = 100
#: More rows than this would hardly change the order.
MAX_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class _Binned:
    """A column as small whole numbers. The last one stands for missing."""

    bins: Array
    n_bins: int
    categorical: bool


def similar_orders(data: Table, rows: Sample, levels: dict[int, Array]) -> dict[int, Array]:
    """For each of these categories, its ``levels`` along the first axis of a classical scaling.

    The distance between two levels adds up, over the other features, how differently their rows
    are distributed: the Kolmogorov-Smirnov distance for a number, total variation for a category.
    """
    levels = {j: codes for j, codes in levels.items() if 2 < len(codes) <= MAX_LEVELS}
    if not levels:
        return {}
    rows = rows.draw(MAX_ROWS, generator(0))
    own = {j: level_of(rows.column(data, j), codes) + 1 for j, codes in levels.items()}
    distances = {j: np.zeros((len(codes), len(codes))) for j, codes in levels.items()}
    for other, column in enumerate(data.schema.columns):
        binned = _binned(rows.column(data, other), column.categorical, rows.weights)
        for j in levels.keys() - {other}:
            distances[j] += _distances(own[j], len(levels[j]), binned, rows.weights)
    return {j: codes[_seriate(distances[j])] for j, codes in levels.items()}


def _binned(codes: Array, categorical: bool, weights: Array) -> _Binned:
    known = ~np.isnan(codes)
    if categorical or not known.any():
        whole = codes[known].astype(np.intp)
        ranks = np.argsort(np.argsort(-np.bincount(whole), kind="stable"))
        bins, n_bins = np.minimum(ranks, MAX_LEVELS)[whole], min(len(ranks), MAX_LEVELS + 1)
    else:
        points = np.unique(Ordered.of(codes, weights).quantiles(np.linspace(0, 1, N_QUANTILES)))
        bins, n_bins = np.searchsorted(points[:-1], codes[known]), len(points)
    everything = np.full(len(codes), n_bins)
    everything[known] = bins
    return _Binned(everything, n_bins + 1, categorical)


def _distances(level: Array, n_levels: int, other: _Binned, weights: Array) -> Array:
    cells = level * other.n_bins + other.bins
    table = np.bincount(cells, weights, (n_levels + 1) * other.n_bins).reshape(-1, other.n_bins)[1:]
    if not other.categorical:
        table = table[:, :-1]
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    if other.categorical:
        return np.asarray(cdist(shares, shares, "cityblock") / 2)
    cumulative = shares.cumsum(axis=1)
    return np.asarray(cdist(cumulative, cumulative, "chebyshev"))


def _seriate(distances: Array) -> Array:
    squares = distances**2
    inner = squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares - squares.mean()
    axis = np.linalg.eigh(inner)[1][:, -1].round(10) * distances.any()
    # An eigenvector's sign is arbitrary, so fix it: the first level precedes the last.
    return np.argsort(axis if axis[0] <= axis[-1] else -axis, kind="stable")
