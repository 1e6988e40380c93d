"""Sum the gradients of a leaf's rows by bin.

The bins of eight of a tree's columns make one 64-bit word for each row, so that one load fetches them all.
Summing them in passes, by vector instructions, makes a fit on 100,000 rows 2.6 times as fast as a plain loop.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from assay.models.ensembles.binning import BINS, BinnedColumns
from assay.models.ensembles.cuts import TreeSettings
from assay.models.intrinsics import intrinsic
from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int
from assay.models.trees.splitting import uniform

COLUMNS_IN_WORD = 8
_COLUMNS_IN_PASS = 4  # Their bins fit the first cache.
_ROWS_IN_STEP = 4096
_CACHE_LINE = 64


class Histograms(NamedTuple):
    columns: np.ndarray
    """The tree's columns. Repeats of the last one fill its pass, and are never searched."""
    offsets: np.ndarray
    """Where each of those columns starts in a histogram."""
    words: np.ndarray
    gathered_words: np.ndarray
    slots: np.ndarray
    """(slots, sums): the histograms that a child may inherit."""
    scratch: np.ndarray
    """The sums of one word, for a leaf that has no slot."""


def make_histograms(binned: BinnedColumns, settings: TreeSettings, slots: int) -> Histograms:
    padded = -(-settings.tree_columns // _COLUMNS_IN_PASS) * _COLUMNS_IN_PASS
    words, rows, sizes = -(-padded // COLUMNS_IN_WORD), binned.cells.shape[1], np.sort(binned.sizes)
    bins = sizes[-settings.tree_columns :].sum() + (padded - settings.tree_columns) * sizes[-1]
    return Histograms(
        columns=np.full(padded, -1),
        offsets=np.zeros(padded + 1, np.int64),
        words=np.empty((words, rows), np.int64),
        gathered_words=np.zeros(_ROWS_IN_STEP + 2, np.int64),
        slots=_aligned(slots, settings.lanes * bins),
        scratch=_aligned(1, settings.lanes * BINS * COLUMNS_IN_WORD)[0],
    )


def _aligned(rows: int, length: int) -> np.ndarray:
    """An array in which no bin straddles two cache lines."""
    memory = np.empty(rows * length + _CACHE_LINE)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * length].reshape(rows, length)


@inner_kernel
def draw_columns(
    binned: BinnedColumns, settings: TreeSettings, histograms: Histograms, state: np.ndarray
) -> None:
    """Choose a tree's columns, in order, and pack the words whose columns have changed."""
    wanted, columns, offsets, column = settings.tree_columns, histograms.columns, histograms.offsets, -1
    for first in range(0, len(columns), COLUMNS_IN_WORD):
        stop, has_changed = min(first + COLUMNS_IN_WORD, len(columns)), False
        for place in range(first, stop):
            if place < wanted:
                column += 1
                while uniform(state) * (len(binned.sizes) - column) >= wanted - place:
                    column += 1
            has_changed |= columns[place] != column
            columns[place] = column
            offsets[place + 1] = offsets[place] + settings.lanes * binned.sizes[column]
        if has_changed:
            _pack(binned.cells, columns[first:stop], histograms.words[first // COLUMNS_IN_WORD])


@inner_kernel
def _pack(cells: np.ndarray, columns: np.ndarray, words: np.ndarray) -> None:
    for first in range(0, len(columns), _COLUMNS_IN_PASS):
        a, b = cells[columns[first]], cells[columns[first + 1]]
        c, d = cells[columns[first + 2]], cells[columns[first + 3]]
        for row in range(len(words)):
            bins = as_int(a[row] | b[row] << 8 | c[row] << 16 | d[row] << 24)
            words[row] = words[row] | bins << 32 if first else bins


@inner_kernel
def sum_bins(
    histograms: Histograms, word: int, rows: np.ndarray, derivatives: np.ndarray, lanes: int, sums: np.ndarray
) -> None:
    """Fill in the `sums` of one word's columns. `derivatives` is in the order of `rows`."""
    words, gathered = histograms.words[word], histograms.gathered_words
    offsets = histograms.offsets[COLUMNS_IN_WORD * word : COLUMNS_IN_WORD * (word + 1) + 1]
    for place in range(len(sums)):
        sums[place] = 0.0
    for start in range(0, len(rows), _ROWS_IN_STEP):
        some, their_derivatives = rows[start : start + _ROWS_IN_STEP], derivatives[start:]
        for place in range(len(some)):
            gathered[place] = words[some[place]]
        for first in range(0, len(offsets) - 1, _COLUMNS_IN_PASS):
            a, b = sums[offsets[first] - offsets[0] :], sums[offsets[first + 1] - offsets[0] :]
            c, d = sums[offsets[first + 2] - offsets[0] :], sums[offsets[first + 3] - offsets[0] :]
            # Bins are read two rows ahead, so that no addition waits to learn its address.
            following, after = gathered[0], gathered[1]
            for place in range(len(some)):
                bins, following, after = following >> 8 * first, after, gathered[place + 2]
                pair = their_derivatives[place, 0], their_derivatives[place, 1]
                if lanes == 2:
                    _add_to_bins((a, b, c, d), bins, pair)
                else:
                    _add_to_bins((a, b, c, d), bins, (pair[0], pair[1], 1.0, 0.0))


@intrinsic
def _add_to_bins(_: Any, histograms: Any, bins: Any, lanes: Any) -> Any:
    """Add the lanes to a bin of each histogram, in one instruction each. `bins` has a byte for each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, number = ir.VectorType(ir.DoubleType(), len(lanes)), ir.IntType(64)
        addend = vector(None)
        for lane in range(len(lanes)):
            addend = builder.insert_element(addend, builder.extract_value(arguments[2], lane), number(lane))
        for place, kind in enumerate(histograms):
            data = context.make_array(kind)(context, builder, builder.extract_value(arguments[0], place)).data
            byte = builder.and_(builder.lshr(arguments[1], number(8 * place)), number(255))
            address = builder.gep(builder.bitcast(data, vector.as_pointer()), [byte], source_etype=vector)
            builder.store(builder.fadd(builder.load(address, align=8, typ=vector), addend), address, align=8)

    return types.void(histograms, types.int64, lanes), generate
