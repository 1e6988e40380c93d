"""The four distances, all of the form (Σ|aᵢ − bᵢ|ᵖ)^(1/p).

Kernels work in *reduced* distances, which keep the order: the square for p = 2, otherwise the distance.
They measure from one row to many, held a column to a line, so that the loop over the many vectorises in any
dimension. Differences are taken first and summed in column order, so the result is symmetric to the last bit
and loses nothing far from the origin.
"""

from numbers import Real
from typing import Any

import numpy as np
from sklearn import metrics

from assay.errors import InputError
from assay.models.checks import check_choice
from assay.models.cluster.checks import plain_rows
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks, vector_kernel

ORDERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": np.inf}
ALIASES = {"cityblock": 1.0, "l1": 1.0, "l2": 2.0}
NORMS = (*ORDERS, "minkowski", *ALIASES)
PRECOMPUTED = "precomputed"
LIBRARY_METRICS = (
    "cosine",
    "correlation",
    "sqeuclidean",
    "hamming",
    "jaccard",
    "canberra",
    "braycurtis",
    "haversine",
)
TILE = 256


def norm_order(metric: str, p: float | None = None) -> float:
    """The power behind a metric's name. Only `minkowski` reads `p`, and takes 2 without it."""
    check_choice("metric", metric, NORMS)
    if metric != "minkowski":
        return (ORDERS | ALIASES)[metric]
    if p is not None and not (isinstance(p, Real) and p >= 1):
        raise InputError(f"p is {p!r}. A Minkowski distance needs a number of at least 1.")
    return 2.0 if p is None else float(p)


def pairwise_distances(X: Any, Y: Any = None, metric: str = "euclidean", *, p: float | None = None) -> Any:
    """The distance from each row of X to each row of Y, or of X.

    >>> [pairwise_distances([[0, 0]], [[3, 4]], metric).item() for metric in ORDERS]
    [7.0, 5.0, 4.0]
    """
    order, rows = norm_order(metric, p), plain_rows(X)
    others = rows if Y is None else plain_rows(Y, "Y")
    if rows.shape[1] != others.shape[1]:
        raise InputError(f"X has {rows.shape[1]} columns and Y has {others.shape[1]}. Give both the same.")
    return distance_matrix(rows, others, order)


def distances_under(metric: Any, p: float | None, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The matrix under any metric that an estimator takes. scikit-learn computes those that are no norm."""
    if metric in NORMS:
        return distance_matrix(rows, others, norm_order(metric, p))
    if not callable(metric):
        check_choice("metric", metric, [*NORMS, *LIBRARY_METRICS, PRECOMPUTED])
    matrix = np.ascontiguousarray(metrics.pairwise_distances(rows, others, metric), dtype=np.float64)
    if not (np.isfinite(matrix).all() and matrix.min() >= 0):
        raise InputError(
            f"Under metric={metric!r}, some rows have no distance. Drop constant rows, or choose another."
        )
    return matrix


def distance_matrix(rows: np.ndarray, others: np.ndarray, p: float) -> np.ndarray:
    matrix = np.empty((len(rows), len(others)))
    # Mirroring a tile costs more than measuring a few columns again. On 784, linkage gains 1.6 times.
    mirror = rows is others and (rows.shape[1] > 24 or p not in ORDERS.values())
    tiles = [(block, as_columns(others[block])) for block in row_blocks(len(others), TILE)]

    def fill(strip: slice) -> None:
        for block, columns in tiles:
            if not (mirror and block.start < strip.start):
                tile = reduced_distances(rows[strip], columns, p)
                from_reduced(tile, p, out=matrix[strip, block])
                if mirror and block.start > strip.start:
                    from_reduced(tile.T, p, out=matrix[block, strip])

    parallel_map(fill, row_blocks(len(rows), TILE))
    return matrix


def as_columns(rows: np.ndarray) -> np.ndarray:
    return rows.T.copy()


def reduced_distances(rows: np.ndarray, columns: np.ndarray, p: float) -> np.ndarray:
    reduced = np.empty((len(rows), columns.shape[1]))
    _fill_tile(rows, columns, p, reduced)
    return reduced


def to_reduced(distance: float, p: float) -> float:
    return float(distance * distance if p == 2 else distance)


def from_reduced(reduced: np.ndarray, p: float, out: np.ndarray | None = None) -> np.ndarray:
    return np.sqrt(reduced, out=out) if p == 2 else np.positive(reduced, out=out)


@vector_kernel
def squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    """For the odd pair of wide rows that a matrix product cannot settle."""
    total = 0.0
    for f in range(len(a)):
        total += (a[f] - b[f]) ** 2
    return total


@lean_kernel
def _fill_tile(rows: np.ndarray, columns: np.ndarray, p: float, reduced: np.ndarray) -> None:
    for row in range(len(rows)):
        measure(rows[row], columns, np.intp(0), columns.shape[1], p, reduced[row])


@inner_kernel
def measure(
    point: np.ndarray, columns: np.ndarray, start: int | np.intp, stop: int, p: float, out: np.ndarray
) -> None:
    """Write the reduced distances from the point to the rows start..stop at the front of `out`."""
    # Unsigned places spare the test for a negative index, which would keep the loops from vectorising.
    first, count, width = np.uintp(start), np.uintp(stop - start), len(point)
    for j in range(count):
        out[j] = 0.0
    if p == 2:
        for f in range(0, width - 3, 4):
            x0, x1, x2, x3 = point[f], point[f + 1], point[f + 2], point[f + 3]
            for j in range(count):
                a, b = columns[f, first + j] - x0, columns[f + 1, first + j] - x1
                c, d = columns[f + 2, first + j] - x2, columns[f + 3, first + j] - x3
                out[j] = out[j] + a * a + b * b + c * c + d * d
        for f in range(width - width % 4, width):
            x = point[f]
            for j in range(count):
                a = columns[f, first + j] - x
                out[j] += a * a
        return
    for f in range(width):
        x = point[f]
        for j in range(count):
            a = abs(columns[f, first + j] - x)
            out[j] = out[j] + a if p == 1 else (a if a > out[j] else out[j])
    if 1 < p < np.inf:
        # Dividing by the largest difference keeps a high power from overflowing.
        for j in range(count):
            if out[j] > 0:
                total = 0.0
                for f in range(width):
                    total += (abs(columns[f, first + j] - point[f]) / out[j]) ** p
                out[j] *= total ** (1 / p)
