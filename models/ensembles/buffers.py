"""A boosted tree while it grows: its leaves, their rows, and the splitting of a leaf.

Rows outside a tree's sample are partitioned with the rest, so every row's score is updated without a walk.
"""

from typing import Any, NamedTuple

import numpy as np

from assay.models.ensembles.binning import BINS, BinnedColumns
from assay.models.ensembles.cuts import LEAF_STATE, BinOrder, TreeSettings
from assay.models.ensembles.histograms import Histograms, make_histograms
from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int
from assay.models.trees.splitting import uniform

NO_SLOT = -1
_ROWS_TO_KEEP_A_BIN = 3  # With fewer, summing the rows again costs less than fetching the sums from memory.

_PROGRESS = np.dtype(
    [(name, "i8") for name in ("root", "routed", "values", "size", "free")] + [("noise", "f8")]
)
"""How many nodes, route cells and values earlier trees have written; then this tree's nodes and free slots.

`noise` is what a split of the root would gain by chance.
"""


class BoostingBuffers(NamedTuple):
    """The working arrays of one tree at a time."""

    rows: np.ndarray
    spare_rows: np.ndarray
    derivatives: np.ndarray
    """(rows, 2): each row's gradient and Hessian."""
    gathered: np.ndarray
    """The same in the order of `rows`, for the leaves that are about to be summed."""
    leaves: np.ndarray
    sides: np.ndarray
    """(nodes, BINS): the branch of each bin under a node's best split."""
    draws: np.ndarray
    """(2, columns): a random number where a leaf searches the column, and otherwise -1."""
    order: BinOrder
    free_slots: np.ndarray
    rows_for_slot: int
    state: np.ndarray
    progress: np.ndarray
    histograms: Histograms


def make_buffers(binned: BinnedColumns, settings: TreeSettings) -> BoostingBuffers:
    rows, rows_for_slot = binned.cells.shape[1], int(_ROWS_TO_KEEP_A_BIN * binned.sizes.mean())
    if settings.symmetric:
        slots = settings.max_leaves // 2 + 1
    else:
        slots = min(settings.max_leaves, rows // rows_for_slot + 1)
    return BoostingBuffers(
        rows=np.empty(rows, np.uint32),
        spare_rows=np.empty(rows, np.uint32),
        derivatives=np.empty((rows, 2)),
        gathered=np.empty((rows, 2)),
        leaves=np.empty(2 * settings.max_leaves, LEAF_STATE),
        sides=np.empty((2 * settings.max_leaves, BINS), np.uint8),
        draws=np.empty((2, settings.tree_columns)),
        order=BinOrder(np.empty(BINS), np.empty(BINS, np.int64), np.empty(settings.lanes * BINS)),
        free_slots=np.empty(slots, np.int64),
        rows_for_slot=rows_for_slot,
        state=np.empty(1, np.uint64),
        progress=np.empty(1, _PROGRESS),
        histograms=make_histograms(binned, settings, slots),
    )


@inner_kernel
def draw_split_columns(settings: TreeSettings, state: np.ndarray, draws: np.ndarray) -> None:
    wanted = settings.split_columns
    for place in range(len(draws)):
        is_drawn = uniform(state) * (len(draws) - place) < wanted
        draws[place] = uniform(state) if is_drawn else -1.0
        wanted -= is_drawn


@inner_kernel
def gather_derivatives(leaf: Any, rows: np.ndarray, derivatives: np.ndarray, gathered: np.ndarray) -> None:
    for place in range(leaf.start, leaf.stop):
        row, into = rows[np.uint64(place)], gathered[np.uint64(place)]
        into[0], into[1] = derivatives[row, 0], derivatives[row, 1]


@inner_kernel
def split_leaf(binned: BinnedColumns, work: BoostingBuffers, members: Members, at: int) -> tuple[int, int]:
    """Carry out a leaf's best split. Return the smaller child and the larger, which takes over the slot."""
    leaves, progress, sides = work.leaves, work.progress[0], work.sides[at]
    parent, node, first = leaves[at], members.nodes[progress.root + at], progress.size
    column, left, right = parent.column, leaves[first], leaves[first + 1]
    bins = binned.sizes[column] - 1
    node.feature, node.child = column, progress.root + first
    node.missing = parent.missing if parent.missing >= 0 else 2 * parent.left_hessian <= parent.hessian
    if binned.is_category[column]:
        node.threshold, node.route = np.nan, progress.routed
        progress.routed = _write_route(binned.edges[column], sides, bins, members.routes, progress.routed)
    else:
        node.threshold, node.route = binned.edges[column, parent.cut], 0
        for place in range(bins):
            sides[place] = place > parent.cut
        sides[bins] = node.missing
    members.gains[progress.root + at] = parent.gain
    parent.gain, parent.is_split = 0.0, True

    rows, spare, cells = work.rows, work.spare_rows, binned.cells[column]
    left.start, right.stop = parent.start, parent.stop
    left.stop = right.start = _partition(rows, parent.start, parent.stop, cells, sides, spare)
    left.rest_start, right.rest_stop = parent.rest_start, parent.rest_stop
    left.rest_stop = right.rest_start = _partition(
        rows, parent.rest_start, parent.rest_stop, cells, sides, spare
    )
    left.gradient, right.gradient = parent.left_gradient, parent.gradient - parent.left_gradient
    left.hessian, right.hessian = parent.left_hessian, parent.hessian - parent.left_hessian
    for child in (left, right):
        child.depth, child.slot, child.gain, child.is_split = parent.depth + 1, NO_SLOT, 0.0, False
    progress.size += 2
    smaller = first + (left.stop - left.start > right.stop - right.start)
    larger = 2 * first + 1 - smaller
    leaves[larger].slot = parent.slot
    return smaller, larger


@inner_kernel
def _write_route(levels: np.ndarray, sides: np.ndarray, bins: int, routes: np.ndarray, start: int) -> int:
    """List the levels that do not go with the missing values. Return where the entry ends."""
    listed = 0
    for place in range(bins):
        if sides[place] != sides[bins]:
            listed += 1
            routes[start + listed] = levels[place]
    routes[start] = listed
    for place in range(listed):
        routes[start + 1 + listed + place] = 1 - sides[bins]
    return start + 1 + 2 * listed


@inner_kernel
def _partition(
    rows: np.ndarray, start: int, stop: int, cells: np.ndarray, sides: np.ndarray, spare: np.ndarray
) -> int:
    """Part a slice of the rows by the side of each one's bin, keeping their order. Return where they part."""
    moved = 0
    for first in range(start, stop, 64):
        # With the sides in the bits of one number, no store's address waits for a load.
        some, bits = rows[first : min(first + 64, stop)], 0
        for place in range(len(some)):
            bits |= as_int(sides[cells[some[place]]]) << place
        for place in range(len(some)):
            rows[np.uint64(first + place - moved)] = spare[np.uint64(moved)] = some[place]
            moved += bits >> place & 1
    for place in range(moved):
        rows[np.uint64(stop - moved + place)] = spare[place]
    return stop - moved
