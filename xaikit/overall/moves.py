"""Small moves of the data's rows, gathered over features so that they are predicted together."""

from collections.abc import Callable, Iterator, Sequence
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
        return self.rows.column(self.run.ex.data, j)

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
    #: None leaves the rows as they are.
    settings: Sequence[list[Array] | None]
    #: From each setting's rows × outputs to the effect.
    effect: Callable[..., Array]


def completed(run: Alterer, effects: Sequence[Moves | Array], calls: int) -> Iterator[Array]:
    """The effects, with the moves of all predicted in one go; ``calls`` as in ``run.swapped``."""
    waiting = [moves for moves in effects if isinstance(moves, Moves)]
    positions, places = _shared_rows([m.strata.sample.positions for m in waiting], len(run.ex.data))
    sizes = [len(moves.strata.sample) for moves in waiting]
    # Rows drawn by weight, or a table that is nearly all gaps, leave too few rows to share.
    if len(sizes) > 1 and len(positions) > min(4 * max(sizes), 0.7 * sum(sizes)):
        for one in effects:
            yield from completed(run, [one], calls * len(waiting))
        return
    swaps = []
    for moves, at in zip(waiting, places, strict=True):
        for setting in moves.settings:
            columns = () if setting is None else moves.term
            values = np.empty((len(positions), len(columns)))
            for own, j, codes in zip(values.T, columns, setting or (), strict=True):
                if not isinstance(at, slice):
                    own[:] = run.ex.data.values[:, j][positions]
                own[at] = codes
            swaps.append(Swap(columns, values))
    scores, unused = iter(run.swapped(positions, swaps, calls) if swaps else ()), iter(places)
    for one in effects:
        if isinstance(one, Moves):
            at = next(unused)
            one = one.effect(*(next(scores)[at] for _ in one.settings))
        yield one


def _shared_rows(samples: list[Array], n_rows: int) -> tuple[Array, Sequence[Array | slice]]:
    """The positions of the rows in any of the samples, and where each sample's lie among them."""
    if all(np.array_equal(samples[0], own) for own in samples[1:]):
        return samples[0] if samples else np.empty(0, np.intp), [slice(None)] * len(samples)
    which, union = pd.factorize(np.concatenate([_numbered(own, n_rows) for own in samples]))
    return union % n_rows, np.split(which, np.cumsum(list(map(len, samples)))[:-1])


def _numbered(positions: Array, n: int) -> Array:
    """Positions made distinct, by adding ``n`` for each time that one has come before."""
    if np.diff(np.sort(positions)).all():
        return positions
    return np.asarray(positions + n * pd.Series(positions).groupby(positions).cumcount())
