"""Sum the gradients of a pair of new leaves by bin, and search the sums while they are in the cache.

The bins of eight of a tree's columns make one 64-bit word for each row. A word's columns are summed and
searched without regard to the other words, so threads may share the words out in any way.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from assay.models import threads
from assay.models.ensembles.binning import BINS, BinnedColumns
from assay.models.ensembles.crew import make_board, next_job, post
from assay.models.ensembles.cuts import BUD, Limits, search_levels, search_numbers
from assay.models.intrinsics import intrinsic
from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int

COLUMNS_IN_WORD = 8
NO_SLOT = -1
_COLUMNS_IN_PASS = 4  # Their bins fit the first cache.
_ROWS_IN_STEP = 4096
_CACHE_LINE = 64


class Histograms(NamedTuple):
    """The working arrays of `examine`. Of a pair of leaves, the smaller comes first."""

    columns: np.ndarray
    """The tree's columns. Repeats of the last one fill its pass, and are never searched."""
    offsets: np.ndarray
    words: np.ndarray
    is_packed: np.ndarray
    slopes: np.ndarray
    """The gradient and the Hessian of the row at each place, for the leaves that are to be summed."""
    kept: np.ndarray
    """(slots, sums): the histograms that a child may inherit."""
    pair: np.ndarray
    draws: np.ndarray
    """(2, columns): a random number where a leaf searches the column, and otherwise -1."""
    found: np.ndarray
    """(words, 2): the leaves, each with its best split among a word's columns."""
    sides: np.ndarray
    board: np.ndarray
    # Each of the rest has a row for each thread.
    gathered: np.ndarray
    passing: np.ndarray
    level_means: np.ndarray
    level_order: np.ndarray
    level_sums: np.ndarray


def make_histograms(binned: BinnedColumns, limits: Limits, slots: int) -> Histograms:
    padded = -(-limits.tree_columns // _COLUMNS_IN_PASS) * _COLUMNS_IN_PASS
    words, rows, sizes = -(-padded // COLUMNS_IN_WORD), binned.cells.shape[1], np.sort(binned.sizes)
    bins = sizes[-limits.tree_columns :].sum() + (padded - limits.tree_columns) * sizes[-1]
    return Histograms(
        columns=np.full(padded, -1),
        offsets=np.zeros(padded + 1, np.int64),
        words=np.empty((words, rows), np.int64),
        is_packed=np.zeros(words, bool),
        slopes=np.empty((rows, 2)),
        kept=_aligned(slots, limits.lanes * bins),
        pair=np.empty(2, BUD),
        draws=np.empty((2, limits.tree_columns)),
        found=np.empty((words, 2), BUD),
        sides=np.empty((words, 2, BINS), np.uint8),
        board=make_board(),
        gathered=np.empty((threads.THREADS, _ROWS_IN_STEP + 2), np.int64),
        passing=_aligned(threads.THREADS, limits.lanes * BINS * COLUMNS_IN_WORD),
        level_means=np.empty((threads.THREADS, BINS)),
        level_order=np.empty((threads.THREADS, BINS), np.int64),
        level_sums=np.empty((threads.THREADS, limits.lanes * BINS)),
    )


def _aligned(rows: int, length: int) -> np.ndarray:
    """An array in which no bin straddles two cache lines."""
    memory = np.empty(rows * length + _CACHE_LINE)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + rows * length].reshape(rows, length)


@inner_kernel
def examine(binned: BinnedColumns, limits: Limits, rows: np.ndarray, work: Histograms, thread: int) -> None:
    """Fill in `found`. Thread 0 leads and returns when that is done; others help until they are dismissed.

    Where the larger leaf has a slot, that holds its parent's histogram, and so only the smaller is summed.
    """
    if thread == 0:
        post(work.board, len(work.words))
    word = next_job(work.board, np.bool_(False), thread == 0)
    while word >= 0:
        first = COLUMNS_IN_WORD * word
        offsets = work.offsets[first : first + COLUMNS_IN_WORD + 1]
        if not work.is_packed[word]:
            _pack(binned.cells, work.columns[first : first + COLUMNS_IN_WORD], work.words[word])
            work.is_packed[word] = True
        sums = work.passing[thread][: offsets[-1] - offsets[0]]
        for member in range(2):
            work.found[word, member] = work.pair[member]
            bud, before = work.found[word, member], sums
            if bud.start == bud.stop:
                continue
            if bud.slot != NO_SLOT:
                sums = work.kept[bud.slot][offsets[0] : offsets[-1]]
            if member and bud.slot != NO_SLOT:
                for place in range(len(sums)):
                    sums[place] -= before[place]
            else:
                some, slopes = rows[bud.start : bud.stop], work.slopes[bud.start : bud.stop]
                _sum_bins(work.words[word], some, slopes, offsets, limits.lanes, work.gathered[thread], sums)
            draws = work.draws[member][first : first + COLUMNS_IN_WORD]
            for place in range(len(draws)):
                if draws[place] < 0:
                    continue
                column = work.columns[first + place]
                own = sums[offsets[place] - offsets[0] : offsets[place + 1] - offsets[0]]
                if binned.is_category[column]:
                    improved = search_levels(
                        own, bud, limits, work.level_means[thread], work.level_order[thread],
                        work.level_sums[thread], work.sides[word, member],
                    )  # fmt: skip
                else:
                    improved = search_numbers(own, bud, limits, draws[place])
                if improved:
                    bud.column = column
        word = next_job(work.board, np.bool_(True), thread == 0)


@inner_kernel
def _pack(cells: np.ndarray, columns: np.ndarray, words: np.ndarray) -> None:
    for first in range(0, len(columns), _COLUMNS_IN_PASS):
        a, b = cells[columns[first]], cells[columns[first + 1]]
        c, d = cells[columns[first + 2]], cells[columns[first + 3]]
        for row in range(len(words)):
            bins = as_int(a[row] | b[row] << 8 | c[row] << 16 | d[row] << 24)
            words[row] = words[row] | bins << 32 if first else bins


@inner_kernel
def _sum_bins(
    words: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    lanes: int,
    gathered: np.ndarray,
    sums: np.ndarray,
) -> None:
    for place in range(len(sums)):
        sums[place] = 0.0
    for start in range(0, len(rows), _ROWS_IN_STEP):
        some, their_slopes = rows[start : start + _ROWS_IN_STEP], slopes[start:]
        for place in range(len(some)):
            gathered[place] = words[some[place]]
        for first in range(0, len(offsets) - 1, _COLUMNS_IN_PASS):
            a, b = sums[offsets[first] - offsets[0] :], sums[offsets[first + 1] - offsets[0] :]
            c, d = sums[offsets[first + 2] - offsets[0] :], sums[offsets[first + 3] - offsets[0] :]
            # Bins are read two rows ahead, so that no addition waits to learn its address.
            following, after = gathered[0], gathered[1]
            for place in range(len(some)):
                bins, following, after = following >> 8 * first, after, gathered[place + 2]
                pair = their_slopes[place, 0], their_slopes[place, 1]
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
