"""Kernel SHAP: Shapley values as the solution of a weighted least-squares problem.

S. Lundberg and S.-I. Lee (2017), "A unified approach to interpreting model predictions", with the
paired sampling of I. Covert and S.-I. Lee (2021). Coalitions are drawn in proportion to the
Shapley kernel, each is played against the whole background, and the fit is held to add up. Every
player stays in the fit: there is no feature selection.

Where the budget cannot give the whole background two pairs per player, a sample of it serves.
"""

from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family
from xaikit.games.pairs import Pairs, n_pairs, play_pairs
from xaikit.games.pooling import choose, pool

PAIRS_PER_PLAYER = 2
#: The fit inverts a matrix of players × players.
MAX_PLAYERS = 5000


def kernel(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    n = family.n_players
    if n > MAX_PLAYERS:
        raise ValueError(
            f"method='kernel' takes up to {MAX_PLAYERS:,} players, not {n:,}. Leave method out, "
            "or join players into groups."
        )
    least, n_games = min(PAIRS_PER_PLAYER * n, int(n_pairs(np.array(n)))), min(len(family), 2)
    why = f"{2 * least:,} coalitions for {n} players" + ", on two background rows" * (n_games > 1)
    sampling.require(2 * least * n_games, "kernel", why)
    chosen = choose(family, lambda games: np.full(len(games), 2 * least or 1), sampling.budget, rng)

    together = _side_by_side(family, chosen.games)
    existing = n_pairs(together.active(np.zeros(1, int)).sum(axis=1))
    count = np.minimum(sampling.budget // (2 * len(chosen.games)), existing).astype(np.intp)
    by_game, variance, largest = _least_squares(
        play_pairs(together, count, rng, tilt=1), chosen.shares
    )
    estimate = pool(family, chosen, by_game, np.zeros(1))
    stderr = np.sqrt(estimate.stderr**2 + variance)
    return replace(estimate, stderr=stderr, largest=np.maximum(estimate.largest, largest))


def _side_by_side(family: Family, games: Array) -> Family:
    """One game with an output for each of these, so that all play the same coalitions."""
    active = family.active(games).any(axis=0)

    def play(_: Array, coalitions: Array) -> Array:
        worths = family.worth(
            np.tile(games, len(coalitions)), coalitions.repeat(len(games), axis=0)
        )
        return worths.reshape(len(coalitions), -1)

    return Family(
        family.n_players,
        np.ones(1),
        family.empty[games].reshape(1, -1),
        family.full[games].reshape(1, -1),
        lambda at: np.tile(active, (len(at), 1)),
        play,
        max(2, family.batch_size // len(games)),
    )


def _least_squares(pairs: Pairs, shares: Array) -> tuple[Array, Array, Array]:
    """Games × players × outputs of values; their mean's sandwich variance, and its largest term."""
    active, w, y = pairs.active[0], pairs.weights[:, None], pairs.y
    parts = batches(len(y), max(1, 2**22 // len(active)))

    def design(part: slice) -> Array:
        # Centred, so that the values stay on the plane where they add up.
        centred: Array = (pairs.z[part] - pairs.mean[part, None]) * active / 2
        return centred

    gram, moments = np.zeros((len(active), len(active))), np.zeros((len(active), y.shape[1]))
    for part in parts:
        X = design(part)
        gram += X.T @ (w[part] * X)
        moments += X.T @ (w[part] * y[part])
    inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
    beta = inverse @ moments
    variance, largest = np.zeros((2, len(active), y.shape[1] // len(shares)))
    for part in parts:
        X = design(part)
        influence = w[part] * X @ inverse
        free = np.maximum(1 - (influence * X).sum(axis=1), 1e-10)
        error = shares @ (y[part] - X @ beta).reshape(len(X), len(shares), -1)
        for k, squares in enumerate((1 - pairs.inclusion[part]) / free * error.T**2):
            terms = influence**2 * squares[:, None]
            variance[:, k] += terms.sum(axis=0)
            largest[:, k] = np.maximum(largest[:, k], terms.max(axis=0))
    values = pairs.equal_shares[0] + beta * active[:, None]
    return values.reshape(len(active), len(shares), -1).swapaxes(0, 1), variance, largest
