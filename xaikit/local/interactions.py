"""Predictions shared among features and pairs of features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import check_count
from xaikit.core.result import label_index
from xaikit.local.shares import Shares
from xaikit.plots.cells import plot_cells
from xaikit.plots.style import row_name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Interactions(Shares):
    """For each row a symmetric matrix, whose lines sum to the features' Shapley values.

    The diagonal holds the main effects. Each of a pair's two cells holds half its interaction.
    """

    def matrix(self, row: Hashable | None = None) -> pd.DataFrame:
        """Features × features for one row, by default the first."""
        i = 0 if row is None else self.table.position(row)
        return self._square(self._single(self.phi[i], "matrix()"))

    def to_frame(self) -> pd.DataFrame:
        """One line per output, row and cell. A main effect has ``other`` equal to ``feature``."""
        n_rows, n = self.phi.shape[:2]
        feature, other = np.divmod(np.tile(np.arange(n * n), n_rows), n)
        names = label_index(self.features)
        keys = {
            "row": self.table.labels.repeat(n * n),
            "feature": names[feature],
            "other": names[other],
        }
        return self._tidy(keys, {"contribution": self.phi, "stderr": self.phi_stderr})

    def plot(self, *, row: Hashable | None = None, max_features: int = 10, ax: Any = None) -> Any:
        """A heat map of one row's matrix, or of the mean absolute values; returns the axes."""
        signed = row is not None or len(self.phi) == 1
        if signed:
            cells = self.matrix(row)
            rows = row_name(self.table.labels[0] if row is None else row)
        else:
            cells = self._square(self._single(np.abs(self.phi).mean(axis=0), "The plot"))
            rows = f"{len(self.phi):,} rows"
        order = np.argsort(-cells.abs().sum().to_numpy(), kind="stable")
        shown = order[: check_count("max_features", max_features)]
        title = f"{self.quantity}\n{self.subject.model}, {rows}"
        if len(shown) < len(order):
            title += f" (the {len(shown)} strongest of {len(order)} features)"
        axis = f"{'' if signed else 'mean absolute '}contribution to {self.subject.describe()}"
        return plot_cells(cells.iloc[shown, shown], signed=signed, title=title, axis=axis, ax=ax)

    def _square(self, cells: Any) -> pd.DataFrame:
        index, columns = (label_index(self.features, name) for name in ("feature", "other"))
        return pd.DataFrame(cells, index, columns)

    def _display(self) -> pd.DataFrame:
        return self._by_size(super()._display())
