"""Grow a boosted tree whose nodes at one depth all make the same test (Prokhorenkova and others, 2018).

A test is chosen on all the rows, however deep it lies, so such trees follow noise less than leafwise ones.
A leaf that the test would leave with too few rows on one side waits for the next test.
"""

from typing import Any

import numpy as np

from assay.models.ensembles.binning import BinnedColumns
from assay.models.ensembles.buffers import BoostingBuffers, draw_split_columns, gather_derivatives, split_leaf
from assay.models.ensembles.cuts import TIE, TreeSettings, order_levels
from assay.models.ensembles.histograms import COLUMNS_IN_WORD, sum_bins
from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int

Totals = tuple[float, float, float]
"""The gradient, the Hessian and the number of some rows."""


@inner_kernel
def grow_symmetric(
    binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers, members: Members
) -> None:
    """Each leaf has a slot. Slot 0 keeps the root's histogram, which orders the levels of categories."""
    leaves, progress, slots = work.leaves, work.progress[0], work.histograms.slots
    leaves[0].slot, used = 1, 2
    _sum_leaf(leaves[0], settings, work)
    for cell in range(work.histograms.offsets[-1]):
        slots[0, cell] = slots[1, cell]
    for depth in range(settings.max_depth):
        place, cut, missing = _best_test(binned, settings, work)
        if place < 0:
            return
        column = work.histograms.columns[place]
        count = _order_bins(binned, settings, work, place)
        for at in range(progress.size):
            leaf = leaves[at]
            if leaf.is_split or not _adopt_test(leaf, settings, work, place, count, cut, missing):
                continue
            leaf.column = column
            if binned.is_category[column]:
                leaf.missing = missing
                for level in range(binned.sizes[column]):
                    work.sides[at, level] = missing
                for rank in range(count):
                    work.sides[at, work.order.bins[rank]] = rank > cut
            smaller, larger = split_leaf(binned, work, members, at)
            if depth + 1 < settings.max_depth:
                leaves[smaller].slot, used = used, used + 1
                _sum_leaf(leaves[smaller], settings, work)
                own, sibling = slots[leaves[larger].slot], slots[leaves[smaller].slot]
                for cell in range(work.histograms.offsets[-1]):
                    own[cell] -= sibling[cell]


@inner_kernel
def _sum_leaf(leaf: Any, settings: TreeSettings, work: BoostingBuffers) -> None:
    histograms = work.histograms
    gather_derivatives(leaf, work.rows, work.derivatives, work.gathered)
    rows, derivatives = work.rows[leaf.start : leaf.stop], work.gathered[leaf.start : leaf.stop]
    for word in range(len(histograms.words)):
        offsets = histograms.offsets[COLUMNS_IN_WORD * word : COLUMNS_IN_WORD * (word + 1) + 1]
        sums = histograms.slots[leaf.slot][offsets[0] : offsets[-1]]
        sum_bins(histograms, word, rows, derivatives, settings.lanes, sums)


@inner_kernel
def _order_bins(binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers, place: int) -> int:
    """Put in `work.order` the bins that a cut may part, and count them. The rest count as missing."""
    histograms = work.histograms
    column = histograms.columns[place]
    if binned.is_category[column]:
        sums = histograms.slots[0][histograms.offsets[place] : histograms.offsets[place + 1]]
        return order_levels(sums, work.leaves[0], settings, work.order)
    for level in range(binned.sizes[column] - 1):
        work.order.bins[level] = level
    return binned.sizes[column] - 1


