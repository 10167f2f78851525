"""One column of a file, and its distinct cells, so that each is read once."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from xaikit.cli.inputs.layout import PACKED, Body
from xaikit.core.checks import Array

_CODE = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class Cells:
    body: Body
    name: Hashable
    column: pd.Series

    @cached_property
    def _factorized(self) -> tuple[Array, list[Any]]:
        codes, distinct = pd.factorize(self.column)
        return codes, distinct.tolist()

    @property
    def distinct(self) -> list[Any]:
        return self._factorized[1]

    @property
    def codes(self) -> Array:
        """For each row, its place in ``distinct``, or −1 if it is missing."""
        return self._factorized[0]

    @cached_property
    def texts(self) -> Any:
        """The column as an Arrow array if it is a text file's, and else None."""
        return pa.array(self.column.array) if self.column.dtype == PACKED else None

    def without(self, missing: set[str]) -> "Cells":
        """The same, with the cells that read as one of these words made missing."""
        if (texts := self.texts) is not None:
            words = pa.array(missing, pa.string())
            gone = np.asarray(pc.is_in(pc.utf8_trim_whitespace(texts), words))
        else:
            marks = missing | {float(word) for word in missing if _CODE.fullmatch(word)}
            cells = (c.strip() if isinstance(c, str) else c for c in self.column.tolist())
            gone = np.fromiter((cell in marks for cell in cells), bool)
        return replace(self, column=self.column.mask(gone)) if gone.any() else self

    def share(self, chosen: Any) -> float:
        """The part of the rows with a value whose cell is among the ``chosen`` (a mask)."""
        return float(np.asarray(chosen)[self.codes[self.codes >= 0]].mean())

    def spread(self, values: Any) -> pd.Series:
        """A column from one value for each distinct cell."""
        return pd.Series(values).reindex(self.codes).reset_index(drop=True)

    def describe(self, k: int) -> str:
        """Where a distinct cell first stands, and what it holds."""
        cell = self.distinct[k]
        shown = repr(cell[:60]) if isinstance(cell, str) else cell
        return f"{self.body.place(int(np.argmax(self.codes == k)))}: {self.name!r} holds {shown}"
