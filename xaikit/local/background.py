"""The rows that stand in for absent features."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_weights
from xaikit.core.evaluator import Evaluator
from xaikit.core.outputs import check_pairing
from xaikit.core.randomness import generator
from xaikit.core.schema import Table, same_cells

_BACKGROUND_STREAM = 1


@dataclass(frozen=True, eq=False)
class Background:
    """Background rows with weights.

    Parameters
    ----------
    rows
        A table with the explainer's columns.
    weights
        One number per row; equal by default.
    positions
        In place of ``rows``: positions in the explainer's data.
    """

    rows: Any = None
    weights: Any = None
    positions: Any = None


@dataclass(frozen=True, eq=False)
class Reference:
    """A background, encoded, with weights that sum to one."""

    table: Table
    weights: Array
    #: Below 1, the rows are a random sample of this fraction of the data.
    fraction: float
    #: The ``background`` argument that gives these rows again.
    recorded: Any
    #: For a sample, the columns that are not constant in the data.
    varying: Array | None = None


def resolve_background(run: Evaluator, background: Any, seed: int) -> Reference:
    """``background`` is None (all the data), a sample size, a table or a :class:`Background`."""
    data, data_weights = run.ex.data, run.ex.sample_weight
    if isinstance(background, Integral | float):
        size = check_count("background", background, 2)
        if size < len(data):
            rng = generator(seed, _BACKGROUND_STREAM)
            if data_weights is None:
                at, fraction = np.sort(rng.choice(len(data), size, replace=False)), size / len(data)
            else:  # drawn by weight and with replacement, as from an endless population
                at, fraction = rng.choice(len(data), size, p=data_weights / data_weights.sum()), 0.0
            varying = np.any(~same_cells(data.values, data.values[:1]), axis=0)
            return Reference(data.take(at), _shares(None, size), fraction, size, varying)
        background = None
    if background is None:
        return Reference(data, _shares(data_weights, len(data)), 1.0, None)
    if not isinstance(background, Background):
        background = Background(background)
    if (background.rows is None) == (background.positions is None):
        raise ValueError("A Background takes either rows or positions in the explainer's data.")
    if background.rows is None:
        at = np.array(background.positions, ndmin=1)
        if at.dtype.kind not in "iu" or at.ndim > 1 or at.min() < 0 or at.max() >= len(data):
            raise ValueError(
                f"A Background's positions must be whole numbers from 0 to {len(data) - 1:,}."
            )
        table = data.take(at)
    else:
        table = run.encode(background.rows, "background")
    weights = background.weights
    if weights is not None:
        check_pairing("weights", weights, background.rows)
        weights = check_weights("The background's weights", weights, len(table))
    # Rows of the data are recorded by position, which keeps them out of saved results.
    found = _positions_in(data, table)
    recorded = Background(table, weights) if found is None else Background(None, weights, found)
    return Reference(table, _shares(weights, len(table)), 1.0, recorded)


def _positions_in(data: Table, table: Table) -> Array | None:
    """Where the data has these same rows, found by label or else by content."""
    if (at := positions_by_label(data, table)) is None:
        # Sorting whole rows is slow, so a hash first leaves out most of those that cannot match.
        odd = generator(0).integers(2**62, size=table.values.shape[1]) | 1
        held, wanted = (rows.values.view(np.int64) @ odd for rows in (data, table))
        some = np.append(np.flatnonzero(np.isin(held, wanted)), 0)
        keys, first = np.unique(as_keys(data.values[some]), return_index=True)
        at = some[first[np.searchsorted(keys, as_keys(table.values)).clip(max=len(keys) - 1)]]
    return at if same_cells(data.values[at], table.values).all() else None


def positions_by_label(data: Table, table: Table) -> Array | None:
    """Where the data has these same rows under the same labels, if it has them all."""
    at: Array = data.labels.get_indexer(table.labels) % len(data)
    return at if same_cells(data.values[at], table.values).all() else None


def as_keys(values: Array) -> Array:
    """Each encoded row as one sortable value."""
    return np.ascontiguousarray(values).view(f"V{8 * values.shape[1]}").ravel()


def _shares(weights: Array | None, n: int) -> Array:
    return np.full(n, 1 / n) if weights is None else weights / weights.sum()
