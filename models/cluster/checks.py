"""Refuse what the kernels cannot take. They see only writable, row-major floats whose squares are finite."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted, validate_data

from assay.errors import InputError, unknown
from assay.models.base import Estimator
from assay.models.threads import parallel_map, row_blocks

LARGEST_SUM_OF_SQUARES = 1e290


def learn_rows(estimator: Estimator, X: Any) -> np.ndarray:
    """The training rows. The matrix may be the caller's: never write it."""
    ready = _is_matrix(X)
    return _measurable(
        validate_data(estimator, X, skip_check_array=ready, dtype=np.float64, ensure_all_finite=False)
    )


def new_rows(estimator: Estimator, X: Any) -> np.ndarray:
    return _measurable(unscanned_rows(estimator, X))


def unscanned_rows(estimator: Estimator, X: Any) -> np.ndarray:
    """New rows whose values are still to be checked, by a caller that passes over them anyway."""
    unnamed = hasattr(estimator, "labels_") and not hasattr(estimator, "feature_names_in_")
    # scikit-learn's checks take longer than a small prediction.
    if not (unnamed and _is_matrix(X) and X.shape[1] == estimator.n_features_in_):
        check_is_fitted(estimator, "labels_")
        X = validate_data(estimator, X, reset=False, dtype=np.float64, ensure_all_finite=False)
    return _row_major(X)


def plain_rows(X: Any, name: str = "X") -> np.ndarray:
    if _is_matrix(X):
        return _measurable(X, name)
    return _measurable(check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name), name)


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


def check_amount(name: str, value: Any, *, zero: bool) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value < np.inf or (value == 0 and not zero):
        raise InputError(f"{name} is {value!r}. Give a number {'of 0 or more' if zero else 'above 0'}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def check_cluster_count(name: str, value: Any, rows: int) -> None:
    check_count(name, value)
    if value > rows:
        raise InputError(f"{name}={value} is more than the rows (n_samples={rows}). Ask for fewer clusters.")


def check_shape(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(value, dtype=np.float64, order="C")
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} has shape {array.shape}. Give finite numbers in the shape {shape}.")
    return array


def _is_matrix(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


def _row_major(matrix: np.ndarray) -> np.ndarray:
    return matrix if matrix.flags.carray else np.array(matrix, order="C")


def _measurable(matrix: np.ndarray, name: str = "X") -> np.ndarray:
    matrix = _row_major(matrix)
    parts = [matrix[block] for block in row_blocks(len(matrix), max(2**20 // matrix.shape[1], 1))]
    if (
        not sum(parallel_map(lambda part: float(np.einsum("ij,ij->", part, part)), parts))
        < LARGEST_SUM_OF_SQUARES
    ):
        assert_all_finite(matrix, input_name=name)
        raise InputError(
            f"{name} holds values as large as {np.abs(matrix).max():.3g}, whose squared distances overflow."
            " Scale the columns first."
        )
    return matrix
