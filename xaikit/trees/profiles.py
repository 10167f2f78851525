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
from xaikit.trees import symmetric
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.pieces import rows_per_piece, run_pieces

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
    for first in range(0, max(len(values) for _, values in grids), _POINTS):
        parts = [(features, values[first : first + _POINTS]) for features, values in grids]
        _sweep(ensemble, X, parts, starts[:-1] + first, out, workers)
    return out


def _sweep(
    e: Ensemble,
    X: Array,
    grids: Sequence[tuple[Array, Array]],
    starts: Array,
    out: Array,
    workers: int,
) -> None:
    """Write the profiles over grids of at most ``_POINTS`` into ``out``, each from its start."""
    sizes = np.array([len(values) for _, values in grids])
    grid_of, points = np.full(X.shape[1], -1), np.zeros((X.shape[1], sizes.max()))
    for g, (features, values) in enumerate(grids):
        grid_of[features], points[features, : len(values)] = g if len(values) else -1, values.T
    everyone = np.array([divmod(2**size - 1, 2**64)[::-1] for size in sizes.tolist()], np.uint64)
    # Each grid's marks have one more to end a run. The very last is the row's own margin.
    offsets, trees = np.cumsum([0, *(sizes + 1)]), (e.nodes, e.words, e.value, e.trees)

    def work(rows: slice) -> None:
        own, n_marks = X[rows], offsets[-1] + 1
        if e.symmetric:
            marks = np.zeros((len(e.base), n_marks, len(own)))
            scratch = np.empty((2, max(len(own), _POINTS)), np.uint32)
            symmetric.mark_runs(*trees, own.T.copy(), grid_of, points, offsets, scratch, marks)
            marks = marks.transpose(2, 0, 1).copy()
        else:
            marks = np.zeros((len(own), len(e.base), n_marks))
            lefts, stack = np.empty((2, e.sizes.max(initial=1), 4), np.uint64)
            tables = (grid_of, points, sizes, offsets, everyone, everyone.copy())
            _mark_runs(*trees, own, *tables, lefts, stack, marks)
        _add_up(marks, e.base, offsets, starts, out[rows])

    size = rows_per_piece(len(X), 25 * e.row_cost, workers)
    size = min(size, max(1, 2**18 // (len(e.base) * int(offsets[-1]))))
    run_pieces(work, batches(len(X), size), workers)


@inner_kernel
def _add_up(marks: Array, base: Array, offsets: Array, starts: Array, out: Array) -> None:
    for r in range(len(marks)):
        for m in range(len(base)):
            for g in range(len(starts)):
                level = base[m] + marks[r, m, -1]
                changes, curve = marks[r, m, offsets[g] : offsets[g + 1] - 1], out[r, starts[g] :]
                for point in range(len(changes)):
                    curve[point, m] = level = level + changes[point]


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
    """Add to ``marks`` each change, from one point to the next, of a profile less the row's own.

    The last mark takes the row's own leaves.
    """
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
            for m in range(value.shape[1]):
                marks[r, margin + m, -1] += value[own, m]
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
