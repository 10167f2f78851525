"""pandas tables as the parts that ``R/tables.R`` makes data frames of, and back.

A column travels as doubles, with NaN for missing, beside a recipe that says what they stand for.
Only plain lists and arrays are used, so the worker and reticulate carry them alike.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing
from xaikit.core.columns import Column, Integer, Time, infer_column
from xaikit.core.schema import Schema

Parts = Mapping[str, Any]


def table_parts(frame: pd.DataFrame) -> Parts:
    columns = [column_part(name, series) for name, series in frame.items()]
    return {"names": r_labels(frame.columns, "The table's column names"), "columns": columns}


def encoded_parts(schema: Schema, values: Array) -> Parts:
    """As :func:`table_parts`, for rows that are encoded already."""
    names, recipes = recipes_of(schema)
    each = zip(recipes, values.T, strict=True)
    return {"names": names, "columns": [{**own, "values": codes} for own, codes in each]}


@lru_cache(4)
def recipes_of(schema: Schema) -> tuple[Array, list[Parts]]:
    """The columns' names in R, and their recipes."""
    return r_labels(schema.names, "The table's column names"), list(map(recipe, schema.columns))


def column_part(name: Any, series: pd.Series) -> Parts:
    column, codes = infer_column(name, series).encode(series)
    return {**recipe(column), "values": codes}


def recipe(column: Column) -> Parts:
    """How R reads this column's codes."""
    if isinstance(column, Time):
        unit = pd.Timedelta(1, "D" if column.dates else "s")
        ticks = float(unit // pd.Timedelta(1, np.datetime_data(column.ticks)[0]))
        kind = "date" if column.dates else "time" if column.ticks.kind == "M" else "duration"
        # R knows zones by name only. A fixed offset keeps its instants, shown in UTC.
        named = getattr(column.zone, "key", None) or getattr(column.zone, "zone", None)
        zone = "" if column.zone is None else named or "UTC"
        return {"kind": kind, "start": column.origin / ticks, "ticks": ticks, "zone": zone}
    if isinstance(column, Integer):
        if column.origin or len(column.far_codes):
            raise ValueError(
                f"Column {column.name!r} holds integers past 2^53, which R cannot hold exactly. "
                "Convert it to text or to floats."
            )
        return {"kind": "integer"}
    if column.boolean or not column.categorical:
        return {"kind": "logical" if column.boolean else "double"}
    levels = r_labels(getattr(column, "levels", ()), f"The labels of column {column.name!r}")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {"kind": "ordered" if column.dtype.ordered else "factor", "levels": levels}
    return {"kind": "character", "levels": levels}


def r_labels(values: Iterable[Any], what: str) -> Array:
    """Names or levels as R's text."""
    labels = [r_label(value) for value in values]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"{what} repeat once they are text in R: {listing(repeated)}.")
    if any("\0" in label for label in labels):
        raise ValueError(f"{what} hold a NUL character, which R's text cannot.")
    return np.array(labels, dtype=object)


def r_label(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_table(parts: Parts) -> pd.DataFrame:
    """The table that ``write_table`` took apart in R."""
    frame = pd.DataFrame(dict(enumerate(map(read_column, parts["columns"]))))
    frame.columns = texts(parts["names"])
    if parts.get("rows") is not None:
        frame.index = pd.Index(read_column(parts["rows"]))
    return frame


def read_column(part: Parts) -> pd.Series:
    (kind,), values = texts(part["kind"]), np.array(part["values"], float, ndmin=1)
    missing = np.isnan(values)
    values[missing] = np.nan  # R's NA is a NaN of its own
    if kind in ("factor", "ordered", "character"):
        codes, levels = np.where(missing, -1, values).astype(int), texts(part["levels"])
        labels = pd.Series(pd.Categorical.from_codes(codes, levels, ordered=kind == "ordered"))
        return labels.astype(labels.cat.categories.dtype) if kind == "character" else labels
    if kind in ("integer", "logical"):
        plain, nullable = ("int64", "Int64") if kind == "integer" else ("bool", "boolean")
        return pd.Series(values).astype(nullable if missing.any() else plain)
    if kind == "double":
        return pd.Series(values)
    micros = np.rint(np.where(missing, 0, values) * (86400e6 if kind == "date" else 1e6))
    times = pd.Series(micros.astype(int).view("m8[us]" if kind == "duration" else "M8[us]"))
    times = times.mask(missing)
    if kind == "time":
        return times.dt.tz_localize("UTC").dt.tz_convert(texts(part["zone"])[0] or "UTC")
    return times.dt.date if kind == "date" else times


def texts(value: Any) -> list[str]:
    """An R character vector as a list. reticulate hands over one of length 1 as a plain string."""
    return [] if value is None else [value] if isinstance(value, str) else list(value)
