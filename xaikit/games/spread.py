"""A mean over games and its standard error, gathered a few games at a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.games.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Spread:
    """Sums over games whose weights, in the end, total one. Add the parts with ``+``."""

    count: int
    mean: Array
    #: Only for games drawn at random, which weigh about alike: the mean square, and the extremes.
    square: Array | float = 0.0
    low: Array | float = np.inf
    high: Array | float = -np.inf

    @classmethod
    def of(cls, values: Array, weights: Array, sampled: bool) -> Spread:
        """``values`` has the games on its first axis."""
        mean = np.tensordot(weights, values, 1)
        if not sampled:
            return cls(len(values), mean)
        square = np.tensordot(weights, values**2, 1)
        return cls(len(values), mean, square, values.min(axis=0), values.max(axis=0))

    def __add__(self, more: Spread) -> Spread:
        extremes = np.minimum(self.low, more.low), np.maximum(self.high, more.high)
        return Spread(
            self.count + more.count, self.mean + more.mean, self.square + more.square, *extremes
        )

    def estimate(self, fraction: float) -> Estimate:
        """The mean, for games that are this fraction of a population (0 if it is endless)."""
        if fraction == 1:
            return Estimate(self.mean, np.zeros(self.mean.shape))
        scale = (1 - fraction) / (self.count - 1)
        furthest = np.maximum(self.high - self.mean, self.mean - self.low) ** 2
        # The bound removes what rounding leaves of a difference of equal squares.
        variance = np.clip(self.square - self.mean**2, 0, furthest)
        return Estimate(self.mean, np.sqrt(scale * variance), largest=scale * furthest / self.count)


NO_GAMES = Spread(0, np.zeros(()))
