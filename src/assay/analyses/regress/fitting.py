"""How a regression scores its candidates, and on which scale they learn the target."""

from typing import ClassVar

import numpy as np

from assay.analyses.adjustments import PositiveTarget, Smearing
from assay.analyses.fitted import Blend, Model
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Candidate
from assay.analyses.registry import SMOOTHING
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.data.rows import Rows
from assay.errors import InputError

_EXACT = ("baseline", "ols")
"""These stay what a textbook says they are."""
_CEILING = 3
"""Times the largest value in training."""


class RegressScoring(SupervisedScoring):
    fold_metrics = ("rmse", "mae", "r2")
    metrics: ClassVar = {"rmse": False, "mae": False, "r2": True, "mape": False, "rmsle": False}

    def outcomes(self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray) -> Outcomes:
        return Outcomes(y, estimates)

    def calibrate(self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray) -> Smearing | None:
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

    def target_scale(self, candidate: Candidate, rows: Rows) -> PositiveTarget | None:
        y = rows.labels
        if candidate.algorithm.name in _EXACT or y.min() < 0 or not y.any():
            return None
        if not candidate.log_target:
            return PositiveTarget()
        # Zeros have no logarithm, and a tiny shift would make outliers of them.
        shift = 0.0 if y.all() else float(np.quantile(y[y > 0], 0.1))
        return PositiveTarget(shift, _CEILING * float(y.max()))
