"""Fitted models: one estimator behind its preparation, or a weighted mix of several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from assay import codec
from assay.analyses.adjustments import (
    Decision,
    PlattScaling,
    PositiveTarget,
    Smearing,
    Trend,
    aligned,
    from_mixing_scale,
    to_mixing_scale,
)
from assay.analyses.registry import BLEND
from assay.codec import storable
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.data.steps.base import unused_name

_REFUSED_MARKS = re.compile(r'[][{}<>":,\s]')


@storable
@dataclass
class Model:
    """A fitted estimator, behind the preparation that was learned from the same rows."""

    name: str
    preparation: Preparation
    estimator: Any
    rows: int
    """How many rows it learned from."""
    all_classes: np.ndarray | None = None
    """The study's classes. The estimator of a fold may have seen fewer."""
    target_scale: PositiveTarget | None = None
    calibration: PlattScaling | Smearing | None = None
    decision: Decision | None = None
    trend: Trend | None = None

    @property
    def features(self) -> list[str]:
        return self.preparation.features

    @property
    def classes(self) -> np.ndarray:
        return self.estimator.classes_ if self.all_classes is None else self.all_classes

    def prepare(self, rows: Rows) -> pd.DataFrame:
        return self.preparation.apply(rows.X)

    def estimate(self, frame: pd.DataFrame) -> np.ndarray:
        """For the user's columns: a regression's values, or a probability for each of `classes`."""
        return self.estimate_prepared(self.preparation.apply(frame), frame)

    def estimate_prepared(self, X: Any, frame: pd.DataFrame) -> np.ndarray:
        """`X` is the frame after the preparation."""
        X = estimator_input(self.estimator, X)
        if hasattr(self.estimator, "classes_"):
            estimates = aligned(_probabilities(self.estimator, X), self.estimator.classes_, self.classes)
        else:
            estimates = np.asarray(self.estimator.predict(X), np.float64).ravel()
            estimates = estimates + self.trend.at(frame) if self.trend else estimates
            estimates = self.target_scale.back(estimates) if self.target_scale else estimates
        return self.calibration.apply(estimates) if self.calibration else estimates


@storable
@dataclass
class Blend:
    """A weighted mean of models' estimates. It answers as a `Model` does."""

    parts: list[list[tuple[float, Model]]]
    """Weights and models, grouped by equal preparation. Only the first of a group holds it."""
    rows: int
    calibration: PlattScaling | Smearing | None = None
    decision: Decision | None = None
    name: str = BLEND

    @classmethod
    def of(cls, members: Sequence[tuple[float, Model]], rows: int) -> Self:
        groups: dict[str, list[tuple[float, Model]]] = {}
        for weight, model in members:
            group = groups.setdefault(codec.checksum(model.preparation), [])
            group.append((weight, replace(model, preparation=Preparation([], [])) if group else model))
        return cls(list(groups.values()), rows)

    @property
    def members(self) -> list[tuple[float, Model]]:
        """Each weight, with its whole model."""
        return [
            (weight, replace(model, preparation=group[0][1].preparation))
            for group in self.parts
            for weight, model in group
        ]

    @property
    def weights(self) -> dict[str, float]:
        """By candidate, the heaviest first."""
        totals: dict[str, float] = {}
        for weight, model in self.members:
            totals[model.name] = totals.get(model.name, 0.0) + weight
        return dict(sorted(totals.items(), key=lambda pair: -pair[1]))

    @property
    def estimator(self) -> Self:
        return self

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.parts for name in group[0][1].features))

    @property
    def classes(self) -> np.ndarray:
        return self.parts[0][0][1].classes

    def estimate(self, frame: pd.DataFrame) -> np.ndarray:
        total: Any = 0.0
        for group in self.parts:
            X = group[0][1].preparation.apply(frame)
            for weight, model in group:
                total = total + weight * to_mixing_scale(model.estimate_prepared(X, frame))
        estimates = from_mixing_scale(total)
        return self.calibration.apply(estimates) if self.calibration else estimates


def estimator_input(estimator: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Other libraries refuse some marks in a column's name, which LightGBM and XGBoost write into JSON."""
    if type(estimator).__module__.startswith(("assay.", "sklearn.")):
        return X
    taken: set[str] = set()
    return X.set_axis([unused_name(_REFUSED_MARKS.sub("_", name), taken) for name in X.columns], axis=1)


def _probabilities(estimator: Any, X: Any) -> np.ndarray:
    """Where the estimator gives none, a stand-in that orders the rows rightly. Calibration does the rest."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), np.float64)
    if not hasattr(estimator, "decision_function"):
        return (np.asarray(estimator.predict(X))[:, None] == estimator.classes_).astype(np.float64)
    margins = np.arcsinh(estimator.decision_function(X))  # A perceptron's margins may be huge.
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
