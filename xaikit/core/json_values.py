"""Values to JSON and back, keeping their types. Anything not plain is ``{"$": kind, ...}``."""

import base64
import dataclasses
import datetime as dt
import importlib
import math
import zlib
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, plain
from xaikit.core.containers import Container
from xaikit.core.saved_types import SAVED_TYPES
from xaikit.core.schema import Table

_AS_IS = {type(None), bool, int, str}
_ARRAY_KINDS = "biufmMOU"
#: Nobody reads this many numbers by eye, and as digits they are slow to write and large.
_PACKED_FROM = 20_000

# kind: (class, its arguments, the way back). Subclasses come before their parents.
_SIMPLE: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "NaT": (type(pd.NaT), lambda v: [], lambda: pd.NaT),
    "NA": (type(pd.NA), lambda v: [], lambda: pd.NA),
    "float": (float, lambda v: [str(v)], float),
    "fraction": (Fraction, Fraction.as_integer_ratio, Fraction),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "uuid": (UUID, lambda v: [v.hex], UUID),
    "numpy_time": (np.datetime64 | np.timedelta64, lambda v: [np.array([v])], lambda a: a[0]),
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
    "levels": (
        pd.MultiIndex,
        lambda v: [v.get_level_values(k) for k in range(v.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "index": (
        pd.Index,
        lambda v: [*_cells(v), v.name],
        lambda items, dtype, name: pd.Index(_series(items, dtype), name=name, tupleize_cols=False),
    ),
    "frame": (
        pd.DataFrame,
        lambda v: [v.index, v.columns, [_cells(s) for _, s in v.items()]],
        lambda index, names, columns: _frame(index, names, columns),
    ),
    "series": (
        pd.Series,
        lambda v: [*_cells(v), v.index, v.name],
        lambda items, dtype, index, name: _series(items, dtype).set_axis(index).rename(name),
    ),
    "table": (
        Table,
        lambda v: [v.to_frame(), v.schema.named],
        lambda frame, named: _table(frame, named),
    ),
}


def to_json(value: Any) -> Any:
    value = plain(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return value if set(map(type, value)) <= _AS_IS else [to_json(item) for item in value]
    if isinstance(value, np.ndarray):
        return _array_to_json(value)
    for kind, (cls, arguments, _) in _SIMPLE.items():
        if isinstance(value, cls):
            return {"$": kind, "of": to_json(list(arguments(value)))}
    if SAVED_TYPES.get(type(value).__name__) == type(value).__module__:
        fields = {
            f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init
        }
        return {"$": type(value).__name__, **fields}
    raise TypeError(
        f"Cannot save {value!r:.60}: JSON has no form for a {type(value).__name__}. "
        "Use text, numbers or dates as labels."
    )


def from_json(node: Any) -> Any:
    if isinstance(node, list):
        return [from_json(item) for item in node] if set(map(type, node)) & {dict, list} else node
    if not isinstance(node, dict):
        return node
    kind = node["$"]
    if kind == "array":
        return _array_from_json(node)
    if kind in _SIMPLE:
        return _SIMPLE[kind][2](*from_json(node["of"]))
    if kind not in SAVED_TYPES:
        raise ValueError(f"it holds an unknown type, {kind!r}, which may need a newer xaikit")
    cls = getattr(importlib.import_module(SAVED_TYPES[kind]), kind)
    return cls(**{name: from_json(item) for name, item in node.items() if name != "$"})


def _array_to_json(array: Array) -> dict[str, Any]:
    kind = array.dtype.kind
    if kind not in _ARRAY_KINDS:
        raise TypeError(f"Cannot save an array of {array.dtype}.")
    head = {"$": "array", "dtype": "str" if kind == "U" else array.dtype.name, "shape": array.shape}
    if kind in "biuf" and array.size >= _PACKED_FROM:
        raw = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        return {**head, "packed": base64.b64encode(zlib.compress(raw, 1)).decode()}
    items = (array.astype(np.int64) if kind in "mM" else array).ravel().tolist()
    if kind == "O":
        items = to_json(items)
    elif kind == "f":
        for at in np.flatnonzero(~np.isfinite(array)):
            items[at] = to_json(items[at])
    return {**head, "of": items}


def _array_from_json(node: dict[str, Any]) -> Array:
    dtype = np.dtype(node["dtype"])
    if dtype.kind not in _ARRAY_KINDS or dtype.itemsize > 16:
        raise ValueError(f"it holds an array of {dtype}")
    if "packed" in node:
        size = math.prod(node["shape"]) * dtype.itemsize
        # Unpacking stops just past the declared size, which reshaping then refuses.
        raw = zlib.decompressobj().decompress(base64.b64decode(node["packed"]), size + 1)
        return np.frombuffer(raw, dtype.newbyteorder("<")).astype(dtype).reshape(node["shape"])
    items = from_json(node["of"])
    flat = np.fromiter(items, dtype, len(items)) if dtype.kind == "O" else np.array(items, dtype)
    return flat.reshape(node["shape"])


def _zone(zone: Any) -> str | None:
    """A name that pandas reads back, whether zoneinfo, pytz or dateutil made the zone."""
    if zone is None:
        return None
    from_file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or from_file:
        return str(name)
    if (offset := zone.utcoffset(None)) is None:
        raise TypeError(f"Cannot save the time zone {zone!r}. Convert the times to a named zone.")
    return str(dt.timezone(offset))


def _timestamp(ticks: int, unit: Any, zone: str | None) -> pd.Timestamp:
    instant = pd.Timestamp(np.datetime64(ticks, unit))
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


def _cells(column: pd.Series | pd.Index) -> list[Any]:
    """A column's values and its dtype."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return [column.to_numpy(), str(dtype)]
    if not isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype):
        try:
            pd.api.types.pandas_dtype(dtype := str(dtype))
        except (TypeError, ValueError, NotImplementedError):  # Arrow types with no readable name
            dtype = "object"
    return [column.tolist(), dtype]


def _series(items: list[Any] | Array, dtype: Any) -> pd.Series:
    if isinstance(items, np.ndarray):
        return pd.Series(items)
    boxed = pd.Series(np.fromiter(items, object, len(items)), dtype=object)
    if isinstance(dtype, str) and dtype == "str" and isinstance(pd.Series([""]).dtype, np.dtype):
        return boxed  # pandas 2 keeps text as objects
    return boxed.astype(dtype)


def _table(frame: pd.DataFrame, named: bool) -> Table:
    table = Table.of_frame(frame, frame.columns.tolist(), Container("pandas"), named)
    return Table(table.schema, table.values, frame.index)


def _frame(index: pd.Index, names: pd.Index, columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame({j: _series(*column) for j, column in enumerate(columns)})
    return frame.set_axis(names, axis=1).set_axis(index)
