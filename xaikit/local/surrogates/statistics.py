"""All that LIME needs to know of the data: each feature's bins or levels, and their frequencies."""

from __future__ import annotations

import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from xaikit.core.checks import Array, check_option, read_only
from xaikit.core.columns import Column
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.result import label_index, typed_values
from xaikit.core.saving import save
from xaikit.local.ranges import lattice_step, observed_values

DISCRETIZERS = ("quartile", "decile", "entropy", None)

#: The columns of ``FeatureStatistics.bins``.
SHARE, LOW, HIGH, MEAN, STD = range(5)


@dataclass(frozen=True, eq=False)
class FeatureStatistics:
    name: Hashable
    #: One line for each bin or level. The shares add up to 1, less the share that is missing.
    bins: Array
    #: A category's values, in the order of ``bins``. None for a number.
    levels: tuple[Any, ...] | None
    #: Bin b of a number is edges[b − 1] < x ≤ edges[b].
    edges: Array
    #: Numbers count ``unit`` from ``origin``, and are multiples of ``step`` unless that is 0.
    origin: int = 0
    unit: str = ""
    step: float = 0.0

    def __post_init__(self) -> None:
        read_only(self.bins)
        read_only(self.edges)


@dataclass(frozen=True, eq=False, repr=False)
class TrainingStatistics:
    """A summary of the data from which :func:`lime` runs without the rows."""

    discretizer: str | None
    features: tuple[FeatureStatistics, ...]

    def to_frame(self) -> pd.DataFrame:
        """One line for each bin or level; times are in ticks since the earliest."""
        sizes = [len(feature.bins) for feature in self.features]
        columns = ["share", "low", "high", "mean", "std"]
        frame = pd.DataFrame(np.vstack([f.bins for f in self.features]), columns=columns)
        levels = [v for f in self.features for v in f.levels or [None] * len(f.bins)]
        frame.insert(0, "level", typed_values(levels))
        frame.insert(0, "feature", label_index([f.name for f in self.features]).repeat(sizes))
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, all or nothing. :func:`xaikit.load` reads it back."""
        save(self, path)

    def __repr__(self) -> str:
        size = len(self.features)
        return f"TrainingStatistics({size} features, discretizer={self.discretizer!r})"


def training_statistics(
    ex: Explainer, *, discretizer: str | None = "quartile"
) -> TrainingStatistics:
    """Summarise the explainer's data for ``lime(..., statistics=)``.

    The summary holds no rows, but it does hold single values: every level of a category, and the
    extremes of a number. ``discretizer`` is as in :func:`lime`.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ex = xk.Explainer(lambda d: d.age, pd.DataFrame({"age": range(20, 61)}))
    >>> xk.training_statistics(ex).to_frame().high.tolist()
    [30.0, 40.0, 50.0, 60.0]
    """
    check_option("discretizer", discretizer, DISCRETIZERS)
    return summarise(Evaluator(ex).ex, discretizer)


def summarise(ex: Explainer, discretizer: str | None) -> TrainingStatistics:
    weights, labels = ex.sample_weight, _labels(ex) if discretizer == "entropy" else None
    kept = slice(None) if weights is None else np.flatnonzero(weights)
    even = weights is None or np.ptp(weights[kept]) == 0
    shares = np.full(len(ex.data), 1 / len(ex.data)) if weights is None else weights / weights.sum()
    shares, features = shares[kept], []
    for column, codes in zip(ex.schema.columns, ex.data.values.T, strict=True):
        codes = np.ascontiguousarray(codes[kept])
        if column.categorical:
            features.append(_of_category(column, codes, shares))
            continue
        # In order, a quantile is a look-up and a bin is a slice. Missing values come last.
        values = np.sort(observed_values(column, codes))
        order = slice(len(values)) if even and labels is None else np.argsort(codes)[: len(values)]
        edges = np.zeros(0)
        if len(values) and labels is not None:
            edges = _entropy_edges(values, shares[order], labels[kept][order])
        elif len(values) and discretizer is not None:
            n_bins = 4 if discretizer == "quartile" else 10
            edges = _quantile_edges(values, None if even else shares[order], n_bins)
        features.append(_of_number(column, values, shares[order], edges, discretizer is not None))
    return TrainingStatistics(discretizer, tuple(features))


def _of_category(column: Column, codes: Array, shares: Array) -> FeatureStatistics:
    totals = np.bincount(np.fmax(codes + 1, 0).astype(np.intp), shares)[1:]  # 0 is for missing
    seen = np.flatnonzero(totals)
    bins = np.full((len(seen), 5), np.nan)
    bins[:, SHARE] = totals[seen]
    levels = tuple(column.values(seen.astype(float)))
    return FeatureStatistics(column.name, bins, levels, np.zeros(0))


def _of_number(
    column: Column, values: Array, shares: Array, edges: Array, binned: bool
) -> FeatureStatistics:
    """``values`` are in increasing order."""
    step = lattice_step(column, values)
    least, most = values[[0, -1]] if len(values) else (np.inf, -np.inf)
    edges = np.unique(np.floor(edges / step) * step if step else edges)
    edges = edges[edges < most]
    if binned and not len(edges) and least < most:
        # Every quantile is the maximum, as in a flag that is mostly 1. With one bin, the feature
        # could never get a weight.
        edges = values[[np.searchsorted(values, most) - 1]]
    cuts = np.array([0, *np.searchsorted(values, edges, "right"), len(values)])
    bins = np.zeros((len(edges) + 1, 5))
    _describe(values, shares, cuts, bins)
    if not step:
        bins[:, LOW], bins[:, HIGH] = [least, *edges], [*edges, most]
    return FeatureStatistics(
        column.name,
        bins[cuts[1:] > cuts[:-1]],
        None,
        edges,
        getattr(column, "origin", 0),
        str(getattr(column, "ticks", "")),
        step,
    )


@kernel
def _describe(values: Array, shares: Array, cuts: Array, bins: Array) -> None:
    """Bin b holds the values from position ``cuts[b]`` up to ``cuts[b + 1]``."""
    for b in range(len(bins)):
        if cuts[b] == cuts[b + 1]:
            continue
        low, high = values[cuts[b]], values[cuts[b + 1] - 1]
        # Moments of the position between the extremes cannot overflow, and keep a constant exact.
        width = high - low if high > low else 1.0
        total = mean = squares = 0.0
        for i in range(cuts[b], cuts[b + 1]):
            total += shares[i]
            mean += shares[i] * ((values[i] - low) / width)
        mean /= total
        for i in range(cuts[b], cuts[b + 1]):
            squares += shares[i] * ((values[i] - low) / width - mean) ** 2
        bins[b, SHARE], bins[b, LOW], bins[b, HIGH] = total, low, high
        bins[b, MEAN], bins[b, STD] = low + mean * width, np.sqrt(squares / total) * width


def _quantile_edges(values: Array, shares: Array | None, n_bins: int) -> Array:
    """Of values in order. Without ``shares`` they are interpolated, as in the lime package."""
    steps = np.arange(1, n_bins)
    if shares is not None:
        reached = np.cumsum(shares)
        return np.asarray(values[np.searchsorted(reached / reached[-1], steps / n_bins - 1e-12)])
    at, rest = np.divmod(steps * (len(values) - 1), n_bins)
    return np.asarray(values[at] + (values[at + (rest > 0)] - values[at]) * (rest / n_bins))


def _labels(ex: Explainer) -> Array:
    """Class numbers as integers, or regression targets as floats."""
    if ex.y is None:
        raise ValueError("The entropy discretizer needs the targets: Explainer(model, X, y).")
    if ex.task == "classification":
        return np.column_stack([pd.factorize(target)[0] for _, target in ex.y.items()])
    return np.asarray(ex.y.to_numpy(float))


def _entropy_edges(values: Array, shares: Array, labels: Array) -> Array:
    """The cuts of a tree of depth three; for regression, it reduces variance instead of entropy."""
    # Trees round to float32, which would merge close values. Ranks survive that.
    distinct, ranks = np.unique(values, return_inverse=True)
    if labels.dtype.kind == "f":
        model = DecisionTreeRegressor(max_depth=3, random_state=0)
    else:
        model = DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0)
    tree = model.fit(ranks[:, None], labels, sample_weight=shares).tree_
    below = tree.threshold[tree.feature >= 0].astype(np.intp)
    return np.asarray(distinct[below] + (distinct[below + 1] - distinct[below]) / 2)
