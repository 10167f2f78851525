"""What results that hold several runs of LIME on the same rows have in common."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.result import Result, label_index
from xaikit.local.surrogates.surrogate import LocalSurrogate
from xaikit.plots.style import row_name


def positions(surrogate: LocalSurrogate, frame: pd.DataFrame) -> tuple[Array, Array]:
    """Where each line's row and output stand in the surrogate."""
    outputs = label_index(surrogate.outputs).get_indexer(frame.output)
    return surrogate.table.labels.get_indexer(frame.row), outputs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Refits(Result):
    surrogates: tuple[LocalSurrogate, ...]

    def select(self, output: Hashable) -> Self:
        surrogates = tuple(surrogate.select(output) for surrogate in self.surrogates)
        return replace(super().select(output), surrogates=surrogates)

    def _stacked(self, name: str) -> Array:
        """One of the surrogates' arrays, with the runs as a first axis."""
        return np.array([getattr(surrogate, name) for surrogate in self.surrogates])

    def _lines(self, name: str, values: Any) -> pd.DataFrame:
        """All runs' frames, by output and row, told apart by a new column."""
        frames = [surrogate.to_frame() for surrogate in self.surrogates]
        for frame, value in zip(frames, values, strict=True):
            frame.insert(1, name, value)
        frame = pd.concat([f for f in frames if len(f)] or frames[:1], ignore_index=True)
        row, output = positions(self.surrogates[0], frame)
        return frame.iloc[np.lexsort([row, output])].reset_index(drop=True)

    def _drawn(
        self, frame: pd.DataFrame, row: Any
    ) -> tuple[int, int, pd.DataFrame, dict[str, Any]]:
        """The row and output to plot, their lines, and captions."""
        first = self.surrogates[0]
        i, k = first._shown(row)
        rows, outputs = positions(first, frame)
        captions = {
            "title": f"{self.title}: {self.subject.model}, {row_name(first.table.labels[i])}",
            "axis": replace(self.subject, outputs=self.outputs[k : k + 1]).describe(),
        }
        return i, k, frame[(rows == i) & (outputs == k)], captions
