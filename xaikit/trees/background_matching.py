"""One leaf's values against a background, from the pairs of rows that can reach it: for deep paths.

A mix of two rows reaches a leaf only if no player is failed by both, and on a long path few pairs
are such. The rows that pass a player are kept as bits, so one ``&`` tests 64 pairs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees.cells import cell

#: Background rows with the same pattern act as one, on paths with at most this many players.
_MERGED_SLOTS = 16
_ONE = np.uint64(1)


class Space(NamedTuple):
    """Scratch arrays."""

    #: By slot, a bit for each row that passes its player; the last line has every row.
    passing: Array
    #: By pattern, the background's weight; and the patterns that occur.
    mass: Array
    distinct: Array
    #: For one pattern: the rows that match it as bits, those words' places, and the rows.
    bits: Array
    places: Array
    matches: Array
    #: By row, what each player that it fails loses.
    loss: Array
    #: The players taken from the background row, and those from the row.
    taken: Array


def costs(steps: Array, n_rows: int, n_background: int, pairs: bool) -> Array:
    """Rough nanoseconds for each step."""
    k, leaves = steps["n_slots"], steps["ends"][:, 0] + steps["ends"][:, 1]
    n_patterns = 1 / (1 / n_background + 0.5**k)
    per_match = 15 + k * k / 3 if pairs else 7
    per_pattern = 40 + n_rows * (0.015 + 0.75 * steps["mixed"] * per_match)
    return np.asarray(leaves * (n_background + n_rows * k / 8 + n_patterns * per_pattern))


def space(n_slots: int, n_rows: int, n_background: int) -> Space:
    n_words = -(-n_rows // 64)
    passing = np.empty((n_slots + 1, n_words), np.uint64)
    passing[-1] = np.packbits(np.arange(64 * n_words) < n_rows, bitorder="little").view("<u8")
    return Space(
        passing,
        np.zeros(2 ** min(n_slots, _MERGED_SLOTS)),
        np.empty(n_background + 1, np.uint32),
        np.empty(n_words, np.uint64),
        np.empty(n_words, np.uint32),
        np.empty(n_rows, np.uint32),
        np.zeros(n_rows),
        np.empty((2, n_slots), np.int64),
    )


@inner_kernel
def add_leaf(
    v: float,
    patterns: Array,
    weights: Array,
    players: Array,
    stale: Any,
    shares: Array,
    pairs: bool,
    s: Space,
    out: Array,
) -> None:
    """``stale`` has a bit for each slot whose tests have changed since the last call."""
    n_rows, k = out.shape[1], len(players)
    own, others, loss = patterns[:n_rows], patterns[n_rows:], s.loss
    for slot in range(k):
        if stale >> slot & 1:
            _find_passing(own, np.uint32(slot), s.passing[slot])
    merged, n = k <= _MERGED_SLOTS, np.uint64(0)
    for b in range(len(others) if merged else 0):
        s.distinct[n] = pattern = others[b]
        n += np.uint64(s.mass[pattern] == 0)
        s.mass[pattern] += weights[b]
    for b in range(np.int64(n) if merged else len(others)):
        pattern, worth = others[b], v * weights[b]
        if merged:
            pattern = s.distinct[b]
            worth, s.mass[pattern] = v * s.mass[pattern], 0.0
        a, n_matches = _match(pattern, players, s)
        gains, losses = shares[a + 1, 2:], shares[a + 2, 1:]
        for m in range(n_matches):
            r = s.matches[m]
            if pairs:
                c = _list_players(own[r], players, s.taken[0])
                _credit_pairs(worth, s.taken, a, c, shares, out, np.int64(r))
                continue
            n_failed = count_bits(own[r])
            gain = worth * gains[n_failed]
            loss[r] += worth * losses[n_failed]
            for i in range(a):
                out[np.uint64(s.taken[1, i]), r] += gain
    if not pairs:
        for slot in range(k):
            phi, bit = out[players[slot]], np.uint32(1 << slot)
            for i in range(n_rows):
                lost = loss[i]
                phi[i] -= lost if own[i] & bit else 0.0
        for i in range(n_rows):
            loss[i] = 0.0


@inner_kernel
def _find_passing(patterns: Array, slot: Any, passing: Array) -> None:
    for w in range(len(passing)):
        some, fails = patterns[64 * w : 64 * w + 64], np.uint64(0)
        for i in range(len(some)):
            fails |= (np.uint64(some[i]) >> slot & _ONE) << np.uint64(i)
        passing[w] = ~fails


@inner_kernel
def _match(pattern: Any, players: Array, s: Space) -> tuple[int, int]:
    """List a background pattern's players, and the rows that pass them all. Count both."""
    bits, places, a, rest = s.bits, s.places, 0, np.uint64(pattern)
    passing = s.passing[len(s.passing) - 1]
    for w in range(len(bits)):
        bits[w] = passing[w]
    while rest:
        slot, rest = trailing_zeros(rest), rest & (rest - _ONE)
        s.taken[1, a], passing, a = players[slot], s.passing[slot], a + 1
        for w in range(len(bits)):
            bits[w] &= passing[w]
    # Each round takes one bit from every word that has any, which leaves no branch to mispredict.
    n_words, n_matches = np.uint64(0), np.uint64(0)
    for w in range(len(bits)):
        places[n_words] = w
        n_words += np.uint64(bits[w] != 0)
    while n_words:
        kept = np.uint64(0)
        for i in range(n_words):
            place = places[i]
            word = bits[place]
            s.matches[n_matches + i] = np.uint64(64 * place) + trailing_zeros(word)
            bits[place] = word = word & (word - _ONE)
            places[kept] = place
            kept += np.uint64(word != 0)
        n_words, n_matches = kept, n_matches + n_words
    return a, int(np.int64(n_matches))


@inner_kernel
def _list_players(pattern: Any, players: Array, into: Array) -> int:
    n, rest = 0, np.uint64(pattern)
    while rest:
        into[n], n, rest = players[trailing_zeros(rest)], n + 1, rest & (rest - _ONE)
    return n


@inner_kernel
def _credit_pairs(
    v: float, taken: Array, a: int, c: int, shares: Array, out: Array, r: Any
) -> None:
    for i in range(a):
        out[cell(taken[1, i], taken[1, i], True), r] += v * shares[a + 1, c + 2]
        for k in range(i):
            out[cell(taken[1, i], taken[1, k], True), r] += v * shares[a, c + 2]
        for k in range(c):
            out[cell(taken[1, i], taken[0, k], True), r] -= v * shares[a + 1, c + 1]
    for i in range(c):
        out[cell(taken[0, i], taken[0, i], True), r] -= v * shares[a + 2, c + 1]
        for k in range(i):
            out[cell(taken[0, i], taken[0, k], True), r] += v * shares[a + 2, c]


@inner_kernel
def count_bits(pattern: Any) -> Any:
    """The bits set among the lowest 32, summed in ever wider fields."""
    n = np.int64(pattern)
    n -= n >> 1 & 0x55555555
    n = (n & 0x33333333) + (n >> 2 & 0x33333333)
    return np.uint64(((n + (n >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF)
