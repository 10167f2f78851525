"""Compiled search for a regression tree's best split.

Each column's rows are sorted once. A node is a stretch of those orders, and splitting it keeps both
halves sorted, so a level of the tree takes one pass over the table.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel

#: A split must remove this share of a node's sum of squares, and beat an earlier one by _MARGIN.
_LEAST_GAIN, _MARGIN = 1e-10, 1 + 1e-9


@kernel
def moments(rows: Array, y: Array, weights: Array, sums: Array) -> tuple[float, float, float]:
    """The rows' weight, mean and variance. ``sums`` gets each one's weighted gap to the mean."""
    total = mean = squares = 0.0
    for row in rows:  # from the first row's value, so that equal values give no variance at all
        total += weights[row]
        mean += weights[row] * (y[row] - y[rows[0]])
    mean = y[rows[0]] + mean / total
    for row in rows:
        sums[row] = weights[row] * (y[row] - mean)
        squares += sums[row] * (y[row] - mean)
    return total, mean, squares / total


@kernel
def best_split(
    values: Array,
    categorical: Array,
    orders: Array,
    node: tuple[int, int, float, float],
    weights: Array,
    sums: Array,
    min_leaf: int,
    left: Array,
) -> int:
    """The column that splits best, or −1; ``left`` then marks the rows that go left.

    ``values`` and ``orders`` are columns × rows, with missing values sorted last. ``node`` is its
    start and stop in the orders, its weight and its variance.
    """
    start, stop, total, variance = node
    best, column = _LEAST_GAIN * variance, -1
    for j in range(len(orders)):
        x, rows = values[j], orders[j, start:stop]
        n_missing = 0
        if categorical[j]:
            rows = _by_mean(x, rows, weights, sums, best * total)
        else:
            while n_missing < len(rows) and np.isnan(x[rows[len(rows) - 1 - n_missing]]):
                n_missing += 1
        for side in range(1 + (n_missing > 0)):  # missing numbers go right, and then left
            known = len(rows) - side * n_missing
            gain, cut = _best_cut(x, rows, known, weights, sums, total, min_leaf, best * _MARGIN)
            if cut:
                best, column = gain, j
                for i in range(len(rows)):
                    left[rows[i]] = i < cut or i >= known
    return column


@kernel
def _best_cut(
    x: Array,
    rows: Array,
    n: int,
    weights: Array,
    sums: Array,
    total: float,
    min_leaf: int,
    best: float,
) -> tuple[float, int]:
    """The fall in variance above ``best``, and how many of the first ``n`` rows go left for it.

    The rows after those go left in any case.
    """
    weight = gap = 0.0
    for row in rows[n:]:
        weight, gap = weight + weights[row], gap + sums[row]
    cut = 0
    for i in range(n - min_leaf):
        weight, gap = weight + weights[rows[i]], gap + sums[rows[i]]
        balance = weight * (total - weight)
        if gap * gap > best * balance and balance > 0:
            enough = i + 1 + len(rows) - n >= min_leaf
            if enough and _differ(x[rows[i]], x[rows[i + 1]]):
                best, cut = gap * gap / balance, i + 1
    return best, cut


@kernel
def _by_mean(x: Array, rows: Array, weights: Array, sums: Array, to_beat: float) -> Array:
    """The rows, level by level in the order of their means. The best two sets are a cut of that.

    There are none if even parting all the levels would not remove the squares ``to_beat``.
    """
    starts, means = np.empty(len(rows) + 1, np.intp), np.empty(len(rows))
    n_levels, weight, gap = 0, 0.0, 0.0
    starts[0] = 0
    for i in range(len(rows)):
        weight, gap = weight + weights[rows[i]], gap + sums[rows[i]]
        if i + 1 == len(rows) or _differ(x[rows[i]], x[rows[i + 1]]):
            means[n_levels], starts[n_levels + 1] = gap / weight, i + 1
            to_beat -= gap * means[n_levels]
            n_levels, weight, gap = n_levels + 1, 0.0, 0.0
    if to_beat >= 0:
        return rows[:0]
    ordered, n = np.empty_like(rows), 0
    for level in np.argsort(means[:n_levels]):
        for i in range(starts[level], starts[level + 1]):
            ordered[n] = rows[i]
            n += 1
    return ordered


@kernel
def _differ(a: float, b: float) -> bool:
    return a != b and (a == a or b == b)


@kernel
def partition(orders: Array, start: int, stop: int, left: Array) -> int:
    """Move the ``left`` rows of a stretch to its front, in order; returns where they end."""
    others, n_left = np.empty(stop - start, orders.dtype), 0
    for j in range(len(orders)):
        rows, n_left, n_others = orders[j, start:stop], 0, 0
        for i in range(len(rows)):  # written to both sides, since a branch would be mispredicted
            row = rows[i]
            rows[np.uint64(n_left)] = others[np.uint64(n_others)] = row
            n_left += left[row]
            n_others += 1 - left[row]
        for i in range(n_others):
            rows[n_left + i] = others[i]
    return start + n_left
