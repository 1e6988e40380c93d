"""Residuals and their products with the columns, in twice the working precision.

A number is carried as a float and the error of its rounding, which is recovered exactly. Iterative
refinement with these sums removes the error that grows with the square of the condition number.
"""

import math
from typing import Any

import numpy as np
from numba import types

from assay.models.intrinsics import intrinsic
from assay.models.linear.moments import Columns
from assay.models.linear.passes import blocks_of
from assay.models.threads import inner_kernel, lean_kernel, map_blocks


def residual_sums(
    columns: Columns, shift: np.ndarray, units: np.ndarray, slopes: np.ndarray, level: float
) -> tuple[np.ndarray, float, float]:
    """With d = (row - shift) / units and r = d @ slopes - level, the weighted sums of r d, r and r².

    The units are powers of two, so that dividing by them is exact.
    """

    def of_block(rows: slice) -> np.ndarray:
        block = np.array(columns.take(rows), order="C")
        weights = np.ones(len(block)) if columns.weights is None else columns.weights[rows].copy()
        sums = np.zeros((2, columns.width + 2))
        _accumulate(block, weights, shift, 1 / units, slopes, level, sums)
        return sums

    parts = np.vstack(map_blocks(of_block, blocks_of(*columns.X.shape)))
    *products, total, squares = (math.fsum(part) for part in parts.T.tolist())
    return np.array(products), total, squares


def _fused_multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _context, builder, _signature, arguments: builder.fma(*arguments)


_fma: Any = intrinsic(_fused_multiply_add)


@inner_kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@lean_kernel
def _accumulate(
    block: np.ndarray,
    weights: np.ndarray,
    shift: np.ndarray,
    scales: np.ndarray,
    slopes: np.ndarray,
    level: float,
    sums: np.ndarray,
) -> None:
    width = block.shape[1]
    for row in range(block.shape[0]):
        residual, error = -level, 0.0
        for column in range(width):
            value, rest = _two_sum(block[row, column], -shift[column])
            slope = slopes[column] * scales[column]
            product = value * slope
            residual, lost = _two_sum(residual, product)
            error += lost + _fma(value, slope, -product) + rest * slope
        residual, error = _two_sum(residual, error)
        weighted = residual * weights[row]
        error = _fma(residual, weights[row], -weighted) + error * weights[row]
        for column in range(width):
            value, rest = _two_sum(block[row, column], -shift[column])
            value, rest = value * scales[column], rest * scales[column]
            product = value * weighted
            sums[0, column], lost = _two_sum(sums[0, column], product)
            sums[1, column] += lost + _fma(value, weighted, -product) + rest * weighted + value * error
        sums[0, width], lost = _two_sum(sums[0, width], weighted)
        sums[1, width] += lost + error
        sums[0, width + 1] += weighted * residual
