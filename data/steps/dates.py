"""Turn dates into features: a trend, and the calendar's cycles."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, names_of_kinds, unused_name, with_columns
from assay.language import listed, say

_MONTHS = ["01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11", "12"]
_WEEKDAYS = ["1 Mon", "2 Tue", "3 Wed", "4 Thu", "5 Fri", "6 Sat", "7 Sun"]


def _cycle(places: pd.Series, names: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(places.fillna(-1).to_numpy(np.int8), names)


_PARTS: dict[str, Callable[[pd.Series], object]] = {
    "days": lambda dates: (dates.to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D"),
    "month": lambda dates: _cycle(dates.dt.month - 1, _MONTHS),
    "weekday": lambda dates: _cycle(dates.dt.day_of_week, _WEEKDAYS),
    "hour": lambda dates: (dates.dt.hour + dates.dt.minute / 60).to_numpy(np.float64),
}
# A cycle is a feature once the training rows span it twice; before that it only repeats the trend.
_LEAST_DAYS = {"days": 0, "month": 700, "weekday": 14, "hour": 2}


class ExpandDates(Step):
    """A date becomes the days since 1970 and, where they vary and repeat, its month, weekday and hour.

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
            for part, extract in _PARTS.items():
                if part == "days" or (span >= _LEAST_DAYS[part] and pd.Series(extract(dates)).nunique() > 1):
                    self.parts_.append((unused_name(f"{name} ({part})", names), name, part))
        return derived(rows, self.apply(rows.X), [(child, parent) for child, parent, _ in self.parts_])

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.parts_:
            return X
        parts = {child: _PARTS[part](X[parent]) for child, parent, part in self.parts_}
        return with_columns(X, parts).drop(columns=[parent for _, parent, _ in self.parts_])

    def describe(self) -> list[Block]:
        if not self.parts_:
            return []
        names = listed((child for child, _, _ in self.parts_), 12)
        return [Text(say("Dates became {names}. Days are counted from 1 January 1970.", names=names))]
