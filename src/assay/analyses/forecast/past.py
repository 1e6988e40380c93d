"""What a saved forecast remembers of its series, and how it answers for new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.fitted import Blend, Model
from assay.analyses.forecast.backtests import StepRanges
from assay.analyses.forecast.forecasters import forecast
from assay.analyses.forecast.history import Cases, History, Timeline
from assay.codec import storable
from assay.errors import InputError
from assay.language import counted, listed, say

_MOSTLY = 0.9
_BATCH_CASES = 200_000
_LONGEST_GAP = 2_000_000
"""In ticks. Each takes memory, so a mistyped year must not be filled up to."""


@dataclass
class Request:
    """New rows, laid over the remembered ones."""

    history: History
    steps: np.ndarray
    """For each row, the ticks since its series' last target before it. NaN if there is none."""
    places: np.ndarray
    lacks_target: np.ndarray
    shares_filled: dict[str, float]
    """For each other column, in how many of the rows to fill it has a value."""

    @property
    def answerable(self) -> np.ndarray:
        return self.steps <= self.history.timeline.horizon

    def cases(self, rows: np.ndarray) -> Cases:
        steps = self.steps[rows].astype(np.intp)
        return Cases(self.places[rows] - steps, steps)


@storable
@dataclass
class Past:
    timeline: Timeline
    frame: pd.DataFrame
    """The training table's keys, target and other columns, with its trailing rows."""
    known: tuple[str, ...] | None
    """None if nothing in training showed which columns are known in advance."""
    ranges: StepRanges

    @property
    def end(self) -> Any:
        """The latest time with a target."""
        return self.frame[self.timeline.time][self.frame[self.timeline.target].notna()].max()

    def next_rows(self) -> pd.DataFrame:
        """The keys of the steps after each series' last target."""
        timeline, history = self.timeline, self.timeline.history(self.frame)
        targets = history.cases(history.last_places).targets
        rows = {timeline.time: timeline.clock.times(history.ticks[targets])}
        if timeline.series:
            first_rows = np.unique(timeline.series_of(self.frame)[0], return_index=True)[1]
            names = self.frame[timeline.series].take(first_rows[history.series[targets]])
            rows = {timeline.series: names.to_numpy(), **rows}
        return pd.DataFrame(rows)

    def request(self, frame: pd.DataFrame) -> Request:
        timeline = self.timeline
        frame = frame if timeline.target in frame else frame.assign(**{timeline.target: np.nan})
        has_keys = frame[timeline.keys].notna().all(axis=1).to_numpy()
        joined = pd.concat([self.frame, frame[has_keys]], ignore_index=True)
        is_new = np.arange(len(joined)) >= len(self.frame)
        codes, ticks = timeline.series_of(joined)[0], timeline.clock.ticks(joined[timeline.time])
        joined[timeline.target] = self._targets(joined, codes, ticks, is_new)
        history = timeline.history(joined)
        own, codes, ticks = history.place_of_row[is_new], codes[is_new], ticks[is_new]
        last = pd.Series(history.ticks[history.last_places], history.series[history.last_places])
        beyond = ticks - last.reindex(codes).to_numpy(np.float64)
        within = (own >= 0) & (history.ages[own] > 0)
        places, steps = np.full(len(frame), -1), np.full(len(frame), np.nan)
        places[has_keys] = own
        steps[has_keys] = np.select(
            [within, beyond > 0], [own - history.latest_observed[own - 1], beyond], np.nan
        )
        lacks_target = frame[timeline.target].isna().to_numpy()
        to_fill = places[lacks_target & (steps <= timeline.horizon)]
        shares = {
            column: float(np.isin(to_fill, history.place_of_row[joined[column].notna()]).mean())
            for column in (timeline.other_columns if len(to_fill) else ())
        }
        return Request(history, steps, places, lacks_target, shares)

    def _targets(
        self, joined: pd.DataFrame, codes: np.ndarray, ticks: np.ndarray, is_new: np.ndarray
    ) -> pd.Series:
        """A new row replaces the remembered one of its time, even with an empty target.

        A series keeps its first value, from which the smoother's initial states count.
        """
        y = joined[self.timeline.target]
        starts = pd.Series(ticks).where(y.notna() & ~is_new).groupby(codes).transform("min")
        replaced = pd.DataFrame({"series": codes, "tick": ticks}).duplicated(keep="last")
        y = y.mask((ticks < starts) | (replaced & (ticks > starts)))
        if pd.Series(ticks)[y.notna()].groupby(codes[y.notna()]).agg(np.ptp).sum() > len(y) + _LONGEST_GAP:
            raise InputError(f"Some {self.timeline.time!r} lies far beyond all the others. Correct that row.")
        return y

    def problems(self, request: Request) -> dict[int, str]:
        """A row that has its target is history, and needs no answer."""
        timeline, problems = self.timeline, {}
        for row in np.flatnonzero(request.lacks_target & ~request.answerable).tolist():
            if np.isnan(request.steps[row]):
                problems[row] = say(
                    "It lacks {keys}, or no earlier row of its series has a value of {target!r}.",
                    keys=listed(timeline.keys),
                    target=timeline.target,
                )
            else:
                problems[row] = say(
                    "It is {steps} after the last known {target!r}, and layout.horizon is {horizon:,}.",
                    steps=counted(int(request.steps[row]), "step"),
                    target=timeline.target,
                    horizon=timeline.horizon,
                )
        return problems

    def also_known(self, request: Request) -> list[str]:
        """Columns that training could not take as known in advance, and that these rows show to be."""
        filled = [column for column, share in request.shares_filled.items() if share >= _MOSTLY]
        return filled if self.known is None else []

    def notes(self, request: Request) -> list[str]:
        """About columns that are given ahead, or not given, unlike in training."""
        notes = []
        if unexpected := self.also_known(request):
            notes.append(
                say(
                    "The future values of {columns} were used, by their linear effect in the past. The "
                    "back-tests lacked them. Name them in layout.known to train with them.",
                    columns=listed(unexpected),
                )
            )
        usually_filled = [
            column for column in self.known or () if self.frame[column].notna().mean() >= _MOSTLY
        ]
        if lacking := [column for column in usually_filled if request.shares_filled.get(column, 1) < 1]:
            notes.append(
                say(
                    "Some future values of {columns} are not given. A number is taken to stay as it was, "
                    "and a flag or a category to be in its ordinary state. Those forecasts are less sure "
                    "than their ranges say.",
                    columns=listed(lacking),
                )
            )
        return notes

    def predict(self, model: Model | Blend, frame: pd.DataFrame) -> pd.DataFrame:
        """Each row is forecast from the last target before it."""
        request, answers = self.request(frame), np.full((4, len(frame)), np.nan)
        for lacks_target, also_known in ((False, []), (True, self.also_known(request))):
            rows = np.flatnonzero(request.answerable & (request.lacks_target == lacks_target))
            for start in range(0, len(rows), _BATCH_CASES):
                batch = rows[start : start + _BATCH_CASES]
                cases = request.cases(batch)
                forecasts = forecast(model, request.history, cases, also_known)
                lower, upper = self.ranges.around(forecasts, request.history, cases)
                answers[:, batch] = cases.steps, forecasts, lower, upper
        columns = dict(zip(("step", "prediction", "lower", "upper"), answers, strict=True))
        return pd.DataFrame(columns).astype({"step": "Int64"})
