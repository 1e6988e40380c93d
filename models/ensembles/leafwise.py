"""Run rounds of gradient boosting, growing each tree by always splitting the leaf that gains most.

A large leaf keeps its histogram, so that only its smaller child's is built and the other is the difference.
Rows outside a tree's sample are partitioned with the rest, so every row's score is updated without a walk.
"""

from typing import Any, NamedTuple

import numpy as np

from assay.models.ensembles.binning import BINS, BinnedColumns
from assay.models.ensembles.crew import DISMISSED
from assay.models.ensembles.cuts import BUD, TIE, Limits
from assay.models.ensembles.histograms import COLUMNS_IN_WORD, NO_SLOT, Histograms, examine, make_histograms
from assay.models.ensembles.losses import Problem, update_means
from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel, lean_kernel, parallel_map
from assay.models.trees.ranking import as_int
from assay.models.trees.splitting import uniform
from assay.models.trees.structure import LEAF, NODE

_ROWS_TO_KEEP_A_BIN = 3  # With fewer, summing the rows again costs less than fetching the sums from memory.

_PROGRESS = np.dtype(
    [(name, "i8") for name in ("count", "routed", "leaves", "size", "free", "smaller", "larger")]
)
"""The nodes, route cells and leaves that are written; then the state of the tree in hand."""


class Space(NamedTuple):
    """The working arrays of one tree at a time."""

    rows: np.ndarray
    spare: np.ndarray
    slopes: np.ndarray
    buds: np.ndarray
    sides: np.ndarray
    free_slots: np.ndarray
    state: np.ndarray
    progress: np.ndarray
    rows_to_keep: int
    work: Histograms


