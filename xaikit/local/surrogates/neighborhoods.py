"""The samples that a surrogate is fitted on, their predictions and their distances to the row."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.local.gower import Gower
from xaikit.local.surrogates.basis import Basis
from xaikit.local.surrogates.sampling import Sampler
from xaikit.local.walking import predict_once

#: About how many rows a model predicts in the time that it takes to call it.
_CALL_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Neighborhood:
    #: Samples × terms, and samples × outputs.
    design: Array
    targets: Array
    distances: Array
    #: The row's own terms and prediction.
    point: Array
    prediction: Array
    #: Weights that the samples have apart from their distance.
    prior: Array | float = 1.0


def _euclidean(design: Array, targets: Array) -> Neighborhood:
    """The row is the first sample, and distances are between terms."""
    if design.dtype == bool:
        distances = np.sqrt((design != design[0]).sum(axis=1, dtype=np.int32))
    else:
        gaps = design - design[0]
        distances = np.sqrt(np.einsum("nj,nj->n", gaps, gaps))
    return Neighborhood(design, targets, distances, design[0], targets[0])


@dataclass(frozen=True, eq=False)
class Perturbed:
    """The paper's samples do not depend on the row, so rows share them and their predictions."""

    table: Table
    basis: Basis
    #: The first sample is a placeholder for the row.
    samples: Array
    targets: Array
    predictions: Array
    route: str

    @classmethod
    def of(cls, run: Evaluator, table: Table, basis: Basis, samples: Array) -> Perturbed:
        # One call for the rows and the samples, since a call has a large fixed cost.
        together = np.empty((len(table) + len(samples) - 1, samples.shape[1]))
        together[: len(table)], together[len(table) :] = table.values, samples[1:]
        scores, route = predict_once(run, together)
        return cls(table, basis, samples, scores[len(table) - 1 :], scores[: len(table)], route)

    def around(self, run: Evaluator, i: int) -> Neighborhood:
        row = self.table.values[i]
        design, targets = self.basis.design(i, row, self.samples, run.schema), self.targets.copy()
        design[0] = self.basis.design(i, row, row[None], run.schema)[0]
        targets[0] = self.predictions[i]
        return _euclidean(design, targets)


@dataclass(frozen=True, eq=False)
class Centered:
    """Numbers are drawn around the row's own values."""

    table: Table
    basis: Basis
    sampler: Sampler
    budget: int
    seed: int

    def around(self, run: Evaluator, i: int) -> Neighborhood:
        row = self.table.values[i]
        samples = self.sampler.draw(generator(self.seed), row, self.budget, centered=True)
        design = self.basis.design(i, row, samples, run.schema)
        return _euclidean(design, run.predict(np.ascontiguousarray(samples), scratch=True))


@dataclass(frozen=True, eq=False)
class Nearest:
    """The ``k`` nearest rows of the data by Gower's distance."""

    table: Table
    basis: Basis
    gower: Gower
    k: int
    #: The data's predictions, or None where the neighbours are too few to be worth them all.
    targets: Array | None
    predictions: Array

    @classmethod
    def of(cls, run: Evaluator, table: Table, basis: Basis, k: int) -> Nearest:
        # To a surrogate a boolean is a category like any other: two false values agree.
        gower = Gower.of(run.schema, run.ex.data.values)
        gower = replace(gower, boolean=np.zeros_like(gower.boolean))
        few = len(table) * (k + _CALL_ROWS) < len(run.ex.data)
        targets = None if few else run.ex.predictions
        return cls(table, basis, gower, k, targets, run.predict_unaltered(table))

    def around(self, run: Evaluator, i: int) -> Neighborhood:
        row, data = self.table.values[i], run.ex.data.values
        # A level that every row shares tells none apart, just like a constant number.
        shared = (self.gower.low == row) & (self.gower.high == row) & ~self.gower.numeric
        distances = replace(self.gower, weights=1.0 * ~shared).distances(row[None])[0]
        prior = np.ones(len(data)) if run.ex.sample_weight is None else run.ex.sample_weight
        near = np.flatnonzero(~np.isnan(distances) & (prior > 0))
        if len(near) < 2:
            raise ValueError(
                f"Row {self.table.labels[i]!r} can be compared with {len(near)} rows of the data, "
                "and a surrogate needs more. Use more data, or fill in the row's missing values."
            )
        if self.k < len(near):  # distances that differ only by rounding keep the data's order
            rounded = distances[near].round(12)
            within = rounded <= np.partition(rounded, self.k - 1)[self.k - 1]
            near = near[within][np.argsort(rounded[within], kind="stable")[: self.k]]
        known = self.targets
        return Neighborhood(
            self.basis.design(i, row, data[near], run.schema),
            run.predict_unaltered(run.ex.data.take(near)) if known is None else known[near],
            distances[near],
            self.basis.design(i, row, row[None], run.schema)[0],
            self.predictions[i],
            prior[near] / prior[near].mean(),
        )


Neighborhoods = Perturbed | Centered | Nearest
