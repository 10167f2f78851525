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
from xaikit.trees.ensemble import Ensemble, assemble
from xaikit.trees.pieces import rows_per_piece, run_pieces
from xaikit.trees.symmetric import number_leaves

#: A bound on the cells of the tables, and of the background's features.
_CELLS = 2**21
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Levels:
    """Some of a model's trees, all of one depth.

    In ``ensemble`` each level has a feature of its own: its bit in the number of a row's leaf.
    """

    model: Ensemble
    ensemble: Ensemble
    #: For each level, its player, which no other tree shares.
    player: Array
    #: Trees × depth: each level's player in the model.
    owner: Array

    @property
    def kinds(self) -> Array:
        """A row of the levels' features for each leaf."""
        return self._bits(np.tile(np.arange(2 ** self.owner.shape[1]), (len(self.owner), 1)))

    def features(self, X: Array) -> Array:
        """Rows of the model's features as rows of the levels'."""
        return self._bits(self._leaves(X))

    def add_values(self, table: Array, X: Array, out: Array, workers: int) -> None:
        """``table`` has the values of the ``kinds``, and ``out`` is rows × players × margins."""
        by_level = np.ascontiguousarray(table.T)

        def work(rows: slice) -> None:
            for block in batches(rows.stop - rows.start, _BLOCK):
                into = out[rows][block]
                sums = np.zeros(into.shape[::-1])
                _look_up(self._leaves(X[rows][block]), self.owner, by_level, sums)
                into += sums.T

        size = rows_per_piece(len(X), 2.0 * self.owner.size * len(by_level), workers, _BLOCK)
        run_pieces(work, batches(len(X), size), workers)

    def _leaves(self, X: Array) -> Array:
        e, leaves = self.model, np.empty((len(self.owner), len(X)), np.uint32)
        _number_all(e.nodes, e.words, e.trees, X.T.copy(), leaves)
        return leaves

    def _bits(self, leaves: Array) -> Array:
        shifts = np.arange(self.owner.shape[1])[::-1]
        return 1.0 * (leaves.T[:, :, None] >> shifts & 1).reshape(leaves.shape[1], -1)


def pays(e: Ensemble, n_rows: int, n_background: int = 0) -> bool:
    many = n_rows >= max(8 * 2**e.depth, n_background // 2)
    return many and e.symmetric


def by_levels(e: Ensemble, player: Array, n_background: int) -> Iterator[Levels]:
    """The trees that have any split, some at a time."""
    for size in np.unique(e.sizes[e.sizes > 1]).tolist():
        alike, depth = e.trees[e.sizes == size], size.bit_length() - 1
        cells = depth * max(n_background, 2**depth * len(e.base))
        for part in batches(len(alike), max(1, _CELLS // cells)):
            yield _levels(e, player, alike[part], depth)


def _levels(e: Ensemble, player: Array, trees: Array, depth: int) -> Levels:
    roots, firsts = trees[:, :1], depth * np.arange(len(trees))[:, None]
    owner = player[e.nodes["feature"][roots + 2 ** np.arange(depth) - 1]]
    # Levels with the same player act as the first of them.
    own = firsts + (owner[:, :, None] == owner[:, None]).argmax(axis=2)
    place, level = np.arange(2 ** (depth + 1) - 1), np.repeat(range(depth), 2 ** np.arange(depth))
    left = np.tile(np.where(place < len(level), 2 * place + 1, -1), len(trees))
    ensemble = assemble(
        sizes=np.full(len(trees), len(place)),
        feature=(firsts + np.resize(level, len(place))).ravel(),
        threshold=np.full(len(left), 0.5),
        left=left,
        right=left + 1,
        missing_left=np.zeros(len(left)),
        cover=e.cover[(roots + place).ravel()],
        value=e.value[(roots + place).ravel()],
        base=e.base,
        margin=trees[:, 2],
    )
    return Levels(replace(e, trees=trees), ensemble, own.ravel(), owner)


@inner_kernel
def _number_all(nodes: Array, words: Array, trees: Array, X: Array, leaves: Array) -> None:
    for tree in range(len(trees)):
        number_leaves(nodes[trees[tree, 0] : trees[tree, 1]], words, X, leaves[tree])


@inner_kernel
def _look_up(leaves: Array, owner: Array, table: Array, out: Array) -> None:
    n_trees, depth = owner.shape
    for tree in range(n_trees):
        leaf = leaves[tree]
        for m in range(len(out)):
            for level in range(depth):
                values, into = table[m, tree * depth + level], out[m, owner[tree, level]]
                for r in range(len(leaf)):
                    into[r] += values[leaf[r]]
