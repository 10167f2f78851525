"""The result of averaging a feature's effect over the data."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.result import PER_OUTPUT, Result, typed_values
from xaikit.core.schema import Table
from xaikit.local.profiles import Profiles, choose_features
from xaikit.overall.bins import cell_of, nearest_point
from xaikit.overall.comparison import MAX_OUTPUTS, Comparison
from xaikit.overall.sampling import Sample, rows_note
from xaikit.overall.terms import Term
from xaikit.plots.effects import EffectPanel, Surface, Trace, plot_effects
from xaikit.plots.style import value_text

# kind: title, and the axis, with a place for what is predicted.
KINDS = {
    "partial": ("Partial dependence", "mean {}"),
    "typical": ("Profiles of the typical row", "{}"),
    "binned": ("Accumulated local effects", "effect on {}"),
    "kernel": ("Smoothed accumulated profiles", "{}"),
    "conditional": ("Conditional profiles", "mean {}"),
    "observed": ("Observed and predicted means", "mean {}"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects(Result):
    """How the prediction moves with each feature or pair, on average over the data.

    ``stderr`` is the error from using a sample of the rows, and zero when all were used.
    """

    kind: str
    #: For each feature one single-column table, and for each pair two.
    grids: tuple[tuple[Table, ...], ...]
    #: Groups × points × outputs. The points are all the grids end to end; in a pair the second
    #: feature varies fastest.
    effect: Array = field(metadata=PER_OUTPUT)
    stderr: Array = field(metadata=PER_OUTPUT)
    #: Groups × points: the rows of the data that lie nearest to each point.
    counts: Array
    groups: tuple[Hashable, ...] = (None,)
    centered: bool = False
    #: The ICE profiles behind a partial dependence, and the position of each one's group.
    individual: Profiles | None = field(default=None, metadata=PER_OUTPUT)
    individual_groups: Array | None = None
    n_used: int = 0
    n_rows: int = 0

    @cached_property
    def features(self) -> tuple[Hashable, ...]:
        """The features, with a tuple for each pair."""
        names = [tuple(grid.schema.names[0] for grid in grids) for grids in self.grids]
        return tuple(name if len(name) > 1 else name[0] for name in names)

    def to_frame(self) -> pd.DataFrame:
        """``count`` is the number of rows of the data nearest to the point."""
        columns: dict[str, list[Any]] = {"feature": [], "value": []}
        if any(len(grids) > 1 for grids in self.grids):
            columns |= {"other": [], "other_value": []}
        for first, *rest in self.grids:
            others = rest[0].column() if rest else [None]
            size = len(first) * len(others)
            columns["feature"] += [first.schema.names[0]] * size
            columns["value"] += [value for value in first.column() for _ in others]
            if "other" in columns:
                columns["other"] += [rest[0].schema.names[0] if rest else None] * size
                columns["other_value"] += others * len(first)
        keys = {name: typed_values(cells * len(self.groups)) for name, cells in columns.items()}
        if self.groups != (None,):
            keys["group"] = typed_values([g for g in self.groups for _ in columns["value"]])
        counts = np.broadcast_to(self.counts[..., None], self.effect.shape)
        return self._tidy(keys, {**self._numbers(), "count": counts})

    def plot(
        self,
        *others: Effects,
        features: Any = None,
        max_features: int = 9,
        max_outputs: int = MAX_OUTPUTS,
        individual: int = 0,
        distribution: bool = True,
        kind: str = "contour",
        ax: Any = None,
    ) -> Any:
        """One panel per feature or pair, with 95% intervals; returns the figure.

        ``others`` are drawn in the same panels, and a pair's beside each other on one colour
        scale. Without ``features``, the panels are the strongest, and so are the outputs past
        ``max_outputs``. ``individual`` adds that many ICE curves (True means 50), and
        ``distribution`` shows where the data lies. ``kind`` is ``"contour"`` or ``"heatmap"`` for
        a pair of numbers. ``ax`` is one axes for each panel.
        """
        strength = self._strength()
        beside = Comparison(Effects, [self, *others], max_outputs, strength.sum(axis=0))
        check_option("kind", kind, ("contour", "heatmap"))
        n_curves = 50 * individual if isinstance(individual, bool) else individual
        if check_count("individual", n_curves, 0) and self.individual is None:
            raise ValueError("Only the partial dependence on single features has ICE curves.")
        results, series = beside.results, list(beside.series())
        if isinstance(features, tuple) and features in self.features:
            features = [features]
        shown = choose_features(self.features, strength.sum(axis=1), features, max_features)
        panels: list[EffectPanel | Surface] = []
        for name in shown:
            layers = [
                layer
                for prefix, result in series
                if name in result.features
                for layer in result._layers(name, prefix, n_curves)
            ]
            traces = [layer for layer in layers if isinstance(layer, Trace)]
            panels += [layer for layer in layers if isinstance(layer, Surface)]
            if traces:
                panels.append(self._panel(name, traces))
        titles = ", ".join(dict.fromkeys(r.title for r in results))
        title = f"{titles}: {', '.join(dict.fromkeys(r.subject.model for r in results))}"
        notes = [*dict.fromkeys(rows_note(r.n_used, r.n_rows) for r in results)]
        notes = [" and ".join(notes)] * any(r.n_used < r.n_rows for r in results)
        notes += [beside.note] * bool(beside.note)
        if features is None and len(shown) < len(self.features):
            notes.append(f"the {len(shown)} strongest of {len(self.features)} features")
        title += f" ({'; '.join(notes)})" * bool(notes)
        return plot_effects(
            panels,
            title=title,
            axis=" or ".join(dict.fromkeys(r._axis for r in results)),
            contour=kind == "contour",
            data=distribution,
            ax=ax,
        )

    @property
    def title(self) -> str:  # type: ignore[override]
        return KINDS[self.kind][0]

    @property
    def _axis(self) -> str:
        axis = KINDS[self.kind][1].format(self.subject.describe())
        return f"change in {axis}" if self.centered else axis

    def _numbers(self) -> dict[str, Array]:
        return {"effect": self.effect, "stderr": self.stderr}

    def _heading(self) -> list[str]:
        heading = [f"{self.title} for {self.subject.model}: {self._axis}"]
        return heading + [f"From {rows_note(self.n_used, self.n_rows)}"] * (self.n_used > 0)

    def _points(self, feature: Hashable) -> tuple[tuple[Table, ...], slice]:
        at = self.features.index(feature)
        return self.grids[at], slice(*self._starts[at : at + 2])

    @cached_property
    def _starts(self) -> Array:
        """Where each feature's points begin, and where the last one's end."""
        return np.cumsum([0, *(math.prod(map(len, grids)) for grids in self.grids)])

    def _strength(self) -> Array:
        """Features × outputs: a curve's variance where the data lies (Greenwell et al. 2018)."""
        starts, effect = self._starts, np.nan_to_num(self.effect)
        weights = np.isfinite(self.effect) * (self.counts[..., None] + 1e-9)

        def by_feature(values: Array) -> Array:
            return np.asarray(np.add.reduceat(weights * values, starts[:-1], axis=1))

        totals = by_feature(np.ones(1)) + 1e-300
        gaps = effect - (by_feature(effect) / totals).repeat(np.diff(starts), axis=1)
        return np.asarray(by_feature(gaps**2).sum(axis=0) / totals.sum(axis=0))

    def _panel(self, feature: Hashable, traces: list[Trace]) -> EffectPanel:
        (grid,), points = self._points(feature)
        counts = self.counts[:, points].sum(axis=0)
        return EffectPanel(str(feature), _as_levels(grid), traces, grid.column(), counts)

    def _layers(self, feature: Hashable, prefix: str, n_curves: int) -> Iterator[Trace | Surface]:
        """What a result of one output draws for a feature or pair."""
        grids, points = self._points(feature)
        for g, group in enumerate(self.groups):
            parts = [prefix] * bool(prefix) + [value_text(group)] * (self.groups != (None,))
            series = ", ".join(parts)
            if len(grids) == 1:
                curves = self._curves(feature, g, -(-n_curves // len(self.groups)))
                yield from self._traces(grids[0].column(), (g, points, 0), series, curves)
                continue
            shape, (heights, axis, signed) = [len(grid) for grid in grids], self._heights()
            yield Surface(
                [str(grid.schema.names[0]) for grid in grids],
                [grid.column() for grid in grids],
                [
                    own.schema.columns[0].categorical or not np.isfinite(own.values).all()
                    for own in grids
                ],
                heights[g, points, 0].reshape(shape),
                self.counts[g, points].reshape(shape),
                series,
                axis,
                signed,
            )

    def _traces(self, x: list[Any], at: Any, series: str, curves: Any) -> Iterator[Trace]:
        yield Trace(x, self.effect[at], self.stderr[at], series, curves)

    def _heights(self) -> tuple[Array, str, bool]:
        """What a pair's colours show, its name, and whether zero is its natural middle."""
        return self.effect, self._axis, self.centered or self.kind == "binned"

    def _curves(self, feature: Hashable, group: int, limit: int) -> Any:
        if self.individual is None or not limit:
            return ()
        curves = self.individual.by_feature()[self.individual.features.index(feature)][..., 0]
        if self.individual_groups is not None:
            curves = curves[self.individual_groups == group]
        return curves[np.linspace(0, len(curves) - 1, min(limit, len(curves))).astype(int)]


def _as_levels(grid: Table) -> bool:
    return grid.schema.columns[0].categorical or bool(np.isnan(grid.values).all())


def grid_tables(run: Evaluator, grids: dict[Term, list[Array]]) -> tuple[tuple[Table, ...], ...]:
    columns = run.schema.columns
    return tuple(
        tuple(Table.of_column(columns[j], codes) for j, codes in zip(term, axes, strict=True))
        for term, axes in grids.items()
    )


def count_near(run: Evaluator, rows: Sample, grids: dict[Term, list[Array]]) -> Array:
    """How many of ``rows`` lie nearest to each point of each grid."""
    counts = []
    for term, axes in grids.items():
        own = [rows.column(run.ex.data, j) for j in term]
        if len(term) == 1:  # sorted values are looked up several times faster
            own[0].sort()
        nearest = list(map(nearest_point, (run.schema.columns[j] for j in term), own, axes))
        sizes = [len(codes) for codes in axes]
        counts.append(np.bincount(cell_of(nearest, sizes) + 1, minlength=math.prod(sizes) + 1)[1:])
    return np.concatenate(counts)
