"""Passes over the rows of a matrix, a cache-sized block at a time, on every core."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from sklearn.utils.validation import assert_all_finite

from assay.models.threads import map_blocks, one_blas_thread, row_blocks

_BLOCK_CELLS = 1 << 17
_MOST_PARTIAL_SUMS = 16


def blocks_of(rows: int, columns: int, least_rows: int = 512) -> list[slice]:
    """Cut the rows into blocks of nearly equal size that stay in the cache."""
    count = -(-rows // max(least_rows, _BLOCK_CELLS // max(columns, 1)))
    # An even number, so that two cores finish together.
    return [slice(0, rows)] if count == 1 else row_blocks(rows, -(-rows // (count + count % 2)))


def sum_blocks(function: Callable[[slice], tuple], blocks: list[slice]) -> list[Any]:
    """Add up the function's results place by place, in an order that does not depend on the threads."""
    if len(blocks) == 1:
        return list(function(blocks[0]))

    def add_up(run: slice) -> list[Any]:
        first, *others = blocks[run]
        totals = list(function(first))
        for block in others:
            for place, part in enumerate(function(block)):
                totals[place] += part
        return totals

    runs = row_blocks(len(blocks), -(-len(blocks) // _MOST_PARTIAL_SUMS))
    return [sum(parts[1:], parts[0]) for parts in zip(*map_blocks(add_up, runs), strict=True)]


def blas_threads_for(shape: tuple[int, ...]) -> AbstractContextManager[None]:
    """One BLAS thread for the algebra between passes over a matrix of middling size.

    Woken threads spin for tens of milliseconds, which slows the next pass by more than they save. A small
    matrix wakes none, and a large one repays them.
    """
    return one_blas_thread() if 64 < min(shape) <= 800 else nullcontext()


def row_products(Z: np.ndarray) -> np.ndarray:
    """ZZ' of a wide matrix. BLAS shares so small a result poorly among its own threads."""
    blocks = blocks_of(Z.shape[1], len(Z), least_rows=2 * len(Z))
    return sum_blocks(lambda columns: (Z[:, columns] @ Z[:, columns].T,), blocks)[0]


def far_origin(means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The point to subtract before a product: zero, unless some mean is large enough to cost digits."""
    return np.where((np.abs(means) / 1e3 > spreads) & (spreads > 0), means, 0.0)


def project(X: np.ndarray, origin: np.ndarray, slopes: np.ndarray, levels: Any) -> np.ndarray:
    """Return (X - origin) @ slopes.T + levels, and refuse rows that are not finite."""
    scores = np.empty((len(X), *slopes.shape[:-1]))
    blocks = blocks_of(len(X), X.shape[1] // 4 + slopes.size // X.shape[1])
    map_blocks(lambda rows: project_block(X[rows], origin, slopes, levels, scores[rows]), blocks)
    return scores


@np.errstate(invalid="ignore")
def project_block(
    X: np.ndarray, origin: np.ndarray, slopes: np.ndarray, levels: Any, out: np.ndarray
) -> None:
    np.matmul(X - origin if np.count_nonzero(origin) else X, slopes.T, out=out)
    out += levels
    # A value that is not finite spoils every score of its row, so one score finds it.
    if not np.isfinite(out if out.ndim == 1 else out[:, 0]).all():
        assert_all_finite(X, input_name="X")
