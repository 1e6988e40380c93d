"""A regression under `layout.horizon`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses import exploring
from assay.analyses.forecast.backtests import ForecastScoring
from assay.analyses.forecast.fitting import ForecastFitting
from assay.analyses.forecast.history import History, Timeline, history_of
from assay.analyses.forecast.patterns import find_pattern
from assay.analyses.forecast.verdict import ForecastJudging
from assay.analyses.records import SavedModel
from assay.analyses.regress.analysis import RegressAnalysis
from assay.blocks import Block, Finding, Text
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.reading.new_rows import as_written, joined_batches
from assay.data.reading.values.dates import VARIOUS
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import Folds, Split
from assay.errors import InputError, unknown
from assay.language import counted, listed, paragraph, say

_LEAST_TICKS = 12
_MOST_TICKS_TO_A_ROW = 10
_MOST_HELD_OUT = 0.35
"""A hold-out grows to the length of the horizon, up to this share of the times."""


class ForecastAnalysis(RegressAnalysis):
    scoring_class = ForecastScoring
    fitting_class = ForecastFitting
    judging_class = ForecastJudging

    def read(self, source: str | pd.DataFrame) -> Dataset:
        layout = self.study.layout
        if self.study.split.group:
            raise InputError(
                "A forecast is split by time. Name the series with layout.series, not split.group."
            )
        data = self.read_rows(source)
        for name in filter(None, (layout.series, *(layout.known or ()))):
            if name not in data.frame:
                raise unknown("column under `layout`", name, data.frame.columns)
        if self.target_column(data.columns).type != "number":
            raise InputError(
                f"A forecast needs numbers, and {self.target!r} holds words. Correct it, or its type."
            )
        return data

    def infer_settings(self, data: Dataset) -> tuple[dict[str, Any], list[Finding]]:
        time = self.study.split.time or self._time_column(data)
        study = self.study.model_copy(update={"split": self.study.split.model_copy(update={"time": time})})
        for name in filter(None, (time, study.layout.series)):
            if data.frame[name].hasnans:
                row = int(data.frame[name].isna().argmax()) + 1
                raise InputError(
                    f"A forecast needs {name!r} in every row, and row {row:,} lacks it. Fill it in."
                )
        if data.frame[self.target].count() < _LEAST_TICKS:
            raise InputError(
                f"A forecast needs at least {_LEAST_TICKS} rows with a value of {self.target!r}."
            )
        timeline = Timeline.of(data, study)
        if unusable := [name for name in study.layout.known or () if name not in timeline.other_columns]:
            raise InputError(
                f"layout.known takes features that hold numbers or a few categories, and {unusable[0]!r} is "
                "none. Remove it, or correct its type or role."
            )
        _refuse_irregular(timeline, data.frame)
        inferred: dict[str, Any] = {"kind": "regress", "split.time": time}
        if (known := _filled_in_advance(timeline, data.frame)) is not None:
            inferred["layout.known"] = known
        return inferred, _missing_times(timeline.history(data.frame))

    def _time_column(self, data: Dataset) -> str:
        """The first column of dates, or else of evenly spaced numbers, that tells a series' rows apart."""
        series, frame = self.study.layout.series, data.frame
        others = [
            each
            for each in data.columns
            if each.name not in (self.target, series) and each.role != "constant"
        ]
        dates = [column.name for column in others if column.type == "date"]
        numbers = [
            column.name for column in others if column.type == "number" and _evenly_spaced(frame[column.name])
        ]
        for name in dates or numbers:
            if not frame.duplicated([series, name] if series else [name]).any():
                return name
        if dates or len(numbers) == 1:
            return (dates or numbers)[0]  # The check for repeated times then says what is wrong.
        raise InputError(
            "A forecast needs a column of dates, or of numbers that count the steps, and none was found. "
            "Add one, or name it with split.time."
        )

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        """The folds share the later half of the training rows, so that even the first has a past to learn."""
        timeline, share = Timeline.of(data, self.study), self.study.split.holdout
        labelled = np.flatnonzero(data.frame[self.target].notna())
        ticks = timeline.clock.ticks(data.frame[timeline.time])[labelled]
        times, horizon = np.unique(ticks), timeline.horizon
        if len(times) < (least := max(_LEAST_TICKS, 2 * horizon)):
            raise InputError(
                f"Testing a forecast of {horizon:,} steps takes at least {least:,} times, "
                f"and the table has {len(times):,}. Add earlier rows, or shorten layout.horizon."
            )
        end = times[-1]
        if share:
            whole_horizon = times[-1 - min(horizon, int(_MOST_HELD_OUT * len(times)))]
            end = max(
                min(np.quantile(ticks, 1 - share, method="lower"), whole_horizon), times[len(times) // 2]
            )
        training = ticks[ticks <= end]
        count = self.study.fold_count(len(training))
        shares = 0.5 + 0.5 * np.arange(count) / count
        starts = np.unique(
            np.quantile(training, shares, method="lower").clip(times[3], times[times < end][-1])
        )
        folds = Folds((starts.searchsorted(training) - 1).astype(np.int8), in_time_order=True)
        return Split(labelled[ticks <= end], labelled[ticks > end], folds), []

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        return exploring.figures(rows, rng, True)

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        layout = self.study.layout
        pattern = find_pattern(history_of(rows), layout.known or (), layout.window)
        seasons = [str(season) for season in (pattern.season, pattern.long_season) if season > 1]
        sentences = [
            say("The training rows show seasons of {steps} steps.", steps=say(", ").join(seasons))
            if seasons
            else say("The training rows show no season."),
            say("Every fit chooses its seasons and lags again, from its own training rows."),
        ]
        return Recipe({form: self.steps(form) for form in self.forms}, {}), [Text(paragraph(*sentences))]

    def log_target_forms(self, recipe: Recipe, rows: Rows) -> tuple[list[Form], list[Block]]:
        return [], []

    def next_rows(self, saved: SavedModel) -> pd.DataFrame:
        assert saved.past is not None
        keys = [column for column in saved.columns if column.name in saved.past.timeline.keys]
        rows = as_written(Dataset(saved.past.next_rows(), keys, []))
        for column in keys:
            if column.type == "date" and column.zone not in (None, "", VARIOUS):
                rows[column.name] = rows[column.name].dt.tz_convert(column.zone)
        return rows

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        assert saved.past is not None
        keys, names = saved.past.timeline.keys, saved.past.frame.columns.tolist()
        optional = [name for name in names if name not in keys]
        data = joined_batches(self.read_columns(saved, source, names, optional))
        # Times and levels move on, so the range that training had says nothing of a new row.
        moving = (saved.past.timeline.time, saved.past.timeline.target)
        columns = [replace(each, bounds=None) if each.name in moving else each for each in data.columns]
        request = saved.past.request(data.frame)
        notes, problems = saved.past.notes(request), saved.past.problems(request) | data.problems
        return iter(
            [
                replace(
                    data,
                    columns=columns,
                    notes=[*data.notes, *notes],
                    doubts=[*data.doubts, *notes],
                    problems=problems,
                )
            ]
        )

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        assert saved.past is not None
        return saved.past.predict(saved.model, frame)


def _evenly_spaced(numbers: pd.Series) -> bool:
    gaps = np.diff(np.unique(numbers.dropna()))
    return len(gaps) + 1 >= _LEAST_TICKS and np.isclose(gaps, np.median(gaps), rtol=0.05).mean() >= 0.8


def _refuse_irregular(timeline: Timeline, frame: pd.DataFrame) -> None:
    codes, ticks, time = (
        timeline.series_of(frame)[0],
        timeline.clock.ticks(frame[timeline.time]),
        timeline.time,
    )
    if (repeated := pd.DataFrame({"series": codes, "tick": ticks}).duplicated()).any():
        remedy = (
            "Add up those rows."
            if timeline.series
            else "Name the series with layout.series, or add up those rows."
        )
        raise InputError(
            f"A forecast needs one row for each step of a series, and {time!r} has more at "
            f"{frame[time].iloc[int(repeated.argmax())]}. {remedy}"
        )
    spans = pd.Series(ticks).groupby(codes).agg(np.ptp) + 1
    if spans.sum() > _MOST_TICKS_TO_A_ROW * len(frame):
        raise InputError(
            f"A forecast needs evenly spaced times, and most steps of {time!r} from {frame[time].min()} to "
            f"{frame[time].max()} have no row. Correct any stray time, or add the rows up by day or month."
        )


def _filled_in_advance(timeline: Timeline, frame: pd.DataFrame) -> list[str] | None:
    """The columns that the rows after the last target have, as often as other rows. None if those are few."""
    codes, ticks = timeline.series_of(frame)[0], timeline.clock.ticks(frame[timeline.time])
    last = pd.Series(ticks).where(frame[timeline.target].notna().to_numpy()).groupby(codes).transform("max")
    trailing = (ticks > last).to_numpy()
    # A row or two may only be waiting for their target to be entered.
    if not trailing.any() or (ticks - last).max() < timeline.horizon / 2:
        return None
    filled = frame[timeline.other_columns].notna()
    ahead, before = filled[trailing].mean(), filled[~trailing].mean()
    return [name for name in filled if ahead[name] > 0.6 * before[name] or before[name] < 0.3]


def _missing_times(history: History) -> list[Finding]:
    gaps = np.setdiff1d(np.flatnonzero(~history.observed), history.cases(history.last_places).targets)
    if not len(gaps):
        return []
    times = pd.Series(history.timeline.clock.times(history.ticks[gaps])).astype(str)
    names = [
        f"{history.names[history.series[gap]]} {time}".strip() for gap, time in zip(gaps, times, strict=True)
    ]
    message = say(
        "{target!r} is missing at {times}: {names}. As a lag, each is filled with the value of a season "
        "before, or else the last one. None is learned from or scored.",
        target=history.timeline.target,
        times=counted(len(gaps), "time"),
        names=listed(names),
    )
    return [Finding("missing_times", message, say("If a missing row means 0, add it."), "note")]
