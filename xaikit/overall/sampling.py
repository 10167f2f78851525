"""Samples of the data's rows, and the standard errors that sampling causes.

Errors come from the delete-a-group jackknife (Kott 2001). An estimate is computed as a stack of
*replicates*: first on the whole sample, then without each fold in turn. Every later step runs on
the whole stack, so accumulating, centring and taking ratios need no error formula of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from xaikit.core.checks import Array, check_count
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.games.estimate import MAX_MODEL_ROWS

#: Predictions held at once (16 MB).
CHUNK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of the data, by position, with positive weights."""

    positions: Array
    weights: Array
    #: The share of the data that was drawn: 1 for all of it, 0 for draws with replacement.
    fraction: float = 1.0
    max_folds: int = 50

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def weighted(self) -> bool:
        return bool((self.weights != self.weights[0]).any())

    def column(self, table: Table, j: int) -> Array:
        return np.asarray(table.values[:, j][self.positions])

    def take(self, at: Any) -> Sample:
        return replace(self, positions=self.positions[at], weights=self.weights[at])

    def draw(self, size: int | None, rng: np.random.Generator) -> Sample:
        """At most ``size`` of these rows. Weighted rows are drawn by weight, with replacement."""
        if size is None or size >= len(self):
            return self
        if self.weighted:
            at, fraction = rng.choice(len(self), size, p=self.weights / self.weights.sum()), 0.0
        else:
            at, fraction = rng.choice(len(self), size, replace=False), size / len(self)
        return Sample(self.positions[np.sort(at)], np.ones(size), fraction * self.fraction)

    @cached_property
    def n_folds(self) -> int:
        return 1 if self.fraction == 1 else min(len(self), self.max_folds)

    @cached_property
    def folds(self) -> Array:
        """Each row's fold. Folds that followed the data's order would hide part of the error."""
        if self.n_folds == 1:
            return np.zeros(len(self), np.intp)
        return generator(0).permutation(len(self)) % self.n_folds

    def fold_totals(self, values: Array, part: slice = slice(None)) -> Array:
        """Each fold's weighted sum over the first axis. Those of several parts add up."""
        weights, flat = self.weights[part], values.reshape(len(values), -1)
        if self.n_folds == 1:
            by_fold = weights[None] @ flat
        else:
            members = (weights, self.folds[part], np.arange(len(weights) + 1))
            by_fold = sparse.csc_array(members, (self.n_folds, len(weights))) @ flat
        return np.asarray(by_fold).reshape(-1, *values.shape[1:])

    def means(self, fold_totals: Array) -> Array:
        """Replicates of the weighted mean."""
        totals = leave_out(fold_totals)
        return np.asarray(totals / self._total_weight.reshape(-1, *[1] * (totals.ndim - 1)))

    def mean(self, values: Array) -> Array:
        return self.means(self.fold_totals(values))

    @cached_property
    def _total_weight(self) -> Array:
        return leave_out(self.fold_totals(np.ones(len(self))))

    def subsets(self) -> list[Array | slice]:
        """The rows of each replicate, for estimates that are no function of sums."""
        folds = range(self.n_folds if self.n_folds > 1 else 0)
        return [slice(None), *(self.folds != fold for fold in folds)]

    def cell_totals(self, cells: Array, n_cells: int, values: Array | float = 1.0) -> Array:
        """Replicates × cells: the weighted sum of ``values`` over the rows in each cell."""
        slots = cells if self.n_folds == 1 else self.folds * n_cells + cells
        sums = np.bincount(slots, self.weights * values, self.n_folds * n_cells)
        return leave_out(sums.reshape(-1, n_cells))

    @cached_property
    def replicate_shares(self) -> Array:
        """Replicates × rows: each row's share of the weight, or zero in the fold left out."""
        return self.means(np.equal.outer(np.arange(self.n_folds), self.folds) * self.weights)

    def stderr(self, replicates: Array) -> Array:
        return jackknife(replicates, self.fraction)


def leave_out(by_fold: Array) -> Array:
    """Replicates of a sum, from each fold's part of it."""
    if len(by_fold) == 1:
        return by_fold
    replicates = np.empty((len(by_fold) + 1, *by_fold.shape[1:]))
    replicates[0] = by_fold.sum(axis=0)
    np.subtract(replicates[0], by_fold, out=replicates[1:])
    return replicates


def shrunk(replicates: Array, fraction: Array | float) -> Array:
    """Replicates that already allow for the ``fraction`` drawn. An undefined one does not vary."""
    if len(replicates) == 1:
        return replicates
    shifts = np.where(np.isnan(replicates), 0, replicates - replicates[0])
    return np.asarray(replicates[0] + np.sqrt(1 - fraction) * shifts)


def jackknife(replicates: Array, fraction: float) -> Array:
    """The standard error of ``replicates[0]``, for a sample of this ``fraction`` of the data."""
    n_folds = len(replicates) - 1
    if not n_folds:
        return np.full(replicates.shape[1:], 0.0 if fraction == 1 else np.nan)
    return np.asarray(np.sqrt((1 - fraction) * (n_folds - 1) * replicates[1:].var(axis=0)))


def population(ex: Explainer, draws: Any = None) -> Sample:
    """The rows that have weight: all of them, or those at the positions in ``draws``."""
    n = len(ex.data)
    weights = np.ones(n) if ex.sample_weight is None else ex.sample_weight
    at = np.arange(n) if draws is None else check_positions("draws", draws, n, 1)
    if ex.sample_weight is not None:
        at = at[weights[at] > 0]
    if not len(at):
        raise ValueError("Every row in draws has a weight of zero.")
    distinct = draws is None or len(np.unique(at)) == len(at)
    return Sample(at, weights[at], len(at) / np.count_nonzero(weights) if distinct else 0.0)


def check_positions(name: str, positions: Any, n_rows: int, ndim: int) -> Array:
    at = np.array(positions)
    valid = at.ndim == ndim and at.size and at.dtype.kind in "iu"
    if not valid or at.min() < 0 or at.max() >= n_rows:
        raise ValueError(
            f"{name} must be a {ndim}-dimensional array of row positions, from 0 to {n_rows - 1}."
        )
    return at.astype(np.intp)


def check_max_rows(max_rows: Any) -> int | None:
    return None if max_rows is None else check_count("max_rows", max_rows, 2)


def check_size(model_rows: int, remedy: str) -> None:
    if model_rows > MAX_MODEL_ROWS:
        raise ValueError(
            f"This needs {model_rows:,} predictions, over the limit of {MAX_MODEL_ROWS:,}. {remedy}"
        )


def rows_note(n_used: int, n_rows: int) -> str:
    return f"{n_used:,} of {n_rows:,} rows" if n_used < n_rows else f"all {n_rows:,} rows"
