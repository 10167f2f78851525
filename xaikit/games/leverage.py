"""The default estimator: each background row's game gets coalitions of its own.

Playing the same coalitions against every background row, as Kernel SHAP does, makes the games'
errors alike. Independent draws cost no more model rows, and their errors average out.

Within a game, pairs are drawn by leverage (C. Musco and R. Witter 2025, "Provably accurate Shapley
value estimation via leverage score sampling") and fitted by regression. We depart from the paper in
three ways: the fit gains the three-way terms that the games agree on, its coefficients are shrunk
by what the other games show, and its bias is removed (see ``odd_model``).

A regression needs some pairs per player. With fewer, each game gets antithetic orders instead;
with fewer still, a sample of the games does, post-stratified on the background's own values.
"""

from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.odd_model import Fit, fit
from xaikit.games.pairs import Pairs, n_pairs, play_pairs
from xaikit.games.permutation import antithetic_orders
from xaikit.games.pooling import Chosen, apportion, pool
from xaikit.games.triples import best_triples

PAIRS_PER_PLAYER = 2
#: Past this many players the regression would take longer than most models.
MAX_PLAYERS = 256
MAX_TRIPLES = 128
ROUNDS = 2
#: Leverage scores suit residuals that fade towards the smallest and largest coalitions. Those of a
#: lone game, such as a text's, often do not, and this is Neyman's allocation for equal residuals.
LONE_TILT = 0.5


def leverage(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    if len(family) <= sampling.budget:
        n = family.active(np.arange(len(family))).sum(axis=1)
        most = n_pairs(n) * (family.weights > 0)
        least = np.minimum(PAIRS_PER_PLAYER * n, most)
        if 2 * least.sum() <= sampling.budget and n.max() <= MAX_PLAYERS:
            counts = apportion(sampling.budget, 2, n * family.weights, least, most, rng)
            found = learn(play_pairs(family, counts, rng, tilt=0 if len(family) > 1 else LONE_TILT))
            return pool(
                family, Chosen.all(family), found.values, found.variance, None, found.largest
            )
    return antithetic_orders(family, sampling, rng, "leverage")


def learn(pairs: Pairs) -> Fit:
    """Fit the players alone; then, in rounds, add the best triples and tune the shrinkage."""
    unit = np.abs(pairs.y).max(initial=0) or 1.0  # squares of huge or tiny worths would overflow
    pairs = replace(pairs, y=pairs.y / unit, equal_shares=pairs.equal_shares / unit)
    n, triples = pairs.z.shape[1], np.empty((0, 3), np.intp)
    total = np.maximum(pairs.by_game(pairs.weights), 1)[:, None]
    found = fit(pairs, triples, total * np.r_[[1e-8] * n, 1e-4])

    # A column's coefficients are taken to be normal, with one variance across the games: relative
    # to a game's whole signal for a player, and to what the players leave of it for other terms.
    signal, left = _energy(pairs, pairs.y), _energy(pairs, found.residuals)
    spare = (pairs.counts - pairs.active.sum(axis=1))[pairs.game[pairs.inclusion < 1]]
    room = min(MAX_TRIPLES, int(np.median(spare)) // 3) if len(spare) else 0
    for done in range(ROUNDS):
        if not len(spare) or (left < 1e-12 * signal).all():
            break
        new, score = best_triples(pairs, found, triples, (room - len(triples)) // (ROUNDS - done))
        if done and not len(new):
            break
        scale = np.hstack([signal] * n + [left] * (1 + len(triples)))
        # MacKay's (1992) update of the prior variances.
        prior = (found.squares / scale).sum(axis=0) / np.maximum(found.determined.sum(axis=0), 1e-9)
        noise = _energy(pairs, found.residuals) / np.maximum(pairs.counts, 1)[:, None]
        ridge = np.clip(noise / scale / (prior + 1e-30), 1e-8 * total, 1e3 * total)
        triples = np.vstack([triples, new])
        found = fit(pairs, triples, np.hstack([ridge, total * 0.2 / (score - 1)]))
    variance, largest = (squares * unit * unit for squares in (found.variance, found.largest))
    return replace(found, values=found.values * unit, variance=variance, largest=largest)


def _energy(pairs: Pairs, values: Array) -> Array:
    """Games × 1 of weighted sums of squares, kept above rounding error."""
    energy: Array = pairs.by_game(pairs.weights * (values**2).sum(axis=1))[:, None] + 1e-26
    return energy
