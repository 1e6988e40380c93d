"""Holt-Winters exponential smoothing, estimated by statsmodels and kept as plain numbers."""

import math
import threading
import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from assay.errors import InputError
from assay.models.base import Estimator

_TRENDS: dict[str, dict[str, Any]] = {
    "none": {},
    "damped": {"trend": "add", "damped_trend": True},
    "linear": {"trend": "add"},
    "drift": {"trend": "add"},
}
_LEAST_VALUES = 5
_MOST_ESTIMATED_SEASONS = 12
"""A longer season starts from a decomposition, since each of its values would be a parameter to search."""
_LEAST_WEIGHT = 0.02
_WARNING_FILTERS = threading.Lock()


@dataclass(eq=False, repr=False)
class ExponentialSmoothing(Estimator):
    """Forecast one series from its smoothed level, trend and season.

    Each kind of trend is fitted to the values and, where they are positive, to their logarithms. The forecast
    is the mean of these forms, weighted by exp(-AICc / 4): Akaike's weights, flattened.

    Parameters
    ----------
    season : int
        The values in a season, or 1 for none. A series of fewer than two seasons is given none.
    trends : tuple of {"none", "damped", "linear", "drift"}
        The trends to try. A drift is a linear trend whose slope never changes.
    max_values : int
        Parameters are estimated from this many of the latest values, or from five seasons if that is more.

    Attributes
    ----------
    forms_
        For each form: `weight`, `trend`, `log`, and statsmodels' `initial` states and `smoothing` parameters.

    Examples
    --------
    >>> y = np.arange(24.0) + np.tile([0, 5, -5, 0], 6)
    >>> ExponentialSmoothing(season=4).fit(y).forecast(y, np.array([23, 23]), np.array([1, 2])).round(1)
    array([24., 30.])
    """

    season: int = 1
    trends: tuple[str, ...] = tuple(_TRENDS)
    max_values: int = 1_000

    def fit(self, y: np.ndarray) -> Self:
        if not self.trends or not set(self.trends) <= set(_TRENDS):
            raise InputError(f"trends is {self.trends!r}. Give a list of some of {', '.join(_TRENDS)}.")
        self.start_ = max(0, len(y) - max(self.max_values, 5 * self.season))
        y = y[self.start_ :]
        self.season_ = self.season if len(y) >= 2 * self.season else 1
        self.least_, self.centre_, self.unit_ = float(y.min()), float(y.mean()), float(y.std())
        self.forms_: list[dict[str, Any]] = []
        if len(y) < _LEAST_VALUES or not self.unit_:
            return self
        logs = (False, True) if self.least_ > 0 else (False,)
        forms = [self._estimate(y, trend, log) for trend, log in product(self.trends, logs)]
        criteria = np.array([form.pop("aicc") for form in forms])
        weights = np.exp((criteria.min() - criteria) / 4)
        weights[weights < _LEAST_WEIGHT] = 0
        for form, weight in zip(forms, weights / weights.sum(), strict=True):
            self.forms_ += [form | {"weight": float(weight)}] if weight else []
        return self

    def forecast(self, y: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`y` begins as in `fit`, and may run on. Each forecast uses the values up to its origin.

        It is NaN where there is too little before the origin to smooth.
        """
        places, season = origins - self.start_, self.season_
        usable = places >= season - 1
        if not self.forms_ or not usable.any():
            return np.full(len(origins), np.nan)
        places, total = np.maximum(places, season - 1), np.zeros(len(origins))
        for form in self.forms_:
            values = self._transformed(y[self.start_ :], form["log"])
            initial = {"initialization_method": "known", **form["initial"]}
            states = self._smooth(values, form["trend"], initial, {"optimized": False, **form["smoothing"]})
            damping = form["smoothing"].get("damping_trend", 1.0)
            slopes = np.cumsum(damping ** np.arange(1, steps.max() + 1))[steps - 1]
            ahead = states.level[places] + slopes * states.trend[places]
            ahead += states.season[places - (-steps) % season]
            original = self.centre_ * np.exp(ahead) if form["log"] else self.centre_ + self.unit_ * ahead
            total += form["weight"] * original
        return np.where(usable, total, np.nan)

    def _transformed(self, y: np.ndarray, log: bool) -> np.ndarray:
        """Near 0, where the optimiser's tolerances suit. A later value may be 0, which has no logarithm."""
        if log:
            return np.log(np.maximum(y, self.least_ / 10) / self.centre_)
        return (y - self.centre_) / self.unit_

    def _estimate(self, y: np.ndarray, trend: str, log: bool) -> dict[str, Any]:
        count, season = len(y), self.season_
        method = "estimated" if season <= _MOST_ESTIMATED_SEASONS else "heuristic"
        fixed = {"smoothing_trend": 0.0} if trend == "drift" else {}
        fit = self._smooth(
            self._transformed(y, log), trend, {"initialization_method": method}, {"use_brute": False, **fixed}
        )
        initial, smoothing = {"initial_level": fit.params["initial_level"]}, ["smoothing_level"]
        if trend != "none":
            initial["initial_trend"] = fit.params["initial_trend"]
            smoothing += ["smoothing_trend", "damping_trend"] if trend == "damped" else ["smoothing_trend"]
        if season > 1:
            initial["initial_seasonal"] = np.array(fit.params["initial_seasons"])
            smoothing.append("smoothing_seasonal")
        # In the series' own units, so that the forms on logarithms compare with the others.
        log_unit = np.log(y).mean() if log else math.log(self.unit_)
        parameters = len(smoothing) - len(fixed) + season + (trend != "none")
        penalty = 2 * parameters * count / max(count - parameters - 1, 1)
        return {
            "trend": trend,
            "log": log,
            "initial": initial,
            "smoothing": {name: float(fit.params[name]) for name in smoothing},
            "aicc": count * (math.log(fit.sse / count + 1e-300) + 2 * log_unit) + penalty,
        }

    def _smooth(self, y: np.ndarray, trend: str, initial: dict[str, Any], options: dict[str, Any]) -> Any:
        from statsmodels.tools.sm_exceptions import ConvergenceWarning
        from statsmodels.tsa import holtwinters

        seasonal = {"seasonal": "add", "seasonal_periods": self.season_} if self.season_ > 1 else {}
        # A search that stops early still has its best parameters, and a perfect fit an error of 0.
        with _WARNING_FILTERS, warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            return holtwinters.ExponentialSmoothing(y, **_TRENDS[trend], **seasonal, **initial).fit(**options)
