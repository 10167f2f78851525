"""Where a column's values lie: quantiles, bins, levels and nearest grid points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import Column


@dataclass(frozen=True, eq=False)
class Ordered:
    """A column's known values in order. A weight acts as repeating the value."""

    values: Array
    #: The weight of the values up to and including each.
    running: Array

    @classmethod
    def of(cls, codes: Array, weights: Array) -> Ordered:
        if weights.min() == weights.max():
            values, running = np.sort(codes), np.arange(1.0, len(codes) + 1)
        else:
            order = np.argsort(codes)
            values, running = codes[order], weights[order].cumsum()
        n_known = values.searchsorted(np.nan)
        return cls(values[:n_known], running[:n_known])

    def finite(self) -> Ordered:
        low, high = self.values.searchsorted(-np.inf, "right"), self.values.searchsorted(np.inf)
        running = self.running[low:high]
        return Ordered(self.values[low:high], running - self.running[low - 1] if low else running)

    def quantiles(self, shares: Array) -> Array:
        """The least values with these shares of the weight at or below them."""
        return np.asarray(self.values[self.running.searchsorted(shares * self.running[-1])])

    def median(self) -> float:
        half = self.running[-1] / 2
        low, high = self.running.searchsorted(half), self.running.searchsorted(half, "right")
        return float(self.values[low] / 2 + self.values[high] / 2)


def bin_edges(column: Column, ordered: Ordered, size: int, spacing: str) -> Array:
    """``size`` edges from the least finite value to the greatest; some may repeat."""
    ordered = ordered.finite()
    if not len(ordered.values):
        return np.array([np.nan])
    if spacing == "quantile":
        return ordered.quantiles(np.linspace(0, 1, size))
    ends = ordered.values[[0, -1]]
    edges = column.snap(np.linspace(ends[0], ends[1], size))
    edges[[0, -1]] = ends
    return edges


def bin_of(codes: Array, edges: Array) -> Array:
    """Each value's bin, or −1 outside them. Bins are closed on the right; the first is closed."""
    if len(edges) < 32 and len(codes) > 4096:  # then counting beats a binary search
        bins: Array = np.zeros(len(codes), np.int8)
        for edge in edges[1:-1]:
            bins += codes > edge
    else:
        bins = edges[1:-1].searchsorted(codes)
    return np.where((codes >= edges[0]) & (codes <= edges[-1]), bins, -1).astype(np.intp)


def level_of(codes: Array, levels: Array) -> Array:
    """Each value's first position among ``levels``, or −1. Missing equals missing."""
    order = np.argsort(levels, kind="stable")
    at = order.take(levels[order].searchsorted(codes), mode="clip")
    found = levels[at]
    return np.where((found == codes) | (np.isnan(found) & np.isnan(codes)), at, -1)


def nearest_point(column: Column, codes: Array, grid: Array) -> Array:
    """The position of the grid point nearest to each value, or −1 if there is none."""
    gaps = np.flatnonzero(np.isnan(grid))
    if column.categorical or len(gaps) == len(grid):
        return level_of(codes, grid)
    order = np.argsort(grid, kind="stable")[: len(grid) - len(gaps)]
    halves = grid[order] / 2
    at: Array = order[(halves[:-1] + halves[1:]).searchsorted(codes)]
    at[np.isnan(codes)] = gaps[0] if len(gaps) else -1
    return at


def cell_of(positions: list[Array], sizes: list[int]) -> Array:
    """One index for a position along each feature of a term; −1 if either is."""
    if len(sizes) == 1:
        return positions[0]
    first, second = positions
    return np.where((first < 0) | (second < 0), -1, first * sizes[1] + second)
