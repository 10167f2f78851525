"""Coalitions in complementary pairs, drawn without replacement and stratified by size.

A coalition is coded z = +1 for members, −1 for the others, and 0 for players that cannot matter
in its game. Shapley values depend only on the *odd part* y(z) = (v(z) − v(−z)) / 2:

    φ_i = (v(everybody) − v(nobody)) / n + Σ_pairs k(z) (z_i − mean z) y(z),

where k = n / (s (n − s) C(n, s)) is the Shapley kernel for a coalition of s players.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import batches
from xaikit.games.family import Family


@dataclass(frozen=True, eq=False)
class Pairs:
    """Each game's pairs, game after game. A pair is kept as its smaller coalition."""

    #: Games × players; and each game's number of pairs.
    active: Array
    counts: Array
    #: Pairs × players.
    z: Array
    #: For each pair: its game, mean z, probability of being drawn, and kernel over that.
    game: Array
    mean: Array
    inclusion: Array
    weights: Array
    #: Games × players × outputs: each game's worth shared equally.
    equal_shares: Array
    #: Pairs × outputs: the odd part, less what equal shares account for.
    y: Array

    def by_game(self, values: Array) -> Array:
        return np.bincount(self.game, values, len(self.counts))


def n_pairs(n_active: Array) -> Array:
    """How many pairs a game has, leaving out nobody and everybody."""
    pairs: Array = np.exp2(np.clip(n_active, 1, 62) - 1.0) - 1
    return pairs


def play_pairs(family: Family, counts: Array, rng: np.random.Generator, *, tilt: float) -> Pairs:
    """Draw and play ``counts`` pairs in each game, at least one of each size.

    Until it is complete, a size gets effort in proportion to its kernel weight to the power
    ``tilt``: 1 is Kernel SHAP's sampling, and 0 that by leverage scores.
    """
    active = family.active(np.arange(len(family)))
    n = active.sum(axis=1)[:, None]
    sizes = np.arange(1, max(1, n.max() // 2) + 1)
    # Coalitions of half the players form only half as many pairs; larger ones form no new pair.
    share = np.sign(n - 2 * sizes) / 2 + 0.5
    existing = np.minimum(comb(n, sizes), 1e300).round() * share
    weight = n / np.maximum(sizes * (n - sizes), 1)

    game = np.repeat(np.arange(len(family)), counts)
    z, size = -active.view(np.int8)[game], np.empty(len(game), np.intp)
    keys, drawn = rng.integers(-(2**62), 2**62, family.n_players), np.zeros(share.shape)
    _draw(rng, keys, active, counts, existing, share * weight**tilt, drawn, z, size)

    odd = np.empty((len(z), family.n_outputs))
    for part in batches(len(z), max(1, family.batch_size // 2)):
        coalitions = np.concatenate([z[part] > 0, z[part] < 0])
        small, large = np.split(family.play(np.tile(game[part], 2), coalitions), 2)
        odd[part] = (small - large) / 2
    gaps, mean, cell = family.full - family.empty, 2 * size / n[game, 0] - 1, (game, size - 1)
    return Pairs(
        active,
        counts,
        z,
        game,
        mean,
        inclusion=drawn[cell] / existing[cell],
        weights=(share * weight)[cell] / drawn[cell],
        equal_shares=(active / np.maximum(n, 1))[..., None] * gaps[:, None],
        y=odd - gaps[game] * mean[:, None] / 2,
    )


@kernel
def _draw(
    rng: np.random.Generator,
    keys: Array,
    active: Array,
    counts: Array,
    existing: Array,
    effort: Array,
    drawn: Array,
    z: Array,
    size: Array,
) -> None:
    """Fill the last three. A pair is known by |Σ z_i key_i|, and a repeat is drawn again."""
    at, players = 0, np.empty(len(keys), np.int64)
    for g in range(len(counts)):
        n, nobody, seen = 0, 0, {-1}
        for i in range(len(keys)):
            if active[g, i]:
                players[n], n, nobody = i, n + 1, nobody - keys[i]
        for _ in range(counts[g]):
            s, least = 0, np.inf
            for t in range(n // 2):
                if drawn[g, t] < min(least * effort[g, t], existing[g, t]):
                    s, least = t + 1, drawn[g, t] / effort[g, t]
            known = len(seen)
            while len(seen) == known:
                key = nobody
                for i in range(s):
                    j = i + int(rng.random() * (n - i))
                    players[i], players[j] = players[j], players[i]
                    key += 2 * keys[players[i]]
                seen.add(abs(key))
            for i in range(s):
                z[at, players[i]] = 1
            drawn[g, s - 1] += 1
            size[at], at = s, at + 1
