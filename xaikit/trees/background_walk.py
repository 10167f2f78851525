"""Shapley values against a background, one row at a time: for few rows and for deep trees.

Take a row, a background row and a leaf. If the leaf needs a players from the row and c from the
background row, each of the a gains v (a − 1)! c! / (a + c)! and each of the c loses
v a! (c − 1)! / (a + c)! (Lundberg et al. 2020).

The walk carries the background rows that can still reach its node. Where some of them part from
the row, they first go their own way, which takes the split's player from them, and then join the
others on the row's way, which takes it from the row. Leaves only add to running totals, and the
player is credited with how much those grow during each visit.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import beta

from xaikit.core.checks import Array
from xaikit.core.compiled import inlined_kernel, inner_kernel
from xaikit.trees.cells import cell
from xaikit.trees.ensemble import Ensemble, goes_left
from xaikit.trees.plan import Plan

#: Background rows that walk together: their totals should stay in the processor's cache.
BLOCK = 2048
#: What the walk comes back from: the parting rows' way, the row's, or one half of a plain split.
_THEIR_WAY, _OWN_WAY, _HALF = 0, 1, 2
#: Kinds of total: for one player from a side, for two from that side, and for one from each.
_ONE, _TWO, _MIXED = 0, 1, 2
_FRAME = np.dtype(
    [(name, "u8") for name in ("state", "node", "player", "low", "high", "first", "stop")],
    align=True,
)


class _Space(NamedTuple):
    """Scratch arrays."""

    #: Lists of background rows, end to end, and the splits that are still open.
    members: Array
    stack: Array
    #: The players taken from the background, and for each player whether it is among them.
    lent: Array
    is_lent: Array
    #: The same for those taken from the row, for each background row; and how many they are.
    taken: Array
    is_taken: Array
    n_taken: Array
    #: Totals by margin and kind: for players from the background, and by background row for others.
    losses: Array
    gains: Array
    #: Margins × players × background rows: what a pair with an earlier taken player is due.
    due: Array


@functools.cache
def shapley_weights(most: int) -> Array:
    """At [a + 2, c + 2], a! c! / (a + c + 1)!; zero where a or c is negative."""
    sizes = np.arange(1, most + 2)
    return np.pad(beta(sizes[:, None], sizes), (2, 0))


def costs(plan: Plan, n_rows: int, n_background: int, pairs: bool) -> Array:
    """Rough nanoseconds for each tree: the splits that the walk reaches, and their members."""
    members = n_background * plan.steps["mixed"]
    visits = members / (1 + members / -(-n_background // BLOCK))
    per_value = 1 + pairs * plan.steps["n_slots"] / 9
    return n_rows * plan.by_tree((3 * members + 45 * visits) * per_value)


def rough_costs(e: Ensemble, n_background: int) -> Array:
    """Rougher still, for one row, without a plan."""
    return np.asarray(5 * (n_background + 100) * np.sqrt(e.sizes))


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
    n_players, width = int(player.max()) + 1, e.value.shape[1]
    most, size = min(n_players, e.depth), min(len(weights), BLOCK)
    space = _Space(
        np.empty((most + 1) * size + 1, np.uint16),
        np.empty(e.depth + 1, _FRAME),
        np.empty(most, np.int64),
        np.zeros(n_players, bool),
        np.empty((size, most), np.uint32),
        np.zeros((n_players, size), bool),
        np.zeros(size, np.uint32),
        np.empty((width, 2)),
        np.empty((width, 3 if pairs else 1, size)),
        np.empty((width, n_players * pairs, size)),
    )
    shares, trees = shapley_weights(1 << most.bit_length()), e.trees[chosen]
    for first in range(0, len(weights), size):
        task = (both, rows.start, rows.stop, out.shape[2] + first, weights[first : first + size])
        _walk(e.nodes, e.words, e.value, trees, player, *task, shares, pairs, space, out)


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
    first_other: int,
    weights: Array,
    shares: Array,
    pairs: bool,
    s: _Space,
    out: Array,
) -> None:
    """The rows at a node are ``members[low:high]``, and lists end at ``end``."""
    members, zero = s.members, np.uint64(0)
    for b in range(len(weights)):
        members[b] = b
    for tree in range(len(trees)):
        sums = out[trees[tree, 2] : trees[tree, 2] + value.shape[1]]
        for r in range(first_row, stop_row):
            at, low, high = np.uint64(trees[tree, 0]), zero, np.uint64(len(weights))
            end, c, top = high, np.int64(0), 0
            _clear(s)
            while True:
                node = nodes[at]
                if node.left != at:
                    j, x = player[node.feature], both[node.feature, first_other:]
                    own, frame = goes_left(node, words, both[node.feature, r]), s.stack[top]
                    at, theirs = np.uint64(node.children[own]), node.children[own ^ 1]
                    here, lent = members[low:high], s.is_lent[j]
                    n = _part(node, words, x, own, s.is_taken[j], here, lent, members[end:])
                    stop = end + n
                    if lent:  # the background decides, and nobody goes both ways
                        if low + n == high:
                            at = np.uint64(theirs)
                        elif n:
                            frame.state, frame.node, top = _HALF, theirs, top + 1
                            frame.low, frame.high, low = low, low + n, low + n
                        continue
                    if stop > end:
                        frame.state, frame.node, frame.player = _THEIR_WAY, at, j
                        frame.low, frame.high, frame.first, frame.stop = low, high, end, stop
                        _credit_lent(-1.0, j, members[end:stop], c, pairs, s, sums, r)
                        s.lent[c], s.is_lent[j], c, top = j, True, c + 1, top + 1
                        at, low, high, end = np.uint64(theirs), end, stop, stop
                    continue

                _add_leaf(value[at], members[low:high], weights, c, shares, pairs, s)
                while top and s.stack[top - 1].state == _OWN_WAY:
                    top -= 1
                    frame = s.stack[top]
                    j, end = np.int64(frame.player), frame.first
                    _credit_taken(1.0, j, members[end : frame.stop], c, pairs, s, sums, r)
                if not top:
                    break
                frame = s.stack[top - 1]
                at, low, high = frame.node, frame.low, frame.high
                if frame.state == _HALF:
                    top -= 1
                    continue
                j, parting = np.int64(frame.player), members[frame.first : frame.stop]
                frame.state, s.is_lent[j], c = _OWN_WAY, False, c - 1
                _credit_lent(1.0, j, parting, c, pairs, s, sums, r)
                _credit_taken(-1.0, j, parting, c, pairs, s, sums, r)


@inlined_kernel
def _part(
    node: Any,
    words: Array,
    x: Array,
    own: Any,
    is_taken: Array,
    members: Array,
    in_place: bool,
    parting: Array,
) -> Any:
    """Count the members that leave the row's way, and put them first or copy them to ``parting``.

    Tests are gathered as bits before anything moves, so that none waits for the one before it.
    """
    n, one = np.uint64(0), np.uint64(1)
    for start in range(0, len(members), 64):
        some, bits = members[start : start + 64], np.uint64(0)
        for i in range(len(some)):
            leaves = (goes_left(node, words, x[some[i]]) != own) > is_taken[some[i]]
            bits |= np.uint64(leaves) << np.uint64(i)
        while bits:
            k, bits = trailing_zeros(bits), bits & (bits - one)
            if in_place:
                some[k], members[n] = members[n], some[k]
            else:
                parting[n] = some[k]
            n += one
    return n


@inlined_kernel
def _clear(s: _Space) -> None:
    """Totals restart with each walk, since their differences would lose digits as they grew."""
    for m in range(len(s.gains)):
        s.losses[m, _ONE] = s.losses[m, _TWO] = 0.0
        for kind in range(s.gains.shape[1]):
            for b in range(s.gains.shape[2]):
                s.gains[m, kind, b] = 0.0


@inlined_kernel
def _add_leaf(
    values: Array, members: Array, weights: Array, c: Any, shares: Array, pairs: bool, s: _Space
) -> None:
    gain, loss, two = shares[c + 2, 1:], shares[c + 1, 2:], shares[c, 2:]
    for m in range(len(values)):
        v = values[m]
        if not v:
            continue
        gains, lost, lost_by_two = s.gains[m], 0.0, 0.0
        for i in range(len(members)):
            b = members[i]
            a, worth = s.n_taken[b], v * weights[b]
            gains[_ONE, b] += worth * gain[a]
            lost += worth * loss[a]
            if pairs:
                gains[_TWO, b] += worth * shares[c + 2, a]
                gains[_MIXED, b] += worth * shares[c + 1, a + np.uint64(1)]
                lost_by_two += worth * two[a]
        s.losses[m, _ONE] += lost
        s.losses[m, _TWO] += lost_by_two


@inlined_kernel
def _credit_lent(
    sign: float, j: Any, parting: Array, c: Any, pairs: bool, s: _Space, sums: Array, r: int
) -> None:
    """Called with −1 before the parting rows go their way, and with 1 after."""
    for m in range(len(sums)):
        sums[m, cell(j, j, pairs), r] -= sign * s.losses[m, _ONE]
        if pairs:
            for k in range(c):
                sums[m, cell(j, s.lent[k], pairs), r] += sign * s.losses[m, _TWO]
            due, mixed = s.due[m, j], s.gains[m, _MIXED]
            for i in range(len(parting)):
                b = parting[i]
                due[b] = mixed[b] if sign < 0 else due[b] - mixed[b]


@inlined_kernel
def _credit_taken(
    sign: float, j: Any, parting: Array, c: Any, pairs: bool, s: _Space, sums: Array, r: int
) -> None:
    """Called with −1 before the parting rows go the row's way, and with 1 after."""
    is_taken, before = s.is_taken[j], sign < 0
    for m in range(len(sums)):
        gains, gained, mixed = s.gains[m], 0.0, 0.0
        for i in range(len(parting)):
            b = parting[i]
            gained += gains[_ONE, b]
            if m == 0:
                is_taken[b] = before
                s.n_taken[b] += 1 if before else -1
            if pairs:
                mixed += gains[_MIXED, b]
                s.due[m, j, b] = due = s.due[m, j, b] + sign * gains[_TWO, b]
                if before:
                    s.taken[b, s.n_taken[b] - 1] = j
                for k in range(0 if before else s.n_taken[b]):
                    sums[m, cell(j, s.taken[b, k], pairs), r] += due
        sums[m, cell(j, j, pairs), r] += sign * gained
        for k in range(c if pairs else 0):
            sums[m, cell(j, s.lent[k], pairs), r] -= sign * mixed
