"""Shapley values against a background, one row at a time: for few rows and for deep trees.

Take a row, a background row and a leaf. If the leaf needs a players from the row and c from the
background row, each of the a gains v (a − 1)! c! / (a + c)! and each of the c loses
v a! (c − 1)! / (a + c)! (Lundberg et al. 2020). Background rows walk together for as long as they
need the same players from each side.
"""

import functools

import numpy as np
from scipy.special import beta

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees.cells import cell
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.plan import Plan

_FROM_BACKGROUND, _FROM_ROW, _UNDECIDED = 0, 1, 2


@functools.cache
def shapley_weights(most: int) -> Array:
    """At [a + 2, c + 2], a! c! / (a + c + 1)!; zero where a or c is negative."""
    sizes = np.arange(1, most + 2)
    return np.pad(beta(sizes[:, None], sizes), (2, 0))


def costs(plan: Plan, n_rows: int, n_background: int, pairs: bool) -> Array:
    """Rough nanoseconds for each tree: its groups of background rows, and their members."""
    k, members = plan.steps["n_slots"], n_background * plan.steps["mixed"]
    groups = 1 / (
        1 / np.maximum(members, 1e-9) + 1 / (plan.steps["mixed"] * 2.0 ** k.clip(0, 40) + 1)
    )
    return n_rows * plan.by_tree(4 * members + groups * (20 + k * k * pairs / 2))


def rough_costs(e: Ensemble, n_background: int) -> Array:
    """Rougher still, for one row, without a plan."""
    return np.asarray(10 * n_background * np.sqrt(e.trees[:, 1] - e.trees[:, 0]))


def add_values(
    e: Ensemble,
    player: Array,
    chosen: Array,
    both: Array,
    weights: Array,
    pairs: bool,
    rows: slice,
    out: Array,
) -> None:
    """Add what the chosen trees give these rows to ``out``, margins × cells × rows.

    ``both`` is features × rows, where the background's rows follow those that are explained.
    """
    trees = e.trees[chosen]
    largest = int((trees[:, 1] - trees[:, 0]).max())
    most = min(len(np.unique(player)), largest // 2)
    _walk(
        e.nodes,
        e.words,
        e.value,
        trees,
        player,
        both,
        rows.start,
        rows.stop,
        weights,
        shapley_weights(1 << most.bit_length()),
        pairs,
        np.arange(len(weights), dtype=np.uint32),
        np.empty((largest + 2, 6), np.int64),
        np.empty(largest + 2),
        np.empty((2, most + 1), np.int64),
        np.zeros(player.max() + 1, np.int64),
        out,
    )


@inner_kernel
def _walk(
    nodes: Array,
    words: Array,
    value: Array,
    trees: Array,
    player: Array,
    both: Array,
    first_row: int,
    stop_row: int,
    weights: Array,
    shares: Array,
    pairs: bool,
    order: Array,
    stack: Array,
    masses: Array,
    taken: Array,
    place: Array,
    out: Array,
) -> None:
    """A group is the background rows ``order[low:high]``. ``taken`` lists each side's players."""
    total = 0.0
    for b in range(len(weights)):
        total += weights[b]
    for tree in range(len(trees)):
        for r in range(first_row, stop_row):
            at, low, high, a, c, mass, top = trees[tree, 0], 0, len(order), 0, 0, total, 0
            while True:
                node = nodes[at]
                if node.left == at:
                    for m in range(value.shape[1]):
                        if value[at, m]:
                            sums = out[trees[tree, 2] + m]
                            credit(mass * value[at, m], taken, a, c, shares, pairs, sums, r)
                    if not top:
                        break
                    top -= 1
                    at, low, high = stack[top, 0], stack[top, 1], stack[top, 2]
                    a, c, mass = stack[top, 3], stack[top, 4], masses[top]
                    j, side = stack[top, 5] >> 2, stack[top, 5] & 3
                    if side != _UNDECIDED:
                        place[j] = a if side else c
                        taken[side, place[j]] = j
                        a, c = a + side, c + 1 - side
                    continue

                j, own = player[node.feature], goes_left(node, words, both[node.feature, r])
                if (place[j] < a) & (taken[_FROM_ROW, place[j]] == j):
                    at = node.children[own]
                    continue
                # Put first the background rows that go the row's way.
                middle, parting, column = low, 0.0, both[node.feature, out.shape[2] :]
                for i in range(np.uint64(low), np.uint64(high)):
                    b = order[i]
                    same = goes_left(node, words, column[b]) == own
                    order[i], order[np.uint64(middle)] = order[np.uint64(middle)], b
                    middle += same
                    parting += weights[b] * (not same)
                at = node.children[own]
                if middle == high:
                    continue
                decided = (place[j] < c) & (taken[_FROM_BACKGROUND, place[j]] == j)
                for side in range(1 if decided else 2):
                    stack[top, 0], masses[top] = node.children[own ^ 1 ^ side], parting
                    stack[top, 1], stack[top, 2], stack[top, 3], stack[top, 4] = middle, high, a, c
                    stack[top, 5] = 4 * j + (_UNDECIDED if decided else side)
                    top += 1
                high, mass = middle, mass - parting
                if middle == low:  # nobody is left, so go on with the last group that parted
                    top -= 1
                    at, high, mass = stack[top, 0], stack[top, 2], parting
                    if not decided:
                        place[j], taken[_FROM_ROW, a], a = a, j, a + 1


@inner_kernel
def credit(
    v: float, taken: Array, a: int, c: int, shares: Array, pairs: bool, out: Array, r: int
) -> None:
    gain, loss = v * shares[a + 1, c + 2], v * shares[a + 2, c + 1]
    for i in range(a):
        out[cell(taken[1, i], taken[1, i], pairs), r] += gain
    for i in range(c):
        out[cell(taken[0, i], taken[0, i], pairs), r] -= loss
    if pairs:
        for i in range(a):
            for k in range(i):
                out[cell(taken[1, i], taken[1, k], True), r] += v * shares[a, c + 2]
            for k in range(c):
                out[cell(taken[1, i], taken[0, k], True), r] -= v * shares[a + 1, c + 1]
        for i in range(c):
            for k in range(i):
                out[cell(taken[0, i], taken[0, k], True), r] += v * shares[a + 2, c]
