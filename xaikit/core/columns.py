"""One column's lossless coding as float64: numbers as themselves, categories as codes.

Missing is NaN. Encoding never changes a column; it returns one that knows any new values,
under which every earlier code keeps its meaning.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_object_dtype

from xaikit.core.checks import Array, plain

# float64 holds every integer up to here.
_EXACT = 2**53
# Models tell these apart in object columns, so the NaN's payload says which one it was.
_MARKERS = (np.nan, None, pd.NA, pd.NaT)
_NAN_BITS = np.float64(np.nan).view(np.int64)
_NO_INTEGERS = np.empty(0, np.int64)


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
    def boxed(self) -> bool:
        """Whether cells are Python objects."""
        return isinstance(self.dtype, np.dtype) and self.dtype.kind == "O"

    def encode(self, series: pd.Series) -> tuple[Self, Array]:
        """The column that knows these values, and their codes."""
        missing = series.isna().to_numpy()
        present = series[~missing] if missing.any() else series
        codes = np.full(len(series), np.nan)
        column = self
        if len(present):
            column, codes[~missing] = self._encode(present)
        if self.boxed and is_object_dtype(series) and missing.any():
            kinds = np.array([_marker_index(value) for value in series[missing]])
            payload = np.where(kinds == _marker_index(self.marker), 0, kinds + 1)
            codes.view(np.int64)[missing] = _NAN_BITS + payload
        return column, codes

    def decode(self, codes: Array) -> Any:
        """A new array of the column's dtype, or of a wider one if that would alter a value."""
        missing = np.isnan(codes)
        values = self._decode(codes, missing)
        if not self.boxed:
            return values
        values = np.array(values, dtype=object)
        markers = np.array([self.marker, *_MARKERS], dtype=object)
        values[missing] = markers.take(codes[missing].view(np.int64) & 7, mode="clip")
        return pd.Series(values, dtype=object, copy=False)

    def values(self, codes: Array) -> list[Any]:
        """Decoded values as Python objects."""
        return [plain(value) for value in pd.Series(self.decode(codes)).array]

    def snap(self, codes: Array) -> Array:
        """The nearest values that are valid for this column."""
        return codes

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        raise NotImplementedError

    def _decode(self, codes: Array, missing: Array) -> Any:
        raise NotImplementedError

    def _refuse(self, value: Any, holds: str) -> ValueError:
        return ValueError(
            f"Column {self.name!r} holds {holds} in the data, but got {plain(value)!r} "
            f"({type(plain(value)).__name__}). Convert that column to the data's type."
        )

    def _numbers(self, present: pd.Series, holds: str = "numbers") -> Array:
        """Values as a NumPy array of numbers. Text is refused, never parsed."""
        if storage(present.dtype).kind not in "biuf":
            present = present.astype(object)
            for value in present:
                if not isinstance(value, int | float | np.number | np.bool_):
                    raise self._refuse(value, holds)
            present = pd.to_numeric(present)
        return np.asarray(present.to_numpy(storage(present.dtype)))


@dataclass(frozen=True, eq=False)
class Real(Column):
    def snap(self, codes: Array) -> Array:
        return codes if self.boxed else codes.astype(storage(self.dtype)).astype(float)

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        return self, self._numbers(present).astype(float)

    def _decode(self, codes: Array, missing: Array) -> Any:
        if self.boxed:
            return codes
        with np.errstate(over="ignore"):
            narrow = codes.astype(storage(self.dtype))
        if narrow.itemsize < 8 and not ((narrow == codes) | missing).all():
            return _like(codes.copy(), missing, self.dtype)
        return _like(narrow, missing, self.dtype)


