"""Find the three-way interactions that would explain most of the games' residuals."""

import itertools
from functools import cache

import numpy as np
from scipy.special import chdtri

from xaikit.core.checks import Array
from xaikit.games.odd_model import Fit, blocks
from xaikit.games.pairs import Pairs

#: Triples are sought among this many of the strongest players.
CANDIDATES = 16
#: A term pays for itself once it explains this many times what noise would.
LEAST_SCORE = 1.5


def best_triples(pairs: Pairs, found: Fit, known: Array, room: int) -> tuple[Array, Array]:
    """Up to ``room`` triples that are not ``known``, and their scores.

    A score is a term's squared correlation with the residuals, summed over games, over what noise
    alone would give. A term must beat the best that noise would reach among all the candidates.
    """
    n = pairs.z.shape[1]
    if n < 3 or room < 1:
        return known[:0], np.empty(0)
    strength = _unit((found.values**2).sum(axis=2), axis=1).sum(axis=0)
    # Rounding keeps players of equal strength in one order on any machine.
    strong = np.sort(np.argsort(-strength.round(9), kind="stable")[:CANDIDATES])
    members = _combinations(len(strong))
    signal, noise = _correlations(pairs, found.residuals, strong, members)
    total = np.maximum(noise.sum(axis=0), 1e-150)
    score = signal.sum(axis=0) / total
    # Satterthwaite's degrees of freedom: the number of games, if all count alike.
    dof = np.maximum(total**2 / np.maximum((noise**2).sum(axis=0), 1e-300), 1)
    triples, digits = strong[members], [n * n, n, 1]
    wanted = (score > LEAST_SCORE) & ~np.isin(triples @ digits, known @ digits)
    wanted[wanted] = (score * dof)[wanted] > chdtri(dof[wanted], 1 / len(members))
    best = np.flatnonzero(wanted)[np.argsort(-score[wanted].round(9), kind="stable")[:room]]
    return triples[best], score[best]


def _correlations(
    pairs: Pairs, residuals: Array, strong: Array, members: Array
) -> tuple[Array, Array]:
    """Games × triples: (Σ r t)² and Σ r² t², for the weighted residuals r, scaled alike by game.

    Since t = (z_a + z_b + z_c − 3 z_a z_b z_c) / 4, both follow from a few matrix products.
    """
    a, b, c = members.T
    i, j = np.triu_indices(len(strong), 1)
    couple = np.searchsorted(i * len(strong) + j, a * len(strong) + b)
    weighted = pairs.weights[:, None] * residuals
    weighted /= np.sqrt(np.maximum(pairs.by_game((weighted**2).sum(axis=1)), 1e-300))[
        pairs.game, None
    ]
    signal, noise = np.zeros((2, len(pairs.counts), len(members)))
    codes = pairs.z[:, strong]
    for games, parts in blocks(pairs, len(i)):
        sums = np.zeros((residuals.shape[1], len(games), len(members)))
        for at, real in parts:
            small = np.ascontiguousarray(codes[at].swapaxes(1, 2))
            z, products = small.astype(float), (small[:, i] * small[:, j]).astype(float)
            for output, r in enumerate(np.moveaxis(weighted[at], -1, 0) * real):
                zr = z * r[:, None]
                one, two = zr.sum(axis=2), zr @ zr.swapaxes(1, 2)
                three = (products @ zr.swapaxes(1, 2))[:, couple, c]
                sums[output] += (one[:, a] + one[:, b] + one[:, c] - 3 * three) / 4
                alike = two[:, a, b] + two[:, a, c] + two[:, b, c]
                noise[games] += (3 * two[:, a, a] - alike) / 4
        signal[games] = (sums**2).sum(axis=0)
    present = pairs.active[:, strong[members]].all(axis=2)
    return signal * present, noise * present


@cache
def _combinations(n: int) -> Array:
    return np.array(list(itertools.combinations(range(n), 3)))


def _unit(array: Array, axis: int) -> Array:
    shares: Array = array / np.maximum(array.sum(axis=axis, keepdims=True), 1e-300)
    return shares
