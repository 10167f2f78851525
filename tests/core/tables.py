"""A column of every kind, and a comparison that tells all values and types apart."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

_INSTANTS = pd.to_datetime(["2021-03-28 00:30", None, "1969-10-31 05:30"])
_DAYS = [dt.date(2020, 2, 29), None, dt.date(1999, 1, 1)]


def _boxed(*items):
    return pd.Series(items, dtype=object)


COLUMNS = {
    "float": pd.Series([1e-300, np.nan, -np.inf]),
    "float32": pd.Series([0.1, np.nan, 3e38], dtype="float32"),
    "int8": pd.Series([-128, 0, 127], dtype="int8"),
    "identifier": pd.Series([2**53 + 1, 2**53 + 2, 2**53]),
    "int64": pd.Series([-(2**63), 2**63 - 1, 2**63 - 2]),
    "uint64": pd.Series([0, 2**64 - 1, 2**64 - 2], dtype="uint64"),
    "bool": pd.Series([True, False, True]),
    "Int16": pd.Series([1, None, -3], dtype="Int16"),
    "Int64": pd.Series([2**62 + 1, None, 0], dtype="Int64"),
    "Float32": pd.Series([0.1, None, 2], dtype="Float32"),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "text": pd.Series(["b", None, ""]),
    "string": pd.Series(["b", None, "é"], dtype="string"),
    "arrow text": pd.Series(["b", None, "a"], dtype=pd.ArrowDtype(pa.string())),
    "arrow int": pd.Series([2**62 + 1, None, 0], dtype="int64[pyarrow]"),
    "arrow float": pd.Series([0.1, None, 2], dtype="float32[pyarrow]"),
    "arrow bool": pd.Series([True, None, False], dtype="bool[pyarrow]"),
    "arrow date": pd.Series(_DAYS, dtype="date32[pyarrow]"),
    "arrow time": pd.Series(_INSTANTS).astype("timestamp[us][pyarrow]"),
    "arrow zoned": pd.Series(
        pa.array([1, None, 2], pa.timestamp("s", "Asia/Tokyo")),
        dtype=pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo")),
    ),
    "arrow duration": pd.Series(
        [dt.timedelta(1), None, dt.timedelta(2)], dtype="duration[us][pyarrow]"
    ),
    "arrow dictionary": pd.Series(
        ["b", None, "a"], dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
    ),
    "sparse float": pd.Series([0, 1.5, np.nan], dtype=pd.SparseDtype(float, 0)),
    "sparse int": pd.Series([0, 2, 0], dtype=pd.SparseDtype(int, 0)),
    "sparse bool": pd.Series([False, True, False], dtype=pd.SparseDtype(bool, False)),
    "object text": _boxed(None, "b", np.nan),
    "object float": _boxed(pd.NA, 0.5, None),
    "object int": _boxed(1, None, 2**64 - 1),
    "object wide int": _boxed(1, None, 2**100 + 1),
    "object bool": _boxed(True, np.nan, False),
    "object mixed": _boxed(1, "1", (1, 2)),
    "object date": _boxed(*_DAYS),
    "object instant": _boxed(*_INSTANTS),
    "object missing": _boxed(None, None, np.nan),
    "decimal": _boxed(Decimal("1.10"), Decimal("-2.25"), None),
    "long decimal": _boxed(Decimal("1.000000000000000000001"), Decimal(1), None),
    "uuid": _boxed(uuid.UUID(int=1), None, uuid.UUID(int=2)),
    "category": pd.Series(pd.Categorical(["b", None, "a"], ["b", "unused", "a"])),
    "ordered": pd.Series(pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True)),
    "integer levels": pd.Series(pd.Categorical([10, None, 30], [30, 20, 10])),
    "bins": pd.Series(pd.cut([1, np.nan, 7], [0, 5, 10])),
    "seconds": pd.Series(_INSTANTS.as_unit("s")),
    "nanoseconds": pd.Series(np.array([1, 2**60 + 1, 2**60 + 2], "M8[ns]")),
    "zoned": pd.Series(_INSTANTS.tz_localize("UTC").tz_convert("Europe/Berlin")),
    "offset": pd.Series(_INSTANTS.tz_localize(dt.timezone(-dt.timedelta(hours=3.5)))),
    "no times": pd.Series([pd.NaT] * 3),
    "duration": pd.Series(pd.to_timedelta(["1ns", None, "-200 days"])),
    "period": pd.Series(pd.PeriodIndex(["2020Q1", None, "2021Q3"], freq="Q")),
}


def assert_identical(got, expected):
    pd.testing.assert_frame_equal(got, expected, check_exact=True, check_column_type=False)
    for j in range(expected.shape[1]):  # pandas would let None pass for NaN
        assert repr(got.iloc[:, j].tolist()) == repr(expected.iloc[:, j].tolist())
