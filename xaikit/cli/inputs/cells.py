"""One column of a file as its distinct cells, so that each is read once."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.layout import Body
from xaikit.core.checks import Array


@dataclass(frozen=True)
class Cells:
    body: Body
    name: Hashable
    distinct: list[Any]
    #: For each row, its place in ``distinct``, or −1 if it is missing.
    codes: Array

    @classmethod
    def of(cls, body: Body, name: Hashable, column: pd.Series) -> "Cells":
        codes, distinct = pd.factorize(column.astype(object))
        return cls(body, name, distinct.tolist(), codes)

    def without(self, missing: set[str]) -> "Cells":
        """The same, with the cells that read as one of these words made missing."""
        keep = np.array([str(cell).strip() not in missing for cell in self.distinct], bool)
        codes = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)[self.codes]
        return Cells(self.body, self.name, [self.distinct[k] for k in np.flatnonzero(keep)], codes)

    def share(self, chosen: Any) -> float:
        """The part of the rows with a value whose cell is among the ``chosen`` (a mask)."""
        return float(np.asarray(chosen)[self.codes[self.codes >= 0]].mean())

    def spread(self, values: Any) -> pd.Series:
        """A column from one value for each distinct cell."""
        series = pd.Series(values)
        if (self.codes < 0).any():
            return series.reindex(self.codes).reset_index(drop=True)
        return series.take(self.codes).reset_index(drop=True)

    def describe(self, k: int) -> str:
        """Where a distinct cell first stands, and what it holds."""
        cell = self.distinct[k]
        shown = repr(cell[:60]) if isinstance(cell, str) else cell
        return f"{self.body.place(int(np.argmax(self.codes == k)))}: {self.name!r} holds {shown}"
