"""Bayes decisions under a loss matrix, for any classifier with probabilities."""

from typing import Any

import numpy as np

from assay.errors import InputError


def conditional_risk(probabilities: Any, loss: Any) -> np.ndarray:
    """The expected loss of each decision: R(j | x) = Σᵢ P(i | x) loss[i, j], with loss[true, predicted].

    >>> conditional_risk([[0.75, 0.25]], [[0, 1], [5, 0]]).tolist()
    [[1.25, 0.75]]
    """
    shares = np.asarray(probabilities, dtype=np.float64)
    if shares.ndim != 2 or not np.isfinite(shares).all():
        raise InputError("Give finite probabilities, with a row for each case and a column for each class.")
    classes = shares.shape[1]
    remedy = f"Give {classes} x {classes} finite numbers: a row per true class, a column per predicted class."
    try:
        costs = np.asarray(loss, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The loss matrix is not a table of numbers. {remedy}") from error
    if costs.shape != (classes, classes):
        raise InputError(f"The loss matrix has shape {costs.shape}. {remedy}")
    if not np.isfinite(costs).all():
        raise InputError(f"The loss matrix holds a missing or infinite value. {remedy}")
    return shares @ costs


def minimum_risk(probabilities: Any, loss: Any) -> np.ndarray:
    """The place of the class of least expected loss, for each row. The earlier class wins a tie.

    >>> minimum_risk([[0.75, 0.25], [0.9, 0.1]], [[0, 1], [5, 0]]).tolist()
    [1, 0]
    """
    return conditional_risk(probabilities, loss).argmin(axis=1)
