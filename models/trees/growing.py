"""Grow binary trees depth first. A node is a slice of one array of rows.

Where most columns are searched at every node, each is sorted once and partitioned stably, which makes a tree
on 30,000 rows 1.7 times as fast. Where few are, as in a forest, a node sorts just those by radix.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel, lean_kernel
from assay.models.trees.column_search import (
    SPLIT,
    GrowthBuffers,
    draw_threshold,
    search_category,
    search_thresholds,
)
from assay.models.trees.ranking import (
    MOST_RADIX_BITS,
    ROW_BITS,
    ROW_MASK,
    RankedColumns,
    as_int,
    gather_keys,
    inlined_kernel,
    partition_keys,
    sort_keys,
)
from assay.models.trees.splitting import (
    ENTROPY,
    MOMENTS,
    NO_GAIN,
    ROW_STATS,
    LevelArrays,
    NodeSearch,
    uniform,
    x_log_x,
)
from assay.models.trees.structure import LEAF, Tree

_TIE = 1e-11
_LIGHTEST_SIDE = 1e-10  # A smaller share of a node's weight is lost in the rounding of its sums.


class GrowthSettings(NamedTuple):
    """How to grow. `classes` is 0 for regression; the last two limits are shares of the root's weight."""

    criterion: int
    classes: int
    max_depth: int
    max_leaves: int
    leaf_cost: float
    """This and `max_leaves` apply to the grown tree, in `pruning.py`."""
    min_rows_to_split: int
    min_rows: int
    max_features: int
    shuffle_columns: bool
    random_splits: bool
    sorts_once: bool
    """Whether keeping every column sorted costs less than sorting the searched ones at each node."""
    min_weight: float
    min_gain: float


def grow_trees(
    table: RankedColumns, target: np.ndarray, weights: np.ndarray, growth: GrowthSettings, seed: int = 0
) -> tuple[Tree, np.ndarray]:
    """Grow a tree for each row of `weights`, one after another in the same arrays. Return their roots too.

    `target` holds floats: class codes, or numbers near enough to 1 to be squared.
    """
    weights = np.ascontiguousarray(weights)
    trees, rows = weights.shape
    most = trees * (2 * min(rows, 2 ** min(growth.max_depth, 31)) - 1)
    roots = np.empty(trees, np.int32)
    route_room = 16 * most + len(table.values) if table.is_category.any() else 0
    while True:
        tree = Tree.blank(most, route_room, max(growth.classes, 1))
        work = _make_buffers(table, growth, seed)
        count, routed = _grow(table, target, weights, growth, work, tree, roots)
        if count:
            return tree.trimmed(count, routed), roots
        route_room *= 4


def _make_buffers(table: RankedColumns, growth: GrowthSettings, seed: int) -> GrowthBuffers:
    columns, rows = table.ranks.shape
    levels = np.diff(table.starts)[table.is_category].max(initial=0)
    width = max(growth.classes, 1) + 2
    return GrowthBuffers(
        rows=np.empty(rows, np.int64),
        keys=np.empty((len(table.keys), rows), np.int64),
        gathered=np.empty(rows, np.int64),
        spare=np.empty(rows, np.int64),
        buckets=np.empty(1 << MOST_RADIX_BITS, np.int64),
        row_stats=np.empty(rows, ROW_STATS),
        goes_right=np.empty(rows, np.uint8),
        pending=np.empty((min(rows, growth.max_depth) + 2, 4), np.int64),
        columns=np.arange(columns),
        left=np.empty(width),
        total=np.empty(width),
        levels=LevelArrays(
            tallies=np.empty((levels, width)),
            ranks=np.empty(levels, np.int64),
            scores=np.empty(levels),
            order=np.empty(levels, np.int64),
            sides=np.empty(levels, np.uint8),
        ),
        rank_sides=np.empty(levels, np.uint8),
        state=np.array([seed], np.uint64),
        best=np.empty(1, SPLIT),
    )


