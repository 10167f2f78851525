"""Means within bins, from a sample in which no bin goes short of rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.overall.sampling import Sample, shrunk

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
        counts = np.bincount(cells, minlength=n_cells)
        quotas = np.maximum(MIN_ROWS, size * weights / weights.sum()).astype(int).clip(max=counts)
        order = np.argsort(cells.astype(np.min_scalar_type(n_cells)), kind="stable")
        own = np.arange(n_cells).repeat(quotas)
        first, whole = (counts.cumsum() - counts)[own], (quotas == counts)[own]
        at = first + np.arange(len(own)) - (quotas.cumsum() - quotas)[own]
        if rows.weighted:  # a bin with rows to spare draws them by weight, with replacement
            marks = weights.cumsum()[own] - rng.random(len(own)) * weights[own]
            drawn = rows.weights[order].cumsum().searchsorted(marks)
            at = np.where(whole, at, drawn.clip(first, first + counts[own] - 1))
        short = quotas < counts
        fractions[short] *= 0 if rows.weighted else quotas[short] / counts[short]
        chosen = rows.take(order[at])
        sample = Sample(chosen.positions, np.where(whole, chosen.weights, 1), fractions.min())
        return cls(sample, own, weights, fractions)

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
        weights, *sums = (
            self.sample.cell_totals(self.cells, len(self.weights), column)[..., None]
            for column in (1.0, *values.T)
        )
        means = np.concatenate(sums, axis=2) / np.where(weights > 0, weights, np.nan)
        return shrunk(means, self.fractions[:, None])
