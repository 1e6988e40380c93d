"""The features of a forecast, from the values up to its origin and the columns that are known in advance.

A regressor learns the change from the anchor, which is the latest value at the target's place in the season.
Features and changes are in units of the series' usual change, so that one model serves series of any level.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from assay.analyses.forecast.history import Cases, History
from assay.analyses.forecast.patterns import Pattern

_LIMIT = 8
"""In usual changes. One wild value must not steer a linear model."""
_FAST, _SLOW = 0.7, 0.96
"""How much of a deviation at the origin is left after each step. A linear model mixes the two."""
_MOST_NAMED_PHASES = 12
SEQUENCE_CHANNELS = 3


class Features:
    """`values` is the target at each place of the history, less any known effects."""

    def __init__(self, history: History, values: np.ndarray, pattern: Pattern, cases: Cases) -> None:
        self.history, self.pattern, self.cases = history, pattern, cases
        self.y = history.filled(values, pattern.season)
        self.seasons_ahead = -(-cases.steps // pattern.season)
        self.anchor_places = cases.targets - self.seasons_ahead * pattern.season
        self.starts = cases.origins - history.ages[cases.origins]
        self.anchor = self.past(self.y, self.anchor_places)
        self.values = values

    @cached_property
    def usual_change(self) -> np.ndarray:
        return self.history.usual_change(self.values, self.pattern.season)[self.cases.origins]

    @cached_property
    def unit(self) -> np.ndarray:
        """Errors grow about as a random walk's do."""
        return self.usual_change * np.sqrt(self.seasons_ahead)

    def past(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Every lag is read here, never after the origin. The first season stands in for earlier ones."""
        within = np.where(
            places < self.starts, self.starts + (places - self.starts) % self.pattern.season, places
        )
        return values[np.minimum(within, self.cases.origins)]

    def changes(self) -> np.ndarray:
        """What a regressor learns."""
        return self._in_units(self.values[self.cases.targets] - self.anchor)

    def table(self) -> pd.DataFrame:
        lags = self._seasonal_lags() | self._recent_deviations() | self._long_lags()
        columns = {name: self._in_units(values) for name, values in lags.items()}
        return pd.DataFrame(columns | self._other_columns() | self._context())

    def sequence(self) -> pd.DataFrame:
        """For a recurrent network. Each season, oldest first, at the target's place and at the origin's."""
        season, columns = self.pattern.season, {}
        for back in reversed(range(self.pattern.seasons_back)):
            for name, places in (("anchor", self.anchor_places), ("origin", self.cases.origins)):
                lag = self.past(self.y, places - back * season)
                columns[f"{name} - {back * season}"] = self._in_units(lag - self.anchor)
            columns[f"step ({back})"] = self.cases.steps / self.history.timeline.horizon
        return pd.DataFrame(columns)

    def _in_units(self, differences: np.ndarray) -> np.ndarray:
        limit = _LIMIT * np.sqrt(self.seasons_ahead)
        return np.clip(differences / self.unit, -limit, limit)

    def _trailing_mean(self, values: np.ndarray, width: int) -> np.ndarray:
        def mean(series: np.ndarray) -> np.ndarray:
            totals = np.cumsum(series)
            totals[width:] -= totals[:-width].copy()
            return totals / np.minimum(np.arange(1, len(series) + 1), width)

        return self.history.by_series(mean, values)

    @cached_property
    def _level(self) -> np.ndarray:
        return self._trailing_mean(self.y, self.pattern.season if self.pattern.season > 1 else 4)

    def _seasonal_lags(self) -> dict[str, np.ndarray]:
        season, count, origins = self.pattern.season, self.pattern.seasons_back, self.cases.origins
        lags = np.array([self.past(self.y, self.anchor_places - back * season) for back in range(count)])
        lags -= self.anchor
        columns = {f"anchor - {back * season}": lags[back] for back in range(1, count)}
        columns |= {
            f"origin - {lag}": self.past(self.y, origins - lag) - self.anchor
            for lag in range(self.pattern.window)
        }
        if count > 1:
            columns["drift of one season"] = -lags[1] * self.seasons_ahead
        if count > 2:
            columns["mean of seasons"] = lags[:7].mean(axis=0)
            columns["median of seasons"] = np.median(lags[:7], axis=0)
            columns["median drift"] = -np.median(np.diff(lags[:7], axis=0), axis=0) * self.seasons_ahead
            columns["mean drift"] = -lags[-1] / (count - 1) * self.seasons_ahead
        if season > 1:
            for shift in (-1, 1):
                columns[f"beside anchor {shift:+}"] = (
                    self.past(self.y, self.anchor_places + shift) - self.anchor
                )
            columns["origin, fading"] = (self.y[origins] - self.anchor) * _FAST**self.cases.steps
        columns["level"] = self._level[origins] - self.anchor
        return columns

    def _recent_deviations(self) -> dict[str, np.ndarray]:
        """How far the latest values lie from those of earlier seasons."""
        season, (origins, steps), columns = self.pattern.season, self.cases, {}
        fast, slow, backs = _FAST**steps, _SLOW**steps, range(1, min(self.pattern.seasons_back, 8))
        recent = {"origin": self.y, "level": self._level}
        if season >= 8:
            recent["last quarter season"] = self._trailing_mean(self.y, season // 4)
        for name, values in recent.items() if backs else ():
            gaps = [values[origins] - self.past(values, origins - back * season) for back in backs]
            for back in dict.fromkeys([1, min(2, len(backs)), len(backs)]):
                lasting = self.seasons_ahead if name == "level" else slow
                columns[f"{name} against {back * season} before"] = gaps[back - 1] * lasting
            columns[f"{name} against {season} before, fading"] = gaps[0] * fast
            if len(backs) > 1:
                columns[f"{name} against earlier seasons"] = np.mean(gaps, axis=0)
                columns[f"{name} against earlier seasons, fading"] = np.mean(gaps, axis=0) * fast
        return columns

    def _long_lags(self) -> dict[str, np.ndarray]:
        """What happened between the anchor and the target a week, or a year, before."""
        long, targets, origins = self.pattern.long_season, self.cases.targets, self.cases.origins
        if not long:
            return {}
        columns, values, changes = {}, [], []
        for lag in [lag for lag in (long, 2 * long, 3 * long) if lag <= (self.pattern.window or lag)]:
            values.append(self.past(self.y, targets - lag) - self.anchor)
            changes.append(self.past(self.y, targets - lag) - self.past(self.y, self.anchor_places - lag))
            centred = self.past(self._level, targets + self.pattern.season // 2 - lag)
            columns[f"target - {lag}"], columns[f"change {lag} before"] = values[-1], changes[-1]
            columns[f"change of level {lag} before"] = centred - self.past(self._level, origins - lag)
        columns["median of long seasons"] = np.median(values, axis=0)
        return columns | {"median change in long seasons": np.median(changes, axis=0)}

    def _other_columns(self) -> dict[str, np.ndarray]:
        history, origins, targets, columns = self.history, self.cases.origins, self.cases.targets, {}
        for each, values in history.inputs_of(self.pattern.known).items():
            columns[f"{each.name} at target"] = values[targets]
            columns[f"{each.name} at target, against anchor"] = values[targets] - self.past(
                values, self.anchor_places
            )
        for each, lead in self.pattern.leads.items():
            values, season = history.inputs[each], self.pattern.season
            unit = history.usual_change(values, season)[origins] * np.sqrt(self.seasons_ahead)
            led = (self.past(values, targets - lead) - self.past(values, self.anchor_places - lead)) / unit
            within = self.cases.steps <= lead
            columns[f"{each.name} at target - {lead}"] = np.where(within, led, 0)
            columns[f"{each.name} at origin, against anchor - {lead}"] = np.where(within, 0, led)
            latest = (values[origins] - self.past(values, origins - season)) / unit
            columns[f"{each.name} at origin, against {season} before"] = latest
        return columns

    def _context(self) -> dict[str, np.ndarray | pd.Categorical]:
        """Where the target lies, and what kind of series this is."""
        history, (origins, steps), season = self.history, self.cases, self.pattern.season
        ticks = history.ticks[self.cases.targets]
        columns: dict[str, np.ndarray | pd.Categorical] = {"step": steps.astype(np.float64)}
        if season > _MOST_NAMED_PHASES:
            columns["place in season"] = (ticks % season).astype(np.float64)
        elif season > 1 and self.pattern.seasons_back > 4:
            columns["place in season"] = pd.Categorical.from_codes(
                ticks % season, list(map(str, range(season)))
            )
        if (long := self.pattern.long_season) and history.timeline.clock.cycles:
            is_year = long == history.timeline.clock.cycles[-1]
            turns = 2 * np.pi * ticks / (long * 365.25 / 364 if is_year else long)
            columns |= {"long season, sine": np.sin(turns), "long season, cosine": np.cos(turns)}
        if self.pattern.many_series:
            moves = np.abs(self.y - self.y[np.arange(len(self.y)) - np.minimum(history.ages, season)])
            sizes = {
                "size of level": np.abs(self._level),
                "size of recent changes": self._trailing_mean(moves, max(season, 4)),
                "size of steps": history.usual_change(self.values, 1),
                "size of long changes": history.usual_change(self.values, long or 2 * season),
            }
            columns |= {
                name: np.log(size[origins] / self.usual_change + 0.01) for name, size in sizes.items()
            }
        return columns
