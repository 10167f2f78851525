"""A table's columns, and rows encoded under them as one float64 matrix."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing, read_only, unknown
from xaikit.core.columns import EXACT, Column, Decimals, Integer, Real, infer_column
from xaikit.core.containers import Container, container_of, to_pandas

#: From this many columns on, floats among other types are converted together and not one by one.
_MANY = 12


@dataclass(frozen=True, eq=False)
class Schema:
    """Names, codings and container of the table that a model takes."""

    columns: tuple[Column, ...]
    container: Container = Container("pandas")  # noqa: RUF009
    #: False for arrays, whose names (x0, x1, ...) are ours.
    named: bool = True
    #: True if the user's data had its columns in another order than the model takes them.
    reordered: bool = False

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def header(self) -> pd.Index:
        return pd.Index(self.names, tupleize_cols=False)

    @cached_property
    def all_float(self) -> bool:
        """Whether encoded rows are already what the model takes."""
        return self._shared_dtype is not None and self._shared_dtype == np.float64

    @cached_property
    def plain_numbers(self) -> bool:
        """Whether every code is the number itself, so that all columns convert in one step."""
        return all(c.is_number and type(c) is not Decimals for c in self.columns)

    @cached_property
    def _shared_dtype(self) -> np.dtype[Any] | None:
        dtype, *others = {column.dtype for column in self.columns}
        return dtype if not others and self.plain_numbers and _is_number(dtype) else None

    @cached_property
    def _floats(self) -> list[int]:
        return _many_floats([column.dtype for column in self.columns])

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: j for j, name in enumerate(self.names)}

    def position(self, name: Any) -> int:
        """Where a feature stands. An array's features also go by their column numbers."""
        if isinstance(name, Hashable) and name in self._positions:
            return self._positions[name]
        if not self.named and isinstance(name, Integral) and 0 <= int(name) < len(self.columns):
            return int(name)
        raise unknown("feature", name, self.names)

    def positions(self, features: Any) -> list[int]:
        """Where one feature or several stand; None means all."""
        if features is None:
            return list(range(len(self.columns)))
        one = isinstance(features, str) or not isinstance(features, Iterable)
        if one or (isinstance(features, tuple) and features in self._positions):
            features = [features]
        found = list(dict.fromkeys(self.position(name) for name in features))
        if not found:
            raise ValueError("No features were named. Name at least one, or leave the list out.")
        return found

    def with_column(self, j: int, column: Column) -> Schema:
        if column is self.columns[j]:
            return self
        return replace(self, columns=(*self.columns[:j], column, *self.columns[j + 1 :]))

    def encode(self, rows: Any, what: str = "rows") -> Table:
        """Rows aligned by column name, under a schema that also knows their new levels."""
        fits = _is_matrix(rows) and rows.shape[1] == len(self.columns)
        if fits and self.plain_numbers and not self.reordered:
            return Table(self, np.array(rows, float, order="C"), pd.RangeIndex(len(rows)))
        frame = to_pandas(rows, what)
        positional = not container_of(rows).named
        if positional and self.reordered:
            raise ValueError(
                f"{what} has no column names, and the data's columns are in another order than "
                "the model's, so they could be read in two ways. Pass a table with column names."
            )
        if not positional and not self.named:
            numbers = range(len(self.columns))
            if set(frame.columns) == set(numbers):
                frame = pick_columns(frame, numbers, what)
            positional = not set(self.names) <= set(frame.columns)
        if positional and frame.shape[1] != len(self.columns):
            raise ValueError(
                f"{what} has {frame.shape[1]} columns, but the data has {len(self.columns)}: "
                f"{listing(self.names)}."
            )
        if not positional and not frame.columns.equals(self.header):
            frame = pick_columns(frame, self.names, what)
        return self._encode_aligned(frame, _dtypes(frame))

    def _encode_aligned(self, frame: pd.DataFrame, dtypes: list[Any]) -> Table:
        labels = _labels(frame)
        if self.plain_numbers and (block := _as_block(frame, dtypes)) is not None:
            return Table(self, block, labels)
        values, columns = np.empty(frame.shape[::-1]), list(self.columns)
        floats = [j for j in _many_floats(dtypes) if type(columns[j]) is Real]
        if floats:
            block = frame.take(floats, axis=1).to_numpy().T
            values[floats] = np.where(np.isnan(block), np.nan, block)  # one NaN, whatever its sign
        for j, series in _other_columns(frame, floats):
            columns[j], values[j] = columns[j].encode(series)
        same = all(new is old for new, old in zip(columns, self.columns, strict=True))
        schema = self if same else replace(self, columns=tuple(columns))
        return Table(schema, np.ascontiguousarray(values.T), labels)

    def frame(self, values: Array, *, scratch: bool = False) -> pd.DataFrame:
        """Encoded rows as a DataFrame, which may share memory only with ``scratch`` values."""
        if self.all_float:
            return pd.DataFrame(values, columns=self.header, copy=not scratch)
        if (block := self._narrowed(values)) is not None:
            return pd.DataFrame(block, columns=self.header, copy=False)
        by_column = transposed(values)
        others = sorted(set(range(len(self.columns))).difference(self._floats))
        frame = pd.DataFrame({j: self.columns[j].decode(by_column[j]) for j in others}, copy=False)
        if self._floats:
            floats = pd.DataFrame(by_column[self._floats].T, columns=self._floats, copy=False)
            frame = pd.concat([floats, frame], axis=1).sort_index(axis=1)
        frame.columns = self.header
        return frame

    def decode(self, values: Array, *, scratch: bool = False) -> Any:
        """Encoded rows in the container, names, order and dtypes that the model takes."""
        if self.all_float and self.container.kind == "numpy":
            return values if scratch else values.copy()
        if self._shared_dtype is not None and self.container.kind in ("numpy", "sparse"):
            block = self._narrowed(values)
            return self.container.wrap_array(values.copy() if block is None else block)
        return self.container.wrap(self.frame(values, scratch=scratch))

    def _narrowed(self, values: Array) -> Array | None:
        """A copy in the dtype that all columns share, if there is one and it alters no value."""
        if self._shared_dtype is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            block = values.astype(self._shared_dtype)
        same = block == values
        if same.all() or (block.dtype.kind == "f" and (same | np.isnan(values)).all()):
            return block
        return None


