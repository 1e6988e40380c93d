"""The two passes of EM over a block of rows: responsibilities, then moments.

A component's `factor` is the upper triangle U with UUᵀ the inverse of its covariance. Diagonal and spherical
components hold the diagonal alone, in the shape (1, columns).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from assay.models.cluster.distances import TILE
from assay.models.cluster.runs import RUN, multiply_run
from assay.models.threads import row_blocks, vector_kernel

NEGLIGIBLE = 1e-22
"""A smaller responsibility is taken as 0, which spares its row that component's moments."""
SMALL_PRODUCT = 2**18
"""BLAS does a product of up to this many multiplications on the calling thread."""


class ComponentMoments(NamedTuple):
    """For each component, the sums of r, r (x − pivot) and r (x − pivot)(x − pivot)ᵀ."""

    mass: np.ndarray
    first: np.ndarray
    second: np.ndarray


def em_blocks(X: np.ndarray, components: int) -> list[slice]:
    """Small enough for the responsibilities to stay in cache, and few enough for their moments to fit."""
    most = max(2**24 // (components * X.shape[1] ** 2), 2)
    pieces = min(-(-len(X) // max(2**19 // (components * (X.shape[1] + 4)), TILE)), most)
    return row_blocks(len(X), -(-len(X) // (pieces + pieces % 2 if pieces > 1 else 1)))


def responsibilities(
    X: np.ndarray, weights: np.ndarray, means: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each component's share of each row, shaped (components, rows), and each row's log density."""
    diagonals = factors[:, 0] if factors.shape[1] == 1 else np.diagonal(factors, axis1=1, axis2=2)
    offsets = np.log(weights) + np.log(diagonals).sum(axis=1) - X.shape[1] / 2 * np.log(2 * np.pi)
    if factors.shape[1] > 1 and (spare := -X.shape[1] % 4):  # The kernel takes four columns at a time.
        padded = np.zeros((len(means), X.shape[1] + spare, X.shape[1] + spare))
        padded[:, :-spare, :-spare], factors = factors, padded
    shares = _log_densities(X, means, factors, offsets)
    peaks = shares.max(axis=0)
    shares -= peaks
    np.exp(np.maximum(shares, 2 * np.log(NEGLIGIBLE), out=shares), out=shares)  # Subnormal results are slow.
    shares *= shares > NEGLIGIBLE
    totals = shares.sum(axis=0)
    shares /= totals
    return shares, peaks + np.log(totals)


def moments(
    X: np.ndarray, weights: np.ndarray, shares: np.ndarray, pivots: np.ndarray, full: bool
) -> ComponentMoments:
    k, width = pivots.shape
    sums = ComponentMoments(np.zeros(k), np.zeros((k, width)), np.zeros((k, width if full else 1, width)))
    size = SMALL_PRODUCT // sums.second[0].size
    _add_moments(X, weights, shares, pivots, size // 8 * 8 if 16 <= size < TILE else TILE, *sums)
    return sums


def inverse_factors(covariances: np.ndarray) -> np.ndarray:
    """Raises `LinAlgError` unless every covariance is positive definite."""
    if covariances.shape[1] > 1:
        return np.array([dtrtri(lower.T)[0] for lower in np.linalg.cholesky(covariances)], order="C")
    if not (covariances > 0).all():
        raise np.linalg.LinAlgError("A variance is not positive.")
    return 1 / np.sqrt(covariances)


@vector_kernel
def _log_densities(X: np.ndarray, means: np.ndarray, factors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    k, width = means.shape
    logs, columns = np.empty((k, len(X))), np.zeros((width, RUN))
    centred, white = np.zeros(factors.shape[2] * RUN), np.empty(4 * RUN)
    for start in range(0, len(X), RUN):
        count = RUN if start + RUN < len(X) else len(X) - start
        for i in range(count):
            for f in range(width):
                columns[f, i] = X[start + i, f]
        for c in range(k):
            line = logs[c, start:]
            for i in range(count):
                line[i] = offsets[c]
            if factors.shape[1] == 1:
                for f in range(width):
                    mean, scale = means[c, f], factors[c, 0, f]
                    for i in range(count):
                        line[i] -= ((columns[f, i] - mean) * scale) ** 2 / 2
                continue
            for f in range(width):
                mean = means[c, f]
                for i in range(RUN):
                    centred[np.uintp(f * RUN + i)] = columns[f, i] - mean
            for g in range(0, width, 4):
                multiply_run(centred, factors[c], g, g + 4, white)  # Below that, the triangle is zero.
                for i in range(count):
                    first = white[i] ** 2 + white[RUN + i] ** 2
                    line[i] -= (first + white[2 * RUN + i] ** 2 + white[3 * RUN + i] ** 2) / 2
    return logs


@vector_kernel
def _add_moments(
    X: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    pivots: np.ndarray,
    size: int,
    mass: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """With NumPy's products in its place, a whole fit takes 1.2 to 1.5 times as long."""
    k, width = pivots.shape
    members, roots, tile = np.empty(len(X), np.intp), np.empty(size), np.empty((size, width))
    for c in range(k):
        found = 0
        for i in range(len(X)):
            members[found] = i
            found += shares[c, i] > 0
        for start in range(0, found, size):
            count = size if start + size < found else found - start
            for i in range(count):
                row = members[start + i]
                share = shares[c, row] * weights[row]
                roots[i] = np.sqrt(share)
                mass[c] += share
            for i in range(count):
                row, root = members[start + i], roots[i]
                for f in range(width):
                    scaled = (X[row, f] - pivots[c, f]) * root
                    tile[i, f] = scaled
                    first[c, f] += scaled * root
            if second.shape[1] == 1:
                for i in range(count):
                    for f in range(width):
                        second[c, 0, f] += tile[i, f] * tile[i, f]
            else:
                product = np.dot(tile[:count].T, tile[:count])
                for g in range(width):
                    for f in range(width):
                        second[c, g, f] += product[g, f]
