"""What a saved forecast remembers of its series, and how it answers for new rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from assay.analyses.fitted import Blend, Model
from assay.analyses.forecast.backtests import StepRanges
from assay.analyses.forecast.forecasters import forecast
from assay.analyses.forecast.history import Cases, History, Timeline
from assay.codec import storable
from assay.language import counted, listed, say

_MOSTLY = 0.9
_BATCH_CASES = 200_000


@storable
@dataclass
class Past:
    timeline: Timeline
    frame: pd.DataFrame
    """The training table's keys, target and inputs, with its trailing rows."""
    known: tuple[str, ...] | None
    """None if nothing in training showed which columns are known in advance."""
    ranges: StepRanges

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

    def place(self, frame: pd.DataFrame) -> "Request":
        """Lay new rows over the remembered ones. Each is forecast from the last target before it."""
        timeline = self.timeline
        has_keys = frame[timeline.keys].notna().all(axis=1).to_numpy()
        joined = pd.concat([self.frame, frame[has_keys]], ignore_index=True)
        codes, ticks = timeline.series_of(joined)[0], timeline.clock.ticks(joined[timeline.time])
        # A series keeps its start, from which the smoother's initial states count.
        remembered = np.flatnonzero(self.frame[timeline.target].notna())
        starts = pd.Series(ticks[remembered]).groupby(codes[remembered]).min()
        too_early = ticks < starts.reindex(codes).to_numpy()
        joined[timeline.target] = joined[timeline.target].mask(too_early)
        history, own = timeline.history(joined), slice(len(self.frame), None)
        places = np.full(len(frame), -1)
        places[has_keys] = history.place_of_row[own]
        last_ticks = pd.Series(history.ticks[history.last_places], history.series[history.last_places])
        ahead = np.full(len(frame), np.nan)
        ahead[has_keys] = ticks[own] - last_ticks.reindex(codes[own]).to_numpy()
        origins = history.latest_observed[places - 1]
        ahead = np.where(
            (places > 0) & (history.ages[places] > 0), places - origins, np.where(ahead > 0, ahead, ahead * 0)
        )
        rows = np.flatnonzero((ahead > 0) & (ahead <= timeline.horizon))
        lacks_target = (
            frame[timeline.target].isna().to_numpy()
            if timeline.target in frame
            else np.ones(len(frame), bool)
        )
        problems = {
            row: self._problem(bool(has_keys[row]), ahead[row])
            for row in np.setdiff1d(np.flatnonzero(lacks_target), rows).tolist()
        }
        future = rows[lacks_target[rows]]
        given = {
            column: self._share_filled(joined, column, history, places[future])
            for column in dict.fromkeys(each.column for each in timeline.inputs)
        }
        return Request(
            history,
            rows,
            Cases(origins[rows], places[rows] - origins[rows]),
            lacks_target[rows],
            problems,
            given,
        )

    def _share_filled(self, joined: pd.DataFrame, column: str, history: History, places: np.ndarray) -> float:
        filled = history.place_of_row[joined[column].notna().to_numpy()]
        return float(np.isin(places, filled).mean()) if len(places) else np.nan

    def _problem(self, has_keys: bool, ahead: float) -> str:
        if not has_keys:
            return say("A forecast needs the row's {columns}.", columns=listed(self.timeline.keys))
        if not ahead > 0:
            return say("No earlier row of its series has a value of {target!r}.", target=self.timeline.target)
        return say(
            "It is {steps} after the last known {target!r}, and layout.horizon is {horizon:,}.",
            steps=counted(int(ahead), "step"),
            target=self.timeline.target,
            horizon=self.timeline.horizon,
        )

    def also_known(self, request: "Request") -> list[str]:
        if self.known is not None:
            return []
        return [column for column, share in request.shares_filled.items() if share >= _MOSTLY]

    def notes(self, request: "Request") -> list[str]:
        """About columns that were given ahead, or not given, unlike in training."""
        notes = []
        if unexpected := self.also_known(request):
            notes.append(
                say(
                    "The future values of {columns} were used, by their linear effect in the past. The back-tests "
                    "lacked them. Name them in layout.known to train with them.",
                    columns=listed(unexpected),
                )
            )
        lacking = [
            column
            for column in self.known or ()
            if request.shares_filled.get(column, 1) < 1 and self.frame[column].notna().mean() >= _MOSTLY
        ]
        if lacking:
            notes.append(
                say(
                    "Some future values of {columns} are not given. A number is taken to stay as it was, and a "
                    "flag or a category to be in its ordinary state. Those forecasts are less sure than their "
                    "ranges say.",
                    columns=listed(lacking),
                )
            )
        return notes

    def predict(self, model: Model | Blend, frame: pd.DataFrame) -> pd.DataFrame:
        request = self.place(frame)
        answers = np.full((4, len(frame)), np.nan)
        for is_future, also_known in ((False, []), (True, self.also_known(request))):
            chosen = np.flatnonzero(request.is_future == is_future)
            for start in range(0, len(chosen), _BATCH_CASES):
                batch = chosen[start : start + _BATCH_CASES]
                cases = request.cases.take(batch)
                forecasts = forecast(model, request.history, cases, also_known)
                lower, upper = self.ranges.around(forecasts, request.history, cases)
                answers[:, request.rows[batch]] = cases.steps, forecasts, lower, upper
        columns = dict(zip(("step", "prediction", "lower", "upper"), answers, strict=True))
        return pd.DataFrame(columns).astype({"step": "Int64"})


@dataclass
class Request:
    history: History
    rows: np.ndarray
    """Those that can be forecast. `cases` and `is_future` are of these."""
    cases: Cases
    is_future: np.ndarray
    problems: dict[int, str]
    shares_filled: dict[str, float]
    """For each other column, in how many of the rows without a target it has a value."""
