"""Mean target beside mean prediction, by a feature's bins. No row is altered."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.grids import recorded_grid
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import PER_OUTPUT, typed_values
from xaikit.core.schema import Table
from xaikit.overall.alterations import predict_unaltered
from xaikit.overall.bins import Ordered, bin_edges, bin_of, cell_of, level_of
from xaikit.overall.effects import Effects, grid_tables
from xaikit.overall.losses import observed_targets
from xaikit.overall.sampling import Sample, check_max_rows, population
from xaikit.overall.terms import check_points, given_grids, recorded_terms, resolve_terms
from xaikit.overall.thresholds import wilson
from xaikit.plots.effects import EffectPanel, Trace
from xaikit.plots.style import number

N_EDGES = 11


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ObservedEffects(Effects):
    """By bin, the mean prediction (``effect``), the mean target, and their gap.

    The standard errors are those of means over the bin's rows, as a sample of new data.
    """

    observed: Array = field(metadata=PER_OUTPUT)
    observed_stderr: Array = field(metadata=PER_OUTPUT)
    residual_stderr: Array = field(metadata=PER_OUTPUT)
    #: Like ``grids``, with two lines for each bin: the least and the greatest value in it.
    bounds: tuple[tuple[Table, ...], ...]

    def to_frame(self) -> pd.DataFrame:
        """``value`` is a bin's median, and ``low`` and ``high`` are its extremes."""
        frame = super().to_frame()
        for end, name in enumerate(("low", "high")):
            cells = []
            for first, *rest in self.bounds:
                copies = len(rest[0]) // 2 if rest else 1
                cells += [value for value in first.column()[end::2] for _ in range(copies)]
            frame.insert(2 + end, name, typed_values(cells * len(self.outputs)))
        return frame

    def _numbers(self) -> dict[str, Array]:
        return super()._numbers() | {
            "observed": self.observed,
            "observed_stderr": self.observed_stderr,
            "residual": self.observed - self.effect,
            "residual_stderr": self.residual_stderr,
        }

    def _traces(self, x: list[Any], at: Any, series: str, curves: Any) -> Iterator[Trace]:
        series = series or "predicted"
        yield Trace(x, self.effect[at], 0 * self.effect[at], series)
        share, stderr, interval = self.observed[at], self.observed_stderr[at], None
        if self.subject.task == "classification":
            # The number of equally weighted rows that would give this error.
            varies = stderr > 1e-12
            n = 1 + share * (1 - share) / np.where(varies, stderr, 1) ** 2
            interval = wilson(share, np.where(varies, n, self.counts[at[:2]].clip(1)))
        yield Trace(x, share, stderr, series, observed=True, interval=interval)

    def _heights(self) -> tuple[Array, str, bool]:
        return self.observed - self.effect, f"observed − {self.subject.describe()}", True

    def _panel(self, feature: Hashable, traces: list[Trace]) -> EffectPanel:
        panel = super()._panel(feature, traces)
        points = self._points(feature)[1]
        if panel.categorical or not pd.isna(panel.x[-1]):
            return panel
        # The bin of missing values has no place on a numeric axis.
        observed, predicted = (y[0, points.stop - 1, 0] for y in (self.observed, self.effect))
        note = f"{panel.counts[-1]:,} missing"
        if len(self.outputs) == 1:
            note += f": observed {number(observed)}, predicted {number(predicted)}"
        return replace(panel, note=note)


