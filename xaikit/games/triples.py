"""Find the three-way interactions that would explain most of the games' residuals."""

import itertools
from functools import cache

import numpy as np
from scipy.special import chdtri

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.games.odd_model import Fit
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
    """Games × triples: (Σ r t)² and Σ r² t², for the weighted residuals r, scaled alike by game."""
    weighted = pairs.weights[:, None] * residuals
    size = np.sqrt(np.maximum(pairs.by_game((weighted**2).sum(axis=1)), 1e-300))
    r = np.ascontiguousarray((weighted / size[pairs.game, None]).T)
    z = np.ascontiguousarray(pairs.z[:, strong].T, float)
    signal, noise = np.zeros((2, len(pairs.counts), len(members)))
    edges, terms = np.r_[0, np.cumsum(pairs.counts)], np.empty(pairs.counts.max())
    for part in batches(len(members), max(1, 2**28 // r.size)):  # so that Ctrl-C is heard
        sums = signal[:, part], noise[:, part]
        _sum_terms(z, r, (r**2).sum(axis=0), edges, members[part], terms, *sums)
    present = pairs.active[:, strong[members]].all(axis=2)
    return signal * present, noise * present


@inner_kernel
def _sum_terms(
    z: Array, r: Array, squares: Array, edges: Array, members: Array, terms: Array,
    signal: Array, noise: Array,
) -> None:  # fmt: skip
    for g in range(len(signal)):
        start, stop = edges[g], edges[g + 1]
        own = squares[start:stop]
        for k in range(len(members)):
            a, b, c = members[k, 0], members[k, 1], members[k, 2]
            za, zb, zc, total = z[a, start:stop], z[b, start:stop], z[c, start:stop], 0.0
            for p in range(len(own)):
                t = (za[p] + zb[p] + zc[p] - 3 * za[p] * zb[p] * zc[p]) / 4
                terms[p] = t
                total += t * t * own[p]
            noise[g, k] = total
            for output in range(len(r)):
                residuals, total = r[output, start:stop], 0.0
                for p in range(len(own)):
                    total += terms[p] * residuals[p]
                signal[g, k] += total * total


@cache
def _combinations(n: int) -> Array:
    return np.array(list(itertools.combinations(range(n), 3)))


def _unit(array: Array, axis: int) -> Array:
    shares: Array = array / np.maximum(array.sum(axis=axis, keepdims=True), 1e-300)
    return shares