@dataclass(frozen=True, eq=False)
class Integer(Column):
    """Whole numbers, coded as their distance from ``origin``.

    The origin is zero unless the values pass 2^53. Values that are still too far out for
    float64 (identifiers, nanosecond times) get the nearest free float as their code.
    """

    origin: int = 0
    far_codes: Array = field(default_factory=lambda: np.empty(0))
    far_values: Array = field(default_factory=lambda: _NO_INTEGERS)

    integer = True

    def snap(self, codes: Array) -> Array:
        return np.rint(codes)

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        numbers = self._numbers(present)
        if numbers.dtype.kind in "bf":
            return self, numbers.astype(float) - self.origin
        return self._encode_whole(numbers)

    def _encode_whole(self, whole: Array) -> tuple[Self, Array]:
        low, high = int(whole.min()), int(whole.max())
        if max(abs(low - self.origin), abs(high - self.origin)) < _EXACT:
            # Wrapping arithmetic is exact here, since the difference is small.
            shifted = whole.astype(np.uint64) - np.uint64(self.origin % 2**64)
            return self, shifted.view(np.int64).astype(float)
        values = whole.astype(object)
        codes = (values - self.origin).astype(float)
        far = np.abs(codes) >= _EXACT
        known = dict(zip(self.far_values.tolist(), self.far_codes.tolist(), strict=True))
        taken, last = set(known.values()), -np.inf
        for value in sorted(set(values[far]) - known.keys()):
            last = max(float(value - self.origin), last)
            while last in taken:
                last = float(np.nextafter(last, np.inf))
            known[value] = last
            taken.add(last)
        codes[far] = [known[value] for value in values[far]]
        order = sorted(known, key=known.__getitem__)
        far_codes = np.array([known[value] for value in order])
        return replace(self, far_codes=far_codes, far_values=np.array(order, dtype=object)), codes

    def _whole(self, codes: Array, dtype: np.dtype[Any]) -> Array | None:
        """The integers behind the codes, or None if ``dtype`` cannot hold them all."""
        if not (len(self.far_codes) or self.origin):
            with np.errstate(invalid="ignore"):
                whole = codes.astype(dtype)
            return whole if (whole == codes).all() else None
        if not (np.isfinite(codes) & (codes == np.rint(codes))).all():
            return None
        distinct, inverse = np.unique(codes, return_inverse=True)
        values = np.array([int(code) + self.origin for code in distinct], dtype=object)
        at = pd.Index(self.far_codes).get_indexer(distinct)
        values[at >= 0] = self.far_values[at[at >= 0]]
        try:
            return values.astype(dtype)[inverse]
        except OverflowError:
            return None

    def _decode(self, codes: Array, missing: Array) -> Any:
        nullable = not isinstance(self.dtype, np.dtype) or self.boxed
        if nullable or not missing.any():
            filled = np.where(missing, 0, codes) if nullable else codes
            own = np.dtype(np.int64) if self.boxed else storage(self.dtype)
            for dtype in (own, np.dtype(np.int64)):
                if (whole := self._whole(filled, dtype)) is not None:
                    return _like(whole, missing, self.dtype)
        return _like(codes + self.origin, missing, self.dtype)


@dataclass(frozen=True, eq=False)
class Time(Integer):
    """Dates, instants or durations, counted in ticks of the column's own unit."""

    #: The datetime64 or timedelta64 dtype of the ticks, and the zone that they are shown in.
    ticks: Any = None
    zone: Any = None
    #: Ticks in a day, or in a second, if every value of the data is a whole number of them.
    step: int = 1
    dates: bool = False

    def snap(self, codes: Array) -> Array:
        return np.rint(codes / self.step) * self.step

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        times = as_times(present)
        if times is None or times.dtype.kind != self.ticks.kind:
            raise self._refuse(present.iloc[0], "times")
        if (getattr(times, "tz", None) is None) != (self.zone is None):
            raise self._refuse(times[0], f"times {'with' if self.zone else 'without'} a time zone")
        coarse = times.as_unit(np.datetime_data(self.ticks)[0])
        column, codes = self._encode_whole(coarse.asi8)
        if not (coarse == times).all():
            codes = codes + (times - coarse).as_unit("ns").asi8 / self._nanoseconds
            if not (as_times(pd.Series(column.decode(codes))) == times).all():
                raise self._refuse(times[coarse != times][0], f"coarser times ({self.ticks})")
        return column, codes

    @property
    def _nanoseconds(self) -> int:
        return int(pd.Timedelta(1, np.datetime_data(self.ticks)[0]).value)

    def _decode(self, codes: Array, missing: Array) -> Any:
        filled = np.where(missing, 0, codes)
        floor = np.floor(filled)
        whole = self._whole(floor, np.dtype(np.int64))
        if whole is None:
            raise ValueError(f"Column {self.name!r} got a time outside what {self.ticks} holds.")
        ticks = whole.view(self.ticks)
        finer = not (floor == filled).all()
        if finer:
            ticks = ticks + np.rint((filled - floor) * self._nanoseconds).astype("m8[ns]")
        ticks[missing] = "NaT"
        times = pd.array(ticks)
        if self.zone is not None:
            times = times.tz_localize("UTC").tz_convert(self.zone)
        if self.dates and (finer or (filled % self.step).any()):
            return times
        if self.boxed:
            return times.date if self.dates else times
        return times if finer else times.astype(self.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Category(Column):
    """Text, categories and any other labels, coded by their position in ``levels``."""

    levels: pd.Index = field(default_factory=lambda: pd.Index([], dtype=object))

    categorical = True

    @property
    def ordered(self) -> bool:
        return bool(getattr(self.dtype, "ordered", False))

    @cached_property
    def _pool(self) -> Any:
        return pd.array(self.levels, dtype=self.dtype)

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        codes, distinct = present.factorize()
        distinct = as_labels(distinct)
        at = self.levels.get_indexer(distinct)
        unseen = distinct[at < 0]
        if not len(unseen):
            return self, at[codes]
        if self.levels.inferred_type == "string" and unseen.inferred_type != "string":
            raise self._refuse(next(v for v in unseen if not isinstance(v, str)), "text")
        at[at < 0] = len(self.levels) + np.arange(len(unseen))
        return replace(self, levels=as_labels([*self.levels, *unseen])), at[codes]

    def _decode(self, codes: Array, missing: Array) -> Any:
        at = np.fmax(codes, -1).astype(np.intp)
        if isinstance(self.dtype, pd.CategoricalDtype):
            known = self.dtype.categories
            if at.max(initial=-1) < len(known):
                return pd.Categorical.from_codes(at, dtype=self.dtype, validate=False)
            return pd.Categorical.from_codes(at, list(self.levels), ordered=self.ordered)
        if isinstance(self.dtype, np.dtype):
            return np.append(self.levels.to_numpy(), np.array([None]))[at]
        return self._pool.take(at, allow_fill=bool(missing.any()))


@dataclass(frozen=True, eq=False)
class Boolean(Category):
    levels: pd.Index = field(default_factory=lambda: as_labels([False, True]))

    boolean = True

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        numbers = self._numbers(present, "booleans").astype(float)
        if len(others := numbers[(numbers != 0) & (numbers != 1)]):
            raise self._refuse(others[0], "booleans")
        return self, numbers

    def _decode(self, codes: Array, missing: Array) -> Any:
        if isinstance(self.dtype, np.dtype) and not self.boxed and missing.any():
            return pd.arrays.BooleanArray(codes == 1, missing)
        return _like(codes == 1, missing, self.dtype)


def infer_column(name: Hashable, series: pd.Series) -> Column:
    """The coding that suits a column of the data."""
    dtype, marker = series.dtype, np.nan
    if isinstance(dtype, pd.CategoricalDtype):
        return Category(name, dtype, levels=as_labels(dtype.categories))
    present = series.dropna()
    kind: str = storage(dtype).kind
    if is_object_dtype(dtype):
        marker = series[series.isna()].iloc[0] if len(present) < len(series) else np.nan
        kind = _OBJECT_KINDS.get(infer_dtype(present), "O")
    if kind == "f":
        return Real(name, dtype, marker)
    if kind == "b":
        return Boolean(name, dtype, marker)
    if kind in "iu":
        large = len(present) and max(-int(present.min()), int(present.max())) >= _EXACT
        return Integer(name, dtype, marker, origin=int(present.min()) if large else 0)
    if kind in "mM" and (times := as_times(present)) is not None:
        return _infer_time(name, series, marker, times)
    if kind == "c":
        raise ValueError(f"Column {name!r} holds complex numbers. Split it into two real columns.")
    try:
        levels = as_labels(present.unique())
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"Column {name!r} holds lists or other containers. Give each cell a single value."
        ) from None
    with contextlib.suppress(TypeError):  # labels of mixed types have no order
        levels = levels.sort_values()
    return Category(name, dtype, marker, levels)


