"""Margins for rows with one group of features replaced, for many groups from one walk of a tree.

A replacement changes a tree's leaf only if it fails a test on the row's own path. So a row follows
that path once, and a copy leaves it at the first such test of each group.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.pieces import rows_per_piece, run_pieces
from xaikit.trees.prediction import rows_per_block
from xaikit.trees.symmetric import add_swaps


def swapped_margins(
    e: Ensemble, X: Array, replaced: Array, group: Array, n_groups: int, workers: int = 1
) -> Array:
    """Rows × groups × margins; one more group at the end has the rows as they are.

    ``group`` is each feature's, or ``n_groups`` for none. ``replaced`` has the new values.
    """
    out, group = np.zeros((len(X), n_groups + 1, len(e.base))), group.astype(np.uint32)
    block = max(1, min(rows_per_block(e, 2 * X.shape[1]), 2**20 // (n_groups + 1)))
    trees = e.nodes, e.words, e.value, e.trees

    def work(rows: slice) -> None:
        for part in batches(rows.stop - rows.start, block):
            own, sums = X[rows][part], out[rows][part]
            new = np.where(group < n_groups, replaced[rows][part], own)
            if e.symmetric:
                both, by_group = np.vstack([own, new]), np.zeros((*sums.shape[1:], len(sums)))
                add_swaps(
                    *trees, both.T.copy(), group, np.empty((2, len(both)), np.uint32), by_group
                )
                sums[:] = by_group.transpose(2, 0, 1)
                continue
            left_at = np.full((len(own), n_groups + 1), -1, np.int32)
            scratch = np.empty(left_at.size, np.uint32), np.empty((left_at.size + 1, 4), np.uint32)
            _walk(*trees, np.stack([own, new], axis=2), group, left_at, *scratch, sums)

    size = rows_per_piece(len(X), 5 * e.row_cost, workers, 64)
    run_pieces(work, batches(len(X), size), workers)
    out[:, -1] += e.base
    out[:, :-1] += out[:, -1:]
    return out


@inner_kernel
def _walk(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    both: Array,
    group: Array,
    left_at: Array,
    moving: Array,
    copies: Array,
    out: Array,
) -> None:
    """Add each row's own leaves to its last group, and to the others how theirs differ.

    A line of ``copies`` is a row, a group and a node; the rows themselves come first. ``moving``
    lists those not yet at a leaf, and ``left_at`` has the last tree in which a copy left its row.
    Nothing branches on a test, and no step waits for another.
    """
    n_rows, nobody = np.uint64(len(both)), out.shape[1] - 1
    for tree in range(len(trees)):
        for r in range(n_rows):
            moving[r], copies[r, 2] = r, trees[tree, 0]
        n_copies = n_rows
        n_moving = n_rows * np.uint64(nodes[trees[tree, 0]].left != trees[tree, 0])
        while n_moving:
            kept = np.uint64(0)
            for k in range(n_moving):
                r = moving[k]
                node = nodes[copies[r, 2]]
                g, left = group[node.feature], goes_left(node, words, both[r, node.feature, 0])
                other, before = goes_left(node, words, both[r, node.feature, 1]), left_at[r, g]
                leaves = np.uint64(left ^ other) & np.uint64(before != tree)
                left_at[r, g] = before + np.int64(leaves) * (tree - before)
                copies[n_copies, 0], copies[n_copies, 1] = r, g
                copies[n_copies, 2] = node.children[other]
                n_copies += leaves
                copies[r, 2] = child = node.children[left]
                moving[kept] = r
                kept += np.uint64(nodes[child].left != child)
            n_moving = kept
        n_moving = n_copies - n_rows
        for k in range(n_moving):
            moving[k] = n_rows + k
        while n_moving:
            kept = np.uint64(0)
            for k in range(n_moving):
                c = moving[k]
                node = nodes[copies[c, 2]]
                x = both[copies[c, 0], node.feature, np.uint64(group[node.feature] == copies[c, 1])]
                copies[c, 2] = child = node.children[goes_left(node, words, x)]
                moving[kept] = c
                kept += np.uint64(nodes[child].left != child)
            n_moving = kept
        for m in range(value.shape[1]):
            margin = np.uint64(trees[tree, 2] + m)
            for r in range(n_rows):
                out[r, nobody, margin] += value[copies[r, 2], m]
            for c in range(n_rows, n_copies):
                r = copies[c, 0]
                out[r, copies[c, 1], margin] += value[copies[c, 2], m] - value[copies[r, 2], m]
