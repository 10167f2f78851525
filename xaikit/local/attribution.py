"""Predictions shared among features."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.result import PER_OUTPUT, label_index, typed_values
from xaikit.games.values import history_keys, no_history
from xaikit.local import attribution_views as views
from xaikit.local.shares import Shares


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attribution(Shares):
    """Each feature's contribution to each row's prediction, with its standard error."""

    #: For a break-down, rows × features × outputs: when each arrives, or −1 if it does not.
    steps: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: Running estimates for the rows at these positions.
    history_rows: tuple[int, ...] = ()
    history_samples: Array | None = None
    history_phi: Array | None = field(default=None, metadata=PER_OUTPUT)
    history_stderr: Array | None = field(default=None, metadata=PER_OUTPUT)

    @property
    def contributions(self) -> pd.DataFrame:
        """Rows × features."""
        return self._wide(self._single(self.phi, "contributions"))

    @property
    def stderr(self) -> pd.DataFrame:
        """Rows × features of standard errors; zero for exact values."""
        return self._wide(self._single(self.phi_stderr, "stderr"))

    def importance(self) -> pd.DataFrame:
        """Features × outputs: the mean absolute contribution over the rows, largest first."""
        means = np.abs(self.phi).mean(axis=0)
        index = label_index(self.features, "feature")
        frame = pd.DataFrame(means, index, label_index(self.outputs, "output"))
        return frame.iloc[np.argsort(-means.sum(axis=1), kind="stable")]

    def to_frame(self) -> pd.DataFrame:
        """One line per output, row and feature; for a break-down, per ``step`` and in order."""
        n_rows, n_features = self.phi.shape[:2]
        keys = {
            "row": self.table.labels.repeat(n_features),
            "feature": label_index(self.features)[np.tile(np.arange(n_features), n_rows)],
            "value": typed_values(self.values().ravel()),
        }
        numbers = {"contribution": self.phi, "stderr": self.phi_stderr}
        if self.steps is None:
            return self._tidy(keys, numbers)
        frame = self._tidy(keys, {**numbers, "step": self.steps + 1})
        frame = frame.iloc[np.lexsort([frame.step, np.arange(len(frame)) // n_features])]
        return frame[frame.step > 0].reset_index(drop=True)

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
        feature: Hashable | None = None,
        color: Any = "auto",
        base: float | None = None,
        probabilities: bool = False,
        max_features: int = 12,
        ax: Any = None,
    ) -> Any:
        """Draw the contributions, and return the axes.

        Parameters
        ----------
        others
            Results to show beside this one, as ``"bar"`` or ``"importance"``. A ``"convergence"``
            plot marks the values of one other, such as the exact ones.
        kind
            For one row: ``"waterfall"``, ``"force"``, ``"bar"`` (with 95% intervals) or
            ``"convergence"``. For all rows: ``"beeswarm"``, ``"importance"``, ``"decision"`` or
            ``"dependence"``. By default a waterfall or a beeswarm; with several outputs or
            results, bars or importance.
        row
            The label of the one row to show; by default the first.
        feature, color
            For ``"dependence"``: the feature to show (by default the most important), and the one
            that colours the points (by default the one that interacts most; None for none).
        base
            For ``"decision"``: start the paths from this value, not from the mean prediction.
        probabilities
            Label log-odds as probabilities, in a waterfall, force or decision plot.
        max_features
            The others are summed into one line.
        """
        if not all(isinstance(other, Attribution) for other in others):
            raise TypeError("Only other attributions go beside this one. Name the plot with kind=.")
        if kind is None:
            several = others or len(self.outputs) > 1
            one_row = row is not None or len(self.phi) == 1
            kind = (("beeswarm", "importance"), ("waterfall", "bar"))[one_row][bool(several)]
            kind = "dependence" if feature is not None else kind
        check_option("kind", kind, views.KINDS)
        options = views.Options(others, row, feature, color, base, probabilities, max_features, ax)
        return views.draw(self, kind, options)

    def _wide(self, array: Array) -> pd.DataFrame:
        return pd.DataFrame(array, self._index, label_index(self.features, "feature"))

    def _display(self) -> pd.DataFrame:
        frame = self._by_size(super()._display())
        return frame if self.steps is None else frame.sort_index()
