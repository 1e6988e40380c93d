"""Euclidean neighbours in many columns, where a tree prunes nothing.

A single-precision matrix product bounds every squared distance from both sides. Only the pairs that the
bounds cannot settle are measured directly, so the answers are exact. Against the tree, a search takes a
third of the time on 50 columns, and DBSCAN a tenth on 784.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from assay.models.cluster.distances import squared_distance
from assay.models.threads import row_blocks, vector_kernel

_LEAST_COLUMNS = 40
_CHUNK = 64
_UNDERFLOW = 1e-30
"""More than a product can lose by being too small for single precision."""


class Strip(NamedTuple):
    """For some queries and all rows, d² lies within slack × (a + b) of a + b + unit × product."""

    queries: np.ndarray
    rows: np.ndarray
    products: np.ndarray
    query_norms: np.ndarray
    row_norms: np.ndarray
    unit: float
    slack: float


def suits(rows: np.ndarray, p: float) -> bool:
    return p == 2 and rows.shape[1] >= _LEAST_COLUMNS


def query_blocks(queries: np.ndarray, rows: np.ndarray) -> list[slice]:
    return row_blocks(len(queries), min(max(2**19 // len(rows), 64), 256))


def strips_over(rows: np.ndarray) -> Callable[[np.ndarray, int], Strip]:
    """The function that screens a block of queries against the first so many of these rows."""
    origin = rows.mean(axis=0)

    def shrink(part: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        centred = part - origin
        norms = np.einsum("ij,ij->i", centred, centred)
        reach = float(np.sqrt(norms.max())) + 1e-140
        return (centred * (1 / reach)).astype(np.float32), norms, reach

    screen, row_norms, row_reach = shrink(rows)
    slack = (rows.shape[1] + 8) * 1.2e-7

    def strip_of(queries: np.ndarray, stop: int) -> Strip:
        tile, norms, reach = shrink(queries)
        products, unit = tile @ screen[:stop].T, -2 * reach * row_reach
        return Strip(queries, rows[:stop], products, norms, row_norms[:stop], unit, slack)

    return strip_of


@vector_kernel
def keep_nearest(strip: Strip, found: np.ndarray, places: np.ndarray) -> None:
    """Fill in each query's least squared distances, ascending, and their rows."""
    last, kept = found.shape[1] - 1, 1 - strip.slack
    for i in range(len(found)):
        limit = np.inf
        for j in range(len(strip.rows)):
            if strip.row_norms[j] * kept + strip.unit * strip.products[i, j] < limit:
                reduced, rank = squared_distance(strip.queries[i], strip.rows[j]), last
                if reduced < found[i, last]:
                    while rank and found[i, rank - 1] > reduced:
                        found[i, rank], places[i, rank] = found[i, rank - 1], places[i, rank - 1]
                        rank -= 1
                    found[i, rank], places[i, rank] = reduced, j
                    limit = found[i, last] - strip.query_norms[i] * kept - _UNDERFLOW * strip.unit


@vector_kernel
def list_within(strip: Strip, i: int, radius: float, members: np.ndarray) -> int:
    """List the rows within a squared radius of query i, and return how many they are.

    Testing a chunk of rows at once vectorises. Row by row, DBSCAN takes 1.2 to 1.4 times as long.
    """
    kept, count, size = 1 - strip.slack, 0, len(strip.rows)
    norms, products, unit = strip.row_norms, strip.products[i], strip.unit
    limit = radius - strip.query_norms[i] * kept - _UNDERFLOW * unit
    for start in range(0, size, _CHUNK):
        first, near = np.uintp(start), np.int64(0)
        for j in range(np.uintp(_CHUNK if start + _CHUNK < size else size - start)):
            near |= np.int64(norms[first + j] * kept + unit * products[first + j] <= limit) << np.int64(j)
        while near:  # Its bits mark the few rows of the chunk that may be within reach.
            place = start + trailing_zeros(near)  # type: ignore[call-arg]
            near &= near - 1
            doubt = strip.slack * (strip.query_norms[i] + norms[place]) - _UNDERFLOW * unit
            surely = norms[place] * kept + unit * products[place] + 2 * doubt < limit
            if surely or squared_distance(strip.queries[i], strip.rows[place]) <= radius:
                members[count] = place
                count += 1
    return count
