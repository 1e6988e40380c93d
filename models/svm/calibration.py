"""Probabilities from class scores: P(c) ∝ exp(slope · score_c + offset_c), fitted on held-out rows.

With two classes this is Platt's sigmoid.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from assay.codec import storable

FOLDS = 5
ENOUGH_ROWS, MOST_ROWS = 1000, 2000
"""A slope and a few offsets need few rows: the total at which folds stop, and the size of the largest."""
LEAST_SLOPE = 0.01
"""On rows that it cannot separate, a machine's held-out scores tend to point the wrong way."""
OFFSET_PENALTY, SLOPE_PENALTY = 4.0, 1e-3


@storable
class Calibration(NamedTuple):
    slope: float
    offsets: np.ndarray

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.slope * scores + self.offsets, axis=1)


def held_out_rows(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mask for each stratified fold. The only row of a class is never held out."""
    rows = len(codes)
    shuffled = random.permutation(rows)
    parts = max(FOLDS, -(-rows // MOST_ROWS))
    fold = np.empty(rows, np.intp)
    fold[shuffled[np.argsort(codes[shuffled], kind="stable")]] = np.arange(rows) % parts
    fold[np.bincount(codes)[codes] == 1] = -1
    return fold == np.unique(fold[fold >= 0])[: -(-ENOUGH_ROWS * parts // rows), None]


def calibrate(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Calibration:
    """Maximise the penalised likelihood."""
    rows, classes = scores.shape
    weights = weights / weights.mean()
    # As in Platt's method, one imagined error keeps the slope finite when the rows show none.
    doubt = 1 / (rows + 2)
    targets = np.full(scores.shape, doubt / (classes - 1))
    targets[np.arange(rows), codes] = 1 - doubt
    targets *= weights[:, None]
    penalty = np.append(SLOPE_PENALTY, np.full(classes, OFFSET_PENALTY))

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(point[0] * scores + point[1:], axis=1)
        errors = np.exp(logs) * weights[:, None] - targets
        gradient = np.append((errors * scores).sum(), errors.sum(axis=0))
        return penalty @ point**2 / 2 - (targets * logs).sum(), gradient + penalty * point

    slope = 1 / max(np.abs(scores).mean(), 1)
    bounds = [(min(LEAST_SLOPE, slope), np.inf), *[(-np.inf, np.inf)] * classes]
    best = minimize(loss_and_gradient, np.append(slope, np.zeros(classes)), jac=True, bounds=bounds).x
    return Calibration(float(best[0]), best[1:])
