"""Fit a calibration to predictions for rows that the model did not see."""

import math

import numpy as np

from assay.analyses.adjustments import PlattScaling
from assay.analyses.metrics import thinned

_FLOORS = (1e-12, 1e-4, 1e-2)
_NEWTON_STEPS = 30
_PRIOR = 0.25
"""The precision of a normal prior around no change. It keeps a few separable rows from proving certainty."""
_MOST_CELLS = 200_000


def fit_calibration(
    probabilities: np.ndarray, truth: np.ndarray, always: bool, weights: np.ndarray | None = None
) -> PlattScaling | None:
    """By maximum likelihood. Unless `always`, only if a likelihood-ratio test finds that it helps.

    `truth` holds each row's place among the columns. `weights` restore the true shares of the classes,
    which the model may not have seen, so they always call for calibration.
    """
    some, weights = thinned(truth, weights, _MOST_CELLS // probabilities.shape[1])
    probabilities, truth = probabilities[some], truth[some]
    always = always or weights is not None
    weights = np.ones(len(truth)) if weights is None else weights
    # A floor that is below every probability changes nothing.
    floors = [floor for floor in _FLOORS if floor == _FLOORS[0] or probabilities.min() < floor]
    fits = {floor: _newton(np.log(probabilities + floor), truth, weights) for floor in floors}
    floor = min(fits, key=lambda each: fits[each][0])
    loss, parameters = fits[floor]
    before = -np.log(probabilities[np.arange(len(truth)), truth] + _FLOORS[0]).sum()
    freedom = probabilities.shape[1]
    helps = 2 * (before - loss) > freedom + 2 * math.sqrt(2 * freedom) + 2
    return PlattScaling(float(parameters[0]), parameters[1:], floor) if always or helps else None


def _newton(logs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The penalised loss, and the slope followed by the offsets."""
    logs = logs - logs.mean(axis=1, keepdims=True)
    rows, classes = np.arange(len(truth)), logs.shape[1]
    unchanged = np.append(1.0, np.zeros(classes))
    observed = np.append(weights @ logs[rows, truth], np.bincount(truth, weights, classes))

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scores = parameters[0] * logs + parameters[1:]
        largest = scores.max(axis=1, keepdims=True)
        powers = np.exp(scores - largest)
        totals = powers.sum(axis=1, keepdims=True)
        penalty = _PRIOR * np.square(parameters - unchanged).sum() / 2
        loss = weights @ (largest + np.log(totals)).ravel() - observed @ parameters
        return float(loss + penalty), powers / totals

    # Overconfident probabilities leave no curvature at a slope of 1.
    parameters = unchanged / max(1.0, float(logs.std()) / 3)
    loss, fitted = evaluate(parameters)
    for _ in range(_NEWTON_STEPS):
        deviations = logs - (fitted * logs).sum(axis=1, keepdims=True)
        expected = fitted * weights[:, None]
        gradient = np.append((expected * logs).sum(), expected.sum(axis=0)) - observed
        hessian = np.empty((classes + 1, classes + 1))
        hessian[0, 0] = (expected * deviations**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (expected * deviations).sum(axis=0)
        hessian[1:, 1:] = np.diag(expected.sum(axis=0)) - expected.T @ fitted
        gradient += _PRIOR * (parameters - unchanged)
        step = np.linalg.solve(hessian + _PRIOR * np.eye(classes + 1), gradient)
        if gradient @ step < 1e-2:
            break
        while (trial := evaluate(parameters - step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        parameters, (loss, fitted) = parameters - step, trial
    if parameters[0] < 0:  # A model that is worse than chance must not be turned upside down by luck.
        parameters = np.append(0.0, np.log(observed[1:] + 0.5))
        loss = evaluate(parameters)[0]
    return loss, parameters
