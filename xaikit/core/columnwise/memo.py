"""What the steps make of each distinct value of each column, computed once and looked up after."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import storage
from xaikit.core.columnwise import kernels
from xaikit.core.columnwise.linear_models import LinearForm, as_numbers
from xaikit.core.columnwise.parts import Split
from xaikit.core.schema import Schema

#: Past this many entries, or this many stored numbers, a memo starts afresh.
MAX_ENTRIES = 2**20
MAX_NUMBERS = 2**22
#: Cells to look up at a time, which bounds how far a memo can pass those limits.
LOOKUP_CELLS = 2**20


class Memo:
    """Numbers the distinct (column, code) pairs as entries. Subclasses store what each gives.

    For a batch of rows, call :meth:`find`, then :meth:`fill`, and then read the entries.
    """

    def __init__(self, split: Split) -> None:
        self.split = split
        # A constant output is the same whatever the value of any one column.
        self._owner = np.where(split.owner < 0, max(split.owner.max(), 0), split.owner)
        #: The user's columns that have outputs, in the order of those.
        self.columns = self._owner[np.sort(np.unique(self._owner, return_index=True)[1])]
        self.batch_size = max(1, LOOKUP_CELLS // len(self.columns))
        self.clear()

    def clear(self) -> None:
        self._n_entries = self._n_filled = self._n_numbers = 0
        self._keys = np.empty((0, 2), np.int64)
        self._grow()

    def find(self, values: Array, most_new: float = np.inf) -> Array:
        """Rows × :attr:`columns`: the entry of each cell.

        Once more than ``most_new`` entries are new, it gives up and returns too few rows.
        """
        if self._n_entries > MAX_ENTRIES or self._n_numbers > MAX_NUMBERS:
            self.clear()
        bits = np.ascontiguousarray(values, dtype=float).view(np.int64)
        bits.flags.writeable = False  # so that one compiled kernel serves all rows
        entries, done = np.empty((len(bits), len(self.columns)), np.uint32), 0
        while True:
            self._n_entries, done = kernels.find(
                bits, self.columns, self._slots, self._keys, self._n_entries, entries, done
            )
            if done == len(bits) or self.n_new > most_new:
                return entries[:done]
            self._grow()

    @property
    def n_new(self) -> int:
        return self._n_entries - self._n_filled

    @property
    def rows_to_fill(self) -> int:
        """How many rows the steps must transform for the new entries."""
        return int(np.bincount(self._keys[self._n_filled : self._n_entries, 1]).max(initial=0))

    def fill(self, schema: Schema) -> None:
        bits, column = self._keys[self._n_filled : self._n_entries].T
        if not len(bits):
            return
        order = np.argsort(column.astype(np.min_scalar_type(column.max())), kind="stable")
        counts = np.bincount(column, minlength=len(schema.columns))
        first = np.cumsum(counts) - counts
        new = {j: order[first[j] : first[j] + counts[j]] for j in np.flatnonzero(counts).tolist()}
        codes = {j: bits[at].view(float) for j, at in new.items()}

        def cells() -> Iterator[tuple[Array, Array, Array]]:
            for part, matrix in self.split.stacked(schema, codes):
                row, output, data = self._cells(schema, matrix, counts[self._owner] - part.start)
                yield order[first[self._owner[output]] + part.start + row], output, data

        self._store(len(bits), cells())
        self._n_filled = self._n_entries

    def inputs(self, schema: Schema, entries: Array) -> Any:
        """What the rest of the model takes for these rows, for one use."""
        raise NotImplementedError

    def _cells(self, schema: Schema, matrix: Any, wanted: Array) -> tuple[Array, Array, Array]:
        """Row, column and value of the stored cells among each column's first ``wanted`` rows."""
        if isinstance(matrix, np.ndarray):
            keep = (matrix != 0) & (np.arange(len(matrix))[:, None] < wanted)
            at = np.flatnonzero(keep)
            row = at // matrix.shape[1]
            return row, at - row * matrix.shape[1], matrix[keep]
        matrix = matrix.tocoo()
        keep = matrix.row < wanted[matrix.col]
        return matrix.row[keep], matrix.col[keep], matrix.data[keep]

    def _store(self, n_new: int, cells: Iterator[tuple[Array, Array, Array]]) -> None:
        """Take batches of (new entry, transformed column, value)."""
        raise NotImplementedError

    def _grow(self) -> None:
        known = self._keys[: self._n_entries]
        room = 1 << max(12, (len(known) + 2 * len(self.columns) + len(known) // 2).bit_length())
        self._keys = np.empty((room, 2), np.int64)
        self._keys[: len(known)] = known
        # A collision is a mispredicted branch, so keep the table sparse while that is cheap.
        self._slots = np.full((room * (4 if room <= 2**16 else 2), 2), -1, np.int64)
        kernels.rehash(known, self._slots)


class TableMemo(Memo):
    """Stores each entry's transformed values, without zeros, and builds the last step's table."""

    def __init__(self, split: Split) -> None:
        super().__init__(split)
        self.batch_size = min(self.batch_size, split.stored_batch_size)
        self._buffer = np.empty((0, len(split.owner)))

    def clear(self) -> None:
        super().clear()
        self._starts, self._outputs = np.zeros(1, np.uint32), np.empty(0, np.uint32)
        self._data = np.empty(0)
        dtypes = {storage(column.dtype) for column in self.split.schema.columns}
        self._dtype = np.float32 if dtypes == {np.dtype(np.float32)} else np.float64

    def inputs(self, schema: Schema, entries: Array) -> Any:
        """The rows in the container and dtypes that the last estimator takes."""
        stored = (entries, self._starts, self._outputs, self._data)
        shape, container = (len(entries), len(self._owner)), self.split.schema.container
        if container.kind == "sparse":
            matrix = container.detail(kernels.spread_sparse(*stored), shape, self._dtype)
            matrix.sort_indices()
            return matrix
        if len(self._buffer) < len(entries):  # fresh memory takes longer than filling it
            self._buffer = np.empty(shape)
        out = self._buffer[: len(entries)]
        kernels.spread_dense(*stored, out)
        if container.kind == "numpy" and self._dtype is np.float32:
            return out.astype(np.float32)
        return self.split.schema_for(schema).decode(out, scratch=True)

    def _store(self, n_new: int, cells: Iterator[tuple[Array, Array, Array]]) -> None:
        entry, output, data = map(np.concatenate, zip(*cells, strict=True))
        order = np.argsort(entry, kind="stable")
        ends = len(self._data) + np.bincount(entry, minlength=n_new).cumsum()
        self._starts = np.append(self._starts, ends.astype(np.uint32))
        self._outputs = np.append(self._outputs, output[order].astype(np.uint32))
        self._data = np.append(self._data, data[order])
        self._n_numbers = len(self._data)
        if not np.array_equal(data.astype(self._dtype), data, equal_nan=True):
            self._dtype = np.float64


class TermMemo(Memo):
    """Stores each entry's term in a linear model's margins, so no wide table is ever built."""

    def __init__(self, split: Split, form: LinearForm) -> None:
        self.form = form
        super().__init__(split)
        per_row = len(split.filler) * len(form.intercept)
        self.batch_size = max(1, min(self.batch_size, MAX_NUMBERS // per_row))

    def clear(self) -> None:
        super().clear()
        #: Entries × margins.
        self.terms = np.empty((0, len(self.form.intercept)))

    def inputs(self, schema: Schema, entries: Array) -> Array:
        """The margins."""
        out = np.empty((len(entries), self.terms.shape[1]))
        kernels.add_up(entries, self.terms, self.form.intercept, out)
        return out

    def _cells(self, schema: Schema, matrix: Any, wanted: Array) -> tuple[Array, Array, Array]:
        if isinstance(matrix, np.ndarray):
            matrix = as_numbers(self.split.schema_for(schema), matrix)
        return super()._cells(schema, matrix, wanted)

    def _store(self, n_new: int, cells: Iterator[tuple[Array, Array, Array]]) -> None:
        terms = np.zeros((n_new, self.terms.shape[1]))
        for entry, output, data in cells:
            for m, weights in enumerate(self.form.weights.T):
                terms[:, m] += np.bincount(entry, weights[output] * data, n_new)
        self.terms = np.vstack([self.terms, terms])
        self._n_numbers = self.terms.size
