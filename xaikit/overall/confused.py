"""The surest and the least sure rows of each cell of the confusion matrix."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.result import Result, typed_values
from xaikit.core.schema import Table
from xaikit.overall.calls import call_classes, confusion_cells
from xaikit.overall.comparison import Comparison
from xaikit.overall.losses import observed_targets
from xaikit.overall.sampling import population
from xaikit.plots.performance import plot_confused

ENDS = ("surest", "least sure")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConfusedRows(Result):
    """Rows from both ends of each confusion cell. In a small cell a row can be at both."""

    #: The distinct rows that are listed.
    table: Table
    names: tuple[Hashable, ...]
    #: Lines × 6: the row in ``table``, its actual and predicted class in ``names``, the end of
    #: the cell, the rank from that end, and the cell's size.
    lines: Array
    #: For each line, the model's score for the explained class, or else for the predicted one.
    scores: Array
    threshold: float | None

    title = "Surest and least sure rows"

    @property
    def rows(self) -> pd.DataFrame:
        """The features of the rows, line by line as in :meth:`to_frame`."""
        return self.table.take(self.lines[:, 0]).to_frame()

    def select(self, output: Hashable) -> Self:
        """Of several classes, the rows that are predicted to have this one."""
        chosen = super().select(output)
        if len(self.outputs) == 1:
            return chosen
        keep = self.lines[:, 2] == self.outputs.index(chosen.outputs[0])
        return replace(chosen, lines=self.lines[keep], scores=self.scores[keep])

    def to_frame(self) -> pd.DataFrame:
        """Errors first. ``prediction`` is the score for ``output``, ``count`` the cell size."""
        row, actual, called, end, rank, count = self.lines.T.copy()
        predicted = typed_values([self.names[k] for k in called])
        columns = {
            "actual": typed_values([self.names[k] for k in actual]),
            "predicted": predicted,
            "kind": np.take(ENDS, end),
            "rank": rank,
            "row": self.table.labels[row],
            "prediction": self.scores.copy(),
            "count": count,
            "model": self.subject.model,
            "output": predicted if len(self.outputs) > 1 else typed_values(self.outputs * len(row)),
        }
        return pd.DataFrame(columns)

    def plot(self, *others: ConfusedRows, max_cells: int = 12, ax: Any = None) -> Any:
        """Each cell's listed rows along the model's score; returns the axes."""
        shown = Comparison(ConfusedRows, [self, *others], len(self.outputs))
        results, models = shown.results, shown.models
        frames = [r.to_frame().assign(series=m) for r, m in zip(results, models, strict=True)]
        axis = self.subject.describe().replace("each class", "the predicted class")
        return plot_confused(
            pd.concat(frames, ignore_index=True),
            title=f"{self.title}: {', '.join(models)}",
            axis=axis,
            threshold=self.threshold,
            limit=check_count("max_cells", max_cells),
            ax=ax,
        )


def most_confused(ex: Explainer, *, n: int = 10, threshold: float | None = None) -> ConfusedRows:
    """The ``n`` surest and ``n`` least sure rows of each cell of the confusion matrix.

    Sure errors often have wrong labels, or show what the model lacks. A row is the surer the
    farther its score is from the threshold; with several classes, the higher its top score is.

    Parameters
    ----------
    ex
        A classifier's explainer, with ``y``.
    n
        The rows from each end of a cell.
    threshold
        As in :func:`performance`: 0.5 by default.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"p": [0.1, 0.6, 0.9, 0.8]})
    >>> found = xk.most_confused(xk.Explainer(lambda d: d.p, X, [0, 0, 0, 1]), n=1)
    >>> found.to_frame()[["actual", "predicted", "kind", "row"]].head(2)
      actual predicted        kind  row
    0      0         1      surest    2
    1      0         1  least sure    1
    """
    run = Evaluator(ex)
    n = check_count("n", n)
    observed, rows = observed_targets(ex, "most_confused", ranks=True), population(ex).positions
    if ex.task != "classification":
        raise ValueError(
            "most_confused is for classifiers. For a model of numbers, see the largest of "
            "performance(ex).residuals."
        )
    predicted = ex.predictions.take(rows, axis=0)
    called, cutoff = call_classes(ex, predicted, threshold)
    cells, names = confusion_cells(ex, observed.take(rows, axis=0), called)
    scores = predicted.max(axis=1)
    sureness = scores if cutoff is None else np.where(called[:, 0], scores, -scores)
    order = np.argsort(cells.astype(np.min_scalar_type(len(names) ** 2)), kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
    by_cell = {divmod(int(cells[own[0]]), len(names)): own for own in members}
    lines = []
    for (truth, call), own in sorted(
        by_cell.items(), key=lambda c: (c[0][0] == c[0][1], -len(c[1]))
    ):
        for end, keys in enumerate((-sureness[own], sureness[own])):
            picked = own[_least(keys, n)].tolist()
            lines += [(i, truth, call, end, r + 1, len(own)) for r, i in enumerate(picked)]
    table = np.array(lines)
    listed = scores[table[:, 0]]
    at, table[:, 0] = np.unique(table[:, 0], return_inverse=True)
    arguments = {"n": n, "threshold": threshold}
    return ConfusedRows(
        subject=run.subject,
        provenance=run.provenance("most_confused", "rows by confusion cell", arguments),
        table=ex.data.take(rows[at]),
        names=tuple(names),
        lines=table,
        scores=listed,
        threshold=cutoff,
    )


def _least(keys: Array, n: int) -> Array:
    """Where the ``n`` least keys are, in order. Ties keep the rows' order."""
    n = min(n, len(keys))
    at = np.flatnonzero(keys <= np.partition(keys, n - 1)[n - 1])
    return at[np.argsort(keys[at], kind="stable")[:n]]
