"""The pooled covariance of discriminant analysis, as scikit-learn's solvers "lsqr" and "eigen" define it."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.covariance import empirical_covariance, ledoit_wolf, shrunk_covariance

from assay.errors import InputError
from assay.models.checks import check_number


def class_covariance(X: np.ndarray, shrinkage: Any, estimator: Any) -> np.ndarray:
    """By maximum likelihood, shrunk towards a multiple of the identity; or by the user's estimator."""
    if estimator is not None:
        if shrinkage:
            raise InputError("Give shrinkage or covariance_estimator, not both.")
        fitted = deepcopy(estimator)
        fitted.fit(X)
        if not hasattr(fitted, "covariance_"):
            raise InputError(f"{type(estimator).__name__} does not have a covariance_ attribute.")
        return fitted.covariance_
    if isinstance(shrinkage, str) and shrinkage == "auto":
        spreads = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
        return ledoit_wolf(X / spreads)[0] * np.outer(spreads, spreads)
    return shrunk_covariance(empirical_covariance(X), check_number("shrinkage", shrinkage or 0, most=1))
