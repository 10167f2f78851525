"""Predictions shared among features."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.result import PER_OUTPUT, Result, label_index, typed_values
from xaikit.core.schema import Table
from xaikit.games.values import history_keys, no_history
from xaikit.plots.contributions import plot_bars, plot_waterfall
from xaikit.plots.convergence import plot_convergence
from xaikit.plots.style import distinct_names, feature_label, number


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attribution(Result):
    """Each feature's contribution to each row's prediction, with its standard error."""

    table: Table
    #: The players: columns, or named groups of them. ``owner`` gives each column's player.
    features: tuple[Hashable, ...]
    owner: Array
    #: Rows × features × outputs.
    phi: Array = field(metadata=PER_OUTPUT)
    phi_stderr: Array = field(metadata=PER_OUTPUT)
    #: Rows × outputs.
    base_values: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)
    #: Running estimates for the rows at these positions.
    history_rows: tuple[int, ...] = ()
    history_samples: Array | None = None
    history_phi: Array | None = field(default=None, metadata=PER_OUTPUT)
    history_stderr: Array | None = field(default=None, metadata=PER_OUTPUT)

    @property
    def rows(self) -> pd.DataFrame:
        """The explained rows."""
        return self.table.to_frame()

    @property
    def contributions(self) -> pd.DataFrame:
        """Rows × features."""
        return self._wide(self._single(self.phi, "contributions"))

    @property
    def stderr(self) -> pd.DataFrame:
        """Rows × features of standard errors; zero for exact values."""
        return self._wide(self._single(self.phi_stderr, "stderr"))

    @property
    def base(self) -> pd.Series:
        """The mean prediction over the background, by row."""
        return pd.Series(self._single(self.base_values, "base"), self._index, name="base")

    @property
    def prediction(self) -> pd.Series:
        """The model's prediction, by row."""
        return pd.Series(
            self._single(self.predictions, "prediction"), self._index, name="prediction"
        )

    def to_frame(self) -> pd.DataFrame:
        """One line per output, row and feature. A group's ``value`` is a tuple."""
        n_rows, n_features = self.phi.shape[:2]
        keys = {
            "row": self.table.labels.repeat(n_features),
            "feature": label_index(self.features)[np.tile(np.arange(n_features), n_rows)],
            "value": typed_values(self._values().ravel()),
        }
        return self._tidy(keys, {"contribution": self.phi, "stderr": self.phi_stderr})

    def convergence(self, row: Hashable | None = None) -> pd.DataFrame:
        """One row's running estimate, by samples per feature. The first ten rows keep theirs."""
        if self.history_samples is None or self.history_phi is None or self.history_stderr is None:
            raise no_history()
        i = 0 if row is None else self.table.position(row)
        if i not in self.history_rows:
            raise ValueError(f"Row {row!r} has no history of convergence. Sample it on its own.")
        at = self.history_rows.index(i)
        keys = history_keys(self.history_samples[at], self.features, "feature")
        numbers = {"contribution": self.history_phi[at], "stderr": self.history_stderr[at]}
        return self._tidy(keys, numbers)

    def plot(
        self,
        *others: Attribution,
        kind: str | None = None,
        row: Hashable | None = None,
        max_features: int = 12,
        ax: Any = None,
    ) -> Any:
        """Draw one row (by default the first), and return the axes.

        ``kind`` is ``"waterfall"``, ``"bar"`` (with 95% intervals) or ``"convergence"``. Bars
        show several outputs, or ``others`` of the same row, side by side. A convergence plot
        marks the values of one other result, such as the exact ones.
        """
        if not all(isinstance(other, Attribution) for other in others):
            raise TypeError("Only other attributions go beside this one. Name the plot with kind=.")
        kind = kind or ("bar" if others or len(self.outputs) > 1 else "waterfall")
        check_option("kind", kind, ("waterfall", "bar", "convergence"))
        i = 0 if row is None else self.table.position(row)
        label = self.table.labels[i]
        results = [self, *others]
        method = "" if others and kind == "bar" else f" ({self.provenance.method})"
        title = f"{self.provenance.quantity}{method}\n{self.subject.model}, row {label}"
        options = {"title": title[0].upper() + title[1:], "axis": self.subject.describe()}
        common: dict[str, Any] = {**options, "limit": max_features, "ax": ax}
        tables = [r._row_table(r.table.position(label)) for r in results]
        if kind == "bar":
            names = distinct_names([(r.subject.model, r.provenance.method) for r in results])
            for table, name in zip(tables, names, strict=True):
                several = len({output for r in results for output in r.outputs}) > 1
                table["series"] = [
                    ", ".join([name] * bool(others) + [str(o)] * several) for o in table.output
                ]
            return plot_bars(pd.concat(tables, ignore_index=True), **common)
        self._single(self.phi, f"A {kind} plot")
        if kind == "convergence":
            table = self.convergence(label).rename(columns={"feature": "label"})
            marks = others[0].contributions.loc[[label]].iloc[0] if others else None
            name = others[0].provenance.method if others else ""
            return plot_convergence(table, marks=marks, marks_name=name, **common)
        if others:
            raise ValueError("A waterfall shows one result. Use kind='bar' to compare several.")
        ends = ("mean prediction", self.base_values[i, 0]), ("prediction", self.predictions[i, 0])
        return plot_waterfall(tables[0], *ends, **common)

    @property
    def _index(self) -> pd.Index:
        return self.table.labels.rename("row")

    def _wide(self, array: Array) -> pd.DataFrame:
        return pd.DataFrame(array, self._index, label_index(self.features, "feature"))

    def _values(self, rows: Any = slice(None)) -> Array:
        """Rows × features of the values, each in its own type."""
        table = self.table.take(rows)
        values = np.empty((len(table), len(self.features)), dtype=object)
        for player in range(len(self.features)):
            columns = [table.column(j) for j in np.flatnonzero(self.owner == player).tolist()]
            cells = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
            values[:, player] = typed_values(cells).to_numpy()
        return values

    def _row_table(self, i: int) -> pd.DataFrame:
        labels = list(map(feature_label, self.features, self._values([i])[0]))
        return self._tidy(
            {"label": labels}, {"contribution": self.phi[i], "stderr": self.phi_stderr[i]}
        )

    def _heading(self) -> list[str]:
        p, subject = self.provenance, self.subject
        lines = [
            f"{p.quantity[0].upper()}{p.quantity[1:]} for {subject.model}: {subject.describe()}",
            f"method {p.method}, {p.model_rows:,} model rows"
            + (f", seed {p.seed}" if p.seed is not None else ""),
        ]
        if self.predictions.size == 1:
            base, prediction = self.base_values.item(), self.predictions.item()
            lines.append(f"base {number(base)}, prediction {number(prediction)}")
        return lines

    def _display(self) -> pd.DataFrame:
        frame = super()._display()
        if self.predictions.size == 1:
            frame = frame.sort_values("contribution", key=abs, ascending=False, kind="stable")
        return frame if self.phi_stderr.any() else frame.drop(columns="stderr")
