"""Euclidean neighbours in many columns, where a tree prunes nothing.

A single-precision matrix product bounds every squared distance from both sides. Only the pairs that the
bounds cannot settle are measured directly, so the answers are exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from assay.models.threads import row_blocks, vector_kernel

_LEAST_COLUMNS = 40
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


def strips(queries: np.ndarray, rows: np.ndarray) -> Iterator[tuple[slice, Strip]]:
    origin = rows.mean(axis=0)

    def shrink(part: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        centred = part - origin
        norms = np.einsum("ij,ij->i", centred, centred)
        reach = float(np.sqrt(norms.max())) + 1e-140
        return (centred * (1 / reach)).astype(np.float32), norms, reach

    screen, row_norms, row_reach = shrink(rows)
    slack = (rows.shape[1] + 8) * 1.2e-7
    for block in row_blocks(len(queries), int(np.clip(2**19 // len(rows), 64, 512))):
        tile, norms, reach = shrink(queries[block])
        yield (
            block,
            Strip(queries[block], rows, tile @ screen.T, norms, row_norms, -2 * reach * row_reach, slack),
        )


@vector_kernel
def _measured(strip: Strip, i: int, j: int) -> float:
    total = 0.0
    for f in range(strip.rows.shape[1]):
        total += (strip.queries[i, f] - strip.rows[j, f]) ** 2
    return total


@vector_kernel
def keep_nearest(strip: Strip, found: np.ndarray, places: np.ndarray) -> None:
    """Fill in each query's least squared distances, ascending, and their rows."""
    last, kept = found.shape[1] - 1, 1 - strip.slack
    for i in range(len(found)):
        limit = np.inf
        for j in range(len(strip.rows)):
            if strip.row_norms[j] * kept + strip.unit * strip.products[i, j] < limit:
                reduced, rank = _measured(strip, i, j), last
                if reduced < found[i, last]:
                    while rank and found[i, rank - 1] > reduced:
                        found[i, rank], places[i, rank] = found[i, rank - 1], places[i, rank - 1]
                        rank -= 1
                    found[i, rank], places[i, rank] = reduced, j
                    limit = found[i, last] - strip.query_norms[i] * kept - _UNDERFLOW * strip.unit


@vector_kernel
def list_within(strip: Strip, i: int, radius: float, members: np.ndarray) -> int:
    """List the rows within a squared radius of query i, and return how many they are."""
    kept, count = 1 - strip.slack, 0
    limit = radius - strip.query_norms[i] * kept - _UNDERFLOW * strip.unit
    for j in range(len(strip.rows)):
        lower = strip.row_norms[j] * kept + strip.unit * strip.products[i, j]
        if lower <= limit:
            doubt = strip.slack * (strip.query_norms[i] + strip.row_norms[j]) - _UNDERFLOW * strip.unit
            if lower + 2 * doubt < limit or _measured(strip, i, j) <= radius:
                members[count] = j
                count += 1
    return count
