"""Unbiased estimates of pairwise interaction values, with the n × n cells in one axis.

A sample takes every second difference around one coalition, which costs about n² worths. Where
the budget buys few such samples, only the players that interact most get them, and the other pairs
are read from orders of arrival, which cost about 4n worths.
"""

import math
from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.permutation import both_ways, orders_cost, walk_both_ways
from xaikit.games.pooling import Chosen, pool
from xaikit.games.replicates import Sampler, replicate, typical_cost
from xaikit.games.spread import NO_GAMES, Spread
from xaikit.games.stopping import in_stages

#: A budget that buys fewer whole samples is screened, given enough players for that to pay.
FEW_SAMPLES, FEW_PLAYERS = 16, 16
#: The share of the budget that finds the players who interact most.
PILOT = 0.1
#: Cells in all the whole samples of one run.
_CELLS = 2**22


def sampled_interactions(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    n = family.n_players
    whole = int(_cost(np.array(n)))
    # Games with few active players are cheap to play, but their samples take as much room.
    most = int(typical_cost(family, _cost) * _CELLS / (n * n * family.n_outputs))
    if n > FEW_PLAYERS and min(sampling.budget, most) < FEW_SAMPLES * whole:
        return in_stages(_screened, family, sampling, rng, 200 * n)
    return in_stages(_whole, family, sampling, rng, 50 * whole, most)


def _whole(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    return replicate(family, Sampler("sampling", _cost, _sample), sampling, rng)


def _cost(n_active: Array) -> Array:
    return np.asarray(orders_cost(n_active) + 2 + n_active * (n_active + 1))


def _sample(family: Family, games: Array, rng: np.random.Generator) -> Array:
    n = family.n_players
    cells = _around_coalitions(family, games, np.arange(n), rng) / 2
    cells[:, :, range(n), range(n)] = both_ways(family, games, rng) - cells.sum(axis=3)
    return cells.reshape(2, len(games), n * n, -1)


def _around_coalitions(
    family: Family, games: Array, among: Array, rng: np.random.Generator
) -> Array:
    """2 × games × k × k × outputs: second differences at a coalition and at its complement.

    Letting each player join with one uniformly drawn probability gives Shapley's weights.
    """
    k = len(among)
    members = rng.random((len(games), family.n_players)) < rng.random((len(games), 1))
    games, members = np.tile(games, 2), np.vstack([members, ~members])
    active = family.active(games)[:, among]
    # Entry (i, j) is the worth with i and j switched in or out; player k is nobody.
    switch = np.append(among, -1)[:, None] == np.arange(family.n_players)
    switchable = np.column_stack([active, np.ones(len(games), bool)])
    upper = np.triu(np.ones((k + 1, k + 1), bool), 1)
    upper[k, k] = True
    at, i, j = np.nonzero(switchable[:, :, None] & switchable[:, None] & upper)
    worths = np.zeros((len(games), k + 1, k + 1, family.n_outputs))
    for part in batches(len(at), family.batch_size):
        coalitions = members[at[part]] ^ switch[i[part]] ^ switch[j[part]]
        worths[at[part], i[part], j[part]] = family.worth(games[at[part]], coalitions)
    one, none = worths[:, :k, k], worths[:, k, k]
    differences = worths[:, :k, :k] - one[:, :, None] - one[:, None] + none[:, None, None]
    sign = np.where(members[:, among], -1, 1) * active
    differences *= (sign[:, :, None] * sign[:, None] * upper[:k, :k])[..., None]
    return np.reshape(differences + differences.swapaxes(1, 2), (2, -1, k, k, family.n_outputs))


def _screened(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    """The pilot is left out of the estimate, so that what it chooses can bias nothing."""
    n, k = family.n_players, math.isqrt(3 * family.n_players)
    cost = 4 * n + k * (k + 1)
    sampling.require(2 * n + 4 * cost, "sampling", f"four samples of {cost:,} for {n} players")
    n_pilot = max(1, int(PILOT * sampling.budget) // (2 * n))
    m = (sampling.budget - 2 * n * n_pilot) // cost

    forward, backward = both_ways(family, family.pick(rng.random(n_pilot)), rng)
    energy = np.abs(forward - backward).sum(axis=(0, 2))
    energy = (energy / (energy.max() or 1)).round(9) ** 2 + 1e-30
    strong = np.sort(np.argsort(-energy, kind="stable")[:k])
    # Each pair is read twice, and the reading from its quieter player is the more precise.
    trust = (energy / (energy + energy[:, None]))[..., None]

    games = family.pick((np.arange(m) + rng.random(m)) / m)
    rank = rng.permuted(np.tile(np.arange(n), (m, 1)), axis=1)
    walked, growth = walk_both_ways(family, games, rank), _growth(family, games)
    measured = _around_coalitions(family, games, strong, rng).mean(axis=0)
    phi, spread = walked.mean(axis=0), NO_GAMES
    for s, active in enumerate(family.active(games)):
        cells = trust * _from_order(rank[s], walked[:, s], growth[s])
        cells = (cells + cells.swapaxes(0, 1)) * np.outer(active, active / 2)[..., None]
        cells[np.ix_(strong, strong)] = measured[s] / 2
        cells[range(n), range(n)] = 0
        cells[range(n), range(n)] = phi[s] - cells.sum(axis=1)
        spread += Spread.of(cells.reshape(1, n * n, -1), np.array([1 / m]), True)

    found = spread.estimate(0)
    # Pooling makes the Shapley values add up, and the main effects follow them.
    drawn = Chosen(games, np.zeros(m), np.full(m, 1 / m))
    found.values[:: n + 1] += pool(family, drawn, phi, None).values - phi.mean(axis=0)
    lasting = found.stderr**2 * m * (1 - family.fraction) / len(family)
    stderr = np.sqrt(found.stderr**2 + lasting)
    return replace(found, stderr=stderr, lasting=lasting, n_games=len(set(games)))


def _growth(family: Family, games: Array) -> Array:
    """Games × players × outputs: how much more each player adds to everybody than to nobody."""
    n = family.n_players
    growth = (family.full[games] + family.empty[games]).repeat(n, axis=0)
    for part in batches(len(growth), max(1, family.batch_size // 2)):
        at, player = np.divmod(np.arange(part.start, part.stop), n)
        alone = player[:, None] == np.arange(n)
        worths = family.worth(np.tile(games[at], 2), np.vstack([alone, ~alone]))
        growth[part] -= worths[: len(at)] + worths[len(at) :]
    return growth.reshape(len(games), n, -1)


def _from_order(rank: Array, walked: Array, growth: Array) -> Array:
    """Players × players × outputs: every interaction, as read from what the first player adds.

    The index of i and j is the mean, over coalition sizes, of what i adds after j less what it adds
    before j. What i adds grows by a known amount in all, so only the part off that line is sampled.
    """
    n, s = len(rank), rank[:, None]
    off_line = (walked[0] - walked[1] - growth * (2 * s / (n - 1) - 1)) / 2
    score = np.where(rank < s, n / np.maximum(s, 1), -n / np.maximum(n - 1 - s, 1))
    return np.asarray(growth[:, None] / (n - 1) + score[..., None] * off_line[:, None])
