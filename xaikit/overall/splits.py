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
        if categorical[j]:
            rows = _by_mean(x, rows, weights, sums, best * total)
        known = len(rows) if categorical[j] else _count_known(x, rows)
        before = 0, 0.0, 0.0
        for _ in range(1 + (known < len(rows))):  # missing numbers go right, and then left
            gain, cut, weight, gap = _best_cut(
                x, rows, known, before, weights, sums, total, min_leaf, best * _MARGIN
            )
            if cut:
                best, column = gain, j
                for i in range(len(rows)):
                    left[rows[i]] = i < cut or i >= len(rows) - before[0]
            before = len(rows) - known, total - weight, -gap
    return column


@kernel
def _count_known(x: Array, rows: Array) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if np.isnan(x[rows[middle]]) else (middle + 1, high)
    return low


@kernel
def _best_cut(
    x: Array,
    rows: Array,
    n: int,
    before: tuple[int, float, float],
    weights: Array,
    sums: Array,
    total: float,
    min_leaf: int,
    best: float,
) -> tuple[float, int, float, float]:
    """The fall in variance above ``best``, and how many of the first ``n`` rows go left for it.

    ``before`` is the count, weight and sum of other rows that go left in any case. The weight and
    sum with all ``n`` added come last.
    """
    (count, weight, gap), cut = before, 0
    for i in range(n):
        weight, gap = weight + weights[rows[i]], gap + sums[rows[i]]
        balance = weight * (total - weight)
        if gap * gap > best * balance and balance > 0:
            enough = min_leaf <= count + i + 1 <= len(rows) - min_leaf
            if enough and _differ(x[rows[i]], x[rows[i + 1]]):
                best, cut = gap * gap / balance, i + 1
    return best, cut, weight, gap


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
    others, n_left, one = np.empty(stop - start, orders.dtype), np.uint64(0), np.uint64(1)
    for j in range(len(orders)):
        rows, n_left, n_others = orders[j, start:stop], np.uint64(0), np.uint64(0)
        for i in range(len(rows)):  # written to both sides, since a branch would be mispredicted
            row = rows[i]
            goes = np.uint64(left[row])
            rows[n_left] = others[n_others] = row
            n_left, n_others = n_left + goes, n_others + one - goes
        for k in range(n_others):
            rows[n_left + k] = others[k]
    return start + int(np.intp(n_left))
