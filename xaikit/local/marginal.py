"""A model as a family of games: v_b(S) = f(x_S, b_rest), one for each background row b."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_scale
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.schema import Table
from xaikit.games.family import Family, Strata
from xaikit.local.background import Reference, as_keys, positions_by_label
from xaikit.local.players import Players

_QUANTILES = 64
_STRIP_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class MarginalGames:
    """Encoded rows and background rows, with their predictions."""

    players: Players
    rows: Array
    predictions: Array
    background: Array
    background_predictions: Array
    weights: Array
    fraction: float
    #: The players that may differ from a row in data that a sampled background leaves out.
    varying: Array | bool

    @classmethod
    def of(
        cls, run: Evaluator, players: Players, rows: Table, reference: Reference
    ) -> MarginalGames:
        predictions, background_predictions = _unaltered(run, rows, reference.table)
        if reference.fraction < 1:
            check_scale(predictions, background_predictions)
        return cls(
            players,
            rows.values,
            predictions,
            reference.table.values,
            background_predictions,
            reference.weights,
            reference.fraction,
            False if reference.varying is None else players.any_of(reference.varying),
        )

    @property
    def base(self) -> Array:
        """The mean prediction over the background, by output."""
        base: Array = self.weights @ self.background_predictions
        return base

    def family(self, run: Evaluator, rows: slice) -> Family:
        """One game for each of these rows and each background row; the latter vary fastest."""
        x, n_background = self.rows[rows], len(self.background)
        owner = self.players.owner if self.players.grouped else slice(None)

        def pair(games: Array) -> tuple[Array, Array]:
            if len(x) == 1:
                return x, self.background.take(games, axis=0)
            row, other = np.divmod(games, n_background)
            return x.take(row, axis=0), self.background.take(other, axis=0)

        def active(games: Array) -> Array:
            if len(games) > (n_games := len(x) * n_background):  # compare each pair of rows once
                return active(np.arange(n_games)).take(games, axis=0)
            parts = batches(len(games), run.ex.batch_size) or [slice(0)]
            return np.concatenate([self.players.differ(*pair(games[part])) for part in parts])

        def build(games: Array, coalitions: Array) -> Array:
            # Choosing by bits has no branch to mispredict, and a strip stays in the cache.
            altered = np.empty((len(games), x.shape[1]), np.int64)
            for strip in batches(len(games), 1 + _STRIP_CELLS // x.shape[1]):
                own, other = (values.view(np.int64) for values in pair(games[strip]))
                change = own ^ other
                change *= coalitions[strip, owner]
                np.bitwise_xor(other, change, out=altered[strip])
            return altered.view(float)

        def play(games: Array, coalitions: Array) -> Array:
            return run.predict_built(len(games), lambda at: build(games[at], coalitions[at]))

        return Family(
            n_players=len(self.players),
            weights=np.tile(self.weights / len(x), len(x)),
            empty=np.tile(self.background_predictions, (len(x), 1)),
            full=self.predictions[rows].repeat(n_background, axis=0),
            active=active,
            play=play,
            batch_size=run.ex.batch_size,
            fraction=self.fraction,
            strata=(lambda: self.strata) if len(x) == 1 else None,
            active_elsewhere=self.varying,
        )

    @cached_property
    def strata(self) -> Strata:
        """A feature's value in a game depends most on that background row's own value of it."""
        n_rows, n = len(self.background), len(self.players)
        ranks, shares = np.empty((n, n_rows), np.uint8), np.empty((n, 2 * _QUANTILES + 1))
        first_columns = np.unique(self.players.owner, return_index=True)[1]
        for player, j in enumerate(first_columns):
            column = np.ascontiguousarray(self.background[:, j])
            some = np.sort(column[:: max(1, n_rows // 4096)])
            edges = some[((np.arange(_QUANTILES) + 0.5) * len(some) / _QUANTILES).astype(int)]
            # Mid-ranks give a common value, such as a category, a stratum to itself.
            ranks[player] = np.searchsorted(edges, column) + np.searchsorted(edges, column, "right")
            shares[player] = np.bincount(ranks[player], self.weights, shares.shape[1])
        return Strata(ranks.T, shares)

    def merged(self) -> MarginalGames:
        """The same mean game, with each distinct background row once and none without weight."""
        if self.fraction < 1:  # the sampling error is counted over the rows as drawn
            return self
        _, first, inverse = np.unique(as_keys(self.background), True, True)
        weights = np.bincount(inverse, self.weights)
        return replace(self.part(first[weights > 0]), weights=weights[weights > 0])

    def part(self, background: Array | slice) -> MarginalGames:
        """The games of some background rows, with their weights as they are."""
        return replace(
            self,
            background=self.background[background],
            background_predictions=self.background_predictions[background],
            weights=self.weights[background],
        )


def _unaltered(run: Evaluator, rows: Table, background: Table) -> tuple[Array, Array]:
    """Predictions for both, in one call where that can be: each has a fixed cost."""
    if background is run.ex.data:
        if (at := positions_by_label(background, rows)) is not None:
            return run.ex.predictions[at], run.ex.predictions
    elif (n := len(rows) + len(background)) <= run.ex.batch_size:
        both = Table(run.schema, np.vstack([rows.values, background.values]), pd.RangeIndex(n))
        scores = run.predict_unaltered(both)
        return scores[: len(rows)].copy(), scores[len(rows) :]
    return run.predict_unaltered(rows), run.predict_unaltered(background)
