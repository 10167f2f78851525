"""Binned accumulated local effects of a number, a category and a pair of numbers.

D. Apley and J. Zhu (2020), "Visualizing the effects of predictor variables in black box
supervised learning models". Each function says how to move the rows, and how their predictions
become an effect: replicates × points × outputs.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.overall.bins import bin_of, cell_of, level_of
from xaikit.overall.moves import Moves, Source
from xaikit.overall.strata import MIN_ROWS
from xaikit.overall.terms import Term


def numeric_effect(source: Source, j: int, edges: Array) -> Moves | Array:
    """Add up, bin by bin, the mean change as a bin's rows cross from one edge to the other."""
    if len(edges) == 1:
        return source.flat(1, 0.0)
    x = source.column(j)
    strata = source.strata(bin_of(x, edges), len(edges) - 1)
    if not strata.weights.any():
        return source.flat(len(edges), np.nan)
    if len(empty := np.flatnonzero(strata.weights == 0)):  # the nearest rows cross an empty bin
        nearest = _nearest_rows(x, _between(edges, 0)[empty])
        positions = source.rows.positions[nearest.ravel()]
        strata = strata.with_stand_ins(positions, empty.repeat(nearest.shape[1]))

    def effect(lower: Array, upper: Array) -> Array:
        found = _accumulate(strata.means(upper - lower), 1)
        return np.asarray(found - _mean(_between(found, 1), strata.weights))

    return Moves(strata, (j,), [[edges[strata.cells]], [edges[strata.cells + 1]]], effect)


def categorical_effect(source: Source, j: int, levels: Array) -> Moves | Array:
    """The step between neighbouring levels is the mean change over the rows of both."""
    strata = source.strata(level_of(source.column(j), levels), len(levels))
    if not strata.weights.any():
        return source.flat(len(levels), np.nan)
    # A level without rows has no effect, and is stepped over.
    seen = np.flatnonzero(strata.weights)
    at, weights = np.searchsorted(seen, strata.cells), strata.weights[seen, None]

    def effect(below: Array, own: Array, above: Array) -> Array:
        rises = weights[:-1] * strata.means(above - own)[:, seen[:-1]]
        falls = weights[1:] * strata.means(own - below)[:, seen[1:]]
        found = _accumulate((rises + falls) / (weights[:-1] + weights[1:]), 1)
        by_level = source.flat(len(levels), np.nan).repeat(len(found), axis=0)
        by_level[:, seen] = found - _mean(found, strata.weights[seen])
        return by_level

    lower, upper = (levels[seen.take(at + step, mode="clip")] for step in (-1, 1))
    return Moves(strata, (j,), [[lower], None, [upper]], effect)


def pair_effect(source: Source, pair: Term, edges: list[Array]) -> Moves | Array:
    """The second-order effect: what two numbers do together, beyond their own effects."""
    shape = [len(axis) - 1 for axis in edges]
    n_points = len(edges[0]) * len(edges[1])
    if 0 in shape:
        return source.flat(n_points, 0.0)
    bins = [bin_of(source.column(j), axis) for j, axis in zip(pair, edges, strict=True)]
    strata = source.strata(cell_of(bins, shape), shape[0] * shape[1])
    if not strata.weights.any():
        return source.flat(n_points, np.nan)
    k, m = np.divmod(strata.cells, shape[1])
    corners = [[edges[0][k + a], edges[1][m + b]] for a in (0, 1) for b in (0, 1)]
    weights = strata.weights.reshape(shape)

    def effect(f00: Array, f01: Array, f10: Array, f11: Array) -> Array:
        twists = strata.means((f11 - f10) - (f01 - f00))[:, _nearest_filled(edges, strata.weights)]
        found = _accumulate(_accumulate(twists.reshape(len(twists), *shape, -1), 1), 2)
        first, second = _main_effect(found, weights), _main_effect(found.swapaxes(1, 2), weights.T)
        found = found - first[:, :, None] - second[:, None]
        middles = _between(_between(found, 1), 2).reshape(len(found), weights.size, -1)
        return np.asarray(found.reshape(len(found), n_points, -1) - _mean(middles, strata.weights))

    return Moves(strata, pair, corners, effect)


def _nearest_rows(x: Array, points: Array) -> Array:
    """Points × a few rows: those whose finite ``x`` is nearest to each point."""
    rows = np.flatnonzero(np.isfinite(x))
    rows = rows[np.argsort(x[rows], kind="stable")]
    width = min(2 * MIN_ROWS, len(rows))
    first = (x[rows].searchsorted(points) - MIN_ROWS).clip(0, len(rows) - width)
    around = rows[first[:, None] + np.arange(width)]
    order = np.argsort(np.abs(x[around] - points[:, None]), kind="stable")
    return np.take_along_axis(around, order[:, :MIN_ROWS], axis=1)


def _main_effect(surface: Array, weights: Array) -> Array:
    """The accumulated effect that a surface has along its first feature."""
    steps = _between(np.diff(surface, axis=1), 2)
    weights = np.where(weights.any(axis=1, keepdims=True), weights, weights.sum(axis=0))
    shares = weights / weights.sum(axis=1, keepdims=True)
    return _accumulate(np.einsum("rkmo,km->rko", steps, shares), 1)


def _nearest_filled(edges: list[Array], weights: Array) -> Array:
    """For each cell, itself or else the nearest that has rows, with both ranges scaled to one."""
    from scipy.spatial import KDTree

    middles = [_between(axis, 0) / np.ptp(axis) for axis in edges]
    centres = np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1).reshape(-1, 2)
    nearest, filled = np.arange(len(weights)), np.flatnonzero(weights)
    nearest[weights == 0] = filled[KDTree(centres[filled]).query(centres[weights == 0])[1]]
    return nearest


def _accumulate(steps: Array, axis: int) -> Array:
    """Running totals that start from zero."""
    steps = steps.swapaxes(0, axis)
    totals = np.zeros((len(steps) + 1, *steps.shape[1:]))
    steps.cumsum(axis=0, out=totals[1:])
    return totals.swapaxes(0, axis)


def _between(points: Array, axis: int) -> Array:
    halves = points.swapaxes(0, axis) / 2
    return np.asarray(halves[:-1] + halves[1:]).swapaxes(0, axis)


def _mean(effect: Array, weights: Array) -> Array:
    return np.asarray(weights / weights.sum() @ effect)[:, None]