@lean_kernel
def _grow(
    table: RankedColumns,
    target: np.ndarray,
    weights: np.ndarray,
    growth: GrowthSettings,
    work: GrowthBuffers,
    tree: Tree,
    roots: np.ndarray,
) -> tuple[int, int]:
    """Return the numbers of nodes and of route cells, or no nodes where the routes need more room."""
    pending, best = work.pending, work.best[0]
    count, routed = as_int(0), as_int(0)
    for member in range(len(roots)):
        root = roots[member] = count
        count += 1
        size = _start_tree(table.keys, weights[member], work.rows, work.keys, work.row_stats)
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = root, 0, size, 0
        waiting = 1
        while waiting:
            waiting -= 1
            at, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
            depth, rows, node = pending[waiting, 3] + 1, work.rows[start:stop], tree.nodes[at]
            impurity, width = _summarise(rows, target, growth, work, tree.value[at])
            weight = tree.weight[at] = work.total[width]
            tree.impurity[at], tree.branches[at] = impurity, 0
            node.feature, node.threshold, node.child, node.missing, node.route = LEAF, 0.0, 0, 0, 0
            if impurity <= 0 or depth > growth.max_depth or len(rows) < growth.min_rows_to_split:
                continue
            levels = min(len(rows), len(work.rank_sides))
            if levels and routed + 2 * levels >= len(tree.routes):
                return as_int(0), routed
            lightest = max(growth.min_weight * tree.weight[root], _LIGHTEST_SIDE * weight)
            tallies, tie = (work.row_stats, work.total, work.left), _TIE * weight * impurity
            search = NodeSearch(*tallies, growth.criterion, width, growth.min_rows, lightest, tie)
            _best_split(table, start, stop, growth, search, work, tree.routes[routed:])
            if best.column == LEAF or (
                growth.min_gain > 0 and best.to_beat < growth.min_gain * tree.weight[root]
            ):
                continue

            right_weight = _choose_sides(table, rows, work)
            middle = start + partition_keys(rows, work.goes_right, work.spare)
            for other in range(len(work.keys) if depth < growth.max_depth else 0):
                keys = work.keys[other][start:stop]
                if (keys[0] ^ keys[-1]) >> ROW_BITS:  # A constant column is not searched again.
                    partition_keys(keys, work.goes_right, work.spare)

            node.feature, node.threshold = best.column, best.threshold
            node.child, tree.branches[at] = count, 2
            node.missing = best.missing if best.missing >= 0 else 2 * right_weight >= weight
            if table.is_category[best.column]:
                node.route = routed
                routed += 1 + 2 * tree.routes[routed]
            for side in range(1, -1, -1):
                pending[waiting, 0], pending[waiting, 3] = count + side, depth
                pending[waiting, 1], pending[waiting, 2] = (middle, stop) if side else (start, middle)
                waiting += 1
            count += 2
    return count, routed


@inner_kernel
def _start_tree(
    sorted_keys: np.ndarray, weights: np.ndarray, rows: np.ndarray, keys: np.ndarray, row_stats: np.ndarray
) -> int:
    """Start a tree from the rows that have weight. Return their number."""
    size = 0
    for row in range(len(weights)):
        row_stats[row].weight = weights[row]
        rows[size] = row
        size += weights[row] > 0
    for column in range(len(keys)):
        kept = 0
        for place in range(len(weights)):
            key = sorted_keys[column, place]
            keys[column, np.uint64(kept)] = key
            kept += size == len(weights) or weights[key & ROW_MASK] > 0
    return size


