"""What gradient boosting minimises: the squared error, or the log loss of two or more classes."""

from typing import NamedTuple

import numpy as np

from assay.models.elementary import exp
from assay.models.threads import inner_kernel, lean_kernel

NEVER_HELD = -1
_LEAST_PROBABILITY = np.finfo(float).eps


class Problem(NamedTuple):
    """The rows being fitted, by one booster for each fold. A booster never learns from its fold's rows."""

    target: np.ndarray
    weights: np.ndarray
    has_classes: bool
    fold_of_row: np.ndarray
    held_rows: np.ndarray
    scores: np.ndarray
    """(folds, outputs, rows): the sum of the trees so far."""
    predictions: np.ndarray
    """(folds, outputs + 1, rows): the numbers or probabilities that this round corrects, and a spare row."""


def best_constant(target: np.ndarray, classes: int, weights: np.ndarray) -> np.ndarray:
    """The scores that minimise the loss before any tree: one for each output."""
    if not classes:
        return np.array([np.average(target, weights=weights)])
    totals = np.bincount(target.astype(np.intp), weights, classes)
    logs = np.log(np.maximum(totals / totals.sum(), _LEAST_PROBABILITY))
    return np.diff(logs) if classes == 2 else logs - logs.mean()


def log_losses(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's loss, from (rows, outputs) scores. A single output is the log-odds of the second class."""
    if scores.shape[1] == 1:
        return np.logaddexp(0, scores[:, 0] * (1 - 2 * codes))
    return np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(codes)), codes]


@lean_kernel
def finish_round(problem: Problem) -> float:
    """Turn the scores into predictions. Return the summed loss of the held rows, each by its own booster."""
    outputs = problem.scores.shape[1]
    for fold in range(len(problem.scores)):
        scores, predictions = problem.scores[fold], problem.predictions[fold]
        if outputs > 1:
            _softmax(scores, predictions)
        else:
            for row in range(scores.shape[1]):
                predictions[0, row] = (
                    1 / (1 + exp(-scores[0, row])) if problem.has_classes else scores[0, row]
                )
    loss = 0.0
    for row in problem.held_rows:
        target, fold = problem.target[row], problem.fold_of_row[row]
        predicted = problem.predictions[fold, int(target) if outputs > 1 else 0, row]
        if problem.has_classes:
            probability = 1 - predicted if outputs == 1 and target == 0 else predicted
            loss -= problem.weights[row] * np.log(max(probability, _LEAST_PROBABILITY))
        else:
            loss += problem.weights[row] * (predicted - target) ** 2
    return loss


@inner_kernel
def _softmax(scores: np.ndarray, probabilities: np.ndarray) -> None:
    """Each loop runs along the rows, so that it vectorises."""
    outputs, rows = scores.shape
    shared = probabilities[outputs]
    for row in range(rows):
        shared[row] = -np.inf
    for output in range(outputs):
        for row in range(rows):
            shared[row] = max(shared[row], scores[output, row])
    for output in range(outputs):
        own_scores, own = scores[output], probabilities[output]
        for row in range(rows):
            own[row] = exp(own_scores[row] - shared[row])
    for row in range(rows):
        shared[row] = 0.0
    for output in range(outputs):
        for row in range(rows):
            shared[row] += probabilities[output, row]
    for output in range(outputs):
        for row in range(rows):
            probabilities[output, row] /= shared[row]
