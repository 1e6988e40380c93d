"""Run rounds of gradient boosting, growing each tree by always splitting the leaf that gains most.

Only the smaller child's histogram is built; the other is the parent's minus that. Rows outside a tree's
sample are partitioned with the rest, so every row's score is updated without walking the tree.
"""

from typing import Any, NamedTuple

import numpy as np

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
from assay.models.threads import inner_kernel, lean_kernel
from assay.models.trees.splitting import uniform
from assay.models.trees.structure import LEAF, NODE

_CACHE_LINE = 64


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
        gathered=np.empty((ROWS_IN_STEP, 2)),
        packed=np.empty(ROWS_IN_STEP + 2, np.uint32),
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
    count, routed, leaves = _boost(binned, problem, limits, space, seeds.copy(), first_output, members)
    sizes = (count, routed, trees, leaves, count)
    return Members(*(array[:size].copy() for array, size in zip(members, sizes, strict=True)))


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
) -> tuple[int, int, int]:
    """Return the numbers of nodes, route cells and leaves that were written."""
    count, routed, leaves = np.int64(0), np.int64(0), 0
    outputs = seeds.shape[1]
    for tree in range(seeds.size):
        output, space.state[0] = first_output + tree % outputs, seeds[tree // outputs, tree % outputs]
        _draw_columns(binned.sizes, limits.tree_columns, space.columns, space.offsets, space.state)
        _start_root(problem, output, limits.subsample, space.rows, space.slopes, space.buds[0], space.state)
        size, routed = _grow(binned, limits, space, members, count, routed)
        scores = problem.scores[output]
        for at in range(size):
            node, bud = members.nodes[count + at], space.buds[at]
            if node.feature == LEAF:
                value = (
                    -limits.learning_rate * bud.gradient / max(bud.hessian + limits.l2, limits.min_hessian)
                )
                node.child, members.values[leaves, 0] = leaves, value
                leaves += 1
                for place in range(bud.start, bud.stop):
                    scores[space.rows[np.uint64(place)]] += value
                for place in range(bud.rest_start, bud.rest_stop):
                    scores[space.rows[np.uint64(place)]] += value
        members.roots[tree] = count
        count += size
        if output == len(problem.scores) - 1 and outputs == len(problem.scores):
            update_means(problem)
    return count, routed, leaves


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
def _grow(
    binned: BinnedColumns, limits: Limits, space: Space, members: Members, first: int, routed: int
) -> tuple[int, int]:
    """Grow from the root's bud, writing nodes from `first` on. Return their number and the routes' end."""
    buds, height, free = space.buds, len(space.rows), limits.max_leaves - 1
    for place in range(free):
        space.free_slots[place] = free - place
    size, smaller, larger = 1, np.int64(0), np.int64(0)
    while True:
        has_room = size < 2 * limits.max_leaves - 1 and buds[larger].depth < limits.max_depth
        if has_room and buds[larger].stop - buds[larger].start >= 2 * limits.min_rows:
            rows = space.rows[buds[smaller].start : buds[smaller].stop]
            built = space.histograms[buds[smaller].slot]
            build_histogram(
                binned.cells,
                rows,
                space.slopes,
                space.columns,
                space.offsets,
                space.gathered,
                space.packed,
                built,
            )
            inherited = space.histograms[buds[larger].slot]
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
                space.free_slots[free] = bud.slot
                free += 1
        best = 0
        for at in range(size):
            best = at if buds[at].gain > buds[best].gain else best
        parent, node, sides = buds[best], members.nodes[first + best], space.sides[best]
        if parent.gain <= 0 or size == 2 * limits.max_leaves - 1:
            return size, routed

        column, left, right = parent.column, buds[size], buds[size + 1]
        bins = binned.sizes[column] - 1
        node.feature, node.child = column, first + size
        node.missing = parent.missing if parent.missing >= 0 else 2 * parent.left_hessian <= parent.hessian
        if binned.is_category[column]:
            node.threshold, node.route = np.nan, routed
            routed = _write_route(binned.edges[column], sides, bins, members.routes, routed)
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
        smaller = size + (left.stop - left.start > right.stop - right.start)
        larger = 2 * size + 1 - smaller
        free -= 1
        buds[smaller].slot, buds[larger].slot = space.free_slots[free], parent.slot
        members.gains[first + best], parent.gain = parent.gain, 0.0
        size += 2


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
