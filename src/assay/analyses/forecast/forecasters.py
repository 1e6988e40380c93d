"""The three ways to forecast: repeat the season, smooth each series, or regress on lagged features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.fitted import Blend, Model
from assay.analyses.forecast.features import Features
from assay.analyses.forecast.history import Cases, History
from assay.analyses.forecast.patterns import Pattern, known_effects
from assay.codec import storable
from assay.errors import InputError
from assay.models.smoothing import ExponentialSmoothing


@storable
@dataclass
class SeasonalNaive:
    """Repeats the latest value at the same place in the season. It is the estimator of a `Model`."""

    pattern: Pattern
    last_tick: int
    """The latest that it learned from."""
    least: float
    """0 for a target that is never negative."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"season": self.pattern.season}

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        raise InputError(
            "A forecast depends on earlier rows, so this cannot be done with one. Use `assay predict`."
        )

    def forecast(self, history: History, cases: Cases, also_known: Sequence[str] = ()) -> np.ndarray:
        return Features(history, history.values, self.pattern, cases).anchor

    def effects(self, history: History, also_known: Sequence[str] = ()) -> np.ndarray:
        return known_effects(history, [*self.pattern.known, *also_known], self.pattern.season, self.last_tick)


@storable
@dataclass
class Smoothed(SeasonalNaive):
    """A series that is too short or too new to smooth repeats its season."""

    fits: dict[str, ExponentialSmoothing]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return next(iter(self.fits.values())).get_params(deep)

    def forecast(self, history: History, cases: Cases, also_known: Sequence[str] = ()) -> np.ndarray:
        effects = self.effects(history, also_known)
        features = Features(history, history.values - effects, self.pattern, cases)
        forecasts = features.anchor.copy()
        for name, span in history.spans.items():
            own = np.flatnonzero((cases.origins >= span.start) & (cases.origins < span.stop))
            if name in self.fits and len(own):
                origins, steps = cases.take(own)
                smoothed = self.fits[name].forecast(features.y[span], origins - span.start, steps)
                forecasts[own] = np.where(np.isfinite(smoothed), smoothed, forecasts[own])
        return np.maximum(forecasts + effects[cases.targets], self.least)


@storable
@dataclass
class Regressed(SeasonalNaive):
    """One model for all series and steps."""

    model: Model
    as_sequence: bool
    squashed: bool
    """Whether it learned the inverse sinh of the changes. Squared error then seeks nearly their median."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.model.estimator.get_params(deep)

    def forecast(self, history: History, cases: Cases, also_known: Sequence[str] = ()) -> np.ndarray:
        effects = self.effects(history, also_known)
        features = Features(history, history.values - effects, self.pattern, cases)
        changes = self.model.estimate(features.sequence() if self.as_sequence else features.table())
        changes = np.sinh(changes.clip(-6, 6)) if self.squashed else changes
        return np.maximum(features.anchor + features.unit * changes + effects[cases.targets], self.least)


def members_of(model: Model | Blend) -> list[tuple[float, SeasonalNaive]]:
    members = model.members if isinstance(model, Blend) else [(1.0, model)]
    return [(weight, member.estimator) for weight, member in members]


def forecast(
    model: Model | Blend, history: History, cases: Cases, also_known: Sequence[str] = ()
) -> np.ndarray:
    """`also_known` names columns that training took as known only afterwards, but are now given ahead."""
    if not len(cases.origins):
        return np.empty(0)
    parts = [weight * each.forecast(history, cases, also_known) for weight, each in members_of(model)]
    return np.sum(parts, axis=0)
