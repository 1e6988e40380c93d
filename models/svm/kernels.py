"""The five kernels, each a function of a dot product and two squared norms, and weighted sums of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from assay.codec import storable
from assay.errors import InputError
from assay.models.elementary import exp
from assay.models.threads import lean_kernel, map_blocks, row_blocks

KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian", "sigmoid")
LINEAR, POLYNOMIAL, GAUSSIAN, LAPLACIAN, SIGMOID = range(5)

TILE_ROWS, TILE_VECTORS = 256, 512
"""A tile of kernel values stays in the processor's cache between its three passes."""

_LEAST_EXPONENT = -300.0
"""Products of smaller kernel values would be subnormal, which is very slow."""

_Result = TypeVar("_Result")


@storable
class Kernel(NamedTuple):
    kind: int
    gamma: float
    coef0: float
    degree: int


class Points(NamedTuple):
    """Rows and their squared norms."""

    X: np.ndarray
    norms: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.X[rows], self.norms[rows])


def choose_origin(X: np.ndarray, kind: int) -> np.ndarray:
    """A typical row, where the solution does not depend on the origin: norms then lose no precision."""
    if kind in (POLYNOMIAL, SIGMOID):
        return np.zeros(X.shape[1])
    sample = np.sort(X[:: len(X) // 64 + 1], axis=0)
    return sample[len(sample) // 2].copy()


def points_about(X: np.ndarray, origin: np.ndarray) -> Points:
    moved = np.subtract(X, origin, order="C")
    norms = np.einsum("ij,ij->i", moved, moved)
    if norms.max(initial=0) > 1e300:
        raise InputError("X holds values so large that their squares overflow. Scale the columns first.")
    return Points(moved, norms)


def kernel_sums(kernel: Kernel, coefficients: np.ndarray, vectors: Points, points: Points) -> np.ndarray:
    """Σ_s coefficients[m, s] K(vectors[s], x), a row for each machine m and a column for each point x."""
    if kernel.kind == LINEAR:
        return coefficients @ vectors.X @ points.X.T
    sums = np.zeros((len(coefficients), len(points.X)))
    for part in row_blocks(len(vectors.X), TILE_VECTORS):
        values = vectors.X[part] @ points.X.T
        apply_kernel(kernel, values, vectors.norms[part], points.norms)
        sums += coefficients[:, part] @ values
    return sums


def map_tiles(function: Callable[[slice], _Result], rows: int, vectors: int) -> list[_Result]:
    """Apply the function to blocks of rows, each with enough kernel values to be worth a thread."""
    return map_blocks(function, row_blocks(rows, TILE_ROWS * max(1, TILE_VECTORS // max(vectors, 1))))


@lean_kernel
def apply_kernel(
    kernel: Kernel, products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray
) -> None:
    """Turn dot products into kernel values, in place."""
    kind, gamma, coef0, degree = kernel
    for row in range(len(products)):
        values, norm = products[row], row_norms[row]
        if kind in (GAUSSIAN, LAPLACIAN):
            for t in range(len(values)):
                squared = norm + column_norms[t] - 2 * values[t]
                squared = squared if squared > 0 else 0.0
                power = -gamma * (math.sqrt(squared) if kind == LAPLACIAN else squared)
                values[t] = power if power > _LEAST_EXPONENT else _LEAST_EXPONENT
            for t in range(len(values)):  # Two short loops overlap more of their steps than one long one.
                values[t] = exp(values[t])
        elif kind == POLYNOMIAL:
            for t in range(len(values)):
                base, power = gamma * values[t] + coef0, 1.0
                for _ in range(degree):
                    power *= base
                values[t] = power
        elif kind == SIGMOID:
            for t in range(len(values)):
                values[t] = 1 - 2 / (exp(2 * (gamma * values[t] + coef0)) + 1)