_OBJECT_KINDS = {
    "floating": "f",
    "mixed-integer-float": "f",
    "integer": "i",
    "boolean": "b",
    "date": "M",
    "datetime": "M",
    "timedelta": "m",
}


def _infer_time(name: Hashable, series: pd.Series, marker: Any, times: pd.Index) -> Time:
    origin = int(times.asi8.min()) if len(times) else 0
    spans = [int(pd.Timedelta(1, span) // pd.Timedelta(1, times.unit)) for span in "Ds"]
    step = next((span for span in spans if (times.asi8 % span == origin % span).all()), 1)
    return Time(
        name,
        series.dtype,
        marker,
        origin=origin,
        ticks=np.dtype(f"{times.dtype.kind}8[{times.unit}]"),
        zone=getattr(times, "tz", None),
        step=step,
        dates=infer_dtype(series) == "date",
    )


def as_times(series: pd.Series) -> Any:
    """The values as a DatetimeIndex or TimedeltaIndex, or None if they are something else."""
    kind: str = storage(series.dtype).kind
    if kind == "O":
        kind = _OBJECT_KINDS.get(infer_dtype(series), "O")
    if not isinstance(series.dtype, np.dtype | pd.DatetimeTZDtype):
        series = series.astype(object)
    if kind in "mM":
        with contextlib.suppress(ValueError):  # mixed time zones stay labels
            return pd.DatetimeIndex(series) if kind == "M" else pd.TimedeltaIndex(series)
    return None


def as_labels(values: Any) -> pd.Index:
    return pd.Index(list(values), dtype=object, tupleize_cols=False)


def storage(dtype: Any) -> np.dtype[Any]:
    """The NumPy dtype behind a pandas one; object where there is none."""
    if isinstance(dtype, pd.DatetimeTZDtype | pd.SparseDtype):
        dtype = getattr(dtype, "subtype", dtype.base)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _like(values: Array, missing: Array, dtype: Any) -> Any:
    """Values in the family of ``dtype`` (NumPy, nullable, Arrow), keeping their own width."""
    if isinstance(dtype, np.dtype):
        return values
    array = pd.array(values)
    array[missing] = pd.NA
    return array.astype(dtype, copy=False) if values.dtype == storage(dtype) else array


def _marker_index(value: Any) -> int:
    return next((i for i, marker in enumerate(_MARKERS) if value is marker), 0)
