"""How a regression scores its candidates, and on which scale they learn the target."""

from typing import ClassVar

import numpy as np

from assay.analyses.adjustments import PositiveTarget, Smearing, Trend
from assay.analyses.fitted import Blend, Model
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Candidate, Trained
from assay.analyses.registry import BASELINE, SMOOTHING, Settings
from assay.analyses.regress.trend import find_trend
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.analyses.supervised.series import lag_name
from assay.blocks import Text
from assay.data.prepared import TrainingRows
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.errors import InputError
from assay.language import say
from assay.models.baseline import RecentValue, RepeatedLag

_EXACT = ("baseline", "ols")
"""These stay what a textbook says they are."""
_CEILING = 3
"""Times the largest value in training."""


class RegressScoring(SupervisedScoring):
    fold_metrics = ("rmse", "mae", "r2")
    metrics: ClassVar = {"rmse": False, "mae": False, "r2": True, "mape": False, "rmsle": False}

    def outcomes(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
    ) -> Outcomes:
        return Outcomes(y, estimates)

    def calibrate(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Smearing | None:
        """Squared error asks for the mean. The other metrics are content with the median."""
        on_log_scale = (
            isinstance(model, Model) and model.target_scale and model.target_scale.shift is not None
        )
        if not on_log_scale or self.metric not in ("rmse", "r2") or not estimates.any():
            return None
        return Smearing(float(y.sum() / estimates.sum()))


class RegressFitting(SupervisedFitting):
    def candidates(self) -> list[str]:
        if self.study.layout.horizon:
            return super().candidates()
        if SMOOTHING in (self.study.candidates or ()):
            raise InputError(f"{SMOOTHING} only forecasts. Set layout.horizon, or leave it out.")
        return [name for name in super().candidates() if name != SMOOTHING]

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """On rows in time order, the baseline is a recent value: the mean would be too easy to beat."""
        window, time = self.study.layout.window, rows.time_feature
        if candidate.algorithm.name != BASELINE or not (window or time):
            return super().fit(candidate, settings, rows)
        lags = [lag_name(str(self.study.target), lag) for lag in range(1, (window or 0) + 1)]
        names, estimator = ([time], RecentValue()) if time else (lags, RepeatedLag())
        X, y = rows.X[names], rows.labels
        return Model(BASELINE, Preparation(names, []), estimator.fit(X, y), len(rows)), TrainingRows(X, y)

    def train(self, candidate: Candidate, rows: Rows) -> Trained:
        trained = super().train(candidate, rows)
        if trend := trained.model.trend:
            text = say(
                "It learned what is left after a straight trend in {column!r}, of {slope:+.4g} a day or "
                "unit. Predictions add the trend back.",
                column=trend.column,
                slope=trend.slope,
            )
            trained.blocks.insert(0, Text(text))
        return trained

    def trend(self, candidate: Candidate, rows: Rows) -> Trend | None:
        """A linear model follows the trend by itself."""
        if rows.time_feature is None or candidate.algorithm.takes == "design":
            return None
        scale = self.target_scale(candidate, rows)
        return find_trend(rows, scale.forward(rows.labels) if scale else rows.labels)

    def target_scale(self, candidate: Candidate, rows: Rows) -> PositiveTarget | None:
        y = rows.labels
        if candidate.algorithm.name in _EXACT or y.min() < 0 or not y.any():
            return None
        if not candidate.log_target:
            return PositiveTarget()
        # Zeros have no logarithm, and a tiny shift would make outliers of them.
        shift = 0.0 if y.all() else float(np.quantile(y[y > 0], 0.1))
        return PositiveTarget(shift, _CEILING * float(y.max()))
