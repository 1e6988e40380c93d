"""Code each cell in one byte, so that a histogram can stand in for a sort."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from assay.models.threads import lean_kernel, parallel_map, row_blocks
from assay.models.trees.splitting import between
from assay.models.trees.structure import Cells, cell_at

BINS = 256
_QUANTILE_ROWS = 100_000
_CELLS_IN_BLOCK = 200_000
_ROWS_IN_STEP = 256


class BinnedColumns(NamedTuple):
    """A column's last bin holds its missing values, and the levels too rare to get a bin of their own."""

    cells: np.ndarray
    """(columns, rows): each cell's bin."""
    edges: np.ndarray
    """(columns, BINS): the highest number of each bin, or its level; infinity from there on."""
    sizes: np.ndarray
    is_category: np.ndarray


def bin_columns(
    matrix: np.ndarray, levels: Sequence[object], max_bins: int, rng: np.random.Generator
) -> BinnedColumns:
    """Give each distinct value a bin where they are few enough, and otherwise cut near the quantiles.

    >>> binned = bin_columns(np.array([[7.0], [np.nan], [2.0], [4.0]]), [None], 255, np.random.default_rng())
    >>> binned.cells[0].tolist(), binned.edges[0, :3].tolist()
    ([2, 3, 0, 1], [3.0, 5.5, inf])
    """
    rows, columns = matrix.shape
    is_category = np.array([known is not None for known in levels])
    sample = (
        matrix if rows <= _QUANTILE_ROWS else matrix[np.sort(rng.choice(rows, _QUANTILE_ROWS, replace=False))]
    )
    edges, sizes = np.full((columns, BINS), np.inf), np.empty(columns, np.int64)

    def find_edges(block: slice) -> None:
        ascending = np.array(sample.T[block], order="C")
        ascending.sort(axis=1)
        for column, values in enumerate(ascending, block.start):
            known = values[: values.searchsorted(np.nan)]
            if is_category[column]:
                common = _commonest(known)
                edges[column, : len(common)], sizes[column] = common, len(common) + 1
            else:
                sizes[column] = _cut(known, max_bins, edges[column]) + 2

    parallel_map(find_edges, row_blocks(columns, max(1, _CELLS_IN_BLOCK // len(sample))))
    binned = BinnedColumns(np.empty((columns, rows), np.uint8), edges, sizes, is_category)
    cells, blocks = Cells.of(matrix), row_blocks(rows, max(_ROWS_IN_STEP, _CELLS_IN_BLOCK // columns))
    parallel_map(lambda block: _fill_bins(cells, block.start, block.stop, binned), blocks)
    return binned


def _commonest(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes.astype(np.intp))
    return np.sort(np.argsort(-counts, kind="stable")[: min(BINS - 1, np.count_nonzero(counts))])


@lean_kernel
def _cut(ascending: np.ndarray, max_bins: int, edges: np.ndarray) -> int:
    """Put an edge in the first gap after each quantile, or in every gap if they are few. Count the edges."""
    gaps = 0
    for place in range(len(ascending) - 1):
        gaps += ascending[place] != ascending[place + 1]
    are_few, step, quantile, count = gaps < max_bins, len(ascending) / max_bins, 1, 0
    for place in range(len(ascending) - 1):
        low, high = ascending[place], ascending[place + 1]
        gaps -= low != high
        if low != high and (are_few or (quantile < max_bins and (quantile * step <= place + 1 or not gaps))):
            edges[count] = between(low, high)
            count += 1
            while quantile * step <= place + 1:
                quantile += 1
    return count


@lean_kernel
def _fill_bins(cells: Cells, start: int, stop: int, binned: BinnedColumns) -> None:
    for first in range(start, stop, _ROWS_IN_STEP):
        for column in range(len(binned.sizes)):
            edges, bins = binned.edges[column], binned.cells[column, first : min(first + _ROWS_IN_STEP, stop)]
            last, is_category = binned.sizes[column] - 1, binned.is_category[column]
            for place in range(len(bins)):
                cell, below = cell_at(cells, first + place, column), 0
                for bit in range(8):
                    step = 128 >> bit
                    below += step * (edges[below + step - 1] < cell)
                bins[place] = last if np.isnan(cell) or (is_category and edges[below] != cell) else below
