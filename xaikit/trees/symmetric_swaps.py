"""Swaps in symmetric trees, such as CatBoost's, where all nodes of a level share their test.

A leaf's number is then one bit for each level, and a swap flips the bits of the tests it changes.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.trees.ensemble import goes_left


@kernel
def is_symmetric(nodes: Array, words: Array, trees: Array) -> bool:
    """Whether every tree is complete, lies level by level, and has one test for each level."""
    for root, stop, _ in trees:
        size, first = stop - root, 0
        if size & (size + 1):
            return False
        for i in range(size // 2):
            first = i if i == 2 * first + 1 else first
            a, b = nodes[root + i], nodes[root + first]
            if not (
                min(a.left, a.right) == root + 2 * i + 1
                and max(a.left, a.right) == root + 2 * i + 2
                and (a.left < a.right) == (b.left < b.right)
                and (a.feature, a.missing_left, a.n_words) == (b.feature, b.missing_left, b.n_words)
                and a.threshold == b.threshold
            ):
                return False
            for k in range(a.n_words):
                if words[a.first_word + k] != words[b.first_word + k]:
                    return False
    return True


@kernel
def add_symmetric(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    X: Array,
    Z: Array,
    group: Array,
    out: Array,
) -> None:
    """Add each row's own leaves to the last group, and to the others how theirs differ.

    ``X`` and its replacement ``Z`` are features × rows, and ``out`` is groups × margins × rows.
    """
    n_rows, nobody = X.shape[1], len(out) - 1
    leaf, flips, own = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_rows)
    levels_of = np.zeros(len(out), np.uint32)
    for root, stop, margin in trees:
        leaf[:], flips[:], first = 0, 0, 0
        while first < (stop - root) // 2:
            node = nodes[root + first]
            x, z, turned = X[node.feature], Z[node.feature], np.uint32(node.left < node.right)
            limit, missing = node.threshold, node.missing_left != 0
            if node.n_words:
                for r in range(n_rows):
                    a, b = goes_left(node, words, x[r]), goes_left(node, words, z[r])
                    leaf[r], flips[r] = 2 * leaf[r] + (a ^ turned), 2 * flips[r] + (a ^ b)
            else:  # the same test, spelt out so that the loop vectorises
                for r in range(n_rows):
                    a = np.uint32((x[r] <= limit) | (missing & (x[r] != x[r])))
                    b = np.uint32((z[r] <= limit) | (missing & (z[r] != z[r])))
                    leaf[r], flips[r] = 2 * leaf[r] + (a ^ turned), 2 * flips[r] + (a ^ b)
            levels_of <<= np.uint32(1)
            levels_of[group[node.feature]] |= np.uint32(1)
            first = 2 * first + 1
        for m in range(value.shape[1]):
            values, total = value[root + first : stop, m].copy(), out[nobody, margin + m]
            for r in range(n_rows):
                own[r] = values[leaf[r]]
                total[r] += own[r]
            for g in range(nobody):
                levels = levels_of[g]
                if levels:
                    total = out[g, margin + m]
                    for r in range(n_rows):
                        total[r] += values[leaf[r] ^ (flips[r] & levels)] - own[r]
        levels_of[:] = 0
