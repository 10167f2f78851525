"""Values to JSON and back, keeping their types. Anything not plain is ``{"$": kind, ...}``."""

import dataclasses
import datetime as dt
import importlib
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import plain
from xaikit.core.saved_types import SAVED_TYPES
from xaikit.core.schema import Table

# kind: (class, its arguments, the way back). Subclasses come before their parents.
_SIMPLE: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "NaT": (type(pd.NaT), lambda v: [], lambda: pd.NaT),
    "NA": (type(pd.NA), lambda v: [], lambda: pd.NA),
    "float": (float, lambda v: [str(v)], float),
    "fraction": (Fraction, Fraction.as_integer_ratio, Fraction),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "timestamp": (
        pd.Timestamp,
        lambda v: [int(v.asm8.view("i8")), v.unit, _zone(v.tz)],
        lambda ticks, unit, zone: _timestamp(ticks, unit, zone),
    ),
    "datetime": (dt.datetime, lambda v: [pd.Timestamp(v)], pd.Timestamp.to_pydatetime),
    "date": (dt.date, lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda v: [v.isoformat()], dt.time.fromisoformat),
    "duration": (
        pd.Timedelta,
        lambda v: [int(v.asm8.view("i8")), v.unit],
        lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    ),
    "timedelta": (dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], dt.timedelta),
    "period": (pd.Period, lambda v: [v.start_time, v.freqstr], pd.Period),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "tuple": (tuple, list, lambda *items: items),
    "set": (set | frozenset, lambda v: sorted(v, key=repr), lambda *items: frozenset(items)),
    "dict": (Mapping, lambda v: [list(item) for item in v.items()], lambda *items: dict(items)),
    "categories": (pd.CategoricalDtype, lambda v: [v.categories, v.ordered], pd.CategoricalDtype),
    "zoned": (pd.DatetimeTZDtype, lambda v: [v.unit, _zone(v.tz)], pd.DatetimeTZDtype),
    "index": (
        pd.Index,
        lambda v: [v.tolist(), _dtype(v.dtype), v.name],
        lambda items, dtype, name: pd.Index(_series(items, dtype), name=name, tupleize_cols=False),
    ),
    "frame": (
        pd.DataFrame,
        lambda v: [v.index, v.columns, [[s.tolist(), _dtype(s.dtype)] for _, s in v.items()]],
        lambda index, names, columns: _frame(index, names, columns),
    ),
    "table": (Table, lambda v: [v.to_frame()], Table.of),
}


def to_json(value: Any) -> Any:
    value = plain(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, np.ndarray):
        flat = value.ravel().tolist()
        as_is = value.dtype.kind in "biuf" and np.isfinite(value).all()
        items = flat if as_is else to_json(flat)
        return {"$": "array", "dtype": value.dtype.name, "shape": value.shape, "of": items}
    for kind, (cls, arguments, _) in _SIMPLE.items():
        if isinstance(value, cls):
            return {"$": kind, "of": to_json(list(arguments(value)))}
    if SAVED_TYPES.get(type(value).__name__) == type(value).__module__:
        fields = {f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return {"$": type(value).__name__, **fields}
    raise TypeError(
        f"Cannot save {value!r:.60}: JSON has no form for a {type(value).__name__}. "
        "Use text, numbers or dates as labels."
    )


def from_json(node: Any) -> Any:
    if isinstance(node, list):
        return [from_json(item) for item in node]
    if not isinstance(node, dict):
        return node
    kind = node["$"]
    if kind == "array":
        items = node["of"] if _all_plain(node["of"]) else from_json(node["of"])
        return np.fromiter(items, np.dtype(node["dtype"]), len(items)).reshape(node["shape"])
    if kind in _SIMPLE:
        return _SIMPLE[kind][2](*from_json(node["of"]))
    if kind not in SAVED_TYPES:
        raise ValueError(f"it holds an unknown type, {kind!r}")
    cls = getattr(importlib.import_module(SAVED_TYPES[kind]), kind)
    return cls(**{name: from_json(item) for name, item in node.items() if name != "$"})


def _all_plain(items: list[Any]) -> bool:
    return not set(map(type, items)) & {dict, list}


def _zone(zone: Any) -> str | None:
    return None if zone is None else str(zone).removeprefix("tzutc()") or "UTC"


def _timestamp(ticks: int, unit: Any, zone: str | None) -> pd.Timestamp:
    instant = pd.Timestamp(np.datetime64(ticks, unit))
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


def _dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype) else str(dtype)


def _series(items: list[Any], dtype: Any) -> pd.Series:
    boxed = pd.Series(np.fromiter(items, object, len(items)), dtype=object)
    if isinstance(dtype, str) and dtype == "str":
        return boxed.infer_objects()  # pandas 2 has no such dtype, and keeps text as objects
    return boxed.astype(dtype)


def _frame(index: pd.Index, names: pd.Index, columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame({j: _series(*column) for j, column in enumerate(columns)})
    return frame.set_axis(names, axis=1).set_axis(index)
