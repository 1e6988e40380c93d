"""Run rounds of gradient boosting, growing each tree by always splitting the leaf that gains most.

Only the smaller child's histogram is built; the other is the parent's minus that. Rows outside a tree's
sample are partitioned with the rest, so every row's score is updated without walking the tree.

The kernel pauses before a large histogram, for Python to share its columns among threads, and then resumes.
"""

from typing import Any, NamedTuple

import numpy as np

from assay.models import threads
from assay.models.elementary import exp
from assay.models.ensembles.binning import BINS, BinnedColumns
from assay.models.ensembles.histograms import (
    BUD,
    COLUMNS_IN_STEP,
    LANES,
    ROWS_IN_STEP,
    Limits,
    build_histogram,
    search_levels,
    search_numbers,
)
from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel, lean_kernel, parallel_map, row_blocks
from assay.models.trees.splitting import uniform
from assay.models.trees.structure import LEAF, NODE

_CACHE_LINE = 64
_CELLS_WORTH_SHARING = 200_000

_PROGRESS = np.dtype(
    [(name, "i8") for name in ("tree", "count", "routed", "leaves")]
    + [(name, "i8") for name in ("size", "free", "smaller", "larger", "is_paused", "rows_to_pause")]
)
"""The trees, nodes, route cells and leaves that are written; then the state of the tree in hand."""


class Problem(NamedTuple):
    """The rows being fitted. Those of weight 0 are scored, but never learned from."""

    target: np.ndarray
    weights: np.ndarray
    has_classes: bool
    scores: np.ndarray
    """(outputs, rows): the sum of the trees so far."""
    means: np.ndarray
    """(outputs + 1, rows): the predictions or probabilities that this round corrects, and a spare row."""


class Space(NamedTuple):
    """One thread's working arrays."""

    rows: np.ndarray
    spare: np.ndarray
    slopes: np.ndarray
    gathered: np.ndarray
    packed: np.ndarray
    buds: np.ndarray
    sides: np.ndarray
    histograms: np.ndarray
    free_slots: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray
    level_means: np.ndarray
    level_order: np.ndarray
    level_sums: np.ndarray
    state: np.ndarray
    progress: np.ndarray


