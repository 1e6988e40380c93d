"""A table's series, laid end to end with a place for every tick."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from assay.analyses.forecast.clock import Clock
from assay.codec import storable
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.study import Study

_MOST_LEVELS = 12


class Cases(NamedTuple):
    """Forecasts to make: from which place, and how many steps ahead."""

    origins: np.ndarray
    steps: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        return self.origins + self.steps

    def take(self, chosen: np.ndarray | slice) -> "Cases":
        return Cases(self.origins[chosen], self.steps[chosen])


@storable
class Input(NamedTuple):
    """A column beside the target, as one number: itself, or 1 where it has this level."""

    column: str
    level: str | None
    is_flag: bool
    """Whether an empty cell is 0. Otherwise it repeats the value before it."""

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        if self.column not in frame:
            return np.full(len(frame), np.nan)
        cells = frame[self.column]
        return (cells if self.level is None else cells.astype("str") == self.level).to_numpy(np.float64)


@storable
@dataclass(frozen=True)
class Timeline:
    """How a table becomes a `History`."""

    target: str
    time: str
    series: str | None
    horizon: int
    clock: Clock
    inputs: list[Input]

    @classmethod
    def of(cls, data: Dataset, study: Study) -> Self:
        time, inputs = str(study.split.time), []
        for column in Rows.all(data, study).features:
            cells = data.frame[column.name]
            if column.type == "number" and column.name != time:
                inputs.append(Input(column.name, None, column.whole and column.bounds == (0, 1)))
            elif column.type == "category" and cells.nunique() <= _MOST_LEVELS:
                # The commonest level, or else an empty cell, is the ordinary state.
                levels = cells.astype("str").value_counts(dropna=False).index[1:].dropna()
                inputs += [Input(column.name, level, True) for level in sorted(levels)]
        clock = Clock.of(data.frame[time].dropna())
        return cls(str(study.target), time, study.layout.series, study.layout.horizon or 1, clock, inputs)

    @property
    def keys(self) -> list[str]:
        return [self.series, self.time] if self.series else [self.time]

    @property
    def question(self) -> tuple[object, ...]:
        """Equal for forecasts that can be compared."""
        return self.target, self.keys, self.horizon, self.clock.unit, self.clock.step, self.clock.open_days

    @property
    def other_columns(self) -> list[str]:
        return list(dict.fromkeys(each.column for each in self.inputs))

    def series_of(self, frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
        """Each row's series, as a place among the names. They are text, in which 7 and 7.0 are one."""
        if self.series is None:
            return np.zeros(len(frame), np.intp), [""]
        codes, labels = pd.factorize(frame[self.series])
        texts = [str(label).removesuffix(".0") for label in labels]
        names, places = np.unique(np.array(texts, object), return_inverse=True)
        return places[codes], names.tolist()

    def history(self, frame: pd.DataFrame) -> "History":
        """Each series runs from its first known target to a horizon after its last. Later rows win."""
        codes, names = self.series_of(frame)
        ticks, y = self.clock.ticks(frame[self.time]), frame[self.target].to_numpy(np.float64)
        has_target = ~np.isnan(y)
        spans = pd.Series(ticks[has_target]).groupby(codes[has_target]).agg(["min", "max"])
        first, last = spans.reindex(range(len(names)), fill_value=0).to_numpy().T
        lengths = np.where(np.isin(range(len(names)), spans.index), last - first + 1 + self.horizon, 0)
        starts, elapsed = np.cumsum(lengths) - lengths, ticks - first[codes]
        places = np.where((elapsed >= 0) & (elapsed < lengths[codes]), starts[codes] + elapsed, -1)
        series = np.repeat(np.arange(len(names)), lengths)

        def placed(values: np.ndarray) -> pd.Series:
            spread, filled = np.full(len(series), np.nan), (places >= 0) & ~np.isnan(values)
            spread[places[filled]] = values[filled]
            return pd.Series(spread)

        inputs = {}
        for each in self.inputs:
            cells = placed(each.values(frame))
            inputs[each] = (cells.fillna(0) if each.is_flag else cells.groupby(series).ffill()).to_numpy()
        ages = np.arange(len(series)) - starts[series]
        values = placed(y).to_numpy()
        return History(self, names, series, ages, first[series] + ages, values, inputs, places)


@dataclass(frozen=True)
class History:
    """Every array but `place_of_row` has a value for each place."""

    timeline: Timeline
    names: list[str]
    series: np.ndarray
    """The number of its name."""
    ages: np.ndarray
    """The ticks since the series began."""
    ticks: np.ndarray
    values: np.ndarray
    """NaN where the target is not known."""
    inputs: dict[Input, np.ndarray]
    place_of_row: np.ndarray
    """-1 for a row before its series' first target, or beyond the horizon."""

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The places of each series."""
        starts = np.flatnonzero(self.ages == 0)
        ends = [*starts[1:], len(self.ages)]
        return {
            self.names[self.series[start]]: slice(start, end) for start, end in zip(starts, ends, strict=True)
        }

    @cached_property
    def latest_observed(self) -> np.ndarray:
        """The last place with a target, at or before each place."""
        return np.maximum.accumulate(np.where(self.observed, np.arange(len(self.values)), 0))

    @property
    def last_places(self) -> np.ndarray:
        """Of each series, the last that has a target."""
        return np.array([span.stop - 1 - self.timeline.horizon for span in self.spans.values()])

    def by_series(self, function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        return np.concatenate([function(values[span]) for span in self.spans.values()])

    def filled(self, values: np.ndarray, season: int) -> np.ndarray:
        """A gap takes the value of a season before it, or else the last one, and never a later one."""
        by_phase = pd.Series(values).groupby(self.series * season + self.ages % season).ffill()
        return by_phase.groupby(self.series).ffill().to_numpy()

    def usual_change(self, values: np.ndarray, season: int) -> np.ndarray:
        """The mean size of the change over a season, up to each place: the unit of errors in MASE.

        Before a season has passed, changes over one step stand in. A series that has not moved has its level.
        """
        earlier = np.arange(len(values)) - np.where(self.ages >= season, season, np.minimum(self.ages, 1))
        changes = np.abs(values - values[earlier])
        means = []
        for counted in (self.ages >= season, self.ages >= 1):
            counted = counted & ~np.isnan(changes)
            totals = self.by_series(np.cumsum, np.where(counted, changes, 0.0))
            means.append(totals / np.maximum(self.by_series(np.cumsum, counted), 1))
        choices = [*means, np.abs(values)]
        return np.select([choice > 0 for choice in choices], choices, 1.0)

    def cases(self, origins: np.ndarray, numbers: np.ndarray | None = None) -> Cases:
        """Every step from each of these origins, or those of them that have these numbers."""
        horizon = self.timeline.horizon
        numbers = np.arange(len(origins) * horizon) if numbers is None else numbers
        return Cases(origins[numbers // horizon], numbers % horizon + 1)

    def same_cases(self, other: "History", cases: Cases) -> Cases:
        """The cases of a history of earlier rows, by their places in this one."""
        starts = np.array([self.spans[name].start for name in other.names])
        return Cases(starts[other.series[cases.origins]] + other.ages[cases.origins], cases.steps)

    def answered(self, cases: Cases) -> Cases:
        return cases.take(self.observed[cases.targets])

    def inputs_of(self, columns: Sequence[str]) -> dict[Input, np.ndarray]:
        return {each: values for each, values in self.inputs.items() if each.column in columns}


def history_of(rows: Rows) -> History:
    """It holds no other row's target. Ticks are counted as in the whole table."""
    return Timeline.of(rows.data, rows.study).history(rows.data.frame.take(rows.positions))
