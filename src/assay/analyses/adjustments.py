"""What a supervised study learns from out-of-fold predictions, and applies after the estimator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from assay.codec import storable
from assay.data.frames import elapsed

_LEAST_PROBABILITY = 1e-5
"""Or one member's certainty would overrule all the others."""


def aligned(probabilities: np.ndarray, classes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """With a column for each wanted class. One that the model never saw has probability 0.

    >>> aligned(np.array([[0.25, 0.75]]), np.array(["a", "c"]), np.array(["a", "b", "c"])).tolist()
    [[0.25, 0.0, 0.75]]
    """
    if classes.tolist() == wanted.tolist():
        return probabilities
    places = {label: place for place, label in enumerate(wanted.tolist())}
    wider = np.zeros((len(probabilities), len(wanted)))
    wider[:, [places[label] for label in classes.tolist()]] = probabilities
    return wider


def to_mixing_scale(estimates: np.ndarray) -> np.ndarray:
    """A blend averages values as they are, and probabilities as logarithms, which ranks rare rows better."""
    return estimates if estimates.ndim == 1 else np.log(estimates + _LEAST_PROBABILITY)


def from_mixing_scale(mixed: np.ndarray) -> np.ndarray:
    return mixed if mixed.ndim == 1 else softmax(mixed, axis=1)


@storable
@dataclass(frozen=True)
class PlattScaling:
    """softmax(slope · log(p + floor) + offsets): Platt's scaling, for any number of classes."""

    slope: float
    offsets: np.ndarray
    floor: float
    """Keeps a tree's probabilities of exactly 0 from deciding the slope."""

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * np.log(probabilities + self.floor) + self.offsets, axis=1)


@storable
@dataclass(frozen=True)
class Smearing:
    """A model of the logarithm predicts the median. This factor makes that the mean."""

    factor: float

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        return self.factor * predictions


@storable
@dataclass(frozen=True)
class PositiveTarget:
    """The scale for learning a target that is never negative. Nor are its predictions."""

    shift: float | None = None
    """The estimator learns log(y + shift). None: it learns y."""
    ceiling: float = np.inf
    """An outlying row could otherwise be raised to an absurd power."""

    def forward(self, y: np.ndarray) -> np.ndarray:
        return y if self.shift is None else np.log(y + self.shift)

    def back(self, predictions: np.ndarray) -> np.ndarray:
        if self.shift is not None:
            predictions = np.exp(np.minimum(predictions, np.log(self.ceiling + self.shift))) - self.shift
        return np.maximum(predictions, 0.0)


@storable
@dataclass(frozen=True)
class Trend:
    """A straight line in time. The estimator learns what it leaves, on the target's scale."""

    column: str
    slope: float
    latest: float
    """The last time in training, where the line is 0. A row without a time is taken to be there."""

    def at(self, frame: pd.DataFrame) -> np.ndarray:
        return self.slope * np.nan_to_num(elapsed(frame[self.column]) - self.latest)


@storable
@dataclass(frozen=True)
class Decision:
    """How probabilities become a predicted class, where the most probable one would not do."""

    weights: np.ndarray | None = None
    """Each class's probability is multiplied by its weight first."""
    positive: int | None = None
    """The place of a class that is predicted exactly when its probability reaches the threshold."""
    threshold: float = 0.5

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's place among the classes."""
        scores = probabilities.copy() if self.weights is None else probabilities * self.weights
        if self.positive is not None:
            flagged = probabilities[:, self.positive] >= self.threshold
            scores[:, self.positive] = np.where(flagged, np.inf, -np.inf)
        return scores.argmax(axis=1)
