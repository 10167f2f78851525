"""Users' tables (pandas, NumPy, Polars, SciPy sparse) to pandas on the way in, and back out."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from xaikit.core.checks import listing, plain

#: Sparse tables are held dense; past this many cells that would take gigabytes.
MAX_SPARSE_CELLS = 250_000_000


@dataclass(frozen=True)
class Container:
    """The kind of table that a model is called with."""

    kind: Literal["pandas", "numpy", "polars", "sparse"]
    #: For Polars, each column's dtype and whether it marks missing with NaN instead of null.
    #: For sparse tables, their class.
    detail: Any = None

    def wrap(self, frame: pd.DataFrame) -> Any:
        if self.kind == "pandas":
            return frame
        if self.kind == "polars":
            columns = [_to_polars(frame[name], *self.detail[name]) for name in frame]
            return sys.modules["polars"].DataFrame(columns)
        array = frame.to_numpy()
        if not array.flags.writeable:
            array = array.copy()
        return self.detail(array) if self.kind == "sparse" else array


def container_of(table: Any) -> Container:
    if _is_polars(table):
        detail = {s.name: (s.dtype, s.dtype.is_float() and s.is_nan().any()) for s in table}
        return Container("polars", detail)
    if _is_sparse(table):
        return Container("sparse", type(table.tocsr()))
    named = isinstance(table, pd.DataFrame | pd.Series | Mapping) or _is_records(table)
    return Container("pandas" if named else "numpy")


def to_pandas(table: Any, what: str) -> pd.DataFrame:
    """Any supported table as a DataFrame. A Series, a flat list or a dict of values is one row."""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif isinstance(table, pd.Series):
        frame = table.to_frame().T
    elif _is_polars(table):
        frame = pd.DataFrame({series.name: _from_polars(series) for series in table})
    elif isinstance(table, Mapping):
        one_row = not any(pd.api.types.is_list_like(value) for value in table.values())
        frame = pd.DataFrame([dict(table)] if one_row else dict(table))
    elif _is_records(table):
        frame = pd.DataFrame(table)
    else:
        array = _to_array(table, what)
        frame = pd.DataFrame(array, dtype=array.dtype, copy=False)
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"{what} has duplicate columns: {listing(repeated)}. Rename or drop them.")
    if 0 in frame.shape:
        rows, columns = frame.shape
        raise ValueError(f"{what} is empty ({rows} rows, {columns} columns). Pass some data.")
    return frame


def _to_array(table: Any, what: str) -> Any:
    if _is_sparse(table):
        if np.prod(table.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"{what} is a sparse table of shape {table.shape}, over the limit of "
                f"{MAX_SPARSE_CELLS:,} cells. Pass a sample of its rows."
            )
        table = table.toarray()
    array = np.asarray(table)
    if array.dtype.kind in "US":  # NumPy would turn the numbers of a mixed list into text
        array = np.array(table, dtype=object)
    if array.ndim not in (1, 2):
        got = repr(plain(table))[:60] if array.ndim == 0 else f"an array of shape {array.shape}"
        raise ValueError(f"{what} must be a table, such as X or X.iloc[[0]], not {got}.")
    return np.atleast_2d(array)


def _is_records(table: Any) -> bool:
    if isinstance(table, np.ndarray):
        return table.dtype.names is not None
    return isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)


# A user who holds such a table has imported its library; nobody else should pay for that.
def _is_polars(table: Any) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].DataFrame)


def _is_sparse(table: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(table))


def _from_polars(series: Any) -> Any:
    """One Polars column for pandas, without Arrow and without turning integers into floats."""
    pl, dtype = sys.modules["polars"], series.dtype
    if dtype == pl.Enum:
        return pd.Categorical(series.to_list(), dtype.categories.to_list(), ordered=True)
    if (dtype.is_integer() or dtype == pl.Boolean) and series.has_nulls():
        values = pd.array(series.fill_null(strategy="zero").to_numpy())
        values[series.is_null().to_numpy()] = pd.NA
        return values
    if dtype == pl.Datetime and dtype.time_zone:
        return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    values = series.to_numpy()
    return pd.Series(values, dtype=object if values.dtype.kind == "O" else None)


def _to_polars(series: pd.Series, dtype: Any, keeps_nan: bool) -> Any:
    pl = sys.modules["polars"]
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        values = series.to_numpy()
        if dtype == pl.Date and (series.dropna().dt.normalize() == series.dropna()).all():
            values = values.astype("M8[D]")
        elif values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "s":
            values = values.astype(f"{values.dtype.kind}8[ms]")
        return pl.Series(series.name, values, nan_to_null=not keeps_nan)
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        instants = pl.Series(series.name, series.dt.tz_convert(None).to_numpy())
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    widened = dtype.is_integer() and series.dtype.kind == "f"
    values = series.astype(object).where(series.notna(), None).tolist()
    return pl.Series(series.name, values, dtype=pl.Float64 if widened else dtype)