def observed_effects(
    ex: Explainer,
    *,
    features: Any = None,
    grid: Any = None,
    spacing: str = "quantile",
    max_rows: int | None = None,
    random_state: Any = None,
) -> ObservedEffects:
    """The mean target and the mean prediction in each bin of a feature, with counts.

    Where the two part, the model is biased. Both include the effects of correlated features.

    Parameters
    ----------
    ex
        An explainer with ``y``. Its sample weights weigh the rows.
    features
        A feature, a pair as a tuple ``("a", "b")``, or a list of either; by default every feature.
    grid, spacing
        The number of bin edges (11 by default) at ``"quantile"`` or ``"uniform"`` spacing, or
        ``{feature: edges}``. A level is a bin, and so is each value of a number with few. Missing
        values get a bin of their own, and empty bins are left out.
    max_rows, random_state
        Use a sample of this many rows, drawn with this seed. By default all are used.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"area": ["east", "east", "west"]})
    >>> ex = xk.Explainer(lambda d: 2.0 + (d.area == "west"), X, [1.0, 2.5, 7.0])
    >>> xk.observed_effects(ex).to_frame()[["value", "effect", "observed", "count"]]
      value  effect  observed  count
    0  east     2.0      1.75      2
    1  west     3.0      7.00      1
    """
    run = Evaluator(ex)
    y = observed_targets(ex, "observed_effects")
    terms = resolve_terms(run.schema, features, grid)
    size, given = given_grids(run, grid, spacing, N_EDGES)
    max_rows, seed = check_max_rows(max_rows), resolve_seed(random_state)
    everything = population(ex)
    rows = everything.draw(max_rows, generator(seed))
    y, predicted = y[rows.positions], predict_unaltered(run, rows.positions)
    columns = np.vstack([predicted.T, y.T, (y - predicted).T])

    grids, bounds, found = {}, {}, []
    for term in terms:
        bins = [_bins(run, rows, j, given.get(j), size, spacing) for j in term]
        grids[term] = [summary[:, 1] for _, summary in bins]
        bounds[term] = [summary[:, ::2].ravel() for _, summary in bins]
        sizes = [len(summary) for _, summary in bins]
        check_points(run, {term: sizes})
        cells = cell_of([at for at, _ in bins], sizes)
        found.append(_means(cells, math.prod(sizes), columns, rows))
    counts, means, errors = (np.concatenate(parts)[None] for parts in zip(*found, strict=True))
    (effect, observed, _), (stderr, observed_stderr, residual_stderr) = (
        np.split(numbers, 3, axis=2) for numbers in (means, errors)
    )
    arguments = {
        "features": recorded_terms(run.schema, terms),
        "grid": None if grid is None else recorded_grid(run, grid, given),
        "spacing": spacing,
        "max_rows": max_rows,
    }
    return ObservedEffects(
        subject=run.subject,
        provenance=run.provenance("observed_effects", "means by bin", arguments, seed=seed),
        kind="observed",
        grids=grid_tables(run, grids),
        bounds=grid_tables(run, bounds),
        effect=effect,
        stderr=stderr,
        observed=observed,
        observed_stderr=observed_stderr,
        residual_stderr=residual_stderr,
        counts=counts,
        n_used=len(rows),
        n_rows=len(everything),
    )


def _bins(
    run: Evaluator, rows: Sample, j: int, given: Array | None, size: int, spacing: str
) -> tuple[Array, Array]:
    """Each row's bin (or −1), and bins × 3: the least, median and greatest value in each."""
    column, codes = run.schema.columns[j], rows.column(run.ex.data, j)
    if column.categorical and given is not None:
        return level_of(codes, given), np.column_stack([given] * 3)
    ordered, missing = Ordered.of(codes, rows.weights), np.isnan(codes)
    values = ordered.values
    changes = np.flatnonzero(values[1:] != values[:-1])
    if given is not None:
        edges = np.unique(given[~np.isnan(given)])
        if len(edges) < 2:
            raise ValueError(f"The grid for {column.name!r} must hold at least two edges.")
    elif column.categorical or len(changes) + 1 < size:
        edges = np.r_[-np.inf, values[changes], np.inf]
    else:
        edges = np.r_[
            -np.inf, np.unique(bin_edges(column, ordered, size, spacing)[1:])[:-1], np.inf
        ]
    bounds = np.append(values.searchsorted(edges[:1]), values.searchsorted(edges[1:], "right"))
    filled = np.diff(bounds) > 0
    first, last = bounds[:-1][filled], bounds[1:][filled] - 1
    summary = values[np.column_stack([first, (first + last) // 2, last])]
    bins = np.append(filled.cumsum() - 1, -1)[bin_of(codes, edges)]
    if missing.any():
        bins[missing] = len(summary)
        summary = np.vstack([summary, codes[[missing.argmax()] * 3]])
    if not len(summary):
        raise ValueError(f"No row has a value of {column.name!r} within the edges in grid.")
    return bins, summary


def _means(cells: Array, n_cells: int, columns: Array, rows: Sample) -> tuple[Array, Array, Array]:
    """Rows in each cell; cells × columns of weighted means, and of their standard errors."""
    slots, weights = cells + 1, rows.weights if rows.weighted else None
    counts = np.bincount(slots, minlength=n_cells + 1)
    total = counts if weights is None else np.bincount(slots, weights, n_cells + 1)
    means, squares = np.empty((2, len(columns), n_cells + 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        for k, values in enumerate(columns):
            weighted = values if weights is None else weights * values
            means[k] = np.bincount(slots, weighted, n_cells + 1) / total
            gaps = values - means[k].take(slots)
            if weights is not None:
                gaps *= weights
            squares[k] = np.bincount(slots, np.square(gaps, out=gaps), n_cells + 1)
        errors = np.where(counts > 1, np.sqrt(squares * counts / (counts - 1)) / total, np.nan)
    return counts[1:], means.T[1:], errors.T[1:]
