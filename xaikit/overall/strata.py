"""Means within bins, from a sample in which no bin goes short of rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.overall.sampling import Sample, leave_out

#: A sample takes at least this many rows of each bin, or all that it has.
MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class Strata:
    sample: Sample
    #: The bin of each row of the sample.
    cells: Array
    #: For each bin, its weight in the data and the fraction of its rows that was drawn.
    weights: Array
    fractions: Array

    @classmethod
    def draw(
        cls, rows: Sample, cells: Array, n_cells: int, size: int | None, rng: np.random.Generator
    ) -> Strata:
        """About ``size`` rows, shared out by the bins' weights. Cell −1 is left out.

        If they are more than ``size``, the ``rows`` must be in random order.
        """
        if cells.min() < 0:
            rows, cells = rows.take(cells >= 0), cells[cells >= 0]
        weights = np.bincount(cells, rows.weights, n_cells)
        fractions = np.full(n_cells, rows.fraction, float)
        if size is None or size >= len(rows):
            return cls(rows, cells, weights, fractions)
        order = np.argsort(cells.astype(np.min_scalar_type(n_cells)), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(cells, minlength=n_cells))[:-1])
        quotas = np.maximum(MIN_ROWS, size * weights / weights.sum()).astype(int)
        parts = [rows.take(at).first(quota, rng) for at, quota in zip(members, quotas, strict=True)]
        fractions[:] = [part.fraction for part in parts]
        sample = Sample(
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.weights for part in parts]),
            fractions.min(),
        )
        return cls(sample, np.arange(n_cells).repeat(list(map(len, parts))), weights, fractions)

    def with_stand_ins(self, positions: Array, cells: Array) -> Strata:
        """These rows also count as members of these (empty) bins, without adding weight."""
        sample = Sample(
            np.append(self.sample.positions, positions),
            np.append(self.sample.weights, np.ones(len(positions))),
            self.sample.fraction,
        )
        return Strata(sample, np.append(self.cells, cells), self.weights, self.fractions)

    def means(self, values: Array) -> Array:
        """Replicates × bins × outputs; NaN for a bin without rows.

        Each bin's sampling fraction is already applied, so the errors take a fraction of zero.
        """
        sample, n_cells = self.sample, len(self.weights)
        slot, n_slots = sample.folds * n_cells + self.cells, sample.n_folds * n_cells
        columns = [np.ones(len(sample)), *values.T]
        sums = np.column_stack([np.bincount(slot, sample.weights * c, n_slots) for c in columns])
        sums = leave_out(sums.reshape(sample.n_folds, n_cells, -1))
        with np.errstate(divide="ignore", invalid="ignore"):
            means = sums[..., 1:] / sums[..., :1]
        shifts = np.where(sums[..., :1] > 0, means - means[0], 0)
        return np.asarray(means[0] + np.sqrt(1 - self.fractions)[:, None] * shifts)
