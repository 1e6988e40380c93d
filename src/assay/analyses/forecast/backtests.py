"""Back-tests by rolling origin, their scores, and the ranges that their errors give."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.forecast.history import Cases, History
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Scores
from assay.analyses.regress.fitting import RegressScoring
from assay.codec import storable

_MOST_CASES = 30_000
_RECENT_SEASONS, _LEAST_RECENT_TICKS = 2, 20
_PRIOR_ORIGINS = 3
"""A series' own errors count as much as all the series' once it has this many horizons of them."""


class Backtest(NamedTuple):
    """Forecasts whose answers are known."""

    cases: Cases
    truth: np.ndarray
    units: np.ndarray
    """What MASE divides each error by."""

    @staticmethod
    def joined(tests: "list[Backtest]") -> "Backtest":
        parts = zip(*((*test.cases, test.truth, test.units) for test in tests), strict=True)
        origins, steps, truth, units = map(np.concatenate, parts)
        return Backtest(Cases(origins, steps), truth, units)

    def take(self, chosen: np.ndarray) -> "Backtest":
        return Backtest(self.cases.take(chosen), self.truth[chosen], self.units[chosen])


def backtest(history: History, season: int, first_tick: int, end_tick: float = np.inf) -> Backtest:
    """Every step from every origin from `first_tick` on, or from a fixed sample where those are many."""
    can_start = history.observed & (history.ticks >= first_tick) & (history.ticks < end_tick)
    origins = np.setdiff1d(np.flatnonzero(can_start), history.last_places)
    if (history.ages[origins] >= season).any():  # A younger series has no unit yet.
        origins = origins[history.ages[origins] >= season]
    if len(origins) > (most := max(_MOST_CASES // history.timeline.horizon, 20)):
        origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
    cases = history.answered(history.cases(origins))
    units = history.usual_change(history.values, season)[cases.origins]
    return Backtest(cases, history.values[cases.targets], units)


class ForecastScoring(RegressScoring):
    fold_metrics = ("mase", "rmse", "mae")
    metrics: ClassVar = {"mase": False} | RegressScoring.metrics

    def weighed(self, test: Backtest, forecasts: np.ndarray, metric: str) -> tuple[Outcomes, str]:
        """Outcomes, and a regression's metric that gives this one on them."""
        if metric == "mase":
            return Outcomes(test.truth / test.units, forecasts / test.units), "mae"
        return Outcomes(test.truth, forecasts), metric

    def of_backtest(self, test: Backtest, forecasts: np.ndarray, metrics: list[str] | None = None) -> Scores:
        scores = {}
        for name in metrics or dict.fromkeys([self.metric, *self.fold_metrics]):
            outcomes, plain = self.weighed(test, forecasts, name)
            scores[name] = self.scores(outcomes, [plain])[plain] if len(forecasts) else np.nan
        return scores


@storable
@dataclass
class StepRanges:
    """A range's width is the product of the series' recent changes, its own factor, and the step's size."""

    season: int
    step_sizes: np.ndarray
    series_factors: dict[str, float]
    reach: float
    """The quantile of the errors over their widths."""
    least: float

    def widths(self, history: History, cases: Cases) -> np.ndarray:
        factors = np.array([self.series_factors.get(name, 1.0) for name in history.names])
        recent = _recent_change(history, self.season)[cases.origins]
        return recent * factors[history.series[cases.origins]] * self.step_sizes[cases.steps - 1]

    def around(self, forecasts: np.ndarray, history: History, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = forecasts + np.outer([-self.reach, self.reach], self.widths(history, cases))
        return np.maximum(lower, np.minimum(self.least, forecasts)), upper


def learn_step_ranges(
    history: History, season: int, cases: Cases, errors: np.ndarray, level: float
) -> StepRanges:
    """From the errors of back-tests. Overlapping ones share their luck, so the quantiles allow for fewer."""
    horizon, series = history.timeline.horizon, history.series[cases.origins]
    sizes = np.abs(errors) / _recent_change(history, season)[cases.origins]
    step_sizes = _step_sizes(cases.steps, sizes, horizon)
    sizes = sizes / step_sizes[cases.steps - 1]
    prior = _PRIOR_ORIGINS * horizon
    factors = (np.bincount(series, sizes) + prior * max(sizes.mean(), 1e-12)) / (np.bincount(series) + prior)
    scaled = sizes / factors[series]
    independent = len(np.unique(cases.targets)) / np.sqrt(horizon)
    reach = float(np.quantile(scaled, min(level * (1 + 1 / max(independent, 1)), (1 + level) / 2)))
    least = 0.0 if np.nanmin(history.values) >= 0 else -np.inf
    return StepRanges(
        season, step_sizes, dict(zip(history.names, factors.tolist(), strict=False)), reach, least
    )


def _step_sizes(steps: np.ndarray, sizes: np.ndarray, horizon: int) -> np.ndarray:
    """The mean error at each step: a rising power law, and the step's own mean if it has many cases."""
    counts = np.bincount(steps - 1, minlength=horizon)
    means = np.maximum(np.bincount(steps - 1, sizes, horizon) / counts.clip(1), 1e-12)
    logs, tested = np.log(np.arange(1, horizon + 1)), counts > 0
    power = 0.5
    if tested.sum() > 1:
        power = np.clip(
            np.polyfit(logs[tested], np.log(means[tested]), 1, w=np.sqrt(counts[tested]))[0], 0, 1
        )
    law = np.exp(power * logs)
    law *= (counts @ means) / (counts @ law)
    trust = counts / (counts + 200)
    return np.maximum.accumulate(trust * means + (1 - trust) * law)


def _recent_change(history: History, season: int) -> np.ndarray:
    """Half the recent and half the usual, so that ranges widen as a series grows or turns restless."""
    earlier = np.arange(len(history.values)) - season
    changes = np.where(history.ages >= season, np.abs(history.values - history.values[earlier]), np.nan)
    span, usual = (
        max(_RECENT_SEASONS * season, _LEAST_RECENT_TICKS),
        history.usual_change(history.values, season),
    )
    recent = history.by_series(lambda values: pd.Series(values).ewm(span=span).mean().to_numpy(), changes)
    return np.where(np.isnan(recent), usual, (recent + usual) / 2)
