"""Estimators that average antithetic samples: which games get how many, and their variances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.family import Family, Strata
from xaikit.games.pooling import Chosen, apportion, choose, pool

#: When games get one sample each, this share of the budget gives some a second, to measure error.
_FOR_ERROR = 0.06
#: How many measured games the pooled guess at a variance counts for.
_PRIOR_GAMES = 8
_TELLING = 8


@dataclass(frozen=True)
class Sampler:
    name: str
    #: The coalitions that one sample plays, from the number of active players.
    cost: Callable[[Array], Array]
    #: One sample for each game listed, as two opposite halves: 2 × games × values × outputs.
    sample: Callable[[Family, Array, np.random.Generator], Array]


def replicate(
    family: Family,
    sampler: Sampler,
    sampling: Sampling,
    rng: np.random.Generator,
    strata: Callable[[], Strata] | None = None,
) -> Estimate:
    dearest = max(1, int(sampler.cost(np.array(family.n_players))))
    why = f"two samples of {dearest:,} for {family.n_players} players"
    sampling.require(2 * dearest, sampler.name, why)
    chosen, counts = _plan(family, sampler, sampling.budget, dearest, rng)
    which = np.repeat(np.arange(len(counts)), counts)
    first, second = sampler.sample(family, chosen.games[which], rng)

    def mean_by_game(samples: Array) -> Array:
        flat = samples.reshape(len(which), -1)
        sums = np.add.reduceat(flat, np.cumsum(counts) - counts)
        return np.reshape(sums / counts[:, None], (len(counts), *samples.shape[1:]))

    by_game, m = mean_by_game((first + second) / 2), counts[:, None, None]
    within, largest = None, np.zeros(1)
    if (counts > 1).any():
        terms = ((first + second) / 2 - by_game[which]) ** 2 / np.maximum(m - 1, 1)[which]
        within = mean_by_game(terms)
        # Two samples make one term, not two halves of one.
        largest = np.maximum.reduceat(terms, np.cumsum(counts) - counts) / np.maximum(m - 1, 1)
        if (counts == 1).any():
            _extrapolate(within, largest, mean_by_game((first - second) ** 2), counts)
    partial = strata is not None and (chosen.inclusion < 1).any()
    return pool(family, chosen, by_game, within, strata() if strata and partial else None, largest)


def typical_cost(family: Family, cost: Callable[[Array], Array]) -> float:
    """The mean cost of a sample, judging by some games."""
    active = family.active(family.pick((np.arange(256) + 0.5) / 256))
    return float(np.maximum(cost(active.sum(axis=1)), 1).mean())


def _plan(
    family: Family, sampler: Sampler, budget: int, dearest: int, rng: np.random.Generator
) -> tuple[Chosen, Array]:
    """As many games as possible come first, since they differ more than one game's samples."""

    def cost(games: Array) -> Array:
        return np.maximum(sampler.cost(family.active(games).sum(axis=1)), 1)

    affordable = budget / typical_cost(family, sampler.cost)
    fair = affordable * family.weights
    # Heavy games deserve several samples. And where most games are played, most of the error is
    # within them, which only a second sample can show.
    spare = np.maximum(fair - 1, 0).sum() / affordable
    mostly_played = family.weights @ np.minimum(fair, 1) > 0.25
    if mostly_played and affordable >= 8:
        spare = max(spare, _FOR_ERROR, 2.5 / affordable)
    first_pass = budget if fair.min() > 1.2 else max(budget * (1 - spare), 2 * dearest)
    chosen = choose(family, cost, first_pass, rng)
    costs, wanted = cost(chosen.games), np.maximum(fair[chosen.games] - 1, 0) + 0.01
    if not mostly_played and not spare:
        return chosen, np.ones(len(costs), np.intp)
    return chosen, 1 + apportion(budget - costs.sum(), costs, wanted, 0, np.inf, rng)


def _extrapolate(within: Array, largest: Array, gaps: Array, counts: Array) -> None:
    """Fill in the variance of games with one sample from the games with several.

    The squared gap between a sample's two halves is known for every game, and grows with the same
    interactions, so it sets the scale.
    """
    known, single = counts > 1, counts == 1
    of_one = within[known] * counts[known, None, None]
    measured, wanted = gaps[known].mean(axis=(0, 1)), gaps[single].mean(axis=0)
    usable = measured > 1e-12 * of_one.mean(axis=(0, 1))
    measured = np.where(usable, measured, 1)
    pooled = wanted * (of_one.mean(axis=(0, 1)) / measured)
    direct = of_one.mean(axis=0) * np.where(usable, wanted.mean(axis=0) / measured, 1)
    trust = np.where(usable, known.sum() / (known.sum() + _PRIOR_GAMES), 1)
    within[single] = trust * direct + (1 - trust) * pooled
    # Where the measured games hardly show a player interacting, they say nothing of its error.
    # Its two halves then count as independent.
    unmeasured = (gaps[known] > 1e-12 * wanted).sum(axis=0) < min(_TELLING, known.sum())
    largest[single] = gaps[single] * unmeasured / 4
    within[single] = np.maximum(within[single], largest[single])
    # A measured game now stands for many, and its term grows to match.
    largest[known] *= 1 + trust * single.sum() / known.sum() * counts[known, None, None]