@inlined_kernel
def _summarise(
    rows: np.ndarray, target: np.ndarray, growth: GrowthSettings, work: GrowthBuffers, value: np.ndarray
) -> tuple[float, int]:
    """Fill in the node's tally, its value and its rows' stats. Return its impurity and `width`."""
    row_stats, total, places = work.row_stats, work.total, work.left
    first, weight, impurity, width = target[rows[0]], 0.0, 0.0, as_int(0)
    for k in range(len(value)):
        value[k] = 0.0
    for place in range(len(rows)):
        row = rows[place] & ROW_MASK
        stats = row_stats[row]
        stats.value = target[row]
        weight += stats.weight
        if growth.classes:
            value[np.uint32(target[row])] += stats.weight
        else:
            value[0] += stats.weight * (target[row] - first)  # Exactly 0 where all are equal.
    for k in range(len(value)):
        if value[k] != 0:  # Deep in a tree few classes are left, so a tally lists only those.
            total[width], places[k] = value[k], width
            width += 1
            value[k] /= weight
            impurity += -x_log_x(value[k]) if growth.criterion == ENTROPY else value[k] * (1 - value[k])
    if growth.criterion == MOMENTS:
        if not growth.classes:
            value[0] += first
        # The Gini index of two classes is twice the variance of their codes.
        mean, scale = value[-1], np.sqrt(2.0) if growth.classes else 1.0
        squares = 0.0
        for place in range(len(rows)):
            stats = row_stats[rows[place] & ROW_MASK]
            deviation = scale * (stats.value - mean)
            stats.value = stats.weight * deviation
            squares += stats.value * deviation
        total[0], impurity, width = 0.0, squares / weight, 1
    else:
        for place in range(len(rows)):
            stats = row_stats[rows[place] & ROW_MASK]
            stats.value = places[np.uint32(stats.value)]
    total[width], total[width + 1] = weight, len(rows)
    return impurity, width


@inlined_kernel
def _best_split(
    table: RankedColumns,
    start: int,
    stop: int,
    growth: GrowthSettings,
    node: NodeSearch,
    work: GrowthBuffers,
    route: np.ndarray,
) -> None:
    """Search the node's columns, or those that are drawn, and leave the result in `work.best`."""
    best, columns = work.best[0], work.columns
    best.column, best.to_beat = LEAF, NO_GAIN
    for drawn in range(len(columns)):
        if drawn >= growth.max_features and best.column != LEAF:
            break
        if growth.shuffle_columns:
            other = drawn + as_int(uniform(work.state) * (len(columns) - drawn))
            columns[drawn], columns[other] = columns[other], columns[drawn]
        column = columns[drawn]
        if len(work.keys):
            keys = work.keys[column][start:stop]
            low, high = keys[0] >> ROW_BITS, keys[-1] >> ROW_BITS
        else:
            keys = work.gathered[: stop - start]
            low, high = gather_keys(table.ranks[column], work.rows[start:stop], keys)
        if low == high:
            continue
        values = table.values[table.starts[column] : table.starts[column + 1]]
        draws_threshold = growth.random_splits and not table.is_category[column]
        must_sort = not len(work.keys) and (not draws_threshold or values[high] == np.inf)
        if must_sort and sort_keys(keys, low, high, work.spare, work.buckets):
            keys = work.spare[: len(keys)]

        if table.is_category[column]:
            improved = search_category(keys, values, node, work, growth.random_splits, route)
        elif draws_threshold:
            improved = draw_threshold(keys, values, node, work, low, high)
        else:
            improved = search_thresholds(keys, values, node, work)
        if improved:
            best.column = column


@inlined_kernel
def _choose_sides(table: RankedColumns, rows: np.ndarray, work: GrowthBuffers) -> float:
    """Set `goes_right` for each of the rows. Return the weight of those that do."""
    split = work.best[0]
    ranks, is_category = table.ranks[split.column], table.is_category[split.column]
    cut, right_weight = split.cut, 0.0
    # Missing values rank last, so they go right unless they are taken out.
    left_rank = table.starts[split.column + 1] - table.starts[split.column] - 1 if split.missing == 0 else -1
    for place in range(len(rows)):
        row = rows[place] & ROW_MASK
        rank = ranks[row]
        right = work.rank_sides[rank] != 0 if is_category else (rank > cut) & (rank != left_rank)
        work.goes_right[row] = right
        right_weight += right * work.row_stats[row].weight
    return right_weight
