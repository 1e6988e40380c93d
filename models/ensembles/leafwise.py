"""Grow a boosted tree by always splitting the leaf that gains most (Shi, 2007).

A large leaf keeps its histogram, so that only its smaller child's is summed and the other is the difference.
"""

from typing import Any

from assay.models.ensembles.binning import BinnedColumns
from assay.models.ensembles.buffers import (
    NO_SLOT,
    BoostingBuffers,
    draw_split_columns,
    gather_derivatives,
    split_leaf,
)
from assay.models.ensembles.cuts import TIE, TreeSettings, search_levels, search_numbers
from assay.models.ensembles.histograms import COLUMNS_IN_WORD, sum_bins
from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int

_SKIPPED = -1


@inner_kernel
def grow_leafwise(
    binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers, members: Members
) -> None:
    leaves, progress = work.leaves, work.progress[0]
    progress.free = len(work.free_slots)
    for place in range(progress.free):
        work.free_slots[place] = progress.free - 1 - place
    smaller, larger = as_int(0), as_int(_SKIPPED)
    while progress.size < 2 * settings.max_leaves - 1:
        _find_splits(binned, settings, work, smaller, larger)
        best = as_int(0)
        for at in range(progress.size):
            best = at if leaves[at].gain > leaves[best].gain else best
        if leaves[best].gain <= 0:
            break
        smaller, larger = split_leaf(binned, work, members, best)


@inner_kernel
def _find_splits(
    binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers, smaller: int, larger: int
) -> None:
    """Give a pair of new leaves their best splits, and free a histogram that no child will need."""
    leaves, progress = work.leaves, work.progress[0]
    splits_smaller = _can_split(leaves[smaller], settings)
    splits_larger = larger != _SKIPPED and _can_split(leaves[larger], settings)
    inherits = splits_larger and leaves[larger].slot != NO_SLOT
    if splits_smaller and leaves[smaller].stop - leaves[smaller].start >= work.rows_for_slot:
        progress.free -= 1
        leaves[smaller].slot = work.free_slots[progress.free]
    if splits_smaller or inherits:
        gather_derivatives(leaves[smaller], work.rows, work.derivatives, work.gathered)
    if splits_larger and not inherits:
        gather_derivatives(leaves[larger], work.rows, work.derivatives, work.gathered)
    pair = (smaller if splits_smaller or inherits else _SKIPPED, larger if splits_larger else _SKIPPED)
    _search_pair(binned, settings, work, pair)
    for at in (smaller, max(larger, 0)):
        leaf = leaves[at]
        if leaf.slot != NO_SLOT and (leaf.gain <= 0 or leaf.stop - leaf.start < work.rows_for_slot):
            work.free_slots[progress.free], leaf.slot = leaf.slot, NO_SLOT
            progress.free += 1


@inner_kernel
def _can_split(leaf: Any, settings: TreeSettings) -> bool:
    has_rows = leaf.stop - leaf.start >= 2 * settings.min_rows
    return has_rows and leaf.depth < settings.max_depth and leaf.hessian >= 2 * settings.min_hessian


@inner_kernel
def _search_pair(
    binned: BinnedColumns, settings: TreeSettings, work: BoostingBuffers, pair: tuple[int, int]
) -> None:
    """Sum and search one word of columns at a time, while its sums are in the cache."""
    histograms, noise = work.histograms, work.progress[0].noise
    for member in range(2):
        if pair[member] != _SKIPPED:
            leaf = work.leaves[pair[member]]
            leaf.score = TIE * leaf.gradient**2 / (leaf.hessian + settings.l2)
            draw_split_columns(settings, work.state, work.draws[member])
    for word in range(len(histograms.words)):
        first = COLUMNS_IN_WORD * word
        offsets = histograms.offsets[first : first + COLUMNS_IN_WORD + 1]
        sums = histograms.scratch[: offsets[-1] - offsets[0]]
        for member in range(2):
            if pair[member] == _SKIPPED:
                continue
            leaf, sibling_sums = work.leaves[pair[member]], sums
            if leaf.slot != NO_SLOT:
                sums = histograms.slots[leaf.slot][offsets[0] : offsets[-1]]
            if member == 1 and leaf.slot != NO_SLOT:
                for place in range(len(sums)):
                    sums[place] -= sibling_sums[place]
            else:
                rows, derivatives = work.rows[leaf.start : leaf.stop], work.gathered[leaf.start : leaf.stop]
                sum_bins(histograms, word, rows, derivatives, settings.lanes, sums)
            draws = work.draws[member][first : first + COLUMNS_IN_WORD]
            for place in range(len(draws) if _can_split(leaf, settings) else 0):
                if draws[place] < 0:
                    continue
                column = histograms.columns[first + place]
                own = sums[offsets[place] - offsets[0] : offsets[place + 1] - offsets[0]]
                if binned.is_category[column]:
                    improved = search_levels(own, leaf, settings, work.order, work.sides[pair[member]], noise)
                else:
                    improved = search_numbers(own, leaf, settings, draws[place])
                if improved:
                    leaf.column = column
                    leaf.gain = leaf.score - leaf.gradient**2 / (leaf.hessian + settings.l2)
