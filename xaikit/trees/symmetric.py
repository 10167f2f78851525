"""Swaps and profiles in symmetric trees, such as CatBoost's, where a level's nodes share a test.

A leaf's number is then one bit for each level, and new values change only the bits of the levels
that test them. Tables are features × rows here, so that each test runs down a line.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.core.checks import Array
from xaikit.core.compiled import inlined_kernel, inner_kernel
from xaikit.trees.ensemble import at_most, goes_left


@inlined_kernel
def number_leaves(nodes: Array, words: Array, X: Array, leaf: Array) -> None:
    """Each row's leaf among those of one tree's ``nodes``. The root gives the highest bit."""
    for r in range(len(leaf)):
        leaf[r] = len(nodes) // 2
    first, bit, zero = 0, np.uint64(len(nodes) + 1) >> np.uint64(2), np.uint64(0)
    while bit:  # a row that takes the first child clears the level's bit
        node = nodes[first]
        x, threshold, missing_left = X[node.feature], node.threshold, node.missing_left != 0
        if node.n_words or node.right < node.left:
            for r in range(len(leaf)):
                leaf[r] ^= bit if goes_left(node, words, x[r]) == (node.left < node.right) else zero
        else:
            for r in range(len(leaf)):
                leaf[r] ^= bit if at_most(x[r], threshold, missing_left) else zero
        first, bit = 2 * first + 1, bit >> np.uint64(1)


@inlined_kernel
def _levels_at(nodes: Array, group: Array, level: int) -> tuple[Any, Any]:
    """The group that a level tests, and the bits of all its levels: none if one comes earlier."""
    g, bits, earlier, k = group[nodes[(1 << level) - 1].feature], 0, False, 0
    while 2 << k <= len(nodes):
        same = group[nodes[(1 << k) - 1].feature] == g
        bits, earlier, k = 2 * bits + same, earlier | (same & (k < level)), k + 1
    return g, np.uint32(0 if earlier else bits)


@inner_kernel
def add_swaps(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    both: Array,
    group: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Add each row's own leaves to the last group, and to the others how theirs differ.

    ``both`` has the rows and then their replacements, and ``out`` is groups × margins × rows.
    """
    n_rows, nobody = out.shape[2], len(out) - 1
    leaf, other, moved = scratch[0, :n_rows], scratch[0, n_rows:], scratch[1]
    for tree in range(len(trees)):
        root, stop, margin = trees[tree, 0], trees[tree, 1], trees[tree, 2]
        own, leaves = nodes[root:stop], value[(root + stop) // 2 : stop]
        number_leaves(own, words, both, scratch[0])
        n_moved = np.uint64(0)
        for r in range(n_rows):
            moved[n_moved] = r
            n_moved += np.uint64(leaf[r] != other[r])
        for m in range(value.shape[1]):
            total = out[nobody, margin + m]
            for r in range(n_rows):
                total[r] += leaves[leaf[r], m]
            for level in range(trailing_zeros(len(leaves))):
                g, bits = _levels_at(own, group, level)
                total = out[g, margin + m]
                for k in range(n_moved if bits else np.uint64(0)):
                    i = moved[k]
                    total[i] += (
                        leaves[leaf[i] ^ (leaf[i] ^ other[i]) & bits, m] - leaves[leaf[i], m]
                    )


@inner_kernel
def mark_runs(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    X: Array,
    grid_of: Array,
    points: Array,
    offsets: Array,
    scratch: Array,
    marks: Array,
) -> None:
    """Mark each change of a profile, as :mod:`.profiles` does, in margins × points × rows."""
    leaf, at_points = scratch[0, : X.shape[1]], scratch[1, : points.shape[1]]
    for tree in range(len(trees)):
        root, stop, margin = trees[tree, 0], trees[tree, 1], trees[tree, 2]
        own, leaves = nodes[root:stop], value[(root + stop) // 2 : stop]
        number_leaves(own, words, X, leaf)
        number_leaves(own, words, points, at_points)
        for m in range(value.shape[1]):
            total = marks[margin + m, offsets[-1]]
            for r in range(len(leaf)):
                total[r] += leaves[leaf[r], m]
            for level in range(trailing_zeros(len(leaves))):
                g, bits = _levels_at(own, grid_of, level)
                # Before the first point, a row has all its own bits.
                kept, before = ~np.uint32(0), np.uint32(0)
                for point in range(offsets[g + 1] - offsets[g] - 1 if bits and g >= 0 else 0):
                    now, line = at_points[point] & bits, marks[margin + m, offsets[g] + point]
                    for r in range(len(leaf) if point == 0 or now != before else 0):
                        after = leaves[leaf[r] & ~bits | now, m]
                        line[r] += after - leaves[leaf[r] & kept | before, m]
                    kept, before = ~bits, now
