"""Users' tables (pandas, NumPy, Polars, Arrow, sparse) to pandas on the way in, and back out."""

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
    #: For sparse tables, their class. For pandas, the level names of a MultiIndex of columns.
    detail: Any = None

    @property
    def named(self) -> bool:
        """Whether its columns have names."""
        return self.kind in ("pandas", "polars")

    def wrap(self, frame: pd.DataFrame) -> Any:
        if self.kind == "pandas":
            if self.detail is not None:
                frame.columns = pd.MultiIndex.from_tuples(list(frame.columns), names=self.detail)
            return frame
        if self.kind == "polars":
            columns = [_to_polars(frame[name], *self.detail[name]) for name in frame]
            return sys.modules["polars"].DataFrame(columns)
        array = frame.to_numpy()
        return self.wrap_array(array if array.flags.writeable else array.copy())

    def wrap_array(self, array: Any) -> Any:
        return self.detail(array) if self.kind == "sparse" else array


def container_of(table: Any) -> Container:
    if _is_polars(table):
        detail = {s.name: (s.dtype, s.dtype.is_float() and s.is_nan().any()) for s in table}
        return Container("polars", detail)
    if _is_sparse(table):
        return Container("sparse", type(table.tocsr()))
    if isinstance(table, pd.DataFrame) and isinstance(table.columns, pd.MultiIndex):
        return Container("pandas", tuple(table.columns.names))
    named = isinstance(table, pd.DataFrame | pd.Series | Mapping) or _is_records(table)
    return Container("pandas" if named or _is_arrow(table) else "numpy")


def to_pandas(table: Any, what: str) -> pd.DataFrame:
    """Any supported table as a DataFrame. A Series, a flat list or a dict of values is one row."""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif isinstance(table, pd.Series):
        frame = table.to_frame().T
    elif _is_arrow(table):
        frame = table.to_pandas()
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
    if isinstance(table, np.ma.MaskedArray) and np.ma.is_masked(table):
        table = np.ma.filled(table.astype(float if table.dtype.kind in "iuf" else object), np.nan)
    try:
        array = np.asarray(table)
    except ValueError:
        raise ValueError(f"{what} has rows of different lengths. Pass a table.") from None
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


def _is_arrow(table: Any) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(table, arrow.Table | arrow.RecordBatch)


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
    values = series.to_numpy(object, copy=True)
    values[series.isna().to_numpy()] = None
    if dtype == pl.Enum and isinstance(series.dtype, pd.CategoricalDtype):
        dtype = pl.Enum(series.dtype.categories.tolist())
    elif dtype == pl.Decimal:
        places = [-value.as_tuple().exponent for value in values if value is not None]
        dtype = dtype if max(places, default=0) <= dtype.scale else pl.Decimal(scale=max(places))
    elif series.dtype.kind in "iuf" or dtype == pl.Null:
        # The values' own width, since it may have widened.
        own = series.dtype.kind in "iuf"
        dtype = pl.Series(np.empty(0, series.dtype.numpy_dtype)).dtype if own else None
    return pl.Series(series.name, values.tolist(), dtype=dtype)
