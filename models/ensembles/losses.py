"""What gradient boosting minimises: the squared error, or the log loss of two or more classes."""

from typing import NamedTuple

import numpy as np

from assay.models.elementary import exp
from assay.models.threads import lean_kernel
from assay.models.trees.settings import Target


class Problem(NamedTuple):
    """The rows being fitted. Those of weight 0 are scored, but never learned from."""

    target: np.ndarray
    weights: np.ndarray
    has_classes: bool
    scores: np.ndarray
    """(outputs, rows): the sum of the trees so far."""
    means: np.ndarray
    """(outputs + 1, rows): the predictions or probabilities that this round corrects, and a spare row."""


def best_constant(target: Target, weights: np.ndarray) -> np.ndarray:
    """The scores that minimise the loss before any tree: one for each output."""
    if not target.classes:
        return np.array([np.average(target.values, weights=weights)])
    totals = np.bincount(target.values.astype(np.intp), weights, target.classes)
    logs = np.log(np.maximum(totals / totals.sum(), np.finfo(float).eps))
    return np.diff(logs) if target.classes == 2 else logs - logs.mean()


def mean_loss(scores: np.ndarray, target: Target, rows: np.ndarray) -> float:
    scores, values, weights = scores.take(rows, axis=1), target.values[rows], target.weights[rows]
    losses = log_losses(scores, values.astype(np.intp)) if target.classes else (scores[0] - values) ** 2
    return float((losses * weights).sum() / weights.sum())


def log_losses(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's loss, from (outputs, rows) scores. A single output is the log-odds of the second class."""
    if len(scores) == 1:
        against = scores[0] * (1 - 2 * codes)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    lowered = scores - scores.max(axis=0)
    return np.log(np.exp(lowered).sum(axis=0)) - lowered[codes, np.arange(len(codes))]


@lean_kernel
def update_means(problem: Problem) -> None:
    """Apply the inverse link to the scores: the identity, the logistic function or the softmax."""
    outputs, rows = problem.scores.shape
    if outputs == 1:
        scores, means = problem.scores[0], problem.means[0]
        for row in range(rows):
            means[row] = 1 / (1 + exp(-scores[row])) if problem.has_classes else scores[row]
        return
    shared = problem.means[outputs]
    for row in range(rows):
        shared[row] = -np.inf
    for output in range(outputs):
        for row in range(rows):
            shared[row] = max(shared[row], problem.scores[output, row])
    for output in range(outputs):
        scores, means = problem.scores[output], problem.means[output]
        for row in range(rows):
            means[row] = exp(scores[row] - shared[row])
    for row in range(rows):
        shared[row] = 0.0
    for output in range(outputs):
        for row in range(rows):
            shared[row] += problem.means[output, row]
    for output in range(outputs):
        for row in range(rows):
            problem.means[output, row] /= shared[row]
