"""Dates and durations. As numbers they are days, counted for dates from the start of 1970."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from mitables.kernels.jit import Array

DATE_TYPE = np.dtype("datetime64[D]")
MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Clock:
    """What a column's days stand for."""

    kind: Literal["date", "timestamp", "duration"]
    zone: tzinfo | None = None

    def column(self, days: Array) -> Any:
        """These days as a column of this kind, to the microsecond."""
        missing = np.isnan(days)
        whole, part = np.divmod(np.where(missing, 0, days), 1)
        ticks = whole.astype(np.int64) * MICROSECONDS_A_DAY
        ticks += np.rint(part * MICROSECONDS_A_DAY).astype(np.int64)
        ticks[missing] = np.iinfo(np.int64).min  # NaT
        if self.kind == "duration":
            return pd.TimedeltaIndex(ticks.view("timedelta64[us]")).array
        instants = ticks.view("datetime64[us]")
        if self.kind == "date":
            return instants.astype(DATE_TYPE).astype(object)
        return pd.DatetimeIndex(instants).tz_localize("UTC").tz_convert(self.zone).array

    def labels(self, days: Sequence[float]) -> list[str]:
        """As one would type them: without the time of day, if none has any."""
        times = pd.Index(self.column(np.array(days, float)))
        if self.kind == "timestamp":
            times = times.tz_localize(None)
        return times.astype(str).tolist()

    def days_of(self, point: object) -> float:
        """A date or duration, or its text. A date with no time zone is in the column's."""
        if self.kind == "duration":
            return _days(pd.TimedeltaIndex([pd.Timedelta(point)])).item()
        instant = pd.Timestamp(point)
        if instant.tz is None and self.zone is not None:
            instant = instant.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return _days(pd.DatetimeIndex([instant])).item()

    def cut_between(self, low: float, high: float) -> float:
        """The roundest time near the middle, with low <= cut < high."""
        middle = self.column(np.array([low / 2 + high / 2]))[0]
        if self.kind == "date":
            return self.days_of(middle)
        wall = middle.tz_localize(None) if self.kind == "timestamp" else middle
        for step in ("D", "h", "min", "s", "ms", "us"):
            for rounded in (wall.floor(step), wall.ceil(step)):
                if low <= (cut := self.days_of(rounded)) < high:
                    return cut
        return low


class Times(NamedTuple):
    """A column of dates or durations, whatever its storage was."""

    values: pd.DatetimeIndex | pd.TimedeltaIndex
    clock: Clock

    def days(self) -> Array:
        return _days(self.values)

    def distinct(self) -> tuple[Array, "Times"]:
        """A code for each row, -1 if it is missing, and the times that they stand for, in order."""
        codes, distinct = pd.factorize(self.values, sort=True)
        return codes, Times(distinct, self.clock)

    def labels(self) -> list[Hashable]:
        return (self.values.date if self.clock.kind == "date" else self.values).tolist()


def is_time(value: object) -> bool:
    return isinstance(value, date | timedelta | np.datetime64 | np.timedelta64)


def as_times(values: Any) -> Times | None:
    """A numpy or pandas array as times, or None if it holds something else."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _of_objects(np.asarray(values))
    if dtype.kind == "m":
        return Times(pd.TimedeltaIndex(values), Clock("duration"))
    if dtype.kind != "M":
        return None
    instants = pd.DatetimeIndex(values)
    return Times(instants, Clock("date") if dtype == DATE_TYPE else Clock("timestamp", instants.tz))


def _of_objects(values: Array) -> Times | None:
    kind = pd.api.types.infer_dtype(values)
    if kind in ("timedelta", "timedelta64"):
        return as_times(pd.to_timedelta(values))
    if kind not in ("date", "datetime", "datetime64"):
        return None
    codes, distinct = pd.factorize(values)
    if not any(isinstance(value, datetime | np.datetime64) for value in distinct):
        return as_times(np.array([*distinct, None], DATE_TYPE)[codes])
    zones = {getattr(value, "tzinfo", None) for value in distinct}
    return as_times(pd.to_datetime(values, utc=len(zones) > 1))


def _days(times: pd.DatetimeIndex | pd.TimedeltaIndex) -> Array:
    """Whole days are split off first, so that a time gives the same float in any unit."""
    ticks_a_day = np.timedelta64(1, "D") // np.timedelta64(1, times.unit)
    whole, part = np.divmod(times.to_numpy(times.dtype.base).view(np.int64), ticks_a_day)
    return np.where(times.isna(), np.nan, whole + part / ticks_a_day)
