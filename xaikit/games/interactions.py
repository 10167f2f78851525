"""Pairwise Shapley interaction values.

M. Grabisch and M. Roubens (1999), "An axiomatic approach to the concept of interaction among
players in cooperative games". The index of i and j is the Shapley-weighted mean of
v(S ∪ {i, j}) − v(S ∪ i) − v(S ∪ j) + v(S). As in S. Lundberg and others (2020), it is halved
between the pair's two cells, and the diagonal takes the rest of each player's Shapley value.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.exact import gains, n_players, shapley_values, shapley_weights
from xaikit.games.family import Family
from xaikit.games.permutation import both_ways, orders_cost
from xaikit.games.replicates import Sampler, replicate
from xaikit.games.stopping import in_stages


def interaction_values(worths: Array) -> Array:
    """Players × players, from a worth table.

    >>> interaction_values(np.array([0.0, 10, 20, 40]))
    array([[10.,  5.],
           [ 5., 20.]])
    """
    n, flat = n_players(worths), worths.reshape(len(worths), -1)
    values = np.zeros((n, n, flat.shape[1]), worths.dtype)
    weights = shapley_weights(max(n - 1, 1), worths.dtype)
    for j in range(1, n):
        added = gains(flat, j)  # a game of the others, in which i's Shapley value is the index
        for i in range(j):
            values[i, j] = values[j, i] = weights @ gains(added, i) / 2
    values[range(n), range(n)] = shapley_values(flat) - values.sum(axis=1)
    return values.reshape(n, n, *worths.shape[1:])


def sampled_interactions(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    """An unbiased estimate, with the n × n cells in one axis."""

    def estimator(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
        return replicate(family, Sampler("sampling", _cost, _sample), sampling, rng)

    return in_stages(estimator, family, sampling, rng, 50 * int(_cost(np.array(family.n_players))))


def _cost(n_active: Array) -> Array:
    return np.asarray(orders_cost(n_active) + 2 * (1 + n_active * (n_active + 1) // 2))


def _sample(family: Family, games: Array, rng: np.random.Generator) -> Array:
    """All second differences around one coalition and around its complement.

    Letting each player join with one uniformly drawn probability gives Shapley's weights.
    """
    n = family.n_players
    members = rng.random((len(games), n)) < rng.random((len(games), 1))
    cells = _second_differences(family, np.tile(games, 2), np.vstack([members, ~members])) / 2
    cells = cells.reshape(2, len(games), n, n, -1)
    cells[:, :, range(n), range(n)] = both_ways(family, games, rng) - cells.sum(axis=3)
    return cells.reshape(2, len(games), n * n, -1)


def _second_differences(family: Family, games: Array, members: Array) -> Array:
    n, active = family.n_players, family.active(games)
    # Entry (i, j) is the worth with i and j switched in or out; player n is nobody.
    switchable = np.column_stack([active, np.ones(len(games), bool)])
    upper = np.triu(np.ones((n + 1, n + 1), bool), 1)
    upper[n, n] = True
    at, i, j = np.nonzero(switchable[:, :, None] & switchable[:, None] & upper)
    worths = np.zeros((len(games), n + 1, n + 1, family.n_outputs))
    switch = np.eye(n + 1, n, dtype=bool)
    for part in batches(len(at), family.batch_size):
        coalitions = members[at[part]] ^ switch[i[part]] ^ switch[j[part]]
        worths[at[part], i[part], j[part]] = family.worth(games[at[part]], coalitions)
    one, none = worths[:, :n, n], worths[:, n, n]
    differences = worths[:, :n, :n] - one[:, :, None] - one[:, None] + none[:, None, None]
    sign = np.where(members, -1, 1) * active
    differences *= (sign[:, :, None] * sign[:, None] * upper[:n, :n])[..., None]
    return np.asarray(differences + differences.swapaxes(1, 2))
