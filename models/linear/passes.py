"""Passes over the rows of a matrix, a cache-sized block at a time, on every core."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from assay.models.base import Estimator
from assay.models.threads import one_blas_thread, parallel_map, row_blocks

_Result = TypeVar("_Result")

_BLOCK_CELLS = 1 << 17
_MOST_PARTIAL_SUMS = 16


def read_matrix(estimator: Estimator, X: Any, reset: bool = True) -> np.ndarray:
    """Return X as floats, which may be the caller's. The first pass over them finds NaN and infinity."""
    if not reset:
        check_is_fitted(estimator)
    if isinstance(X, pd.DataFrame):
        plain = X.size > 0 and all(dtype == np.float64 for dtype in set(X.dtypes))
    else:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype == np.float64
    if plain:
        return np.asarray(validate_data(estimator, X, reset=reset, skip_check_array=True))
    return validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)


def blocks_of(rows: int, columns: int, least_rows: int = 512) -> list[slice]:
    """Cut the rows into blocks of nearly equal size that stay in the cache."""
    count = -(-rows // max(least_rows, _BLOCK_CELLS // max(columns, 1)))
    return row_blocks(rows, -(-rows // count))


def map_blocks(function: Callable[[Any], _Result], blocks: list[Any]) -> list[_Result]:
    """Apply the function to each block. The blocks share the cores, so BLAS must not share them again."""
    if len(blocks) == 1:
        return [function(blocks[0])]
    with one_blas_thread():
        return parallel_map(function, blocks)


def sum_blocks(function: Callable[[slice], tuple], blocks: list[slice]) -> list[Any]:
    """Add up the function's results place by place, in an order that does not depend on the threads."""

    def add_up(run: slice) -> list[Any]:
        first, *others = blocks[run]
        totals = list(function(first))
        for block in others:
            for place, part in enumerate(function(block)):
                totals[place] += part
        return totals

    runs = row_blocks(len(blocks), -(-len(blocks) // _MOST_PARTIAL_SUMS))
    return [sum(parts[1:], parts[0]) for parts in zip(*map_blocks(add_up, runs), strict=True)]


def far_origin(means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The point to subtract before a product: zero, unless some mean is large enough to cost digits."""
    return np.where((np.abs(means) / 1e3 > spreads) & (spreads > 0), means, 0.0)


def project(X: np.ndarray, origin: np.ndarray, slopes: np.ndarray, levels: Any) -> np.ndarray:
    """Return (X - origin) @ slopes.T + levels, and refuse rows that are not finite."""
    scores = np.empty((len(X), *slopes.shape[:-1]))
    shifted = origin.any()

    def fill(block: slice) -> bool:
        with np.errstate(invalid="ignore"):
            np.matmul(X[block] - origin if shifted else X[block], slopes.T, out=scores[block])
        scores[block] += levels
        return bool(np.isfinite(scores[block]).all())

    if not all(map_blocks(fill, blocks_of(len(X), X.shape[1] // 2))):
        assert_all_finite(X, input_name="X")
    return scores