def make_space(binned: BinnedColumns, limits: Limits) -> Space:
    rows, rows_to_keep = binned.cells.shape[1], int(_ROWS_TO_KEEP_A_BIN * binned.sizes.mean())
    slots = min(limits.max_leaves, rows // rows_to_keep + 1)
    return Space(
        rows=np.empty(rows, np.uint32),
        spare=np.empty(rows, np.uint32),
        slopes=np.empty((rows, 2)),
        buds=np.empty(2 * limits.max_leaves, BUD),
        sides=np.empty((2 * limits.max_leaves, BINS), np.uint8),
        free_slots=np.empty(slots, np.int64),
        state=np.empty(1, np.uint64),
        progress=np.empty(1, _PROGRESS),
        rows_to_keep=rows_to_keep,
        work=make_histograms(binned, limits, slots),
    )


def boost(
    binned: BinnedColumns,
    problem: Problem,
    limits: Limits,
    space: Space,
    seeds: np.ndarray,
    first_output: int,
    crew: int,
) -> Members:
    """Grow a tree for each of the seeds, which are (rounds, outputs), and add it to the problem's scores.

    Calls may share one round, each taking the outputs from its own `first_output`. A `crew` of several
    threads shares each tree.
    """
    trees, levels = seeds.size, int(binned.sizes[binned.is_category].max(initial=0))
    nodes = trees * 2 * limits.max_leaves
    members = Members(
        np.empty(nodes, NODE),
        np.empty(nodes * levels, np.int32),
        np.empty(trees, np.int32),
        np.empty((nodes, 1)),
        np.empty(nodes),
    )
    space.progress.fill(0)
    progress, seeds = space.progress[0], seeds.copy()
    space.work.board.fill(0)

    def take_part(thread: int) -> None:
        try:
            _boost(binned, problem, limits, space, seeds, first_output, members, thread)
        finally:
            space.work.board[DISMISSED] = True

    # Items are begun in order, so no helper waits for a leader that has yet to get a thread.
    parallel_map(take_part, range(min(crew, len(space.work.words))))
    sizes = (progress["count"], progress["routed"], trees, progress["leaves"], progress["count"])
    return Members(*(array[:size].copy() for array, size in zip(members, sizes, strict=True)))


@lean_kernel
def _boost(
    binned: BinnedColumns,
    problem: Problem,
    limits: Limits,
    space: Space,
    seeds: np.ndarray,
    first_output: int,
    members: Members,
    thread: int,
) -> None:
    """Thread 0 grows the trees, and any other helps it to examine their leaves."""
    if thread:
        examine(binned, limits, space.rows, space.work, thread)
        return
    outputs, progress = seeds.shape[1], space.progress[0]
    for tree in range(seeds.size):
        output, space.state[0] = first_output + tree % outputs, seeds[tree // outputs, tree % outputs]
        _draw_columns(binned.sizes, limits, space.work, space.state)
        _start_root(problem, output, limits.subsample, space.rows, space.slopes, space.buds[0], space.state)
        progress.size, progress.smaller, progress.larger, progress.free = 1, 0, 0, len(space.free_slots)
        for place in range(progress.free):
            space.free_slots[place] = progress.free - 1 - place
        while True:
            _offer_pair(limits, space)
            examine(binned, limits, space.rows, space.work, thread)
            _take_findings(binned.is_category, limits, space)
            if not _split_best(binned, limits, space, members):
                break
        scores = problem.scores[output]
        for at in range(progress.size):
            node, bud = members.nodes[progress.count + at], space.buds[at]
            if node.feature == LEAF:
                step = -bud.gradient / max(bud.hessian + limits.l2, limits.min_hessian)
                value = members.values[progress.leaves, 0] = limits.learning_rate * step
                node.child = progress.leaves
                progress.leaves += 1
                for place in range(bud.start, bud.stop):
                    scores[space.rows[np.uint64(place)]] += value
                for place in range(bud.rest_start, bud.rest_stop):
                    scores[space.rows[np.uint64(place)]] += value
        members.roots[tree] = progress.count
        progress.count += progress.size
        if output == len(problem.scores) - 1 and outputs == len(problem.scores):
            update_means(problem)


@inner_kernel
def _draw_columns(sizes: np.ndarray, limits: Limits, work: Histograms, state: np.ndarray) -> None:
    """Choose a tree's columns, in order."""
    wanted, column = limits.tree_columns, -1
    for place in range(len(work.columns)):
        if place < wanted:
            column += 1
            while uniform(state) * (len(sizes) - column) >= wanted - place:
                column += 1
        if work.columns[place] != column:
            work.columns[place], work.is_packed[place // COLUMNS_IN_WORD] = column, False
        work.offsets[place + 1] = work.offsets[place] + limits.lanes * sizes[column]


@inner_kernel
def _start_root(
    problem: Problem,
    output: int,
    subsample: float,
    rows: np.ndarray,
    slopes: np.ndarray,
    root: Any,
    state: np.ndarray,
) -> None:
    """Find each row's gradient and Hessian, and put the tree's sample before the other rows."""
    means, label = problem.means[output], output + (len(problem.scores) == 1)
    taken, gradients, hessians = 0, 0.0, 0.0
    for row in range(len(rows)):
        mean, weight, target = means[row], problem.weights[row], problem.target[row]
        gradient = weight * (mean - ((target == label) if problem.has_classes else target))
        hessian = weight * mean * (1 - mean) if problem.has_classes else weight
        slopes[row, 0], slopes[row, 1] = gradient, hessian
        inside = (weight > 0) & (subsample == 1 or uniform(state) < subsample)
        rows[np.uint64(taken)] = rows[np.uint64(len(rows) - 1 - row + taken)] = row
        taken += inside
        gradients += inside * gradient
        hessians += inside * hessian
    root.start, root.stop, root.rest_start, root.rest_stop = 0, taken, taken, len(rows)
    root.gradient, root.hessian, root.depth, root.slot = gradients, hessians, 0, NO_SLOT


@inner_kernel
def _split_best(binned: BinnedColumns, limits: Limits, space: Space, members: Members) -> bool:
    """Write the newest leaves, and split the leaf that gains most. Return whether there was one."""
    buds, progress = space.buds, space.progress[0]
    first, size = progress.count, progress.size
    for at in range(max(0, size - 2), size):
        node = members.nodes[first + at]
        node.feature, node.threshold, node.missing, node.route = LEAF, 0.0, 0, 0
        members.gains[first + at] = 0.0
    best = 0
    for at in range(size):
        best = at if buds[at].gain > buds[best].gain else best
    parent, node, sides = buds[best], members.nodes[first + best], space.sides[best]
    if parent.gain <= 0 or size == 2 * limits.max_leaves - 1:
        return False

    column, left, right = parent.column, buds[size], buds[size + 1]
    bins = binned.sizes[column] - 1
    node.feature, node.child = column, first + size
    node.missing = parent.missing if parent.missing >= 0 else 2 * parent.left_hessian <= parent.hessian
    if binned.is_category[column]:
        node.threshold, node.route = np.nan, progress.routed
        progress.routed = _write_route(binned.edges[column], sides, bins, members.routes, progress.routed)
    else:
        node.threshold = binned.edges[column, parent.cut]
        for place in range(bins):
            sides[place] = place > parent.cut
        sides[bins] = node.missing
    cells = binned.cells[column]
    left.start, right.stop = parent.start, parent.stop
    left.stop = right.start = _partition(space.rows, parent.start, parent.stop, cells, sides, space.spare)
    left.rest_start, right.rest_stop = parent.rest_start, parent.rest_stop
    left.rest_stop = _partition(space.rows, parent.rest_start, parent.rest_stop, cells, sides, space.spare)
    right.rest_start = left.rest_stop
    left.gradient, right.gradient = parent.left_gradient, parent.gradient - parent.left_gradient
    left.hessian, right.hessian = parent.left_hessian, parent.hessian - parent.left_hessian
    left.depth = right.depth = parent.depth + 1
    progress.smaller = size + (left.stop - left.start > right.stop - right.start)
    progress.larger = 2 * size + 1 - progress.smaller
    buds[progress.smaller].slot, buds[progress.larger].slot = NO_SLOT, parent.slot
    members.gains[first + best], parent.gain = parent.gain, 0.0
    progress.size += 2
    return True


@inner_kernel
def _offer_pair(limits: Limits, space: Space) -> None:
    """Set out the newest leaves for `examine`, emptying those it can skip."""
    work, progress = space.work, space.progress[0]
    larger = space.buds[progress.larger]
    has_room = progress.size < 2 * limits.max_leaves - 1 and larger.depth < limits.max_depth
    has_room &= larger.stop - larger.start >= 2 * limits.min_rows
    inherits = larger.slot != NO_SLOT
    for member in range(2):
        at = progress.larger if member else progress.smaller
        bud = space.buds[at]
        rows = bud.stop - bud.start
        is_open = has_room and rows >= 2 * limits.min_rows and bud.hessian >= 2 * limits.min_hessian
        if member and progress.size == 1:  # The root has no sibling.
            is_open = False
        else:
            bud.gain, bud.score = 0.0, TIE * bud.gradient * bud.gradient / (bud.hessian + limits.l2)
        if is_open and not member and rows >= space.rows_to_keep:
            progress.free -= 1
            bud.slot = space.free_slots[progress.free]
        work.pair[member] = bud
        if (is_open and not (member and inherits)) or (has_room and inherits and not member):
            for place in range(bud.start, bud.stop):
                row, into = space.rows[np.uint64(place)], work.slopes[np.uint64(place)]
                into[0], into[1] = space.slopes[row, 0], space.slopes[row, 1]
        elif not is_open:
            work.pair[member].stop = bud.start
        wanted = limits.split_columns if is_open else 0
        for place in range(limits.tree_columns):
            is_drawn = uniform(space.state) * (limits.tree_columns - place) < wanted
            work.draws[member, place] = uniform(space.state) if is_drawn else -1.0
            wanted -= is_drawn


@inner_kernel
def _take_findings(is_category: np.ndarray, limits: Limits, space: Space) -> None:
    """Give each new leaf its best split over the words, and free a histogram that no child will need."""
    work, progress = space.work, space.progress[0]
    for member in range(min(2, progress.size)):
        at = progress.larger if member else progress.smaller
        bud = space.buds[at]
        for word in range(len(work.words)):
            if work.found[word, member].score > TIE * bud.score:
                space.buds[at] = work.found[word, member]
                bud.gain = bud.score - bud.gradient * bud.gradient / (bud.hessian + limits.l2)
                for place in range(BINS if is_category[bud.column] else 0):
                    space.sides[at, place] = work.sides[word, member, place]
        if bud.slot != NO_SLOT and (bud.gain <= 0 or bud.stop - bud.start < space.rows_to_keep):
            space.free_slots[progress.free], bud.slot = bud.slot, NO_SLOT
            progress.free += 1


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
