"""Shapley values of symmetric trees, such as CatBoost's, for many rows.

All nodes of a level share their test, so a tree of depth d sees only 2^d kinds of row. Those are
explained once, for many trees side by side, and each row then looks its values up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.pieces import rows_per_piece, run_pieces
from xaikit.trees.symmetric_swaps import is_symmetric

#: A bound on the cells of the tables, and of the background's turns.
_CELLS = 2**21
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Levels:
    """Trees of one depth, where each level has a feature of its own: 0 for left, 1 for right."""

    ensemble: Ensemble
    #: For each level, its player, which no other tree shares.
    player: Array
    #: Trees × depth: each level's first node in the model, and its player there.
    tests: Array
    owner: Array
    words: Array

    @property
    def kinds(self) -> Array:
        """Every way to turn, as rows of the levels' features."""
        n_trees, depth = self.tests.shape
        return np.tile(1.0 * (np.arange(2**depth)[:, None] >> np.arange(depth) & 1), n_trees)

    def turns(self, X: Array) -> Array:
        """Rows of the model's features as rows of the levels'."""
        out = np.empty((self.tests.size, len(X)))
        _turns(self.tests.ravel(), self.words, X.T.copy(), out)
        return out.T

    def add_values(self, table: Array, X: Array, out: Array, workers: int) -> None:
        """``table`` has the values of the ``kinds``, and ``out`` is rows × players × margins."""
        by_level = np.ascontiguousarray(table.T)

        def work(rows: slice) -> None:
            for block in batches(rows.stop - rows.start, _BLOCK):
                some, into = X[rows][block].T.copy(), out[rows][block]
                sums, kind = np.zeros(into.shape[::-1]), np.empty(len(into), np.uint32)
                _look_up(self.tests, self.words, self.owner, by_level, some, kind, sums)
                into += sums.T

        size = rows_per_piece(len(X), 2.0 * self.tests.size, workers, _BLOCK)
        run_pieces(work, batches(len(X), size), workers)


def pays(e: Ensemble, n_rows: int, n_background: int = 0) -> bool:
    many = n_rows >= max(8 * 2**e.depth, n_background // 2)
    return many and is_symmetric(e.nodes, e.words, e.trees)


def by_levels(e: Ensemble, player: Array, n_background: int) -> Iterator[Levels]:
    """The trees that have any split, some at a time."""
    sizes = e.trees[:, 1] - e.trees[:, 0]
    for size in np.unique(sizes[sizes > 1]).tolist():
        alike, depth = e.trees[sizes == size], size.bit_length() - 1
        cells = depth * max(n_background, 2**depth * len(e.base))
        for part in batches(len(alike), max(1, _CELLS // cells)):
            yield _levels(e, player, alike[part], depth)


def _levels(e: Ensemble, player: Array, trees: Array, depth: int) -> Levels:
    roots, n_trees = trees[:, :1], len(trees)
    tests, firsts = e.nodes[roots + 2 ** np.arange(depth) - 1], depth * np.arange(n_trees)[:, None]
    owner = player[tests["feature"]]
    # Levels with the same player act as the first of them.
    own = firsts + (owner[:, :, None] == owner[:, None]).argmax(axis=2)
    level = np.repeat(np.arange(depth), 2 ** np.arange(depth))
    at, size = roots + np.arange(2 * len(level) + 1), 2 * len(level) + 1
    nodes, starts = e.nodes.take(at), size * np.arange(n_trees)[:, None]
    nodes["children"] = nodes["children"] + (starts - roots)[..., None]
    nodes["feature"][:, : len(level)], nodes["threshold"], nodes["n_words"] = firsts + level, 0.5, 0
    ensemble = replace(
        e,
        nodes=nodes.ravel(),
        cover=e.cover[at.ravel()],
        value=e.value[at.ravel()],
        trees=np.hstack([starts, starts + size, trees[:, 2:]]),
    )
    return Levels(ensemble, own.ravel(), tests, owner, e.words)


@inner_kernel
def _turns(tests: Array, words: Array, X: Array, out: Array) -> None:
    for level in range(len(tests)):
        for r in range(X.shape[1]):
            out[level, r] = 1.0 - goes_left(tests[level], words, X[tests[level].feature, r])


@inner_kernel
def _look_up(
    tests: Array, words: Array, owner: Array, table: Array, X: Array, kind: Array, out: Array
) -> None:
    n_trees, depth = tests.shape
    for tree in range(n_trees):
        for r in range(len(kind)):
            kind[r] = 2**depth - 1
        for level in range(depth):
            node = tests[tree, level]
            x = X[node.feature]
            for r in range(len(kind)):
                kind[r] ^= goes_left(node, words, x[r]) << level
        for m in range(len(out)):
            for level in range(depth):
                values, into = table[m, tree * depth + level], out[m, owner[tree, level]]
                for r in range(len(kind)):
                    into[r] += values[kind[r]]
