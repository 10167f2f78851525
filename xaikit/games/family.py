"""What every estimator works on: a weighted mean of games with the same players.

Shapley values are linear, so the mean game's values are the mean of the games' values. A model
gives one game per background row; a plain :class:`~xaikit.Game` is a family of one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaikit.core.checks import Array


@dataclass(frozen=True, eq=False)
class Strata:
    """Known without playing: games of like rank for a player tend to give it like values."""

    #: Games × players; and players × ranks, the games' total weight at each rank.
    ranks: Array
    shares: Array


@dataclass(frozen=True, eq=False)
class Family:
    n_players: int
    #: Each game's share of the mean.
    weights: Array
    #: Games × outputs: the worth of nobody and of everybody. These cost nothing.
    empty: Array
    full: Array
    #: ``active(games)`` is games × players, False for a player known to change nothing.
    active: Callable[[Array], Array]
    #: ``play(games, coalitions)`` is the worth of each boolean coalition in the game beside it.
    play: Callable[[Array, Array], Array]
    #: How many coalitions to hold at once.
    batch_size: int
    #: Below 1, the games are this fraction of a population, drawn at random.
    fraction: float = 1.0
    strata: Callable[[], Strata] | None = None
    #: The players that may be active in the games that were not drawn.
    active_elsewhere: Array | bool = False

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_outputs(self) -> int:
        return int(self.empty.shape[1])

    def worth(self, games: Array, coalitions: Array) -> Array:
        """As ``play``, without paying for coalitions that amount to nobody or everybody."""
        active = self.active(games)
        someone = np.any(coalitions & active, axis=1)
        worths = np.where(someone[:, None], self.full[games], self.empty[games])
        unknown = someone & (active & ~coalitions).any(axis=1)
        if len(unknown) and unknown.all():  # saves a copy of the coalitions
            return self.play(games, coalitions)
        if unknown.any():
            worths[unknown] = self.play(games[unknown], coalitions[unknown])
        return worths

    def pick(self, uniforms: Array) -> Array:
        """The games that numbers in [0, 1) fall on, when each takes up its weight."""
        games: Array = np.searchsorted(self._edges, uniforms * self._edges[-1], side="right")
        return games

    @cached_property
    def can_matter(self) -> Array:
        """The players that are active in some game, as far as a thousand games show."""
        some = np.arange(0, len(self), -(-len(self) // 1000))
        return np.asarray(self.active(some).any(axis=0) | self.active_elsewhere)

    @cached_property
    def _edges(self) -> Array:
        return np.cumsum(self.weights)
