"""Codings of real, decimal and whole numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns.base import Column, in_family, integer_dtype, nullable, storage

#: float64 holds every integer up to here.
EXACT = 2**53
_NO_CODES, _NO_INTEGERS = np.empty(0), np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Real(Column):
    @property
    def is_number(self) -> bool:
        return True

    def snap(self, codes: Array) -> Array:
        return codes if self.boxed else codes.astype(storage(self.dtype)).astype(float)

    def encode(self, series: pd.Series) -> tuple[Self, Array]:
        if not isinstance(series.dtype, np.dtype) or series.dtype.kind != "f":
            return super().encode(series)
        codes = series.to_numpy().astype(float)
        codes[np.isnan(codes)] = np.nan  # one NaN, whatever its sign or payload
        return self, codes

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        return self, self._numbers(present).astype(float)

    def _decode(self, codes: Array, missing: Array) -> Any:
        if self.boxed:
            return codes
        if type(self.dtype) is np.dtypes.Float64DType:
            return codes.copy()
        with np.errstate(over="ignore"):
            narrow = codes.astype(storage(self.dtype))
        if narrow.itemsize < 8 and not ((narrow == codes) | missing).all():
            return in_family(codes.copy(), missing, self.dtype)
        return in_family(narrow, missing, self.dtype)


@dataclass(frozen=True, eq=False)
class Decimals(Real):
    """``Decimal`` objects, as databases give them, of no more digits than float64 keeps."""

    places: int = 0

    def snap(self, codes: Array) -> Array:
        return codes.round(self.places)

    def _decode(self, codes: Array, missing: Array) -> Any:
        distinct, inverse = np.unique(codes, return_inverse=True)
        return np.array([self._decimal(code) for code in distinct.tolist()], dtype=object)[inverse]

    def _decimal(self, code: float) -> Decimal:
        text = f"{code:.{self.places}f}"
        return Decimal(text if float(text) == code else repr(code))


@dataclass(frozen=True, eq=False)
class Integer(Column):
    """Whole numbers, coded as their distance from ``origin``.

    The origin is zero unless the values pass 2^53. Values that are still too far out for
    float64 (identifiers, nanosecond times) get the nearest free float as their code.
    """

    origin: int = 0
    #: The codes given out so, in ascending order, and the values that they stand for.
    far_codes: Array = field(default_factory=lambda: _NO_CODES)
    far_values: Array = field(default_factory=lambda: _NO_INTEGERS)

    integer = True

    @property
    def is_number(self) -> bool:
        return type(self) is Integer and not self.origin and not len(self.far_codes)

    def snap(self, codes: Array) -> Array:
        return np.rint(codes)

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        numbers = self._numbers(present)
        if numbers.dtype.kind in "iu":
            return self._encode_whole(numbers)
        column, codes = self, numbers.astype(float) - self.origin
        # A far float's own code may already stand for another value.
        far = (np.abs(codes) >= EXACT) & (np.abs(numbers.astype(float)) < 2.0**63)
        if far.any():
            column, codes[far] = self._encode_whole(numbers[far].astype(np.int64))
        return column, codes

    def _encode_whole(self, whole: Array) -> tuple[Self, Array]:
        low, high = int(whole.min()), int(whole.max())
        if max(abs(low - self.origin), abs(high - self.origin)) < EXACT:
            if not self.origin:
                return self, whole.astype(float)
            # Wrapping arithmetic is exact here, since the difference is small.
            shifted = whole.astype(np.uint64) - np.uint64(self.origin % 2**64)
            return self, shifted.view(np.int64).astype(float)
        inverse, distinct = pd.factorize(whole, sort=True)
        codes = (distinct.astype(object) - self.origin).astype(float)
        at = self._far_index.get_indexer(distinct.astype(object))
        codes[at >= 0] = self.far_codes[at[at >= 0]]
        new = (at < 0) & (np.abs(codes) >= EXACT)
        if not new.any():
            return self, codes[inverse]
        below, above = new & (codes < 0), new & (codes > 0)
        codes[below] = -_free_codes(-codes[below][::-1], -self.far_codes[::-1])[::-1]
        codes[above] = _free_codes(codes[above], self.far_codes)
        far_codes = np.concatenate([self.far_codes, codes[new]])
        far_values = np.concatenate([self.far_values, distinct[new]], dtype=object)
        order = np.argsort(far_codes, kind="stable")
        column = replace(self, far_codes=far_codes[order], far_values=far_values[order])
        return column, codes[inverse]

    @cached_property
    def _far_index(self) -> pd.Index:
        return pd.Index(self.far_values, dtype=object)

    def _whole(self, codes: Array, dtype: np.dtype[Any]) -> Array | None:
        """The integers behind the codes, in ``dtype`` or a wider one; None if none holds them."""
        if not (len(self.far_codes) or self.origin):
            with np.errstate(invalid="ignore"):
                whole = codes.astype(dtype)
            if (whole == codes).all():
                return whole
        if not (np.isfinite(codes) & (codes == np.rint(codes))).all():
            return None
        low, high = int(codes.min(initial=0)), int(codes.max(initial=0))
        if max(-low, high) < EXACT:
            fitting = integer_dtype(low + self.origin, high + self.origin, dtype)
            wrapped = codes.astype(np.int64).view(np.uint64) + np.uint64(self.origin % 2**64)
            return None if fitting is None else wrapped.astype(fitting)
        inverse, distinct = pd.factorize(codes)
        values = np.array([int(code) + self.origin for code in distinct.tolist()], dtype=object)
        at = np.searchsorted(self.far_codes, distinct)
        listed = np.flatnonzero(at < len(self.far_codes))
        listed = listed[self.far_codes[at[listed]] == distinct[listed]]
        values[listed] = self.far_values[at[listed]]
        fitting = integer_dtype(values.min(), values.max(), dtype)
        return None if fitting is None else values.astype(fitting)[inverse]

    def _decode(self, codes: Array, missing: Array) -> Any:
        gaps = missing.any()
        # NumPy's integers cannot be missing. They widen to floats, unless that would round them.
        widens = gaps and isinstance(self.dtype, np.dtype) and not self.boxed
        if not widens or self.origin or len(self.far_codes):
            own = np.dtype(np.int64) if self.boxed else storage(self.dtype)
            whole = self._whole(np.where(missing, 0, codes) if gaps else codes, own)
            if whole is not None:
                return nullable(whole, missing) if widens else in_family(whole, missing, self.dtype)
        return in_family(codes + self.origin, missing, self.dtype)


def _free_codes(wanted: Array, taken: Array) -> Array:
    """For ascending positive floats, the nearest at or above them that are distinct and free."""
    clashes = np.isin(wanted, taken).any() or (np.diff(wanted) == 0).any()
    if not clashes:
        return wanted
    used, last, codes = set(taken[taken >= wanted[0]].tolist()), 0.0, []
    for code in wanted.tolist():
        last = max(code, math.nextafter(last, math.inf))
        while last in used:
            last = math.nextafter(last, math.inf)
        codes.append(last)
    return np.array(codes)
