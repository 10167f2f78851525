"""An ensemble's margins for rows of its features."""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.pieces import rows_per_piece, run_pieces

#: Cells of the rows that go down one tree together: they should stay in the processor's cache.
_BLOCK_CELLS = 2**15


def rows_per_block(e: Ensemble, row_cells: int) -> int:
    # A tree that does not fit in the cache should serve many rows once it is there.
    return max(64, min(512, _BLOCK_CELLS // row_cells), len(e.nodes) // max(len(e.trees), 1))


def margins(ensemble: Ensemble, X: Array, workers: int = 1) -> Array:
    """Rows × margins."""
    e, out = ensemble, np.tile(ensemble.base, (len(X), 1))
    block = rows_per_block(e, X.shape[1])

    def work(rows: slice) -> None:
        scratch = np.empty((3, min(block, rows.stop - rows.start)), np.uint32)
        _add_leaves(e.nodes, e.words, e.value, e.trees, X[rows], out[rows], *scratch)

    size = rows_per_piece(len(X), e.row_cost, workers, 64)
    run_pieces(work, batches(len(X), size), workers)
    return out


@inner_kernel
def _add_leaves(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    X: Array,
    out: Array,
    row: Array,
    at: Array,
    leaf: Array,
) -> None:
    """Rows go down a tree side by side, a level at a time, so that no step waits for another."""
    for start in range(0, len(X), len(row)):
        n_rows, first = min(len(row), len(X) - start), np.uint64(start)
        for tree in range(len(trees)):
            for i in range(n_rows):
                row[i], at[i] = i, trees[tree, 0]
            n_open = n_rows
            while n_open:
                n_moving = 0
                for k in range(n_open):
                    node = nodes[at[k]]
                    left = goes_left(node, words, X[first + row[k], node.feature])
                    at[k] = child = node.children[left]
                    n_moving += nodes[child].left != child
                if 2 * n_moving < n_open:  # set aside the rows that have arrived
                    for k in range(n_open):
                        leaf[row[k]] = at[k]
                    kept = np.uint64(0)
                    for k in range(n_open if n_moving else 0):
                        here = at[k]
                        row[kept], at[kept] = row[k], here
                        kept += np.uint64(nodes[here].left != here)
                    n_open = n_moving
            for m in range(value.shape[1]):
                margin = np.uint64(trees[tree, 2] + m)
                for i in range(n_rows):
                    out[first + np.uint64(i), margin] += value[leaf[i], m]
