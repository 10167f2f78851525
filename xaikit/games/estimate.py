"""What a sampling estimator is asked for, and what it returns."""

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.draws import Draws
from xaikit.games.family import Family

#: The most model rows in any budget, and in any call that needs a known number of them.
MAX_MODEL_ROWS = 10**9
#: Fewer samples per player give a standard error too rough to stop on.
SAMPLES_TO_STOP = 100
CHECKPOINTS = 24


@dataclass(frozen=True)
class Sampling:
    #: The most coalitions to play.
    budget: int
    #: Stop once no standard error is larger.
    tolerance: float | None = None
    allocation: str = "equal"
    draws: Draws | None = None
    #: Whether the user set the budget. A named exact method ignores the default one.
    binding: bool = True

    def require(self, minimum: int, method: str, why: str) -> None:
        if self.budget < minimum:
            raise ValueError(
                f"budget={self.budget:,} is too small for method={method!r}: "
                f"the minimum here is {minimum:,} ({why})."
            )

    def reached(self, stderr: Array) -> bool:
        return self.tolerance is not None and bool((stderr <= self.tolerance).all())


@dataclass(frozen=True, eq=False)
class Estimate:
    """Values and their standard errors, players × outputs."""

    values: Array
    stderr: Array
    #: For estimators that are a running mean, what they averaged.
    samples: "Samples | None" = None
    #: How many games were played, for estimators that choose some.
    n_games: int | None = None
    #: The part of the variance that comes from the family being a sample. No budget removes it.
    lasting: Array | float = 0.0
    #: The largest of the squared terms that add up to the variance.
    largest: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Samples:
    """Marginal contributions (samples × outputs) as drawn, each with its player and game."""

    family: Family
    players: Array
    games: Array
    contributions: Array

    def __len__(self) -> int:
        return len(self.players)

    def __add__(self, more: "Samples") -> "Samples":
        pairs = zip(self._arrays(), more._arrays(), strict=True)
        return Samples(self.family, *map(np.concatenate, pairs))

    def _arrays(self) -> tuple[Array, Array, Array]:
        return self.players, self.games, self.contributions

    @property
    def counts(self) -> Array:
        return np.bincount(self.players, minlength=self.family.n_players)

    def estimate(self) -> Estimate:
        """Each player's mean, with the standard error σ/√m. One sample has no standard error."""
        family, m = self.family, self.counts[:, None]
        means = sum_by(self.players, self.contributions, family.n_players) / m
        deviations = self.contributions - means[self.players]
        with np.errstate(invalid="ignore"):
            variance = sum_by(self.players, deviations**2, family.n_players) / (m * (m - 1.0))
        largest = np.zeros(means.shape)
        np.maximum.at(largest, self.players, deviations**2)
        if family.fraction < 1:
            # Samples from one game share that game's luck in being drawn, so they count as one.
            cells, cell = np.unique(self.players * len(family) + self.games, return_inverse=True)
            totals = sum_by(cell, deviations, len(cells))
            between = sum_by(cells // len(family), totals**2, family.n_players) / m**2
            between *= len(family) / (len(family) - 1)
            np.maximum.at(largest, cells // len(family), (1 - family.fraction) * totals**2)
            variance = family.fraction * variance + (1 - family.fraction) * between
        return Estimate(means, np.sqrt(variance), self, largest=largest / m**2)

    def history(self) -> tuple[Array, Array, Array]:
        """Samples per player, values and standard errors at checkpoints along the way."""
        n = self.family.n_players
        stops = np.geomspace(min(4 * n, len(self)), len(self), CHECKPOINTS).round().astype(int)
        heads = (Samples(self.family, *(a[:stop] for a in self._arrays())) for stop in stops)
        estimates = [head.estimate() for head in heads]
        values, stderr = ([getattr(e, name) for e in estimates] for name in ("values", "stderr"))
        return stops / n, np.stack(values), np.stack(stderr)


def sum_by(keys: Array, values: Array, n_keys: int) -> Array:
    """Sums of the rows of a two-dimensional array, by key."""
    return np.column_stack([np.bincount(keys, column, n_keys) for column in values.T])