def make_space(binned: BinnedColumns, rows: int, limits: Limits) -> Space:
    padded = -(-limits.tree_columns // COLUMNS_IN_STEP) * COLUMNS_IN_STEP
    sizes = np.sort(binned.sizes)
    length = LANES * int(sizes[-limits.tree_columns :].sum() + (padded - limits.tree_columns) * sizes[-1])
    memory = np.empty(limits.max_leaves * length + _CACHE_LINE)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize  # No bin straddles two cache lines.
    return Space(
        rows=np.empty(rows, np.uint32),
        spare=np.empty(rows, np.uint32),
        slopes=np.empty((rows, 2)),
        gathered=np.empty((threads.THREADS, ROWS_IN_STEP, 2)),
        packed=np.empty((threads.THREADS, ROWS_IN_STEP + 2), np.uint32),
        buds=np.empty(2 * limits.max_leaves, BUD),
        sides=np.empty((2 * limits.max_leaves, BINS), np.uint8),
        histograms=memory[start : start + limits.max_leaves * length].reshape(-1, length),
        free_slots=np.empty(limits.max_leaves, np.int64),
        columns=np.empty(padded, np.int64),
        offsets=np.zeros(padded + 1, np.int64),
        level_means=np.empty(BINS),
        level_order=np.empty(BINS, np.int64),
        level_sums=np.empty(LANES * BINS),
        state=np.empty(1, np.uint64),
        progress=np.empty(1, _PROGRESS),
    )


def boost(
    binned: BinnedColumns,
    problem: Problem,
    limits: Limits,
    space: Space,
    seeds: np.ndarray,
    first_output: int = 0,
) -> Members:
    """Grow a tree for each of the seeds, which are (rounds, outputs), and add it to the problem's scores.

    Threads may share one round, each taking the outputs from its own `first_output`.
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
    is_alone = seeds.shape[1] == len(problem.scores)
    can_share = is_alone and threads.THREADS > 1 and len(space.columns) > COLUMNS_IN_STEP
    progress["rows_to_pause"] = _CELLS_WORTH_SHARING // len(space.columns) if can_share else 2**62
    while not _boost(binned, problem, limits, space, seeds, first_output, members):
        _share_histogram(binned, space, space.buds[progress["smaller"]])
    sizes = (progress["count"], progress["routed"], trees, progress["leaves"], progress["count"])
    return Members(*(array[:size].copy() for array, size in zip(members, sizes, strict=True)))


def _share_histogram(binned: BinnedColumns, space: Space, bud: np.void) -> None:
    rows, histogram = space.rows[bud["start"] : bud["stop"]], space.histograms[bud["slot"]]
    each = COLUMNS_IN_STEP * -(-len(space.columns) // (COLUMNS_IN_STEP * threads.THREADS))

    def build(job: tuple[slice, np.ndarray, np.ndarray]) -> None:
        part, gathered, packed = job
        columns, offsets = space.columns[part], space.offsets[part.start :]
        build_histogram(binned.cells, rows, space.slopes, columns, offsets, gathered, packed, histogram)

    parallel_map(build, zip(row_blocks(len(space.columns), each), space.gathered, space.packed, strict=False))


@lean_kernel
def update_means(problem: Problem) -> None:
    """Apply the inverse link to the scores: the identity, the logistic function or the softmax."""
    outputs, rows = problem.scores.shape
    if outputs == 1:
        scores, means = problem.scores[0], problem.means[0]
        for row in range(rows):
            means[row] = 1 / (1 + exp(-scores[row])) if problem.has_classes else scores[row]
        return
    shared = problem.means[outputs]
    for row in range(rows):
        shared[row] = -np.inf
    for output in range(outputs):
        for row in range(rows):
            shared[row] = max(shared[row], problem.scores[output, row])
    for output in range(outputs):
        scores, means = problem.scores[output], problem.means[output]
        for row in range(rows):
            means[row] = exp(scores[row] - shared[row])
    for row in range(rows):
        shared[row] = 0.0
    for output in range(outputs):
        for row in range(rows):
            shared[row] += problem.means[output, row]
    for output in range(outputs):
        for row in range(rows):
            problem.means[output, row] /= shared[row]


@lean_kernel
def _boost(
    binned: BinnedColumns,
    problem: Problem,
    limits: Limits,
    space: Space,
    seeds: np.ndarray,
    first_output: int,
    members: Members,
) -> bool:
    """Return whether every tree is grown, or False at a pause."""
    outputs, progress = seeds.shape[1], space.progress[0]
    for tree in range(progress.tree, seeds.size):
        output = first_output + tree % outputs
        if not progress.is_paused:
            space.state[0] = seeds[tree // outputs, tree % outputs]
            _draw_columns(binned.sizes, limits.tree_columns, space.columns, space.offsets, space.state)
            _start_root(
                problem, output, limits.subsample, space.rows, space.slopes, space.buds[0], space.state
            )
            progress.tree, progress.size, progress.smaller, progress.larger = tree, 1, 0, 0
            progress.free = limits.max_leaves - 1
            for place in range(progress.free):
                space.free_slots[place] = progress.free - place
        if not _grow(binned, limits, space, members):
            return False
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
    return True


@inner_kernel
def _draw_columns(
    sizes: np.ndarray, wanted: int, columns: np.ndarray, offsets: np.ndarray, state: np.ndarray
) -> None:
    """Choose a tree's columns, in order. Repeats of the last one fill its group, and are never searched."""
    taken = 0
    for column in range(len(sizes)):
        if uniform(state) * (len(sizes) - column) < wanted - taken:
            columns[taken] = column
            taken += 1
    for place in range(len(columns)):
        columns[place] = columns[min(place, wanted - 1)]
        offsets[place + 1] = offsets[place] + LANES * sizes[columns[place]]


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
    root.gradient, root.hessian, root.depth, root.slot = gradients, hessians, 0, 0


@inner_kernel
def _grow(binned: BinnedColumns, limits: Limits, space: Space, members: Members) -> bool:
    """Grow the tree in hand. Return whether it is complete, or False at a pause."""
    buds, height, progress = space.buds, len(space.rows), space.progress[0]
    first = progress.count
    while True:
        size, smaller, larger = progress.size, buds[progress.smaller], buds[progress.larger]
        has_room = size < 2 * limits.max_leaves - 1 and larger.depth < limits.max_depth
        if has_room and larger.stop - larger.start >= 2 * limits.min_rows:
            rows, built = space.rows[smaller.start : smaller.stop], space.histograms[smaller.slot]
            if len(rows) < progress.rows_to_pause:
                build_histogram(
                    binned.cells, rows, space.slopes, space.columns, space.offsets,
                    space.gathered[0], space.packed[0], built,
                )  # fmt: skip
            else:
                progress.is_paused = not progress.is_paused
                if progress.is_paused:
                    return False
            inherited = space.histograms[larger.slot]
            for place in range(space.offsets[limits.tree_columns] if size > 1 else 0):
                inherited[place] -= built[place]
        for at in range(max(0, size - 2), size):
            node, bud = members.nodes[first + at], buds[at]
            node.feature, node.threshold, node.missing, node.route = LEAF, 0.0, 0, 0
            members.gains[first + at] = bud.gain = 0.0
            if (
                has_room
                and bud.stop - bud.start >= 2 * limits.min_rows
                and bud.hessian >= 2 * limits.min_hessian
            ):
                _search(binned.is_category, limits, space, at)
            if bud.gain <= 0:
                space.free_slots[progress.free] = bud.slot
                progress.free += 1
        best = 0
        for at in range(size):
            best = at if buds[at].gain > buds[best].gain else best
        parent, node, sides = buds[best], members.nodes[first + best], space.sides[best]
        if parent.gain <= 0 or size == 2 * limits.max_leaves - 1:
            return True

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
        cells = binned.cells[column * height :]
        left.start, right.stop = parent.start, parent.stop
        left.stop = right.start = _partition(space.rows, parent.start, parent.stop, cells, sides, space.spare)
        left.rest_start, right.rest_stop = parent.rest_start, parent.rest_stop
        left.rest_stop = _partition(
            space.rows, parent.rest_start, parent.rest_stop, cells, sides, space.spare
        )
        right.rest_start = left.rest_stop
        left.gradient, right.gradient = parent.left_gradient, parent.gradient - parent.left_gradient
        left.hessian, right.hessian = parent.left_hessian, parent.hessian - parent.left_hessian
        left.depth = right.depth = parent.depth + 1
        progress.smaller = size + (left.stop - left.start > right.stop - right.start)
        progress.larger = 2 * size + 1 - progress.smaller
        progress.free -= 1
        buds[progress.smaller].slot, buds[progress.larger].slot = space.free_slots[progress.free], parent.slot
        members.gains[first + best], parent.gain = parent.gain, 0.0
        progress.size += 2


@inner_kernel
def _search(is_category: np.ndarray, limits: Limits, space: Space, at: int) -> None:
    """Find a bud's best split among a sample of the tree's columns."""
    bud, wanted = space.buds[at], limits.split_columns
    unsplit = bud.gradient * bud.gradient / (bud.hessian + limits.l2)
    bud.score = unsplit * (1 + 1e-11)
    for place in range(limits.tree_columns):
        if uniform(space.state) * (limits.tree_columns - place) >= wanted:
            continue
        wanted -= 1
        column = space.columns[place]
        sums = space.histograms[bud.slot][space.offsets[place] : space.offsets[place + 1]]
        if is_category[column]:
            improved = search_levels(
                sums, bud, limits, space.level_means, space.level_order, space.level_sums, space.sides[at]
            )
        else:
            improved = search_numbers(sums, bud, limits, space.state)
        if improved:
            bud.column, bud.gain = column, bud.score - unsplit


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
    for place in range(start, stop):
        row = rows[np.uint64(place)]
        rows[np.uint64(place - moved)] = spare[np.uint64(moved)] = row
        moved += sides[cells[row]]
    for place in range(moved):
        rows[np.uint64(stop - moved + place)] = spare[place]
    return stop - moved
