"""Refuse what the kernels cannot take. They see only writable, row-major floats whose squares are finite."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import assert_all_finite, check_array, check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_count
from assay.models.inputs import read_matrix

LARGEST_SUM_OF_SQUARES = 1e290


def learn_rows(estimator: Estimator, X: Any) -> np.ndarray:
    """The training rows. The matrix may be the caller's: never write it."""
    return _measurable(read_matrix(estimator, X, allow="unchecked"))


def new_rows(estimator: Estimator, X: Any) -> np.ndarray:
    return _measurable(unscanned_rows(estimator, X))


def unscanned_rows(estimator: Estimator, X: Any) -> np.ndarray:
    """New rows whose values are still to be checked, by a caller that passes over them anyway."""
    if not hasattr(estimator, "labels_"):  # A fit that failed has learned the columns, and nothing else.
        check_is_fitted(estimator, "labels_")
    return _row_major(read_matrix(estimator, X, reset=False, allow="unchecked"))


def plain_rows(X: Any, name: str = "X") -> np.ndarray:
    return _measurable(check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name), name)


def check_cluster_count(name: str, value: Any, rows: int) -> None:
    if check_count(name, value) > rows:
        raise InputError(f"{name}={value} is more than the rows (n_samples={rows}). Ask for fewer clusters.")


def check_pairwise(matrix: Any) -> None:
    """Refuse what cannot be the distances, or the similarities, of each two rows. It may be sparse."""
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A precomputed matrix has shape {matrix.shape}. Give a square one.")
    if matrix.min() < 0:
        raise InputError("Negative values in data: a precomputed matrix may have none. Shift or clip them.")
    if abs(matrix - matrix.T).max() > 1e-6 * matrix.max():
        raise InputError("A precomputed matrix must be symmetric. Average it with its transpose.")


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give None, or a whole number other than 0.")


def check_verbose(verbose: Any) -> None:
    if not isinstance(verbose, bool):
        check_count("verbose", verbose, 0)


def check_shape(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(value, dtype=np.float64, order="C")
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} has shape {array.shape}. Give finite numbers in the shape {shape}.")
    return array


def _row_major(matrix: np.ndarray) -> np.ndarray:
    return matrix if matrix.flags.carray else np.array(matrix, order="C")


def _measurable(matrix: np.ndarray, name: str = "X") -> np.ndarray:
    matrix = _row_major(matrix)
    if not np.einsum("ij,ij->", matrix, matrix) < LARGEST_SUM_OF_SQUARES:
        assert_all_finite(matrix, input_name=name)
        raise InputError(
            f"{name} holds values as large as {np.abs(matrix).max():.3g}, whose squared distances overflow."
            " Scale the columns first."
        )
    return matrix
