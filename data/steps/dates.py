"""Turn dates into features: a trend, and the calendar's cycles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, names_of_kinds, unused_name, with_columns
from assay.language import listed, say

_MONTHS = pd.CategoricalDtype(["01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11", "12"])
_WEEKDAYS = pd.CategoricalDtype(["1 Mon", "2 Tue", "3 Wed", "4 Thu", "5 Fri", "6 Sat", "7 Sun"])


def _cycle(places: np.ndarray, levels: pd.CategoricalDtype) -> pd.Categorical:
    codes = np.nan_to_num(places % len(levels.categories), nan=-1).astype(np.int8)
    return pd.Categorical.from_codes(codes, dtype=levels, validate=False)


def _since_1970(dates: np.ndarray, unit: Any) -> np.ndarray:
    """Whole units, and NaN for a missing date."""
    return (dates.astype(f"datetime64[{unit}]") - np.datetime64(0, unit)) / np.timedelta64(1, unit)


def _year_angle(dates: np.ndarray) -> np.ndarray:
    return 2 * np.pi * _since_1970(dates, "D") / 365.2425


_PARTS: dict[str, Callable[[np.ndarray], object]] = {
    "days": lambda dates: _since_1970(dates, "s") / 86_400,
    "month": lambda dates: _cycle(_since_1970(dates, "M"), _MONTHS),
    "weekday": lambda dates: _cycle(_since_1970(dates, "D") + 3, _WEEKDAYS),  # 1970 began on a Thursday.
    "hour": lambda dates: _since_1970(dates, "h") % 24 + _since_1970(dates, "m") % 60 / 60,
    "year sine": lambda dates: np.sin(_year_angle(dates)),
    "year cosine": lambda dates: np.cos(_year_angle(dates)),
}
# A cycle is a feature once the training rows span it twice; before that it only repeats the trend.
_LEAST_DAYS = {"days": 0, "month": 700, "weekday": 14, "hour": 2}
# Later rows may lie in a month that training saw once. A smooth wave can be told from the trend sooner.
_LEAST_DAYS_IN_TIME_ORDER = _LEAST_DAYS | {"year sine": 400, "year cosine": 400}


class ExpandDates(Step):
    """A date becomes the days since 1970 and, where they vary and repeat, its month, weekday and hour.

    Under a time split it also becomes the sine and cosine of the time of year.

    Attributes
    ----------
    parts_
        For each new column: its name, the date column, and the part of the date.
    """

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        names = set(rows.X.columns.tolist())
        self.parts_: list[tuple[str, str, str]] = []
        for name in names_of_kinds(rows.X, "M"):
            dates = rows.X[name]
            span = (dates.max() - dates.min()).days if dates.notna().any() else 0
            for part, least in (_LEAST_DAYS if rows.times is None else _LEAST_DAYS_IN_TIME_ORDER).items():
                if part == "days" or (
                    span >= least and pd.Series(_PARTS[part](dates.to_numpy())).nunique() > 1
                ):
                    self.parts_.append((unused_name(f"{name} ({part})", names), name, part))
        return derived(rows, self.apply(rows.X), {child: parent for child, parent, _ in self.parts_})

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.parts_:
            return X
        parts = {child: _PARTS[part](X[parent].to_numpy()) for child, parent, part in self.parts_}
        return with_columns(X, parts).drop(columns=[parent for _, parent, _ in self.parts_])

    def describe(self) -> list[Block]:
        if not self.parts_:
            return []
        names = listed((child for child, _, _ in self.parts_), 12)
        return [Text(say("Dates became {names}. Days are counted from 1 January 1970.", names=names))]
