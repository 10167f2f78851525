"""Exact values by enumeration.

A *worth table* lists v(S) for all 2^n coalitions: S stands at the index whose bit i is set
when player i is in S. Further axes (games, outputs) ride along. Tables of ``Fraction`` objects
give exact fractions from the same code.
"""

from collections.abc import Iterator
from fractions import Fraction
from math import comb
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.games.family import Family

#: A worth table of this many numbers takes 2 GB.
MAX_TABLE = 2**28


def shapley_values(worths: Array) -> Array:
    """Shapley (1953): φ_i = Σ_{S ∌ i} |S|! (n − |S| − 1)! / n! · (v(S ∪ i) − v(S)).

    >>> shapley_values(np.array([0.0, 10, 20, 40]))
    array([15., 25.])
    """
    return _weighted_gains(worths, shapley_weights(n_players(worths), worths.dtype))


def shapley_weights(n: int, dtype: Any) -> Array:
    """|S|! (n − |S| − 1)! / n! for every coalition S of the other n − 1 players."""
    by_size = np.array([Fraction(1, n * comb(n - 1, size)) for size in range(n)], dtype)
    weights: Array = by_size[np.bitwise_count(np.arange(2 ** (n - 1), dtype=np.uint32))]
    return weights


def banzhaf_values(worths: Array) -> Array:
    """Banzhaf (1965): the plain mean of v(S ∪ i) − v(S) over all S without i."""
    others = len(worths) // 2
    return _weighted_gains(worths, np.array([Fraction(1, others)], worths.dtype).repeat(others))


def gains(worths: Array, player: int) -> Array:
    """v(S ∪ i) − v(S) for every S without player i: a worth table of the other players."""
    by_membership = worths.reshape(-1, 2, 2**player, *worths.shape[1:])
    without, including = by_membership[:, 0], by_membership[:, 1]
    difference: Array = including - without
    return difference.reshape(-1, *worths.shape[1:])


def _weighted_gains(worths: Array, weights: Array) -> Array:
    n, flat = n_players(worths), worths.reshape(len(worths), -1)
    values = np.stack([weights @ gains(flat, player) for player in range(n)])
    return values.reshape(n, *worths.shape[1:])


def n_players(worths: Array) -> int:
    return len(worths).bit_length() - 1


def enumeration_cost(n_active: Array) -> Array:
    """Coalitions to play in games of so many players, leaving out nobody and everybody."""
    cost: Array = np.maximum(np.exp2(np.minimum(n_active, 1000), dtype=float) - 2, 0)
    return cost


def worth_tables(family: Family, games: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Play every coalition of each game's active players.

    Yields, for games with equally many, their positions in ``games``, their active players, and
    their worth table (coalitions × games × outputs).
    """
    active = family.active(games)
    counts = active.sum(axis=1)
    if 2 ** int(counts.max()) * family.n_outputs > MAX_TABLE:
        raise ValueError(
            f"Enumerating {counts.max()} players needs more than 2 GB for the table of worths. "
            "Group the players, or use a sampling method."
        )
    order = np.argsort(counts, kind="stable")
    order = order[counts[order] > 0]
    # Small games share a batch, since each call of a model has a fixed cost.
    batch_of = np.cumsum(2 ** counts[order]) // family.batch_size
    for part in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1):
        played = _play_all(family, games[part], active[part])
        for n in np.unique(counts[part]).tolist():
            at = part[counts[part] == n]
            inner, played = np.split(played, [len(at) * (2**n - 2)])
            inner = inner.reshape(len(at), 2**n - 2, family.n_outputs).swapaxes(0, 1)
            worths = np.concatenate(
                [family.empty[None, games[at]], inner, family.full[None, games[at]]]
            )
            yield at, np.nonzero(active[at])[1].reshape(len(at), n), worths


def _play_all(family: Family, games: Array, active: Array) -> Array:
    """Worths of coalitions 1 to 2^n − 2 of each game's n active players, game after game."""
    bit = (active << (np.cumsum(active, axis=1) - active)).astype(np.int32)
    starts = np.concatenate([[0], np.cumsum(2 ** active.sum(axis=1) - 2)])
    played = np.empty((starts[-1], family.n_outputs))
    for batch in batches(len(played), family.batch_size):
        which = np.repeat(np.arange(len(games)), np.diff(starts.clip(batch.start, batch.stop)))
        index = (np.arange(batch.start, batch.stop) - starts[which] + 1).astype(np.int32)
        played[batch] = family.play(games[which], (bit.take(which, axis=0) & index[:, None]) != 0)
    return played
