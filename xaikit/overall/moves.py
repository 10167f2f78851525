"""Small moves of the data's rows, gathered over features so that they are predicted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.overall.alterations import Alterer
from xaikit.overall.from_trees import Swap
from xaikit.overall.sampling import Sample
from xaikit.overall.strata import Strata
from xaikit.overall.terms import Term


@dataclass(frozen=True, eq=False)
class Source:
    """The rows that an effect is accumulated over, and how many of them may be used."""

    run: Alterer
    #: In random order, if they are too many. All features then sample much the same rows.
    rows: Sample
    max_rows: int | None
    rng: np.random.Generator

    def column(self, j: int) -> Array:
        return np.asarray(self.run.ex.data.values[:, j][self.rows.positions])

    def strata(self, cells: Array, n_cells: int) -> Strata:
        return Strata.draw(self.rows, cells, n_cells, self.max_rows, self.rng)

    def flat(self, n_points: int, value: float) -> Array:
        return np.full((1, n_points, len(self.run.ex.outputs)), value)


@dataclass(frozen=True, eq=False)
class Moves:
    """An effect that waits for its predictions."""

    strata: Strata
    term: Term
    #: A setting gives each of the term's features a value for each row of the strata.
    settings: Sequence[list[Array]]
    #: From each setting's rows × outputs to the effect.
    effect: Callable[..., Array]


def completed(run: Alterer, effects: Sequence[Moves | Array], calls: int) -> list[Array]:
    """The effects, with the moves of all predicted in one go; ``calls`` as in ``run.swapped``."""
    waiting = [moves for moves in effects if isinstance(moves, Moves)]
    n, data = len(run.ex.data), run.ex.data.values
    keys = [_numbered(moves.strata.sample.positions, n) for moves in waiting]
    if len(waiting) < 2 or all(np.array_equal(keys[0], own) for own in keys[1:]):
        union = keys[0] if keys else np.empty(0, np.intp)
        places: list[Array | slice] = [slice(None)] * len(keys)
    else:
        which, union = pd.factorize(np.concatenate(keys))
        places = list(np.split(which, np.cumsum(list(map(len, keys)))[:-1]))
        if len(union) > 2 * max(map(len, keys)):  # as for rows drawn by weight: too few are shared
            return [completed(run, [one], calls * len(waiting))[0] for one in effects]
    positions, swaps = union % n, []
    for moves, at in zip(waiting, places, strict=True):
        own = np.column_stack([data[:, j][positions] for j in moves.term])
        for setting in moves.settings:
            values = own.copy()
            values[at] = np.column_stack(setting)
            swaps.append(Swap(moves.term, values))
    scores = iter(run.swapped(positions, swaps, calls) if swaps else ())
    done = (
        moves.effect(*(next(scores)[at] for _ in moves.settings))
        for moves, at in zip(waiting, places, strict=True)
    )
    return [next(done) if isinstance(one, Moves) else one for one in effects]


def _numbered(positions: Array, n: int) -> Array:
    """Positions made distinct, by adding ``n`` for each time that one has come before."""
    if pd.Index(positions).is_unique:
        return positions
    return np.asarray(positions + n * pd.Series(positions).groupby(positions).cumcount())
