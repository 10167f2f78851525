"""Shapley values from whole orders of arrival, each also walked backwards.

J. Castro, D. Gómez and J. Tejada (2009), "Polynomial calculation of the Shapley value based on
sampling"; the antithetic pairs are those of R. Mitchell and others (2022), "Sampling permutations
for Shapley value estimation". Each order's contributions add up, and a pair of opposite orders is
exact for a game whose players interact at most two at a time.

Each pair is played against one background row, and the rows take turns.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.games.draws import Draws
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.replicates import Sampler, replicate
from xaikit.games.spread import Spread


def permutation(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    if sampling.draws is not None:
        return _replay(family, sampling.draws)
    return replicate(family, Sampler("permutation", orders_cost, both_ways), sampling, rng)


def antithetic_orders(
    family: Family, sampling: Sampling, rng: np.random.Generator, name: str
) -> Estimate:
    """The same, making use of what is known of the games that the budget leaves out."""
    return replicate(family, Sampler(name, orders_cost, both_ways), sampling, rng, family.strata)


def orders_cost(n_active: Array) -> Array:
    return np.asarray(2 * np.maximum(n_active - 1, 0))


def both_ways(family: Family, games: Array, rng: np.random.Generator) -> Array:
    return walk_both_ways(family, games, rng.random((len(games), family.n_players)))


def walk_both_ways(family: Family, games: Array, arrival: Array) -> Array:
    contributions = walk(family, np.tile(games, 2), np.vstack([arrival, -arrival]))
    return contributions.reshape(2, len(games), *contributions.shape[1:])


def walk(family: Family, games: Array, arrival: Array) -> Array:
    """Games × players × outputs: what each player adds on arriving. Orders may differ by game."""
    n = family.n_players
    arrival = np.broadcast_to(arrival, (len(games), n))
    contributions = np.empty((len(games), n, family.n_outputs))
    for part in batches(len(games), max(1, family.batch_size // n)):
        some, active = games[part], family.active(games[part])
        # Players that cannot matter come last, when the worth is already that of everybody.
        order = np.argsort(np.where(active, arrival[part], np.inf), axis=1, kind="stable")
        rank = np.argsort(order, axis=1).astype(np.min_scalar_type(n))
        worths = np.repeat(family.full[some, None], n + 1, axis=1)
        worths[:, 0] = np.where(active.any(axis=1, keepdims=True), family.empty[some], worths[:, 0])
        at, last = np.nonzero(np.arange(1, n) < active.sum(axis=1)[:, None])
        if len(at):
            coalitions = rank[at] <= last.astype(rank.dtype)[:, None]
            worths[at, last + 1] = family.play(some[at], coalitions)
        contributions[part] = np.take_along_axis(np.diff(worths, axis=1), rank[..., None], axis=1)
    return contributions


def _replay(family: Family, draws: Draws) -> Estimate:
    """The mean over the given orders, as they are: none is reversed."""
    if draws.orders.ndim != 2:
        raise ValueError("method='permutation' takes one order per sample, not one per player.")
    m, lasting = len(draws.orders), np.zeros(1)
    if draws.rows is not None:
        samples = walk(family, draws.rows, draws.arrival)
        if family.fraction < 1:
            lasting = (1 - family.fraction) * samples.var(axis=0) / len(family)
    else:
        samples, by_game = np.empty((m, family.n_players, family.n_outputs)), np.zeros(1)
        for i, arrival in enumerate(draws.arrival):
            contributions = walk(family, np.arange(len(family)), arrival)
            samples[i] = np.tensordot(family.weights, contributions, 1)
            by_game = by_game + contributions / m
        spread = Spread.of(by_game, family.weights, family.fraction < 1)
        lasting = spread.estimate(family.fraction).stderr ** 2
    variance = samples.var(axis=0, ddof=1) / m if m > 1 else np.full(samples.shape[1:], np.nan)
    return Estimate(samples.mean(axis=0), np.sqrt(variance + lasting))
