"""Sparse rows: kept sparse where a method can use them so, and otherwise made dense."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from assay.errors import InputError
from assay.models.base import Estimator

_MOST_DENSE_CELLS = 250_000_000


def read_sparse(estimator: Estimator, X: Any, reset: bool = True) -> sparse.csr_array:
    if not reset:
        check_is_fitted(estimator)
    return sparse.csr_array(validate_data(estimator, X, reset=reset, dtype=np.float64, accept_sparse="csr"))


def dense(X: Any) -> Any:
    """X itself, unless it is sparse."""
    if not sparse.issparse(X):
        return X
    if (cells := math.prod(X.shape)) > _MOST_DENSE_CELLS:
        raise InputError(
            f"This method makes sparse rows dense, and X would take {cells * 8 / 1e9:.1f} GB. Reduce its "
            "columns with TruncatedSVD first."
        )
    return X.toarray()
