"""The result of varying one feature at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option, unknown
from xaikit.core.result import PER_OUTPUT, Result, label_index, typed_values
from xaikit.core.schema import Table
from xaikit.plots.curves import Curve, Panel, plot_curves
from xaikit.plots.magnitudes import plot_magnitudes
from xaikit.plots.style import distinct_names, row_name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profiles(Result):
    """Ceteris-paribus profiles of one or more rows."""

    table: Table
    #: One single-column table for each feature.
    grids: tuple[Table, ...]
    #: Rows × points × outputs, where the points are all the grids, end to end.
    curves: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)

    title = "Ceteris-paribus profiles"

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(grid.schema.names[0] for grid in self.grids)

    @property
    def rows(self) -> pd.DataFrame:
        """The explained rows."""
        return self.table.to_frame()

    @property
    def prediction(self) -> pd.Series:
        """The prediction for each row as it is."""
        values = self._single(self.predictions, "prediction")
        return pd.Series(values, self.table.labels.rename("row"), name="prediction")

    def by_feature(self) -> list[Array]:
        """For each feature, rows × grid points × outputs."""
        return np.split(self.curves, np.cumsum([len(grid) for grid in self.grids])[:-1], axis=1)

    def oscillations(self) -> pd.DataFrame:
        """Rows × features: the mean absolute gap between the profile and the row's prediction."""
        values = self._single(self._oscillations(), "oscillations()")
        index = self.table.labels.rename("row")
        return pd.DataFrame(values, index, label_index(self.features, "feature"))

    def take(self, positions: Any) -> Profiles:
        """The profiles of the rows at these positions."""
        curves, predictions = self.curves[positions], self.predictions[positions]
        return replace(
            self, table=self.table.take(positions), curves=curves, predictions=predictions
        )

    def to_frame(self) -> pd.DataFrame:
        n_rows, n_points = self.curves.shape[:2]
        point = np.tile(np.arange(n_points), n_rows)
        features = label_index(self.features).repeat([len(grid) for grid in self.grids])
        values = typed_values([value for grid in self.grids for value in grid.column()])
        keys = {
            "row": self.table.labels.repeat(n_points),
            "feature": features[point],
            "value": values.take(point).reset_index(drop=True),
        }
        return self._tidy(keys, {"prediction": self.curves})

    def plot(
        self,
        *others: Profiles,
        kind: str = "profiles",
        features: Any = None,
        max_features: int = 9,
        ax: Any = None,
    ) -> Any:
        """One panel per feature, with a dot where each row stands; returns the figure.

        ``others`` are drawn in the same panels, to compare models. Without ``features``, the
        panels are those that oscillate most. ``ax`` is one axes for each panel.
        ``kind="oscillations"`` draws the oscillations as bars instead, and returns the axes.
        """
        if not all(isinstance(other, Profiles) for other in others):
            raise TypeError("Only other profiles go beside these. Name the plot with kind=.")
        check_option("kind", kind, ("profiles", "oscillations"))
        results = [self, *others]
        strength = self._oscillations().mean(axis=(0, 2))
        shown = choose_features(self.features, strength, features, max_features)
        if features is None and len(shown) == len(self.features) < len(self.table.schema.names):
            shown = list(self.features)  # they were named, so keep their order
        models = distinct_names([(r.subject.model,) for r in results])
        title = f"{self.title}: {', '.join(dict.fromkeys(models))}"
        if len(self.table) == 1 and not others:
            title += f", {row_name(self.table.labels[0])}"
        axis = self.subject.describe()
        if kind == "oscillations":
            tables = [r._oscillation_table(m, shown) for r, m in zip(results, models, strict=True)]
            axis = f"mean absolute change in {axis}"
            return plot_magnitudes(pd.concat(tables), title=title, axis=axis, ax=ax)
        if len(shown) < len(self.features) and features is None:
            title += f" (the {len(shown)} strongest of {len(self.features)} features)"
        labels = {label for r in results for label in r.table.labels}
        several_outputs = len({output for r in results for output in r.outputs}) > 1
        panels = []
        for name in shown:
            curves = []
            for result, model in zip(results, models, strict=True):
                for (row, output), curve in (
                    result.drawn(name).items() if name in result.features else ()
                ):
                    parts = [model] * bool(others) + [str(output)] * several_outputs
                    parts += [row_name(row)] * (1 < len(labels) <= 4 + 4 * (not parts))
                    curves.append(replace(curve, series=", ".join(parts)))
            panels.append(Panel(str(name), self.is_categorical(name), curves))
        return plot_curves(panels, title=title, axis=axis, ax=ax)

    def is_categorical(self, feature: Hashable) -> bool:
        grid = self.grids[self.features.index(feature)]
        return grid.schema.columns[0].categorical or bool(np.isnan(grid.values).any())

    def drawn(self, feature: Hashable) -> dict[tuple[Hashable, Hashable], Curve]:
        """A feature's curves as the plots take them, by row and output."""
        at = self.features.index(feature)
        grid, curves = self.grids[at].column(), self.by_feature()[at]
        own = self.table.column(self.table.schema.position(feature))
        return {
            (row, output): Curve(grid, curves[i, :, k], at=(own[i], self.predictions[i, k]))
            for i, row in enumerate(self.table.labels)
            for k, output in enumerate(self.outputs)
        }

    def _oscillations(self) -> Array:
        gaps = [
            np.abs(curves - self.predictions[:, None]).mean(axis=1) for curves in self.by_feature()
        ]
        return np.stack(gaps, axis=1)

    def _oscillation_table(self, model: str, shown: list[Hashable]) -> pd.DataFrame:
        means = self._oscillations().mean(axis=0)
        table = self._tidy({"label": label_index(self.features)}, {"magnitude": means})
        table["series"] = table.output.astype(str) if len(self.outputs) > 1 else model
        return table[table.label.isin(shown)]


def choose_features(
    names: Sequence[Hashable], strength: Array, wanted: Any, limit: int
) -> list[Hashable]:
    """The features asked for, or else the strongest."""
    if wanted is None:
        strongest = np.argsort(-strength, kind="stable")[: check_count("max_features", limit)]
        return [names[j] for j in strongest]
    one = not pd.api.types.is_list_like(wanted) or (isinstance(wanted, tuple) and wanted in names)
    wanted = [wanted] if one else list(wanted)
    for name in wanted:
        if name not in names:
            raise unknown("feature", name, names)
    return list(wanted)
