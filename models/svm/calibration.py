"""Probabilities from class scores: P(c) ∝ exp(slope · score_c + offset_c), fitted on held-out rows.

With two classes this is Platt's sigmoid.
"""

from typing import NamedTuple

import numpy as np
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
    """Maximise the penalised likelihood by Newton's method."""
    rows, classes = scores.shape
    weights = weights / weights.mean()
    # As in Platt's method, one imagined error keeps the slope finite when the rows show none.
    doubt = 1 / (rows + 2)
    targets = np.full(scores.shape, doubt / (classes - 1))
    targets[np.arange(rows), codes] = 1 - doubt
    targets *= weights[:, None]
    penalty = np.append(SLOPE_PENALTY, np.full(classes, OFFSET_PENALTY))

    def loss_at(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(point[0] * scores + point[1:], axis=1)
        return penalty @ point**2 / 2 - (targets * logs).sum(), logs

    point = np.append(1 / max(np.abs(scores).mean(), 1), np.zeros(classes))
    loss, logs = loss_at(point)
    for _ in range(100):
        gradient, hessian = _derivatives(scores, np.exp(logs), targets, weights)
        gradient, hessian = gradient + penalty * point, hessian + np.diag(penalty)
        if point[0] <= LEAST_SLOPE and gradient[0] > 0:
            gradient[0] = hessian[0, 1:] = hessian[1:, 0] = 0
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-2:  # The optimum is within a tenth of a standard error.
            break
        for halvings in range(30):
            trial = point - step / 2**halvings
            trial[0] = max(trial[0], min(LEAST_SLOPE, point[0]))
            trial_loss, trial_logs = loss_at(trial)
            if trial_loss < loss:
                point, loss, logs = trial, trial_loss, trial_logs
                break
        else:
            break
    return Calibration(float(point[0]), point[1:])


def _derivatives(
    scores: np.ndarray, probabilities: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    weighted = probabilities * weights[:, None]
    errors = weighted - targets
    centred = scores - (probabilities * scores).sum(axis=1, keepdims=True)
    hessian = np.empty((scores.shape[1] + 1,) * 2)
    hessian[0, 0] = (weighted * centred**2).sum()
    hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=0)
    hessian[1:, 1:] = np.diag(weighted.sum(axis=0)) - weighted.T @ probabilities
    return np.append((errors * scores).sum(), errors.sum(axis=0)), hessian
