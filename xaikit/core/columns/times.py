"""The coding of dates, instants and durations."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from xaikit.core.checks import Array
from xaikit.core.columns.base import storage
from xaikit.core.columns.numeric import Integer

#: NumPy's kind for objects that are times, by what pandas calls them.
TIME_KINDS = {"date": "M", "datetime": "M", "datetime64": "M", "timedelta": "m", "timedelta64": "m"}


@dataclass(frozen=True, eq=False)
class Time(Integer):
    """Dates, instants or durations, counted in ticks of the column's own unit."""

    #: The datetime64 or timedelta64 dtype of the ticks, and the zone that they are shown in.
    ticks: Any = None
    zone: Any = None
    #: Ticks in a day, or in a second, if every value of the data is a whole number of them.
    step: int = 1
    dates: bool = False

    @classmethod
    def of(cls, name: Hashable, series: pd.Series, marker: Any, times: pd.Index) -> Self:
        """The coding of a column whose values, where not missing, are ``times``."""
        origin = int(times.asi8.min()) if len(times) else 0
        spans = [int(pd.Timedelta(1, span) // pd.Timedelta(1, times.unit)) for span in "Ds"]
        step = next((span for span in spans if (times.asi8 % span == origin % span).all()), 1)
        return cls(
            name,
            series.dtype,
            marker,
            origin=origin,
            ticks=np.dtype(f"{times.dtype.kind}8[{times.unit}]"),
            zone=getattr(times, "tz", None),
            step=step,
            dates=infer_dtype(series.dropna()) == "date",
        )

    def snap(self, codes: Array) -> Array:
        return np.rint(codes / self.step) * self.step

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        times = as_times(present)
        if times is None or times.dtype.kind != self.ticks.kind:
            raise self._refuse(present.iloc[0], "times")
        if (getattr(times, "tz", None) is None) != (self.zone is None):
            raise self._refuse(times[0], f"times {'with' if self.zone else 'without'} a time zone")
        unit = np.datetime_data(self.ticks)[0]
        if times.unit == unit:
            return self._encode_whole(times.asi8)
        coarse = times.as_unit(unit)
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
        if whole is None or whole.dtype != np.int64:
            raise ValueError(f"Column {self.name!r} got a time outside what {self.ticks} holds.")
        ticks = whole.view(self.ticks)
        finer = not (floor == filled).all()
        if finer:
            ticks = ticks + np.rint((filled - floor) * self._nanoseconds).astype("m8[ns]")
        ticks[missing] = "NaT"
        times = pd.array(ticks, copy=False)
        if self.zone is not None:
            times = times.tz_localize("UTC").tz_convert(self.zone)
        if self.dates and (finer or (filled % self.step).any()):
            return times
        if self.boxed:
            return times.date if self.dates else times
        if finer or times.dtype == self.dtype:
            return times
        return pd.array(times.date if self.dates else times, dtype=self.dtype)


def as_times(series: pd.Series) -> Any:
    """The values as a DatetimeIndex or TimedeltaIndex, or None if they are something else."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(series.dtype.categories.dtype)
    stored = storage(series.dtype)
    kind = TIME_KINDS.get(infer_dtype(series), "O") if stored.kind == "O" else stored.kind
    if kind not in "mM":
        return None
    if isinstance(series.dtype, pd.ArrowDtype):
        zone = getattr(series.dtype.pyarrow_dtype, "tz", None)
        ticks = series.array.__arrow_array__().to_numpy()
        return pd.Index(ticks).tz_localize("UTC").tz_convert(zone) if zone else pd.Index(ticks)
    with contextlib.suppress(ValueError):  # mixed time zones stay labels
        return pd.DatetimeIndex(series) if kind == "M" else pd.TimedeltaIndex(series)
    return None
