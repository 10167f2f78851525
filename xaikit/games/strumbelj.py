"""Štrumbelj and Kononenko's Monte-Carlo Shapley values.

E. Štrumbelj and I. Kononenko (2014), "Explaining prediction models and individual predictions
with feature contributions", *Knowledge and Information Systems* 41. One sample for feature i
draws an order and a background row w, and takes f(b₁) − f(b₂): b₂ has the explained row's values
for the features that precede i and w's for the rest, and b₁ has the row's value for i as well.
The mean of m samples estimates φ_i without bias, with variance σ_i²/m.

Features are sampled independently, so the values add up only on average. The paper hands out
adaptive samples one at a time; here they go in a few rounds, so that the model sees batches.
"""

import numpy as np

from xaikit.core.checks import Array, check_scale
from xaikit.core.evaluator import batches
from xaikit.games.draws import Draws
from xaikit.games.estimate import SAMPLES_TO_STOP, Estimate, Samples, Sampling
from xaikit.games.family import Family
from xaikit.games.widening import widened

#: Every sample is kept. At this many model rows × outputs, they take some gigabytes.
MAX_WORTHS = 10**8


def strumbelj(family: Family, sampling: Sampling, rng: np.random.Generator) -> Estimate:
    check_scale(family.empty, family.full)
    if sampling.draws is not None:
        return _replay(family, sampling.draws).estimate()
    n = family.n_players
    sampling.require(4 * n, "strumbelj", f"two samples of two rows for each of {n} players")
    if sampling.budget * family.n_outputs > MAX_WORTHS:
        raise ValueError(
            f"method='strumbelj' keeps its samples, so budget × outputs is limited to "
            f"{MAX_WORTHS:,}. Use a smaller budget, or another method."
        )
    most = sampling.budget // (2 * n)  # samples per player, if all get the same
    first = most
    if sampling.allocation == "variance":
        first = max(2, most // 3)
    if sampling.tolerance is not None:
        first = min(first, SAMPLES_TO_STOP)

    samples = _sample(family, np.tile(np.arange(n), first), rng)
    while True:
        estimate = widened(samples.estimate(), family.can_matter, family.fraction)
        so_far = len(samples) // n
        if so_far == most or (so_far >= SAMPLES_TO_STOP and sampling.reached(estimate.stderr)):
            return estimate
        more = min(max(1, so_far // 2), most - so_far)
        players = np.tile(np.arange(n), more)
        if sampling.allocation == "variance":
            players = rng.permutation(_allocate(samples.counts, estimate.stderr, more * n))
        samples += _sample(family, players, rng)


def _sample(family: Family, players: Array, rng: np.random.Generator) -> Samples:
    """One marginal contribution for each entry of ``players``."""
    games = family.pick(rng.random(len(players)))
    contributions = np.empty((len(players), family.n_outputs))
    for batch in batches(len(players), max(1, family.batch_size // 2)):
        # Independent arrival times make every order equally likely.
        arrival = rng.random((batch.stop - batch.start, family.n_players))
        contributions[batch] = _contributions(family, players[batch], games[batch], arrival)
    return Samples(family, players, games, contributions)


def _contributions(family: Family, players: Array, games: Array, arrival: Array) -> Array:
    """f(b₁) − f(b₂): what each player adds to those who arrived before."""
    contributions = np.zeros((len(players), family.n_outputs))
    matters = family.active(games)[np.arange(len(players)), players]  # else b₁ is b₂
    arrival, games = arrival[matters], games[matters]
    own = np.take_along_axis(arrival, players[matters, None], axis=1)
    coalitions = np.concatenate([arrival <= own, arrival < own])
    with_player, without = np.split(family.worth(np.tile(games, 2), coalitions), 2)
    contributions[matters] = with_player - without
    return contributions


def _allocate(counts: Array, stderr: Array, more: int) -> Array:
    """Players for the next samples. The summed squared error is least when m_i ∝ σ_i."""
    sigma = np.sqrt((stderr**2).sum(axis=1) * counts)
    wanted = (counts.sum() + more) * sigma / sigma.sum() if sigma.any() else counts + 1
    shortfall = np.cumsum(np.maximum(wanted - counts, 0))
    players: Array = np.searchsorted(shortfall, (np.arange(more) + 0.5) * shortfall[-1] / more)
    return players


def _replay(family: Family, draws: Draws) -> Samples:
    m, n = len(draws.orders), family.n_players
    if draws.rows is None and len(family) > 1:
        raise ValueError("method='strumbelj' needs a background row for each order: Draws(rows=).")
    rows = np.zeros(m, int) if draws.rows is None else draws.rows
    games = np.broadcast_to(rows.reshape(m, -1), (m, n)).ravel()
    arrival = np.broadcast_to(draws.arrival.reshape(m, -1, n), (m, n, n))
    players = np.tile(np.arange(n), m)
    contributions = np.empty((m * n, family.n_outputs))
    for batch in batches(m * n, max(1, family.batch_size // 2)):
        times = arrival[np.arange(batch.start, batch.stop) // n, players[batch]]
        contributions[batch] = _contributions(family, players[batch], games[batch], times)
    return Samples(family, players, games, contributions)
