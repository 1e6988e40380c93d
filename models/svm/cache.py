"""Rows of the kernel matrix, computed when first needed and kept within a memory limit."""

from typing import NamedTuple

import numpy as np

from assay.errors import InputError
from assay.models.svm.kernels import (
    Kernel,
    Points,
    apply_kernel,
    kernel_sums,
    map_tiles,
)
from assay.models.threads import inner_kernel

WIDE = 48
"""From this many columns on, all dot products are computed at once: three times as fast on 1,600 images."""


class KernelMatrix(NamedTuple):
    """The training rows under one kernel. `products` holds all their dot products, or is empty."""

    kernel: Kernel
    points: Points
    products: np.ndarray
    diagonal: np.ndarray
    capacity: int
    """How many kernel values a cache may hold."""

    @classmethod
    def build(cls, kernel: Kernel, points: Points, capacity: int) -> "KernelMatrix":
        diagonal = points.norms[None].copy()  # With these norms, every distance comes out as zero.
        apply_kernel(kernel, diagonal, np.zeros(1), 2 * points.norms)
        if not np.abs(diagonal).max() < 1e150:
            raise InputError("The kernel's values overflow. Scale the columns, or lower gamma or degree.")
        rows, columns = points.X.shape
        products = points.X @ points.X.T if columns >= WIDE and rows * rows <= capacity else np.empty((0, 0))
        return cls(kernel, points, products, diagonal[0], capacity)

    def sums(self, coefficients: np.ndarray, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Σ_s coefficients[s] K(vectors[s], row) for each of the rows."""
        support = self.points.take(vectors)

        def block_sums(block: slice) -> np.ndarray:
            return kernel_sums(self.kernel, coefficients[None], support, self.points.take(rows[block]))[0]

        return np.concatenate(map_tiles(block_sums, len(rows), len(vectors)))


class KernelCache(NamedTuple):
    """Kernel values among `rows` of the matrix. The least recently used slot is the next to be filled."""

    rows: np.ndarray
    source: np.ndarray
    """The matrix's dot products if `has_products`, or else a line for each column of these rows."""
    has_products: bool
    norms: np.ndarray
    diagonal: np.ndarray
    values: np.ndarray
    slot_of: np.ndarray
    slot_owner: np.ndarray
    last_used: np.ndarray
    """A tick for each slot, 0 while it is empty; the last entry is the clock."""
    slopes: np.ndarray
    """Two spare lines for SMO, which allocates nothing."""

    @classmethod
    def build(cls, matrix: KernelMatrix, rows: np.ndarray) -> "KernelCache":
        size, has_products = len(rows), len(matrix.products) > 0
        slots = min(size, max(matrix.capacity // size, 2))
        return cls(
            rows,
            matrix.products if has_products else matrix.points.X[rows].T.copy(),
            has_products,
            matrix.points.norms[rows],
            matrix.diagonal[rows],
            np.empty((slots, size)),
            np.full(size, -1),
            np.empty(slots, np.intp),
            np.zeros(slots + 1, np.int64),
            np.empty((2, size)),
        )


@inner_kernel
def slot_for(cache: KernelCache, kernel: Kernel, place: int) -> int:
    """The slot that holds a row's kernel values, which are computed if they are not there."""
    last_used, slot = cache.last_used, cache.slot_of[place]
    last_used[-1] += 1
    if slot >= 0:
        last_used[slot] = last_used[-1]
        return slot
    slot, oldest = 0, last_used[0]
    for other in range(len(cache.values)):
        if last_used[other] < oldest:
            slot, oldest = other, last_used[other]
        if oldest == 0:
            break
    if oldest > 0:
        cache.slot_of[cache.slot_owner[slot]] = -1
    last_used[slot] = last_used[-1]
    cache.slot_of[place], cache.slot_owner[slot] = slot, place

    row, source = cache.values[slot], cache.source
    if cache.has_products:
        products = source[cache.rows[place]]
        for t in range(len(row)):
            row[t] = products[cache.rows[t]]
    else:
        for t in range(len(row)):
            row[t] = 0.0
        # Four columns a pass. Past the last column, its line is read again with a factor of zero.
        last = len(source) - 1
        for k in range(0, len(source), 4):
            a, b = source[k], source[k + 1 if k + 1 <= last else last]
            c, d = source[k + 2 if k + 2 <= last else last], source[k + 3 if k + 3 <= last else last]
            at_a, at_b = a[place], b[place] if k + 1 <= last else 0.0
            at_c, at_d = c[place] if k + 2 <= last else 0.0, d[place] if k + 3 <= last else 0.0
            for t in range(len(row)):
                row[t] += at_a * a[t] + at_b * b[t] + at_c * c[t] + at_d * d[t]
    apply_kernel(kernel, cache.values[slot : slot + 1], cache.norms[place:], cache.norms)
    return slot
