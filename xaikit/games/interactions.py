"""Pairwise Shapley interaction values.

M. Grabisch and M. Roubens (1999), "An axiomatic approach to the concept of interaction among
players in cooperative games". The index of i and j is the Shapley-weighted mean of
v(S ∪ {i, j}) − v(S ∪ i) − v(S ∪ j) + v(S). As in S. Lundberg and others (2020), it is halved
between the pair's two cells, and the diagonal takes the rest of each player's Shapley value.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.exact import gains, n_players, shapley_values, shapley_weights

#: Pairs of players × outputs in one explanation: 2,000 players, or 1,000 with 30 classes.
MAX_PLAYERS, MAX_CELLS = 2000, 2**25


def check_pairs(n: int, n_outputs: int) -> None:
    if n > MAX_PLAYERS or n * n * n_outputs > MAX_CELLS:
        raise ValueError(
            f"The pairs of {n:,} players, for {n_outputs:,} output(s), are too many: the limits "
            f"are {MAX_PLAYERS:,} players and {MAX_CELLS:,} players² × outputs. Join players into "
            "groups, or choose one output."
        )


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