@dataclass(frozen=True, eq=False)
class Table:
    """Immutable encoded rows, with their labels: the index, or positions where it repeats."""

    schema: Schema
    values: Array
    labels: pd.Index

    def __post_init__(self) -> None:
        read_only(self.values)

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, data: Any, what: str = "X") -> Table:
        """Encode a table under the schema that it implies."""
        if _is_matrix(data):
            schema = matrix_schema(data.shape[1], data.dtype, Container("numpy"))
            return cls(schema, np.array(data, float, order="C"), pd.RangeIndex(len(data)))
        frame, container = to_pandas(data, what), container_of(data)
        named = container.named
        names = frame.columns.tolist() if named else [f"x{j}" for j in range(frame.shape[1])]
        return cls.of_frame(frame, names, container, named)

    @classmethod
    def of_frame(
        cls, frame: pd.DataFrame, names: Sequence[Hashable], container: Container, named: bool
    ) -> Table:
        """As :meth:`of`, for a DataFrame that needs no checks and may be empty."""
        if (block := _as_block(frame, dtypes := _dtypes(frame))) is not None:
            numbers = tuple(
                (Real if dtype.kind == "f" else Integer)(name, dtype)
                for name, dtype in zip(names, dtypes, strict=True)
            )
            return cls(Schema(numbers, container, named), block, _labels(frame))
        found: dict[int, Column] = {j: Real(names[j], dtypes[j]) for j in _many_floats(dtypes)}
        found |= {j: infer_column(names[j], s) for j, s in _other_columns(frame, list(found))}
        columns = tuple(found[j] for j in range(len(names)))
        return Schema(columns, container, named)._encode_aligned(frame, dtypes)

    @classmethod
    def of_column(cls, column: Column, codes: Array) -> Table:
        return cls(Schema((column,)), np.array(codes, ndmin=2).T, pd.RangeIndex(len(codes)))

    def take(self, positions: Any) -> Table:
        return Table(self.schema, self.values[positions], self.labels[positions])

    def to_frame(self) -> pd.DataFrame:
        return self.schema.frame(self.values).set_axis(self.labels.copy())

    def column(self, j: int = 0) -> list[Any]:
        """One column's values as Python objects."""
        return self.schema.columns[j].values(self.values[:, j])

    def position(self, label: Any) -> int:
        labels = self.labels.tolist()
        if label not in labels:
            raise unknown("row", label, labels)
        return int(labels.index(label))


