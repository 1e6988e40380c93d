"""Number a series' times 0, 1, 2 and so on, and give the time of any such tick."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from assay.codec import storable

_DAY = 86_400
_EPOCH = np.datetime64("1970-01-01")
_WEEKS_TO_JUDGE = 4
"""A weekday that is absent for this long is taken to be closed, and not missing."""


@storable
@dataclass(frozen=True)
class Clock:
    """Times that are `step` units apart."""

    unit: Literal["number", "yyyymm", "second", "day", "month"]
    step: float
    start: float
    """The time of tick 0, in units since 1970."""
    offset: int = 0
    """The seconds from the start of a day or a month to its time. A short month gives its last day."""
    open_days: str = "1111111"
    """From Monday to Sunday, the days that count."""

    @classmethod
    def of(cls, times: pd.Series) -> Self:
        if times.dtype.kind != "M":
            numbers = np.unique(times.to_numpy(np.float64))
            if _spell_months(numbers):
                return cls("yyyymm", _usual_gap(_month_count(numbers)), float(_month_count(numbers)[0]))
            return cls("number", _usual_gap(numbers), float(numbers[0]))
        moments = np.unique(times.to_numpy("datetime64[s]"))
        seconds, dates = moments.astype(np.int64), pd.DatetimeIndex(moments)
        gap = _usual_gap(seconds)
        if gap > 28.5 * _DAY and (dates.day.nunique() <= 4 or (np.diff(seconds) % gap).any()):
            months = moments.astype("datetime64[M]")
            offset = np.quantile((moments - months).astype(np.int64), 0.5, method="lower")
            offset = 30 * _DAY + offset % _DAY if dates.is_month_end.all() else offset
            numbers = np.unique(months).astype(np.int64)
            return cls("month", _usual_gap(numbers), float(numbers[0]), int(offset))
        weekdays = set(dates.day_of_week)
        if gap == _DAY and len(weekdays) < 7 and np.ptp(seconds) >= 7 * _WEEKS_TO_JUDGE * _DAY:
            open_days = "".join("1" if day in weekdays else "0" for day in range(7))
            return cls("day", 1.0, 0.0, int(np.median(seconds % _DAY)), open_days)
        return cls("second", gap, float(seconds[0]))

    def ticks(self, times: pd.Series) -> np.ndarray:
        """The nearest, since a logger's times are seldom exact."""
        if self.unit == "number":
            units = times.to_numpy(np.float64)
        elif self.unit == "yyyymm":
            units = _month_count(times.to_numpy(np.float64))
        elif self.unit == "day":
            units = np.busday_count(_EPOCH, times.to_numpy().astype("datetime64[D]"), self.open_days)
        else:
            units = times.to_numpy().astype("datetime64[M]" if self.unit == "month" else "datetime64[s]")
        return np.rint((units.astype(np.float64) - self.start) / self.step).astype(np.int64)

    def times(self, ticks: np.ndarray) -> np.ndarray:
        units = self.start + self.step * ticks
        if self.unit == "number":
            return units.astype(np.int64) if self.start % 1 == self.step % 1 == 0 else units.round(9)
        whole, offset = np.rint(units).astype(np.int64), np.timedelta64(self.offset, "s")
        if self.unit == "yyyymm":
            return whole // 12 * 100 + whole % 12 + 1
        if self.unit == "day":
            return np.busday_offset(_EPOCH, whole, "forward", self.open_days) + offset
        if self.unit == "second":
            return whole.astype("datetime64[s]")
        months = whole.astype("datetime64[M]")
        last_days = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
        return np.minimum(months + offset, last_days + np.timedelta64(self.offset % _DAY, "s"))

    @property
    def cycles(self) -> list[int]:
        """The ticks in a day, a week and a year, where those are at least two. Numbers have no calendar."""
        if self.unit == "day":
            return [self.open_days.count("1"), 52 * self.open_days.count("1")]
        spans = {"number": [], "month": [12], "yyyymm": [12], "second": [_DAY, 7 * _DAY, 364 * _DAY]}[
            self.unit
        ]
        return [round(span / self.step) for span in spans if span >= 2 * self.step]


def _spell_months(numbers: np.ndarray) -> bool:
    """Such as 202412 and 202501."""
    return bool(((numbers > 1900_00) & (numbers < 2200_00) & np.isin(numbers % 100, range(1, 13))).all())


def _month_count(numbers: np.ndarray) -> np.ndarray:
    return numbers // 100 * 12 + numbers % 100 - 1


def _usual_gap(ordered: np.ndarray) -> float:
    """The lower median, which is a gap that occurs."""
    return float(f"{np.quantile(np.diff(ordered), 0.5, method='lower'):.12g}") if len(ordered) > 1 else 1.0
