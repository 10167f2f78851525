"""Rows that reach a target, and how they differ from the rows they came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.result import PER_OUTPUT, Result, label_index, typed_values
from xaikit.core.schema import Table
from xaikit.plots.changes import change_text, plot_changes
from xaikit.plots.style import number, row_name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counterfactuals(Result):
    """Each row's answers, cheapest first. A row without any says why in ``status``."""

    #: The target in words.
    goal: str
    #: The explained rows, with their predictions and how each search ended.
    table: Table
    originals: Array = field(metadata=PER_OUTPUT)
    statuses: tuple[str, ...]
    #: All answers (None if there are none), and for each the position of the row it came from.
    answers: Table | None
    owners: Array
    predictions: Array = field(metadata=PER_OUTPUT)
    distances: Array
    #: Answers × features.
    changed: Array

    title = "Counterfactuals"

    @property
    def rows(self) -> pd.DataFrame:
        """The answers in the data's columns, each labelled by the row that it came from."""
        frame = self.table.to_frame()[:0] if self.answers is None else self.answers.to_frame()
        return frame.set_axis(self.table.labels[self.owners])

    @property
    def found(self) -> pd.Series:
        """Whether each row has an answer."""
        found = np.isin(np.arange(len(self.table)), self.owners)
        return pd.Series(found, self.table.labels.rename("row"), name="found")

    @property
    def status(self) -> pd.Series:
        """How each row's search ended, in words."""
        return pd.Series(self.statuses, self.table.labels.rename("row"), name="status")

    def summary(self) -> pd.DataFrame:
        """One line for each answer: its distance, its number of changes and its prediction."""
        keys = self._keys(np.arange(len(self.owners)))
        keys |= {"distance": self.distances, "changes": self.changed.sum(axis=1)}
        numbers = {"original": self.originals[self.owners], "prediction": self.predictions}
        return self._tidy(keys, numbers)

    def to_frame(self) -> pd.DataFrame:
        """One line for each change, from the row's ``value`` to the ``new_value``."""
        answer, at = np.nonzero(self.changed)
        feature: list[int] = at.tolist()
        old, new = [], []
        if self.answers is not None:
            columns = {j: (self.table.column(j), self.answers.column(j)) for j in set(feature)}
            old = [columns[j][0][i] for i, j in zip(self.owners[answer], feature, strict=True)]
            new = [columns[j][1][a] for a, j in zip(answer, feature, strict=True)]
        keys = self._keys(answer) | {
            "feature": label_index(self.table.schema.names)[at],
            "value": typed_values(old),
            "new_value": typed_values(new),
            "distance": self.distances[answer],
        }
        return self._tidy(keys, {"prediction": self.predictions[answer]})

    def plot(self, *, row: Any = None, ax: Any = None) -> Any:
        """One row's changes (by default the first's), a column for each answer; returns the axes.

        Of several outputs, the one that the first answer predicts highest is shown.
        """
        i = 0 if row is None else self.table.position(row)
        own = np.flatnonzero(self.owners == i)
        k = int(self.predictions[own[0]].argmax()) if len(own) else 0
        one = self.select(self.outputs[k])
        frame = one.to_frame()
        frame = frame[self.table.labels.get_indexer(frame.row) == i]
        ordered = {column.name: not column.categorical for column in self.table.schema.columns}
        return plot_changes(
            frame.assign(ordered=[ordered[name] for name in frame.feature]),
            title=f"{self.title}: {self.subject.model}, {row_name(self.table.labels[i])}\n"
            f"target: {self.goal}",
            axis=f"{one.subject.describe()}, from {number(self.originals[i, k])}",
            note="" if self.statuses[i] == "found" else self.statuses[i],
            ax=ax,
        )

    def _keys(self, answer: Array) -> dict[str, Any]:
        rank = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners) + 1
        return {"row": self.table.labels[self.owners[answer]], "answer": rank[answer]}

    def _heading(self) -> list[str]:
        lines = [*super()._heading(), f"target: {self.goal}"]
        if self.originals.size == 1:
            lines[-1] += f"; the row's own prediction is {number(self.originals.item())}"
        others = [
            f"{row_name(label)}: {status}"
            for label, status in zip(self.table.labels, self.statuses, strict=True)
            if status != "found"
        ]
        return lines + others[:5] + [f"and {len(others) - 5} more in .status"] * (len(others) > 5)

    def _display(self) -> pd.DataFrame:
        frame = super()._display()
        if len(self.outputs) > 1:  # each change once, with the output that its answer has highest
            answer = np.nonzero(self.changed)[0]
            top = self.predictions.argmax(axis=1)[answer]
            frame = frame.iloc[top * len(answer) + np.arange(len(answer))].reset_index(drop=True)
        changes = list(map(change_text, frame.pop("value"), frame.pop("new_value")))
        frame.insert(3, "change", changes)
        return frame

    def __repr__(self) -> str:
        return super().__repr__() if self.changed.any() else "\n".join(self._heading())
