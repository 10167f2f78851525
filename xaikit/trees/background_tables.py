"""A split's leaves against a background, from one table: for short paths.

Summing the background's patterns into a table, and looking each row's pattern up, costs rows +
background in place of their product (Nadel and Wettenstein 2026, Woodelf). One table serves a
split's two leaves, and exists only while it is used.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees.cells import cell, n_cells

#: The most players on a path. It bounds the tables, whatever the depth.
MAX_SLOTS = 12
_COUNT_BITS = np.array([pattern.bit_count() for pattern in range(2**MAX_SLOTS)], np.uint8)


class Space(NamedTuple):
    """Scratch arrays."""

    #: By pattern: how many players it has, the background's weight, and each cell's sum.
    count_bits: Array
    mass: Array
    sums: Array
    #: Cells × lines, and each row's line.
    table: Array
    lines: Array
    #: The patterns that share no player with a given one.
    absent: Array


def costs(steps: Array, n_rows: int, n_background: int, pairs: bool) -> Array:
    """Rough nanoseconds for each step; infinite if it has no leaf, or its path is too long."""
    k = np.arange(MAX_SLOTS + 1.0)
    terms = k * (k + 1) / 2 if pairs else k
    sums = 2**k + np.minimum(n_background, 2**k) * 1.5**k / 4
    by_leaves = np.outer([np.inf, 1, 2], 100 + n_background + terms * sums) + terms * n_rows / 2
    by_leaves = np.column_stack([by_leaves, np.full(3, np.inf)])
    leaves = steps["ends"][:, 0] + steps["ends"][:, 1]
    return np.asarray(by_leaves[leaves, np.minimum(steps["n_slots"], MAX_SLOTS + 1)])


def space(n_slots: int, n_rows: int, pairs: bool) -> Space:
    k = min(n_slots, MAX_SLOTS)
    return Space(
        _COUNT_BITS,
        np.zeros(2**k),
        np.empty((n_cells(k + 2, pairs), 2**k + 8)),
        np.empty((n_cells(k, pairs), 2 ** (k + 1) + 8)),
        np.empty(n_rows, np.uint32),
        np.empty(2**k, np.uint16),
    )


@inner_kernel
def add_leaves(
    step: Any,
    patterns: Array,
    weights: Array,
    players: Array,
    shares: Array,
    pairs: bool,
    s: Space,
    out: Array,
) -> None:
    """``patterns`` are those at the right child and at the left."""
    n_rows, k, slot, new = out.shape[1], len(players), np.int64(step.slot), step.earlier == 0
    # A line of the table is the pattern so far, and a bit for going left.
    n_lines, turn = (1 << k, slot) if new else (2 << k, k)
    for c in range(cell(k - 1, k - 1, pairs) + np.uint64(1)):
        for line in range(n_lines):
            s.table[c, line] = 0.0
    for side in range(2):
        if step.value[side]:
            for b in range(len(weights)):
                s.mass[patterns[side, np.uint64(n_rows + b)]] += weights[b]
            _sum_leaf(step.value[side], k, s.mass, shares, s.count_bits, pairs, s.absent, s.sums)
            _add_leaf(s.sums, k, slot, side, turn, n_lines, pairs, s.table)
    # For a new player, the right child's pattern is that line already.
    lines, right, left = s.lines, patterns[0], patterns[1]
    if not new:
        for r in range(n_rows):
            lines[r] = left[r] & right[r] | (right[r] >> slot & 1) << turn
    _look_up(s.table, right if new else lines, players, k, pairs, out)


@inner_kernel
def _sum_leaf(
    v: float,
    k: int,
    mass: Array,
    shares: Array,
    count_bits: Array,
    pairs: bool,
    absent: Array,
    sums: Array,
) -> None:
    """For each pattern C of a row, sum over the background's patterns A that share no player.

    The players in C all fare alike, so slot k stands for any of them, and k + 1 for a second.
    This empties ``mass``.
    """
    for c in range(cell(k + 1, k + 1, pairs) + np.uint64(1)):
        for pattern in range(1 << k):
            sums[c, pattern] = 0.0
    for A in range(1 << k):
        if not mass[A]:
            continue
        worth, a, free = v * mass[A], np.int64(count_bits[A]), ((1 << k) - 1) ^ A
        mass[A], n, C = 0.0, 1 << (k - a), 0
        for i in range(n):
            absent[i], C = C, (C - free) & free
        subsets = absent[:n]
        _spread(sums[cell(k, k, pairs)], subsets, -worth, shares[a + 2, 1:], count_bits)
        if pairs:
            _spread(sums[cell(k, k + 1, True)], subsets, worth, shares[a + 2], count_bits)
        rest = A
        while rest:
            i, rest = trailing_zeros(rest), rest & (rest - 1)
            _spread(sums[cell(i, i, pairs)], subsets, worth, shares[a + 1, 2:], count_bits)
            if pairs:
                _spread(sums[cell(i, k, True)], subsets, -worth, shares[a + 1, 1:], count_bits)
                others = rest
                while others:
                    j, others = trailing_zeros(others), others & (others - 1)
                    _spread(sums[cell(i, j, True)], subsets, worth, shares[a, 2:], count_bits)


@inner_kernel
def _spread(sums: Array, subsets: Array, worth: float, by_size: Array, count_bits: Array) -> None:
    for i in range(len(subsets)):
        sums[subsets[i]] += worth * by_size[count_bits[subsets[i]]]


@inner_kernel
def _add_leaf(
    sums: Array, k: int, slot: Any, side: int, turn: Any, n_lines: int, pairs: bool, table: Array
) -> None:
    for j in range(k):
        for i in range(0 if pairs else j, j + 1):
            into = table[cell(i, j, pairs)]
            neither, both = cell(i, j, pairs), cell(k, k + (i != j), pairs)
            only_i, only_j = cell(k, j, pairs), cell(i, k, pairs)
            for line in range(n_lines):
                C = line & ~(1 << turn) | ((line >> turn) ^ side) << slot
                has_i, has_j = C >> i & 1, C >> j & 1
                source = (both if has_j else only_i) if has_i else (only_j if has_j else neither)
                into[line] += sums[source, np.uint64(C)]


@inner_kernel
def _look_up(table: Array, lines: Array, players: Array, k: int, pairs: bool, out: Array) -> None:
    for j in range(k):
        for i in range(0 if pairs else j, j + 1):
            values, into = table[cell(i, j, pairs)], out[cell(players[i], players[j], pairs)]
            for r in range(len(into)):
                into[r] += values[lines[r]]