def pick_columns(frame: pd.DataFrame, names: Sequence[Hashable], what: str) -> pd.DataFrame:
    """The named columns in the order given; any others are left out."""
    at = frame.columns.to_flat_index().get_indexer(pd.Index(names, tupleize_cols=False))
    if (at < 0).any():
        absent = [name for name, j in zip(names, at, strict=True) if j < 0]
        raise ValueError(
            f"{what} lacks the columns {listing(absent)}. It has {listing(frame.columns)}. "
            "Columns are matched by name: add or rename them."
        )
    return frame.iloc[:, at]


def same_cells(a: Array, b: Array) -> Array:
    """Where encoded cells are identical: no tolerance, and missing equals missing."""
    same: Array = a.view(np.int64) == b.view(np.int64)
    return same


def _labels(frame: pd.DataFrame) -> pd.Index:
    return frame.index.to_flat_index() if frame.index.is_unique else pd.RangeIndex(len(frame))


def _is_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def _is_matrix(table: Any) -> bool:
    """Whether it is an array of floats, which needs nothing of pandas."""
    is_array = type(table) is np.ndarray and table.ndim == 2 and table.size > 0
    return is_array and table.dtype.kind == "f"


@lru_cache(8)
def matrix_schema(width: int, dtype: np.dtype[Any], container: Container) -> Schema:
    return Schema(tuple(Real(f"x{j}", dtype) for j in range(width)), container, False)


def _dtypes(frame: pd.DataFrame) -> list[Any]:
    return list(frame.dtypes.to_numpy())


def _many_floats(dtypes: list[Any]) -> list[int]:
    at = [j for j, dtype in enumerate(dtypes) if _is_number(dtype) and dtype == np.float64]
    return at if len(at) >= _MANY else []


def _other_columns(frame: pd.DataFrame, done: list[int]) -> Iterator[tuple[int, pd.Series]]:
    rest = sorted(set(range(frame.shape[1])).difference(done))
    columns = (frame.take(rest, axis=1) if done else frame).items()
    return zip(rest, (series for _, series in columns), strict=True)


def _as_block(frame: pd.DataFrame, by_column: list[Any]) -> Array | None:
    """A float64 copy of a table of NumPy numbers; None for others, or if integers would round."""
    dtypes = set(by_column)
    if not all(map(_is_number, dtypes)):
        return None
    block = np.array(frame.to_numpy(), dtype=float, order="C")
    if any(dtype.kind != "f" for dtype in dtypes):
        high = np.fmax.reduce(block, axis=None, initial=0)
        if max(high, -np.fmin.reduce(block, axis=None, initial=0)) >= EXACT:
            return None
    return block


def transposed(values: Array) -> Array:
    """Columns × rows, copied in strips that fit the processor's cache."""
    out, step = np.empty(values.shape[::-1]), max(64, 2**15 // values.shape[1])
    for start in range(0, len(values), step):
        out[:, start : start + step] = values[start : start + step].T
    return out
