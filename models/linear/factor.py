"""The triangular factor of the standardised columns, with the redundant ones left out in R's order.

The Cholesky factor of the correlations costs one pass, but squares the condition number. It is used where
that leaves ten digits, being five times as fast on 200,000 x 50. Otherwise Householder reflections factor
the rows themselves.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from assay.models.linear.moments import Columns, Moments
from assay.models.linear.passes import blocks_of, sum_blocks
from assay.models.threads import map_blocks

# A column is redundant when the columns before it leave less than this share of its spread unexplained.
_REDUNDANT = 1e-10
_LARGEST_INFLATION = 1e5


class Factor(NamedTuple):
    """With Z the kept columns, standardised and scaled to length 1: Z = QR, and `rotated` is Q'y."""

    kept: np.ndarray
    inverse: np.ndarray
    """Of R."""
    rotated: np.ndarray
    well_conditioned: bool


def factorise(columns: Columns, stats: Moments, max_rank: int) -> Factor:
    """Keep up to `max_rank` columns, each independent of those before it."""
    count = columns.X.shape[1]
    # Far from zero, the rounding of a column's own values is enough to hide a dependence.
    rounding = 2 * np.finfo(float).eps * np.abs(stats.shift) / stats.scales
    tolerances = np.maximum(_REDUNDANT, rounding)[:count]
    if stats.correlation.size and (factor := _from_correlation(columns, stats, tolerances)):
        return factor
    triangle = triangle_of(columns, stats)
    kept = _drop_redundant(triangle, tolerances, max_rank)
    upper = triangle[: len(kept)]
    return Factor(kept, invert(np.triu(upper[:, kept])), upper[:, count:].ravel(), False)


def invert(upper: np.ndarray) -> np.ndarray:
    """The inverse of an upper triangular matrix."""
    return lapack.dtrtri(upper)[0] if upper.size else upper


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The upper triangular R with R'R = matrix, or None if the matrix is not positive definite."""
    upper, failed = lapack.dpotrf(matrix) if matrix.size else (matrix, 0)
    return None if failed else upper


def _from_correlation(columns: Columns, stats: Moments, tolerances: np.ndarray) -> Factor | None:
    count, correlation = len(tolerances), stats.correlation
    varying = np.flatnonzero(stats.spreads[:count])
    among = correlation[:count, :count] if len(varying) == count else correlation[np.ix_(varying, varying)]
    kept, upper = varying, cholesky(among.T)  # LAPACK reads by columns.
    if upper is None or (upper.diagonal() < _LARGEST_INFLATION**-0.5).any():
        kept, upper = _cholesky_in_order(correlation[:count, :count])
    inverse = invert(upper)
    inflation = np.einsum("ij,ij->i", inverse, inverse)
    if (inflation > _LARGEST_INFLATION).any() or (upper.diagonal() <= tolerances[kept]).any():
        return None
    if len(kept) < len(varying):
        # Correlations cannot tell a redundant column from a nearly redundant one. The rows can.
        dropped = np.setdiff1d(varying, kept)
        contrasts = np.zeros((columns.width, len(dropped)))
        contrasts[kept] = -inverse @ (inverse.T @ correlation[np.ix_(kept, dropped)])
        contrasts[dropped, np.arange(len(dropped))] = 1
        contrasts /= stats.scales[:, None]

        def unexplained(rows: slice) -> tuple[np.ndarray]:
            squares = (columns.less(rows, stats.shift) @ contrasts - stats.offset @ contrasts) ** 2
            return (squares.sum(axis=0) if columns.weights is None else columns.weights[rows] @ squares,)

        (squares,) = sum_blocks(unexplained, blocks_of(*columns.X.shape))
        if (np.sqrt(squares / columns.total) > tolerances[dropped]).any():
            return None
    return Factor(kept, inverse, (inverse.T @ correlation[kept, count:]).ravel(), True)


def _cholesky_in_order(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cholesky's method, passing over each column that those before it all but explain."""
    upper = np.zeros_like(correlation)
    kept: list[int] = []
    for column in range(len(correlation)):
        above = upper[: len(kept), column:]
        row = correlation[column, column:] - above[:, 0] @ above
        if row[0] > 1 / _LARGEST_INFLATION:
            upper[len(kept), column:] = row / np.sqrt(row[0])
            kept.append(column)
    return np.array(kept, np.intp), upper[: len(kept), kept]


def triangle_of(columns: Columns, stats: Moments) -> np.ndarray:
    """R of the standardised columns: factor each block, then the stack of their factors."""
    blocks = blocks_of(len(columns.X), 2 * columns.width, least_rows=8 * columns.width)
    parts = map_blocks(lambda rows: np.linalg.qr(stats.standardise(columns, rows), "r"), blocks)
    triangle = parts[0] if len(parts) == 1 else np.linalg.qr(np.vstack(parts), "r")
    return triangle / np.sqrt(columns.total)


def _drop_redundant(triangle: np.ndarray, tolerances: np.ndarray, max_rank: int) -> np.ndarray:
    """Return the independent columns, having reflected the rows in place so that these form a triangle."""
    kept: list[int] = []
    for column, tolerance in enumerate(tolerances):
        if len(kept) == max_rank:
            break
        band = triangle[len(kept) : column + 1, column:]
        length = np.linalg.norm(band[:, 0])
        if length <= tolerance:
            continue
        if len(band) > 1:
            normal = band[:, 0].copy()
            normal[0] += np.copysign(length, normal[0])
            band -= np.outer(normal, normal @ band * (2 / (normal @ normal)))
        kept.append(column)
    return np.array(kept, np.intp)
