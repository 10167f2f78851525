"""Dates on another scale than in fitting, which many models take without a word."""

import datetime as dt
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.probing import PROBED_ROWS, scores_with
from xaikit.core.model import Model

#: A spreadsheet's serial numbers for 1970, and for the years 1927 and 2100.
EPOCH, SERIALS = 25_569, (10_000, 73_050)


def check_serials(model: Model, X: pd.DataFrame, *, records_dates: bool) -> None:
    """45036 is a date if the model takes dates there, and refuses or ignores such numbers."""
    for name, column in X.select_dtypes("number").items():
        if not SERIALS[0] <= column.min() <= column.max() <= SERIALS[1]:
            continue
        rows = _fullest(X, name)
        refused = scores_with(model, rows) is None
        ends = (EPOCH, SERIALS[1])
        if not refused and (records_dates or _responds(model, rows, name, *ends, rtol=1e-6)):
            continue
        times = pd.DatetimeIndex(pd.to_datetime(rows[name] - EPOCH, unit="D")).as_unit("us")
        for dates in (times, times.date, times.tz_localize("UTC")):
            dated = rows.copy()
            dated[name] = dates
            taken = scores_with(model, dated) is not None
            if taken and (refused or _responds(model, dated, name, dates[::-1])):
                raise ValueError(
                    f"{name!r} holds numbers such as {rows[name].iloc[0]:g}, and the model seems "
                    "to have been fitted on dates. If that is a spreadsheet's number for "
                    f"{times[0]:%Y-%m-%d}, format the column as dates and save it again. If they "
                    "are plain numbers, save the table as Parquet."
                )


def check_r_days(model: Model, X: pd.DataFrame) -> None:
    """R's trees do not record whether they split a Date's days or a POSIXct's seconds."""
    for name in (name for name in X if pd.api.types.infer_dtype(X[name]) == "date"):
        timed = (rows := _fullest(X, name)).copy()
        timed[name] = pd.to_datetime(rows[name], utc=True)
        by_days = _responds(model, rows, name, dt.date(1900, 1, 1), dt.date(2100, 1, 1))
        if not by_days and _responds(model, timed, name, timed[name].array[::-1]):
            raise ValueError(
                f"{name!r} holds dates, and the model seems to have been fitted on times "
                "(POSIXct). Write them with their time zone, such as 2024-01-31T00:00Z."
            )


def _fullest(X: pd.DataFrame, name: Hashable) -> pd.DataFrame:
    """Some rows with a value in this column, and if possible in all."""
    whole = X.dropna()
    return (whole if len(whole) else X[X[name].notna()])[:PROBED_ROWS]


def _responds(
    model: Model, rows: pd.DataFrame, name: Hashable, *others: Any, rtol: float = 1e-3
) -> bool:
    """Whether it takes the rows, and any of these other values in the column makes a difference."""
    own, changed = scores_with(model, rows), (scores_with(model, rows, name, x) for x in others)
    return own is not None and any(s is None or not np.allclose(own, s, rtol, 0) for s in changed)
