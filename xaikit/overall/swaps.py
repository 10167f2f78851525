"""Predictions for rows of the data with some of their columns replaced."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.schema import same_cells


@dataclass(frozen=True, eq=False)
class Swap:
    columns: list[int]
    #: Rows × columns of new codes. With no columns, the rows stay as they are.
    values: Array

    @classmethod
    def nothing(cls, n_rows: int) -> "Swap":
        return cls([], np.empty((n_rows, 0)))


def route_of(run: Evaluator) -> str:
    return "general"


def predict_swapped(run: Evaluator, positions: Array, swaps: Sequence[Swap], calls: int) -> Array:
    """Swaps × rows × outputs.

    A row that a swap leaves as it was is predicted only once. If ``calls`` such calls would
    between them predict as many unaltered rows as the data has, its cached predictions serve.
    """
    data = run.ex.data.values
    changed = np.array(
        [~same_cells(data[np.ix_(positions, s.columns)], s.values).all(axis=1) for s in swaps]
    )
    unaltered = ~changed.all(axis=0)
    cached = np.count_nonzero(unaltered) * calls >= len(data)
    # A row's versions go to the model one after another, which trees predict much faster.
    wanted = np.vstack([changed, unaltered & (not cached)]).T
    row, which = np.divmod(np.flatnonzero(wanted), len(swaps) + 1)

    def build(batch: slice) -> Array:
        rows = data.take(positions[row[batch]], axis=0)
        for s, swap in enumerate(swaps):
            at = np.flatnonzero(which[batch] == s)
            rows[at[:, None], swap.columns] = swap.values[row[batch][at]]
        return rows

    scores = np.zeros((len(swaps) + 1, len(positions), len(run.ex.outputs)))
    scores[which, row] = run.predict_built(len(row), build)
    own = run.ex.predictions[positions] if cached else scores[-1]
    np.copyto(scores[:-1], own, where=~changed[..., None])
    return scores[:-1]


def predict_unaltered(run: Evaluator, positions: Array) -> Array:
    """Rows × outputs for rows of the data, from the cache unless they are a small part of it."""
    if 2 * len(positions) >= len(run.ex.data):
        return np.asarray(run.ex.predictions[positions])
    return run.predict_unaltered(run.ex.data.take(positions))


def predict_pairs(run: Evaluator, rows: Array, columns: Sequence[int], values: Array) -> Array:
    """Rows × values × outputs: each row with each line of ``values`` in these columns."""

    def build(batch: slice) -> Array:
        row, point = np.divmod(np.arange(batch.start, batch.stop), len(values))
        altered = rows.take(row, axis=0)
        altered[:, columns] = values[point]
        return altered

    return run.predict_built(len(rows) * len(values), build).reshape(len(rows), len(values), -1)
