"""Perturbed rows, drawn as in the lime package: each feature by itself, from its statistics.

A bin or level is drawn by its frequency, and a number within its bin from a normal distribution
with the bin's mean and deviation, truncated to the bin.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.checks import Array, listing
from xaikit.core.columns import Column, Real, storage
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Table
from xaikit.local.surrogates.basis import Basis
from xaikit.local.surrogates.statistics import (
    HIGH,
    LOW,
    MEAN,
    SHARE,
    STD,
    FeatureStatistics,
    TrainingStatistics,
    summarise,
)

_SAMPLERS: WeakKeyDictionary[Explainer, dict[str | None, Sampler]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Sampler:
    """Training statistics in the codes of one schema."""

    discretizer: str | None
    #: All features' bins, end to end; feature j has those from ``starts[j]`` to ``starts[j + 1]``.
    bins: Array
    starts: Array
    steps: Array
    categorical: Array
    #: Features × edges, from −∞ and padded with +∞.
    edges: Array
    #: Columns of short floats, by position, whose draws are rounded to fit.
    narrow: dict[int, Column]

    @classmethod
    def of_data(cls, run: Evaluator, discretizer: str | None) -> Sampler:
        """The sampler of the explainer's own data, made once."""
        made = _SAMPLERS.setdefault(run.ex, {})
        if discretizer not in made:
            made[discretizer] = cls.of(run, summarise(run.ex, discretizer))
        return made[discretizer]

    @classmethod
    def of(cls, run: Evaluator, statistics: TrainingStatistics) -> Sampler:
        by_name = {feature.name: feature for feature in statistics.features}
        if absent := [name for name in run.schema.names if name not in by_name]:
            raise ValueError(
                f"The statistics lack the features {listing(absent)}. They have {listing(by_name)}."
            )
        features = [by_name[name] for name in run.schema.names]
        edges = np.full((len(features), 2 + max(len(f.edges) for f in features)), np.inf)
        edges[:, 0], bins = -np.inf, []
        for j, feature in enumerate(features):
            shift = _shift(run.schema.columns[j], feature)
            own = feature.bins.copy()
            own[:, [LOW, HIGH, MEAN]] += shift
            if feature.levels is not None:
                own[:, MEAN], own[:, STD] = run.encode_column(j, feature.levels), 0
            edges[j, 1 : 1 + len(feature.edges)] = feature.edges + shift
            missing = 1 - own[:, SHARE].sum()
            bins.append(np.vstack([own, *[[missing, 0, 0, np.nan, 0]] * int(missing > 1e-9)]))
        return cls(
            statistics.discretizer,
            np.vstack(bins),
            np.cumsum([0, *map(len, bins)]),
            np.array([feature.step for feature in features], dtype=float),
            np.array([column.categorical for column in run.schema.columns]),
            edges,
            {
                j: column
                for j, column in enumerate(run.schema.columns)
                if isinstance(column, Real) and storage(column.dtype).itemsize < 8
            },
        )

    def basis(self, table: Table, standardize: bool) -> Basis:
        """The terms of these rows."""
        lower, upper = np.full((2, *table.values.shape), np.nan)
        mean, scale = np.zeros(len(self.steps)), np.ones(len(self.steps))
        numbers = np.flatnonzero(~self.categorical)
        if self.discretizer is None:
            first = self.bins[self.starts[numbers]]
            mean[numbers] = np.nan_to_num(first[:, MEAN])
            scale[numbers] = np.where(first[:, STD] > 0, first[:, STD], 1)
        else:
            above = (table.values[:, numbers, None] > self.edges[numbers, 1:]).sum(axis=2)
            lower[:, numbers] = self.edges[numbers, above]
            upper[:, numbers] = self.edges[numbers, above + 1]
        return replace(
            Basis.plain(table),
            lower=lower,
            upper=upper,
            mean=mean,
            scale=scale,
            standardized=standardize,
            gaps=np.isnan(self.bins[self.starts[1:] - 1, MEAN]),
        )

    def unbounded(self) -> Sampler:
        """With real numbers that have no bins drawn from the whole normal distribution."""
        if self.discretizer is not None:
            return self
        bins, at = self.bins.copy(), self.starts[:-1][~self.categorical & (self.steps == 0)]
        bins[at, LOW], bins[at, HIGH] = -np.inf, np.inf
        return replace(self, bins=bins)

    def draw(self, rng: np.random.Generator, row: Array, n: int, centered: bool = False) -> Array:
        """The row and ``n − 1`` draws, in column-major order. Numbers may be ``centered`` on it."""
        bins = self.bins
        if centered:
            bins, numbers = bins.copy(), np.flatnonzero(~self.categorical & ~np.isnan(row))
            at = self.starts[numbers]
            bins[at, MEAN] = row[numbers]
            bins[at, LOW] = np.minimum(bins[at, LOW], row[numbers])
            bins[at, HIGH] = np.maximum(bins[at, HIGH], row[numbers])
        samples = np.empty((len(row), n))
        for part in batches(len(row), 2**23 // n + 1):  # in pieces, for Ctrl-C
            _draw(rng, bins, self.starts[part.start :], self.steps[part], samples[part])
        for j, column in self.narrow.items():
            samples[j] = column.snap(samples[j])
        samples[:, 0] = row
        return samples.T


def _shift(column: Column, feature: FeatureStatistics) -> float:
    """What turns the statistics' numbers into this column's codes."""
    theirs = "labels" if feature.levels is not None else feature.unit or "numbers"
    ours = "labels" if column.categorical else str(getattr(column, "ticks", "numbers"))
    if ours != theirs:
        raise ValueError(
            f"Column {column.name!r} holds {theirs} in the statistics, but {ours} in the "
            "explainer's data. Give it the dtype that it had in training."
        )
    return float(feature.origin - getattr(column, "origin", 0))


@kernel
def _draw(rng: np.random.Generator, bins: Array, starts: Array, steps: Array, out: Array) -> None:
    n = out.shape[1]
    chosen, waiting = np.empty(n, np.intp), np.empty(n, np.intp)
    for j in range(len(out)):
        own, step, values = bins[starts[j] : starts[j + 1]], steps[j], out[j]
        limits = np.cumsum(own[:-1, SHARE])
        uniform: Array = rng.random(size=int(n))
        if len(limits) > 32:
            chosen[:] = np.searchsorted(limits, uniform, side="right")
        else:
            chosen[:] = 0
            for limit in limits:
                for i in range(n):
                    chosen[i] += uniform[i] >= limit
        # Counting instead of branching keeps these loops free of unpredictable jumps.
        left = 0
        for i in range(n):
            values[i], waiting[left] = own[chosen[i], MEAN], i
            left += own[chosen[i], STD] > 0
        # Rejection. A bin reaches at least one deviation to one side, so a third or more is kept.
        for _ in range(200):
            normal, left = rng.standard_normal(left), 0
            for k in range(len(normal)):
                i = waiting[k]
                b = chosen[i]
                value = own[b, MEAN] + own[b, STD] * normal[k]
                values[i] = np.rint(value / step) * step + 0.0 if step else value
                waiting[left] = i
                left += (values[i] < own[b, LOW]) | (values[i] > own[b, HIGH])
            if not left:
                break
