"""Choose the coding that suits a column of the data."""

import contextlib
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from xaikit.core.columns.base import Column, integer_dtype, is_boxed, storage
from xaikit.core.columns.labels import Boolean, Category, as_labels, holds_containers
from xaikit.core.columns.numeric import EXACT, Decimals, Integer, Real
from xaikit.core.columns.times import TIME_KINDS, Time, as_times

_OBJECT_KINDS = {
    "floating": "f",
    "mixed-integer-float": "f",
    "integer": "i",
    "boolean": "b",
    "decimal": "d",
    **TIME_KINDS,
}


def infer_column(name: Hashable, series: pd.Series) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Category(name, dtype, levels=as_labels(dtype.categories))
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        return Real(name, dtype)
    missing = np.asarray(series.array.isna())
    present = series[~missing] if missing.any() else series
    kind: str = storage(dtype).kind
    marker = np.nan
    if is_boxed(dtype):
        marker = series.to_numpy()[missing.argmax()] if missing.any() else np.nan
        kind = _OBJECT_KINDS.get(infer_dtype(present), "O")
    if kind == "f":
        return Real(name, dtype, marker)
    if kind == "b":
        return Boolean(name, dtype, marker)
    if kind == "c":
        raise ValueError(f"Column {name!r} holds complex numbers. Split it into two real columns.")
    if kind in "iu":
        whole = np.asarray(present.array, dtype=storage(dtype))
        low, high = (int(whole.min()), int(whole.max())) if len(whole) else (0, 0)
        if max(-low, high) < EXACT:
            return Integer(name, dtype, marker)
        if integer_dtype(low, high) is not None:
            return Integer(name, dtype, marker, origin=low)
    if kind in "mM" and (times := as_times(present)) is not None:
        return Time.of(name, series, marker, times)
    # What no float64 could stand for exactly, such as a 128-bit number, is a label.
    levels = _levels(name, present)
    if kind == "d" and all(v.is_finite() and Decimal(repr(float(v))) == v for v in levels):
        return Decimals(name, dtype, marker, max(0, *(-v.as_tuple().exponent for v in levels)))
    return Category(name, dtype, marker, as_labels(levels))


def _levels(name: Hashable, present: pd.Series) -> list[Any]:
    try:
        values = present if is_boxed(present.dtype) else present.array.unique()
        levels = list(dict.fromkeys(values.tolist()))
    except (TypeError, NotImplementedError):
        raise holds_containers(name) from None
    with contextlib.suppress(TypeError):  # labels of mixed types have no order
        levels = sorted(levels)
    return levels
