"""What every coding shares: missing values, dtype families and the refusal of a wrong type."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, plain

# Models tell these apart in object columns, so the NaN's payload says which one it was.
_MARKERS = (np.nan, None, pd.NA, pd.NaT)
_MARKER_INDEX = {type(marker): i for i, marker in enumerate(_MARKERS)}
_NAN_BITS = np.float64(np.nan).view(np.int64)


@dataclass(frozen=True, eq=False)
class Column:
    """A named column, with the dtype that the model expects."""

    name: Hashable
    dtype: Any
    marker: Any = np.nan

    categorical = False
    boolean = False
    #: Whether values lie on a lattice of whole numbers (integers, and times in their unit).
    integer = False

    @property
    def is_number(self) -> bool:
        """Whether every code is the value itself."""
        return False

    @property
    def boxed(self) -> bool:
        """Whether cells are Python objects."""
        return is_boxed(self.dtype)

    def encode(self, series: pd.Series) -> tuple[Self, Array]:
        """The column that knows these values, and their codes."""
        missing = np.asarray(series.array.isna())
        if len(missing) and not missing.any():
            return self._encode(series)
        column, codes = self, np.full(len(series), np.nan)
        if not missing.all():
            column, codes[~missing] = self._encode(series[~missing])
        if self.boxed and is_boxed(series.dtype):
            absent = series.to_numpy()[missing]
            kinds = np.array([_MARKER_INDEX.get(type(value), 0) for value in absent], dtype=int)
            payload = np.where(kinds == _MARKER_INDEX.get(type(self.marker), 0), 0, kinds + 1)
            codes.view(np.int64)[missing] = _NAN_BITS + payload
        return column, codes

    def decode(self, codes: Array) -> Any:
        """A new array of the column's dtype, or of a wider one if that would alter a value."""
        missing = np.isnan(codes)
        values = self._decode(codes, missing)
        if not self.boxed:
            return values
        values = np.asarray(values, dtype=object)
        if missing.any():
            markers = np.array([self.marker, *_MARKERS], dtype=object)
            values[missing] = markers.take(codes[missing].view(np.int64) & 7, mode="clip")
        # Bare objects would be inspected by pandas, and might come out as text or times.
        return pd.Series(values, dtype=object, copy=False)

    def values(self, codes: Array) -> list[Any]:
        """Decoded values as Python objects."""
        decoded = self.decode(codes)
        if isinstance(decoded, np.ndarray | pd.arrays.SparseArray):
            return list(np.asarray(decoded).tolist())
        return [plain(value) for value in decoded]

    def snap(self, codes: Array) -> Array:
        """The nearest values that are valid for this column."""
        return codes

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        """New float64 codes for one or more values, of which none is missing."""
        raise NotImplementedError

    def _decode(self, codes: Array, missing: Array) -> Any:
        """A new array. In an object column, what it holds where values are missing is ignored."""
        raise NotImplementedError

    def _refuse(self, value: Any, holds: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} holds {holds} in the data, but got {plain(value)!r:.60} "
            f"({type(plain(value)).__name__}). Convert that column to the data's type."
        )

    def _numbers(self, present: pd.Series, holds: str = "numbers") -> Array:
        """Values as a NumPy array of numbers. Text is refused, never parsed."""
        dtype = storage(present.dtype)
        if dtype.kind in "biuf":
            return np.asarray(present.array, dtype=dtype)
        items = present.tolist()
        kinds = set(map(type, items))
        for kind in kinds:
            if not issubclass(kind, int | float | Decimal | np.integer | np.floating | np.bool_):
                raise self._refuse(next(item for item in items if type(item) is kind), holds)
        if all(issubclass(kind, int | np.integer) for kind in kinds):
            whole = list(map(int, items))
            if (fitting := integer_dtype(min(whole), max(whole))) is not None:
                return np.array(whole, dtype=fitting)
        return np.array(items, dtype=float)


def is_boxed(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "O"


def storage(dtype: Any) -> np.dtype[Any]:
    """The NumPy dtype behind a pandas one; object where there is none."""
    if isinstance(dtype, pd.DatetimeTZDtype):
        dtype = dtype.base
    elif isinstance(dtype, pd.SparseDtype):
        dtype = dtype.subtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def integer_dtype(low: int, high: int, *preferred: np.dtype[Any]) -> np.dtype[Any] | None:
    """The first of ``preferred``, int64 and uint64 that holds the range, if any does."""
    options = (*preferred, np.dtype(np.int64), np.dtype(np.uint64))
    return next((d for d in options if np.iinfo(d).min <= low and high <= np.iinfo(d).max), None)


def in_family(values: Array, missing: Array, dtype: Any) -> Any:
    """Values in the family of ``dtype`` (NumPy, nullable, Arrow, sparse), at their own width."""
    if isinstance(dtype, np.dtype):
        return values
    fits = values.dtype == storage(dtype)
    if isinstance(dtype, pd.SparseDtype):
        if values.dtype.kind != "f" and missing.any():
            values, fits = np.where(missing, np.nan, values), False
        return pd.arrays.SparseArray(values, dtype=dtype if fits else None)
    array = nullable(values, missing)
    return array.astype(dtype, copy=False) if fits else array


def nullable(values: Array, missing: Array) -> Any:
    kinds = {"f": pd.arrays.FloatingArray, "b": pd.arrays.BooleanArray}
    if values.dtype == np.float16:  # Arrow has half floats, and pandas' own arrays do not
        values = values.astype(np.float32)
    return kinds.get(values.dtype.kind, pd.arrays.IntegerArray)(values, missing)