@inner_kernel
def _best_test(binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers) -> tuple[int, int, int]:
    """The column's place (or -1), the cut and the missing values' branch that gain most over all leaves."""
    histograms, draws, progress = work.histograms, work.draws[0], work.progress[0]
    draw_split_columns(settings, work.state, draws)
    best, to_beat, lanes = (as_int(-1), as_int(0), as_int(0)), 0.0, settings.lanes
    for place in range(len(draws)):
        if draws[place] < 0:
            continue
        count = _order_bins(binned, settings, work, place)
        start, stop = histograms.offsets[place], histograms.offsets[place + 1]
        order, gains, cost = work.order.bins[:count], work.order.sums[:count], 0.0
        if binned.is_category[histograms.columns[place]]:
            cost = settings.category_penalty * progress.noise * max(count - 2, 0)
        rest = _sum_rest(histograms.slots[0][start:stop], order, count, work.leaves[0], lanes)
        low, high = as_int(0), count
        if settings.random_splits:
            low = as_int(draws[place] * (count - (rest[2] == 0)))
            high = min(low + 1, count)
        for turn in range(2 if rest[2] > 0 else 1):
            for cut in range(count):
                gains[cut] = -cost
            for at in range(progress.size):
                leaf = work.leaves[at]
                if not leaf.is_split and leaf.stop - leaf.start >= 2 * settings.min_rows:
                    sums = histograms.slots[leaf.slot][start:stop]
                    left = _sum_rest(sums, order, count, leaf, lanes) if turn else (0.0, 0.0, 0.0)
                    _add_gains(sums, order[:high], low, left, leaf, settings, gains)
            for cut in range(low, high):
                if gains[cut] > to_beat:
                    best, to_beat = (place, cut, 1 - turn), TIE * gains[cut]
    return best


@inner_kernel
def _sum_rest(sums: np.ndarray, order: np.ndarray, count: int, leaf: Any, lanes: int) -> Totals:
    """The totals of a leaf's rows that lie outside the first `count` bins of `order`."""
    gradient, hessian, rows = leaf.gradient, leaf.hessian, float(leaf.stop - leaf.start)
    for rank in range(count):
        cell = lanes * order[rank]
        gradient -= sums[cell]
        hessian -= sums[cell + 1]
        rows -= sums[cell + lanes // 2]
    return gradient, hessian, rows


@inner_kernel
def _add_gains(
    sums: np.ndarray,
    order: np.ndarray,
    low: int,
    left: Totals,
    leaf: Any,
    settings: TreeSettings,
    gains: np.ndarray,
) -> None:
    """Add the leaf's gain from a cut after each bin from `low` on. `left` starts out on the left."""
    gradient, hessian, rows = left
    lanes, totals = settings.lanes, (leaf.gradient, leaf.hessian, float(leaf.stop - leaf.start))
    for cut in range(len(order)):
        cell = np.uint64(lanes * order[cut])
        gradient += sums[cell]
        hessian += sums[cell + np.uint64(1)]
        rows += sums[cell + np.uint64(lanes // 2)]
        if cut >= low:
            gains[cut] += _gain((gradient, hessian, rows), totals, settings)


@inner_kernel
def _gain(left: Totals, whole: Totals, settings: TreeSettings) -> float:
    """The gain of parting one side from the whole, or 0 where a side is too small."""
    left_hessian, right_hessian = left[1] + settings.l2, whole[1] - left[1] + settings.l2
    score = left[0] ** 2 * right_hessian + (whole[0] - left[0]) ** 2 * left_hessian
    gain = score / (left_hessian * right_hessian) - TIE * whole[0] ** 2 / (whole[1] + settings.l2)
    has_rows = min(left[2], whole[2] - left[2]) >= settings.min_rows
    has_weight = min(left[1], whole[1] - left[1]) >= settings.min_hessian
    return gain if has_rows & has_weight & (gain > 0) else 0.0


@inner_kernel
def _adopt_test(
    leaf: Any, settings: TreeSettings, work: BoostingBuffers, place: int, count: int, cut: int, missing: int
) -> bool:
    """Make the test the leaf's best split. Return whether it gains anything there."""
    offsets, order = work.histograms.offsets, work.order.bins
    sums = work.histograms.slots[leaf.slot][offsets[place] : offsets[place + 1]]
    whole = (leaf.gradient, leaf.hessian, float(leaf.stop - leaf.start))
    rest = _sum_rest(sums, order, count, leaf, settings.lanes)
    right = _sum_rest(sums, order, cut + 1, leaf, settings.lanes)
    if missing == 0:
        right = (right[0] - rest[0], right[1] - rest[1], right[2] - rest[2])
    leaf.left_gradient, leaf.left_hessian = leaf.gradient - right[0], leaf.hessian - right[1]
    leaf.cut, leaf.missing, leaf.gain = cut, missing if rest[2] > 0 else -1, _gain(right, whole, settings)
    return leaf.gain > 0
