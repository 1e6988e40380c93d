"""Sort each column once. Every later comparison is between ranks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks

ROW_BITS = 32
ROW_MASK = (1 << ROW_BITS) - 1
MOST_RADIX_BITS = 11
_FEW_KEYS = 32
_CELLS_IN_BLOCK = 100_000

as_int: Callable[[Any], int] = cast(Any, np.int64)
"""For kernels. Unlike `int`, it widens small integers, and spares callees a version for each literal."""


def inlined_kernel(function: Any) -> Any:
    """An `inner_kernel` that is copied into its caller. Passing many arrays costs as much as a small node."""
    kernel: Any = inner_kernel(function)
    kernel.targetoptions["forceinline"] = True
    return kernel


class RankedColumns(NamedTuple):
    """A key is `rank << ROW_BITS | row`. A missing value counts as infinity, so it ranks last."""

    ranks: np.ndarray
    """(columns, rows): each cell's place among its column's distinct values."""
    keys: np.ndarray
    """(columns, rows), ascending along each column. It has no columns where nodes sort for themselves."""
    values: np.ndarray
    """The distinct values of all the columns: that of a rank is `values[starts[column] + rank]`."""
    starts: np.ndarray
    is_category: np.ndarray


def rank_columns(matrix: np.ndarray, levels: Sequence[object], keep_keys: bool = True) -> RankedColumns:
    """Rank a coded table. `levels` is None for each column of numbers.

    >>> ranked = rank_columns(np.array([[7.0], [np.nan], [2.0], [7.0]]), [None])
    >>> ranked.ranks.tolist(), ranked.values.tolist()
    ([[1, 2, 0, 1]], [2.0, 7.0, inf])
    """
    rows, columns = matrix.shape
    ranks = np.empty((columns, rows), np.int32)
    keys = np.empty((columns if keep_keys else 0, rows), np.int64)
    counts = np.zeros(columns + 1, np.int64)

    def rank_block(block: slice) -> np.ndarray:
        cells = np.fmin(matrix.T[block], np.inf, order="C")
        values = np.empty(cells.size)
        found = _rank(cells, cells.argsort(), ranks[block], keys[block], values, counts[1:][block])
        return values[:found].copy()

    values = np.concatenate(parallel_map(rank_block, row_blocks(columns, max(1, _CELLS_IN_BLOCK // rows))))
    is_category = np.array([known is not None for known in levels])
    return RankedColumns(ranks, keys, values, counts.cumsum(), is_category)


@lean_kernel
def _rank(
    cells: np.ndarray,
    order: np.ndarray,
    ranks: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill in the last four arrays for the columns in `cells`. Return the number of their distinct values."""
    found = 0
    for column in range(len(cells)):
        rank, previous = -1, np.nan
        for place in range(cells.shape[1]):
            row = order[column, place] & ROW_MASK
            rank += cells[column, row] != previous
            previous = values[found + rank] = cells[column, row]
            ranks[column, row] = rank
            if len(keys):
                keys[column, place] = rank << ROW_BITS | row
        counts[column] = rank + 1
        found += rank + 1
    return found


@inner_kernel
def gather_keys(ranks: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> tuple[int, int]:
    """Make the rows' keys. Return their lowest and highest ranks."""
    low, high = ROW_MASK + 0, 0
    for place in range(len(rows)):
        rank = as_int(ranks[rows[place] & ROW_MASK])
        keys[place] = rank << ROW_BITS | rows[place]
        low, high = min(low, rank), max(high, rank)
    return low, high


@inner_kernel
def sort_keys(keys: np.ndarray, low: int, high: int, spare: np.ndarray, buckets: np.ndarray) -> bool:
    """Sort by rank, and return whether the result is in `spare` rather than in `keys`."""
    if len(keys) <= _FEW_KEYS:  # Counting the smaller keys needs no buckets and no guessed branch.
        for place in range(len(keys)):
            key, smaller = keys[place], 0
            for other in range(len(keys)):
                smaller += keys[other] < key
            spare[smaller] = key
        return True
    bits, most = 1, 1
    while (high - low) >> bits:
        bits += 1
    while most < MOST_RADIX_BITS and len(keys) >> (most - 1):
        most += 1
    count, passes = len(keys), (bits + most - 1) // most
    bits = (bits + passes - 1) // passes
    mask, base = ((1 << bits) - 1) & ROW_MASK, low << ROW_BITS
    for turn in range(passes):
        shift, filled = ROW_BITS + turn * bits, 0
        for digit in range(mask + 1):
            buckets[digit] = 0
        for place in range(count):
            buckets[(keys[place] - base) >> shift & mask] += 1
        for digit in range(mask + 1):
            buckets[digit], filled = filled, filled + buckets[digit]
        for place in range(count):
            digit = (keys[place] - base) >> shift & mask
            spare[np.uint64(buckets[digit])] = keys[place]
            buckets[digit] += 1
        keys, spare = spare, keys
    return passes & 1 == 1


@inner_kernel
def partition_keys(keys: np.ndarray, goes_right: np.ndarray, spare: np.ndarray) -> int:
    """Move the keys that go left to the front, keeping the order on each side. Return their number."""
    moved = 0
    for place in range(len(keys)):
        key, right = keys[place], goes_right[keys[place] & ROW_MASK]
        keys[np.uint64(place - moved)] = spare[np.uint64(moved)] = key
        moved += right
    kept = len(keys) - moved
    for place in range(moved):
        keys[np.uint64(kept + place)] = spare[place]
    return kept
