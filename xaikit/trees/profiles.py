"""Whole ceteris-paribus profiles from one walk of each tree.

A row follows its own path. At a split on a varied column, the grid points that go the other way
leave the path together, and divide again only at further splits on that column. A set of points is
128 bits. A leaf adds its value to each run of neighbours in its set by marking the run's two ends.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.pieces import rows_per_piece, run_pieces
from xaikit.trees.prediction import margins

#: The last of the 128 bits stays free, to end a run.
_POINTS = 127
_ONE, _TOP = np.uint64(1), np.uint64(63)


def profile_margins(
    ensemble: Ensemble, X: Array, grids: Sequence[tuple[Array, Array]], workers: int = 1
) -> Array:
    """Rows × points × margins, where the points are all the grids, end to end.

    A grid is the features that vary together, and their values: points × those features.
    """
    starts = np.cumsum([0, *(len(values) for _, values in grids)])
    out = np.empty((len(X), starts[-1], len(ensemble.base)))
    own = margins(ensemble, X, workers)
    for first in range(0, max(len(values) for _, values in grids), _POINTS):
        parts = [(features, values[first : first + _POINTS]) for features, values in grids]
        _sweep(ensemble, X, own, parts, starts[:-1] + first, out, workers)
    return out


def _sweep(
    e: Ensemble,
    X: Array,
    own: Array,
    grids: Sequence[tuple[Array, Array]],
    starts: Array,
    out: Array,
    workers: int,
) -> None:
    """Write the profiles over grids of at most ``_POINTS`` into ``out``, each from its start."""
    sizes = np.array([len(values) for _, values in grids])
    grid_of, points = np.full(X.shape[1], -1), np.zeros((X.shape[1], _POINTS))
    for g, (features, values) in enumerate(grids):
        grid_of[features], points[features, : len(values)] = g if len(values) else -1, values.T
    everyone = np.array([divmod(2**size - 1, 2**64)[::-1] for size in sizes.tolist()], np.uint64)
    largest = int((e.trees[:, 1] - e.trees[:, 0]).max(initial=1))
    offsets = np.cumsum(sizes + 1) - (sizes + 1)

    def work(rows: slice) -> None:
        marks = np.zeros((rows.stop - rows.start, len(e.base), (sizes + 1).sum()))
        lefts, stack = np.empty((2, largest, 4), np.uint64)
        tables = (grid_of, points, sizes, offsets, everyone, everyone.copy())
        _mark_runs(e.nodes, e.words, e.value, e.trees, X[rows], *tables, lefts, stack, marks)
        marks[:, :, offsets] += own[rows, :, None]
        for start, offset, size in zip(starts, offsets, sizes, strict=True):
            curves = out[rows, start : start + size].swapaxes(1, 2)
            np.cumsum(marks[:, :, offset : offset + size], axis=2, out=curves)

    size = rows_per_piece(len(X), 500.0 * len(e.trees) + 1, workers)
    size = min(size, max(1, 2**18 // (len(e.base) * int((sizes + 1).sum()))))
    run_pieces(work, batches(len(X), size), workers)


@inner_kernel
def _mark_runs(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    X: Array,
    grid_of: Array,
    points: Array,
    sizes: Array,
    offsets: Array,
    everyone: Array,
    staying: Array,
    lefts: Array,
    stack: Array,
    marks: Array,
) -> None:
    """Add to ``marks`` each change, from one point to the next, of a profile less the row's own."""
    for tree in range(len(trees)):
        root, margin = np.uint64(trees[tree, 0]), trees[tree, 2]
        for k in range(trees[tree, 1] - trees[tree, 0]):
            lefts[k, 2] = 0  # the points that go left are found when first needed
        for r in range(len(X)):
            # The row's own path, and the sets that leave it.
            at, top = root, 0
            while nodes[at].left != at:
                node, i = nodes[at], at - root
                left, g = goes_left(node, words, X[r, node.feature]), grid_of[node.feature]
                flip = np.uint64(-np.int64(left))
                if g >= 0:
                    if not lefts[i, 2]:
                        _find_lefts(node, words, points, sizes[g], lefts, i)
                    low = staying[g, 0] & (lefts[i, 0] ^ flip)
                    high = staying[g, 1] & (lefts[i, 1] ^ flip)
                    staying[g, 0] ^= low
                    staying[g, 1] ^= high
                    stack[top, 0] = node.children[left ^ _ONE]
                    stack[top, 1], stack[top, 2], stack[top, 3] = g, low, high
                    top += (low | high) != 0
                at = node.children[left]
            own = at
            while top:
                top -= 1
                at, g = stack[top, 0], np.int64(stack[top, 1])
                low, high = stack[top, 2], stack[top, 3]
                staying[g, 0], staying[g, 1] = everyone[g, 0], everyone[g, 1]
                while nodes[at].left != at:
                    node, i = nodes[at], at - root
                    if grid_of[node.feature] == g:
                        if not lefts[i, 2]:
                            _find_lefts(node, words, points, sizes[g], lefts, i)
                        left = np.uint32((low & lefts[i, 0]) | (high & lefts[i, 1]) != 0)
                        if left:
                            stack[top, 0], stack[top, 1] = node.right, g
                            stack[top, 2], stack[top, 3] = low & ~lefts[i, 0], high & ~lefts[i, 1]
                            top += (stack[top, 2] | stack[top, 3]) != 0
                            low, high = low & lefts[i, 0], high & lefts[i, 1]
                    else:
                        left = goes_left(node, words, X[r, node.feature])
                    at = node.children[left]
                for m in range(value.shape[1]):
                    change = value[at, m] - value[own, m]
                    for half in range(2 if change else 0):
                        ends = high ^ (high << _ONE | low >> _TOP) if half else low ^ (low << _ONE)
                        while ends:  # runs begin and end in turn
                            point = offsets[g] + 64 * half + np.int64(trailing_zeros(ends))
                            marks[r, margin + m, point] += change
                            change, ends = -change, ends & (ends - _ONE)


@inner_kernel
def _find_lefts(node: Any, words: Array, points: Array, size: int, lefts: Array, i: Any) -> None:
    for half in range(2):
        bits = np.uint64(0)
        for k in range(min(64, size - 64 * half)):
            left = goes_left(node, words, points[node.feature, np.uint64(64 * half + k)])
            bits |= np.uint64(left) << np.uint64(k)
        lefts[i, half] = bits
    lefts[i, 2] = 1
