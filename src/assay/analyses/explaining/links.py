"""The functions between a model's scores and its prediction, and their slopes between two rows.

A slope here is a secant: the change in the output is exactly the slopes times the changes in the input.
So contributions that add up to a change in the scores become ones that add up to the change in the
prediction. Scores are (rows, 1, width) for the rows, and (1, background rows, width) for the background.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, log_softmax, softmax

from assay.analyses.adjustments import PlattScaling, Smearing


class Elementwise(NamedTuple):
    apply: Callable[[np.ndarray], np.ndarray]

    def slopes(self, outer: np.ndarray, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
        least = 1e-9 * np.abs(background) + 1e-12
        others = np.where(np.abs(rows - background) < least, background + least, rows)
        return outer * (self.apply(others) - self.apply(background)) / (others - background)


class Matrix(NamedTuple):
    matrix: np.ndarray

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.matrix

    def slopes(self, outer: np.ndarray, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
        return outer @ self.matrix.T


class Softmax:
    def apply(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=-1)

    def slopes(self, outer: np.ndarray, rows: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The usual derivative, with each probability replaced by the logarithmic mean of the two."""
        ours, theirs = log_softmax(rows, axis=-1), log_softmax(background, axis=-1)
        means = np.exp(np.maximum(ours, theirs)) * exprel(-np.abs(ours - theirs))
        return means * (outer - np.average(outer, axis=-1, weights=means, keepdims=True))


Link = Elementwise | Matrix | Softmax


def calibration_links(calibration: PlattScaling | Smearing | None) -> list[Link]:
    if isinstance(calibration, PlattScaling):
        return [Elementwise(partial(_platt_scores, calibration)), Softmax()]
    return [Elementwise(calibration.apply)] if calibration else []


def _platt_scores(scaling: PlattScaling, probabilities: np.ndarray) -> np.ndarray:
    return scaling.slope * np.log(probabilities + scaling.floor) + scaling.offsets


def through(links: Sequence[Link], scores: np.ndarray) -> np.ndarray:
    for link in links:
        scores = link.apply(scores)
    return scores


def slopes_through(
    links: Sequence[Link], outer: np.ndarray, rows: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """The chain rule: from slopes against the links' output to slopes against their input."""
    if not links:
        return outer
    first = links[0]
    inner = slopes_through(links[1:], outer, first.apply(rows), first.apply(background))
    return first.slopes(inner, rows, background)
