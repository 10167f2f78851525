"""Share a budget among a family's games, and pool their estimates with one honest error.

Three things add to the error: the sampling within each game; the choice of games, when the budget
cannot reach them all; and, if the family is itself a sample, the choice of the family.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.estimate import Estimate, sum_by
from xaikit.games.family import Family, Strata

_GAMES_PER_STRATUM = 12


@dataclass(frozen=True, eq=False)
class Chosen:
    """Some games, each with its probability of being chosen and its share of the mean."""

    games: Array
    inclusion: Array
    shares: Array

    @classmethod
    def all(cls, family: Family) -> Chosen:
        return cls(np.arange(len(family)), np.ones(len(family)), family.weights)


def choose(
    family: Family, cost: Callable[[Array], Array], budget: float, rng: np.random.Generator
) -> Chosen:
    """As many games as the budget pays for, without replacement and by weight.

    This is priority sampling (N. Duffield, C. Lund and M. Thorup 2007). No ``cost`` is below one.
    """
    weights = family.weights
    with np.errstate(divide="ignore"):
        keys = rng.random(len(family)) / weights
    n_possible = int(np.count_nonzero(weights))
    queue = np.argpartition(keys, most := min(int(budget), n_possible - 1))[: most + 1]
    queue = queue[np.argsort(keys[queue])]
    spent, size = np.zeros(1), 256
    while spent[-1] <= budget and len(spent) <= len(queue):
        more = cost(queue[len(spent) - 1 :][:size])
        spent, size = np.r_[spent, spent[-1] + np.cumsum(more)], 2 * size
    games = np.sort(queue[: np.searchsorted(spent, budget, side="right") - 1])
    inclusion = np.ones(len(games))
    if len(games) < n_possible:
        threshold = keys[queue[len(games)]]
        for _ in range(4):  # towards probabilities that sum to the number chosen
            threshold *= len(games) / np.minimum(threshold * weights, 1).sum()
        inclusion = np.minimum(threshold * weights[games], 1)
    shares = weights[games] / inclusion
    return Chosen(games, inclusion, shares / shares.sum())


def apportion(
    budget: float, cost: Any, wanted: Array, least: Any, most: Any, rng: np.random.Generator
) -> Array:
    """Whole counts within the budget, in proportion to ``wanted`` as far as the bounds allow."""
    luck = rng.random(len(wanted))  # rounds up a fair share of the equal claims
    wanted = wanted / (wanted.max() or 1)

    def counts(log_scale: float) -> Array:
        whole: Array = np.minimum(np.maximum(np.floor(2**log_scale * wanted + luck), least), most)
        return whole

    low, high = -64.0, 64.0
    for _ in range(32):
        middle = (low + high) / 2
        low, high = (middle, high) if (counts(middle) * cost).sum() <= budget else (low, middle)
    return counts(low).astype(np.intp)


def pool(
    family: Family,
    chosen: Chosen,
    by_game: Array,
    within: Array | None,
    strata: Strata | None = None,
    largest: Array | float = 0.0,
) -> Estimate:
    """The mean of the games' estimates, games × values × outputs, which each add up.

    ``within`` is their variances. Without it, all the spread among the games counts as error.
    ``largest`` is the largest term in each of those variances.
    """
    k, shares, seen = len(by_game), chosen.shares[:, None, None], chosen.inclusion[:, None, None]
    values = (shares * by_game).sum(axis=0)
    residuals = (by_game - values) * np.sqrt(k / max(k - 1, 1))
    spread, terms = residuals**2, np.zeros((1, *values.shape))
    if (seen < 1).any():
        if strata is not None and k >= 2 * _GAMES_PER_STRATUM:
            values, residuals = _post_stratified(strata, chosen, by_game)
        # What the values must add up to is known. Regressing on it closes the gap, and helps.
        unseen, totals = shares**2 * (1 - seen), residuals.sum(axis=1, keepdims=True)
        slopes = (unseen * residuals * totals).sum(axis=0)
        size = (unseen * totals**2).sum(axis=0)
        telling = (size > 1e-20 * (unseen * by_game**2).sum(axis=(0, 1))) & (k > 3)
        moving = np.abs(by_game).sum(axis=0) + 1e-300
        slopes = np.where(telling, slopes / np.where(telling, size, 1), moving / moving.sum(axis=0))
        values = values + slopes * (family.weights @ (family.full - family.empty) - values.sum(0))
        residuals = residuals - slopes * totals
        residuals *= np.where(telling, np.sqrt((k - 1) / max(k - 3, 1)), 1)
        terms = unseen * residuals**2
    if within is None:
        within = largest = residuals**2
    variance = (terms + shares**2 * seen * within).sum(axis=0)
    between = np.maximum((shares * (spread - within)).sum(axis=0), 0)
    luck = (1 - family.fraction) * (family.weights**2).sum()
    terms = terms + shares**2 * seen * largest + luck * shares * spread * (between > 0)
    stderr = np.sqrt(variance + luck * between)
    return Estimate(values, stderr, n_games=k, lasting=luck * between, largest=terms.max(axis=0))


def _post_stratified(strata: Strata, chosen: Chosen, by_game: Array) -> tuple[Array, Array]:
    """Give each player's strata their known shares; also the leave-one-out residuals."""
    k, n, n_outputs = by_game.shape
    n_bins = min(k // _GAMES_PER_STRATUM, strata.shares.shape[1] // 2)
    coarse = np.arange(strata.shares.shape[1]) * n_bins // strata.shares.shape[1]
    cell = coarse[strata.ranks[chosen.games]] + n_bins * np.arange(n)
    known = (strata.shares @ np.eye(n_bins)[coarse]).reshape(n, n_bins, 1)

    shares, seen = chosen.shares[:, None, None], chosen.inclusion[:, None, None]
    mean = (shares * by_game).sum(axis=0)
    centred = by_game - mean
    sums = sum_by(cell.ravel(), (shares * centred).reshape(-1, n_outputs), n * n_bins)
    # A little weight on the overall mean serves the strata that got one game, or none.
    sizes = np.bincount(cell.ravel(), chosen.shares.repeat(n), n * n_bins)[:, None] + 0.1 / k
    effects = sums / sizes
    error = centred - effects[cell]
    left_out = error / (1 - shares / sizes[cell])
    values = mean + (known * effects.reshape(n, n_bins, n_outputs)).sum(axis=1)
    return values + (shares * (seen * error + (1 - seen) * left_out)).sum(axis=0), left_out
