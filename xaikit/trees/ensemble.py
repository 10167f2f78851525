"""The one form into which every library's trees are read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inlined_kernel, inner_kernel
from xaikit.core.model import UnreadableError

#: A value goes left if it is at most the threshold. Where ``n_words`` is not zero, the value is a
#: category's code, and goes left if that bit is set. A leaf is its own left and right child.
NODE = np.dtype(  # type: ignore[call-overload]
    {
        "threshold": ("f8", 0),
        "feature": ("u4", 8),
        "right": ("u4", 12),
        "left": ("u4", 16),
        # The same two again: indexing by the outcome of a test leaves no branch to mispredict.
        "children": ("2u4", 12),
        "first_word": ("u4", 20),
        "n_words": ("u4", 24),
        "missing_left": ("u4", 28),
    },
    align=True,
)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Margins as ``base`` plus one leaf of each tree. The trees' nodes lie end to end."""

    nodes: Array
    #: The sets of categories that go left, as 32-bit words.
    words: Array
    #: For each node, the weight of the training rows that reached it.
    cover: Array
    #: Nodes × width: a leaf adds to that many margins, starting at its tree's ``margin``.
    value: Array
    #: For each tree: its first node, the node after its last, and the first margin it adds to.
    trees: Array
    base: Array
    #: The most splits on any path.
    depth: int

    @property
    def splits(self) -> Array:
        """Which nodes are not leaves."""
        splits: Array = self.nodes["left"] != self.nodes["right"]
        return splits

    @property
    def sizes(self) -> Array:
        """Each tree's number of nodes."""
        sizes: Array = self.trees[:, 1] - self.trees[:, 0]
        return sizes

    @property
    def row_cost(self) -> float:
        """Rough nanoseconds to take one row through all the trees."""
        return 1.0 + len(self.trees) * max(20, self.depth + self.value.shape[1])

    @cached_property
    def symmetric(self) -> bool:
        """Whether every tree is complete, lies level by level, and has one test for each level."""
        complete = not (self.sizes & (self.sizes + 1)).any()
        return complete and _levels_agree(self.nodes, self.words, self.trees)

    def select(self, margins: Array, signs: Array, offsets: Array) -> Ensemble:
        """The ensemble that gives ``signs * margin[margins] + offsets``; each margin comes once."""
        base = signs * self.base[margins] + offsets
        if self.value.shape[1] == len(self.base):
            value = np.multiply(self.value[:, margins], signs, order="C")
            return replace(self, value=value, base=base)
        position = np.full(len(self.base), -1)
        position[margins] = np.arange(len(margins))
        trees = np.column_stack([self.trees[:, :2], position[self.trees[:, 2]]])
        return replace(self, trees=trees[trees[:, 2] >= 0], base=base)


def assemble(
    *,
    sizes: Any,
    feature: Any,
    threshold: Any,
    left: Array,
    right: Array,
    missing_left: Any,
    cover: Any,
    value: Array,
    base: Any,
    margin: Any = 0,
    sets: Mapping[int, Array] | None = None,
) -> Ensemble:
    """An ensemble from its nodes' fields, with the trees end to end and parents before children.

    Children are numbered within their tree, and ``left`` is negative at a leaf. ``sets`` gives
    the words of each categorical node.
    """
    trees = np.empty((len(sizes), 3), np.int64)
    trees[:, 1], trees[:, 2] = np.cumsum(sizes), margin
    trees[:, 0] = trees[:, 1] - sizes
    nodes, depths = np.zeros(len(left), NODE), np.zeros(len(left), np.int32)
    ordered = _fill(
        nodes,
        depths,
        trees,
        _plain(feature, np.int32),
        _plain(left, np.int32),
        _plain(right, np.int32),
        _plain(threshold, float),
        _plain(missing_left, bool),
    )
    if not ordered:
        raise UnreadableError("This model stores some nodes before their parents.")
    value = _plain(value[:, None] if value.ndim == 1 else value, float)
    if np.isnan(value.sum()) and np.isnan(value[left < 0]).any():
        raise UnreadableError("Some leaves of this model are NaN.")
    sets = sets or {}
    lengths = np.array([len(words) for words in sets.values()], np.int64)
    nodes["n_words"][list(sets)] = lengths
    nodes["first_word"][list(sets)] = np.cumsum(lengths) - lengths
    return Ensemble(
        nodes,
        np.concatenate([*sets.values(), np.zeros(1, np.uint32)]),
        _plain(cover, float),
        value,
        trees,
        np.array(base, float).ravel(),
        int(depths.max(initial=0)),
    )


def _plain(field: Any, dtype: Any) -> Array:
    """Contiguous and writable, since a kernel is compiled anew for each other kind of array."""
    plain: Array = np.require(field, dtype, ["C", "W"])
    return plain


def as_words(codes: Any) -> Array:
    """A set of category codes as bits."""
    member = np.zeros(32 * (int(np.max(codes, initial=0)) // 32 + 1), bool)
    member[codes] = True
    return np.packbits(member, bitorder="little").view("<u4")


@inner_kernel
def _fill(
    nodes: Array,
    depths: Array,
    trees: Array,
    feature: Array,
    left: Array,
    right: Array,
    threshold: Array,
    missing_left: Array,
) -> bool:
    ordered = True
    for tree in range(len(trees)):
        root = trees[tree, 0]
        for at in range(root, trees[tree, 1]):
            node, split = nodes[at], left[at] >= 0
            node.feature = feature[at] if split else 0
            node.left = root + left[at] if split else at
            node.right = root + right[at] if split else at
            node.threshold, node.missing_left = threshold[at], missing_left[at]
            depths[node.left] = depths[node.right] = depths[at] + split
            ordered &= min(node.left, node.right) >= at + split
    return ordered


@inner_kernel
def _levels_agree(nodes: Array, words: Array, trees: Array) -> bool:
    for tree in range(len(trees)):
        root, first = trees[tree, 0], 0
        for i in range((trees[tree, 1] - root) // 2):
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


@inlined_kernel
def at_most(x: float, threshold: float, missing_left: bool) -> bool:
    """The test of a numeric split. A loop over rows vectorises if it calls this directly."""
    return not x > threshold if missing_left else x <= threshold


@inlined_kernel
def goes_left(node: Any, words: Array, x: float) -> Any:
    """1 for left and 0 for right, which index the node's ``children``."""
    if node.n_words == 0:
        return np.uint32(at_most(x, node.threshold, node.missing_left != 0))
    if 0 <= x < 32.0 * node.n_words:
        code = np.uint32(x)
        return np.uint32(words[node.first_word + (code >> np.uint32(5))] >> (code & 31) & 1)
    return np.uint32(x != x) & node.missing_left
