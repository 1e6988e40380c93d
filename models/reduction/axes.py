"""The leading singular values and right singular vectors of a matrix, by the cheapest method that is exact.

The eigenvalues of A'A are in error by a rounding of the largest. That is harmless down to a ten-millionth of
the largest, which keeps nine digits. Smaller ones are found again from the rows, projected on their vectors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from assay.models.checks import generator
from assay.models.linear.moments import Columns, Moments, moments
from assay.models.linear.passes import blocks_of, project, row_products, sum_blocks

_TRUSTED = 1e-7
_NOISE = 1e-28
# Above this, a few vectors cost less by Lanczos iteration than by forming the products.
_LARGEST_PRODUCTS = 2000


class Axes(NamedTuple):
    values: np.ndarray
    vectors: np.ndarray
    """A row for each value."""


def column_summary(X: np.ndarray, wanted: float) -> Moments:
    """The moments that `leading_axes` needs, with the correlations only if it will use them."""
    return moments(Columns(X), correlate=len(X) >= X.shape[1] and not _is_lanczos_job(X, wanted))


def leading_axes(X: np.ndarray, summary: Moments, centre: bool, wanted: float, seed: Any = None) -> Axes:
    """`wanted` is a count or, below 1, the share of the sum of squares that the axes must exceed."""
    rows, width = X.shape
    shift, offset = (summary.shift, summary.offset) if centre else np.zeros((2, width))
    remaining = np.zeros(width) if centre else summary.means
    unit = np.hypot(summary.spreads, remaining).max() or 1.0  # So that no square overflows.
    if summary.correlation.size:
        spreads, remaining = summary.spreads / unit, remaining / unit
        products = rows * (summary.correlation * spreads * spreads[:, None] + np.outer(remaining, remaining))

        def products_along(vectors: np.ndarray) -> np.ndarray:
            def of_block(block: slice) -> tuple[np.ndarray]:
                scores = ((X[block] - shift) @ vectors - offset @ vectors) / unit
                return (scores.T @ scores,)

            return sum_blocks(of_block, blocks_of(rows, width))[0]

        squares, vectors = _eigenvectors(products, products_along, wanted)
        return Axes(np.sqrt(squares) * unit, with_fixed_signs(vectors.T))

    Z = X - shift
    Z -= offset
    Z /= unit
    values, vectors = lanczos_axes(Z, int(wanted), seed) if _is_lanczos_job(X, wanted) else _wide(Z, wanted)
    return Axes(values * unit, with_fixed_signs(vectors))


def lanczos_axes(matrix: Any, count: int, seed: Any) -> Axes:
    """For a few axes of a sparse or very large matrix. `count` is below both of its dimensions."""
    from scipy.sparse.linalg import svds

    if not abs(matrix).max():
        return Axes(np.zeros(count), np.eye(count, matrix.shape[1]))
    start = generator(0 if seed is None else seed).standard_normal(min(matrix.shape))
    _, values, vectors = svds(matrix, count, v0=start)
    order = np.argsort(-values)
    return Axes(values[order], with_fixed_signs(vectors[order]))


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Make each row's largest entry positive. Among entries equal but for rounding, the first decides."""
    sizes = np.abs(vectors)
    largest = (sizes >= (1 - 1e-9) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.ascontiguousarray(vectors * np.where(vectors[range(len(vectors)), largest] < 0, -1, 1)[:, None])


def _is_lanczos_job(X: np.ndarray, wanted: float) -> bool:
    return min(X.shape) > _LARGEST_PRODUCTS and 1 <= wanted <= min(X.shape) / 50


def _wide(Z: np.ndarray, wanted: float) -> Axes:
    """Find the left vectors from ZZ', which is the smaller product, and the right ones from them."""

    def products_along(vectors: np.ndarray) -> np.ndarray:
        scores = vectors.T @ Z
        return scores @ scores.T

    squares, left = _eigenvectors(row_products(Z), products_along, wanted)
    values, scaled = np.sqrt(squares), project(Z.T, np.zeros(len(Z)), left.T, 0.0).T
    if squares[-1] > _TRUSTED * squares[0]:
        return Axes(values, scaled / values[:, None])
    return Axes(values, np.linalg.qr(scaled.T)[0].T)


def _eigenvectors(
    products: np.ndarray, products_along: Callable[[np.ndarray], np.ndarray], wanted: float
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of the products, with their vectors as columns."""
    size = len(products)
    if size > 100 and 1 <= wanted <= size / 8:  # A fit of 20 axes of 784 gains 1.6 times.
        few = [size - int(wanted), size - 1]
        squares, vectors = linalg.eigh(products, subset_by_index=few, check_finite=False)
        if len(squares) == wanted and squares[0] > _TRUSTED * squares[-1]:
            return squares[::-1], vectors[:, ::-1]
    squares, vectors = _descending(products)
    count = int(wanted)
    if wanted < 1:
        reached = np.cumsum(squares)
        goal = wanted * reached[-1] * (1 + 1e-14)  # A share that is met but for rounding is not exceeded.
        count = min(size, 1 + int(reached.searchsorted(goal, "right"))) if goal else 1
    start = 0
    while squares[start] > _NOISE * squares[0]:
        start += int((squares[start:] > _TRUSTED * squares[start]).sum())
        if start >= count:
            break
        squares[start:], turn = _descending(products_along(vectors[:, start:]))
        vectors[:, start:] = vectors[:, start:] @ turn
    return np.minimum.accumulate(squares[:count]), vectors[:, :count]


def _descending(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(products)
    return values[::-1].clip(0), np.ascontiguousarray(vectors[:, ::-1])
