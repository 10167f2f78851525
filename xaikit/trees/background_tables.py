"""Shapley values against a background, a leaf at a time: for many rows on shallow trees.

All that matters of a row at a leaf is its pattern: which of the path's players it fails. Summing
the background's patterns into a table, and looking each row's pattern up, costs rows + background
in place of their product (Nadel and Wettenstein 2026, Woodelf). One table serves a split's two
leaves, and exists only while it is used.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees.background_walk import shapley_weights
from xaikit.trees.cells import cell, n_cells
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.plan import Plan

#: The most players on a path. It bounds the tables, whatever the depth.
MAX_SLOTS = 13
_COUNT_BITS = np.array([pattern.bit_count() for pattern in range(2**MAX_SLOTS)], np.uint8)


def costs(plan: Plan, n_rows: int, n_background: int, pairs: bool) -> Array:
    """Rough nanoseconds for each tree; infinite if its paths are too long."""
    k, leaves = plan.steps["n_slots"].clip(0, MAX_SLOTS), plan.steps["ends"].sum(axis=1)
    terms = k * (k + 1) / 2 if pairs else k
    build = (
        100
        + 2 * n_background
        + terms * (2 * 2.0**k + np.minimum(n_background, 2.0**k) * 1.5**k / 2)
    )
    cost = plan.by_tree(
        leaves * build + (leaves > 0) * terms * n_rows / 2 + (n_rows + n_background) / 3
    )
    return np.where(plan.trees["n_slots"] > MAX_SLOTS, np.inf, cost)


def add_values(
    e: Ensemble,
    plan: Plan,
    trees: Array,
    both: Array,
    weights: Array,
    pairs: bool,
    margin: int,
    out: Array,
) -> None:
    """Add what these trees give to the plan's margin of ``out``, margins × cells × rows.

    ``both`` is features × rows, where the background's rows follow those that are explained.
    """
    some = plan.trees[trees]
    k, depth = int(some["n_slots"].max()), int(some["depth"].max())
    _walk(
        e.nodes,
        e.words,
        plan.steps,
        some,
        both,
        weights,
        shapley_weights(16),
        _COUNT_BITS,
        pairs,
        np.zeros((2 * depth + 2, both.shape[1]), np.uint16),
        np.zeros(2**k),
        np.empty((n_cells(k + 2, pairs), 2**k + 8)),
        np.empty((n_cells(k, pairs), 2 ** (k + 1) + 8)),
        np.empty(2**k, np.uint16),
        np.empty(k, np.int64),
        out[margin],
    )


@inner_kernel
def _walk(
    nodes: Array,
    words: Array,
    steps: Array,
    trees: Array,
    both: Array,
    weights: Array,
    shares: Array,
    count_bits: Array,
    pairs: bool,
    patterns: Array,
    mass: Array,
    sums: Array,
    table: Array,
    absent: Array,
    players: Array,
    out: Array,
) -> None:
    """``patterns`` holds, by edge, a bit for each of the path's players that a row fails."""
    n_rows = out.shape[1]
    for tree in range(len(trees)):
        for s in range(trees[tree].start, trees[tree].stop):
            step, k = steps[s], np.int64(steps[s].n_slots)
            players[step.slot], below = step.player, (step.edge | 1) + 1
            _divide(nodes[step.node], words, step, both[nodes[step.node].feature], patterns)
            if not (step.ends[0] | step.ends[1]):
                continue
            # A line of the table is the pattern so far, and a bit for going left.
            new = step.earlier == 0
            n_lines, turn = (1 << k, np.int64(step.slot)) if new else (2 << k, k)
            for c in range(cell(k - 1, k - 1, pairs) + np.uint64(1)):
                for line in range(n_lines):
                    table[c, line] = 0.0
            for side in range(2):
                if step.value[side]:
                    for b in range(len(weights)):
                        mass[patterns[below + side, np.uint64(n_rows + b)]] += weights[b]
                    _sum_leaf(step.value[side], k, mass, shares, count_bits, pairs, absent, sums)
                    _add_leaf(sums, k, np.int64(step.slot), side, turn, n_lines, pairs, table)
            # For a new player, the right child's pattern is that line already.
            lines, right, left = patterns[1], patterns[below], patterns[below + 1]
            if not new:
                for r in range(n_rows):
                    lines[r] = left[r] & right[r] | (right[r] >> step.slot & 1) << turn
            _look_up(table, right if new else lines, players, k, pairs, out)


@inner_kernel
def _divide(node: Any, words: Array, step: Any, x: Array, patterns: Array) -> None:
    below, bit = (step.edge | 1) + 1, np.uint16(1 << step.slot)
    here, right, left = patterns[step.edge], patterns[below], patterns[below + 1]
    if node.n_words:
        for r in range(len(x)):
            fails = bit * goes_left(node, words, x[r])
            right[r], left[r] = here[r] | fails, here[r] | (fails ^ bit)
        return
    threshold, missing_left = node.threshold, node.missing_left == 1
    for r in range(len(x)):
        fails = bit if (x[r] <= threshold) | ((x[r] != x[r]) & missing_left) else np.uint16(0)
        pattern = here[r]
        right[r], left[r] = pattern | fails, pattern | (fails ^ bit)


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
    sums: Array, k: int, slot: int, side: int, turn: int, n_lines: int, pairs: bool, table: Array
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
