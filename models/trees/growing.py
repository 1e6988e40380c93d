"""Grow binary trees depth first. A node is a slice of one array of rows.

Where most columns are searched at every node, each is sorted once and partitioned stably. Where few are, as
in a forest, a node tallies just those in buckets, or sorts them by radix.

The kernels' `general` is None for a plain tree on sorted numbers. Numba then leaves the code for categories,
random thresholds and radix sorts uncompiled, which is a third of the whole.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel, lean_kernel
from assay.models.trees.ranking import (
    MOST_RADIX_BITS,
    ROW_BITS,
    ROW_MASK,
    RankedColumns,
    as_int,
    gather_keys,
    partition_keys,
    sort_keys,
)
from assay.models.trees.splitting import (
    ENTROPY,
    MARK,
    MOMENTS,
    NO_BAR,
    Terms,
    between,
    scan_classes,
    scan_moments,
    search_buckets,
    search_subsets,
    tally_below,
    tally_gain,
    tally_levels,
    uniform,
    x_log_x,
)
from assay.models.trees.structure import LEAF, Tree

_TIE = 1e-11
_LIGHTEST_SIDE = 1e-10  # A smaller share of a node's weight is lost in the rounding of its sums.
_BUCKET_CELLS = 4096
_FEWEST_ROWS_TO_SCREEN = 128
LOGS = np.arange(1 << 16) * np.log2(np.arange(1 << 16).clip(1))


class Rules(NamedTuple):
    """How to grow. `classes` is 0 for regression; the last two limits are shares of the root's weight."""

    criterion: int
    classes: int
    max_depth: int
    min_rows_to_split: int
    min_rows: int
    max_features: int
    shuffle_columns: bool
    random_splits: bool
    min_weight: float
    min_gain: float


class _Space(NamedTuple):
    """Working arrays. Kernels allocate nothing."""

    rows: np.ndarray
    keys: np.ndarray
    gathered: np.ndarray
    spare: np.ndarray
    buckets: np.ndarray
    bucket_tallies: np.ndarray
    marks: np.ndarray
    in_order: np.ndarray
    goes_right: np.ndarray
    pending: np.ndarray
    columns: np.ndarray
    left: np.ndarray
    total: np.ndarray
    tallies: np.ndarray
    level_ranks: np.ndarray
    level_scores: np.ndarray
    level_order: np.ndarray
    level_sides: np.ndarray
    rank_sides: np.ndarray
    logs: np.ndarray
    state: np.ndarray


def grow_trees(
    table: RankedColumns, target: np.ndarray, weights: np.ndarray, rules: Rules, seed: int = 0
) -> tuple[Tree, np.ndarray]:
    """Grow a tree for each row of `weights`, one after another in the same arrays. Return their roots too.

    `target` holds floats: class codes, or numbers near enough to 1 to be squared.
    """
    weights = np.ascontiguousarray(weights)
    trees, rows = weights.shape
    most = trees * (2 * min(rows, 2 ** min(rules.max_depth, 31)) - 1)
    roots = np.empty(trees, np.int32)
    route_room = 16 * most + len(table.values) if table.is_category.any() else 0
    general = True if route_room or rules.random_splits or not len(table.keys) else None
    while True:
        tree = Tree.blank(most, route_room, max(rules.classes, 1))
        space = _make_space(table, rules, seed)
        count, routed = _grow(table, target, weights, rules, space, tree, roots, general)
        if count:
            return tree.trimmed(count, routed), roots
        route_room *= 4


def _make_space(table: RankedColumns, rules: Rules, seed: int) -> _Space:
    columns, rows = table.ranks.shape
    levels = np.diff(table.starts)[table.is_category].max(initial=0)
    width = max(rules.classes, 1) + 2
    return _Space(
        rows=np.empty(rows, np.int64),
        keys=np.empty((len(table.keys), rows), np.int64),
        gathered=np.empty(rows, np.int64),
        spare=np.empty(rows, np.int64),
        buckets=np.empty(1 << MOST_RADIX_BITS, np.int64),
        bucket_tallies=np.empty(_BUCKET_CELLS),
        marks=np.empty(rows, MARK),
        in_order=np.empty(rows, MARK),
        goes_right=np.empty(rows, np.uint8),
        pending=np.empty((min(rows, rules.max_depth) + 2, 4), np.int64),
        columns=np.arange(columns),
        left=np.empty(width),
        total=np.empty(width),
        tallies=np.empty((levels, width)),
        level_ranks=np.empty(levels, np.int64),
        level_scores=np.empty(levels),
        level_order=np.empty(levels, np.int64),
        level_sides=np.empty(levels, np.uint8),
        rank_sides=np.empty(levels, np.uint8),
        logs=LOGS,
        state=np.array([seed], np.uint64),
    )


@lean_kernel
def _grow(
    table: RankedColumns,
    target: np.ndarray,
    weights: np.ndarray,
    rules: Rules,
    space: _Space,
    tree: Tree,
    roots: np.ndarray,
    general: bool | None,
) -> tuple[int, int]:
    """Return the numbers of nodes and of route cells, or no nodes where the routes need more room."""
    pending, marks, total = space.pending, space.marks, space.total
    count, routed = as_int(0), as_int(0)
    for member in range(len(roots)):
        root = roots[member] = count
        count += 1
        size = _enrol(table.keys, weights[member], space.rows, space.keys, marks)
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = root, 0, size, 0
        waiting = 1
        while waiting:
            waiting -= 1
            at, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
            depth, rows, node = pending[waiting, 3] + 1, space.rows[start:stop], tree.nodes[at]
            impurity, width, reach = _summarise(
                rows, target, marks, rules, total, space.left, tree.value[at], space.logs
            )
            weight = tree.weight[at] = total[width]
            tree.impurity[at], tree.branches[at] = impurity, 0
            node.feature, node.threshold, node.child, node.missing, node.route = LEAF, 0.0, 0, 0, 0
            if impurity <= 0 or depth > rules.max_depth or len(rows) < rules.min_rows_to_split:
                continue
            levels = min(len(rows), len(space.rank_sides))
            if levels and routed + 2 * levels >= len(tree.routes):
                return as_int(0), routed
            lightest = max(rules.min_weight * tree.weight[root], _LIGHTEST_SIDE * weight)
            terms = Terms(rules.criterion, width, rules.min_rows, lightest, _TIE * weight * impurity, reach)
            column, bar, cut, threshold, missing = _best_split(
                table, start, stop, rules, terms, space, tree.routes[routed:], general
            )
            if column == LEAF or (rules.min_gain > 0 and bar < rules.min_gain * tree.weight[root]):
                continue

            ranks, is_category = table.ranks[column], table.is_category[column]
            last_rank, right_weight = table.starts[column + 1] - table.starts[column] - 1, 0.0
            for place in range(len(rows)):
                row = rows[place] & ROW_MASK
                if is_category:
                    right = space.rank_sides[ranks[row]] != 0
                else:
                    right = (ranks[row] > cut) & ((missing != 0) | (ranks[row] != last_rank))
                space.goes_right[row] = right
                right_weight += right * marks[row].weight
            middle = start + partition_keys(rows, space.goes_right, space.spare)
            for other in range(len(space.keys) if depth < rules.max_depth else 0):
                keys = space.keys[other][start:stop]
                if (keys[0] ^ keys[-1]) >> ROW_BITS:  # A constant column is not searched again.
                    partition_keys(keys, space.goes_right, space.spare)

            node.feature, node.threshold, node.child, tree.branches[at] = column, threshold, count, 2
            node.missing = missing if missing >= 0 else 2 * right_weight >= weight
            if is_category:
                node.route = routed
                routed += 1 + 2 * tree.routes[routed]
            for side in range(1, -1, -1):
                pending[waiting, 0], pending[waiting, 3] = count + side, depth
                pending[waiting, 1], pending[waiting, 2] = (middle, stop) if side else (start, middle)
                waiting += 1
            count += 2
    return count, routed


@inner_kernel
def _enrol(
    sorted_keys: np.ndarray, weights: np.ndarray, rows: np.ndarray, keys: np.ndarray, marks: np.ndarray
) -> int:
    """Start a tree from the rows that have weight. Return their number."""
    size = 0
    for row in range(len(weights)):
        marks[row].weight = weights[row]
        rows[size] = row
        size += weights[row] > 0
    for column in range(len(keys)):
        kept = 0
        for place in range(len(weights)):
            key = sorted_keys[column, place]
            keys[column, np.uint64(kept)] = key
            kept += size == len(weights) or weights[key & ROW_MASK] > 0
    return size


@inner_kernel
def _summarise(
    rows: np.ndarray,
    target: np.ndarray,
    marks: np.ndarray,
    rules: Rules,
    total: np.ndarray,
    places: np.ndarray,
    value: np.ndarray,
    logs: np.ndarray,
) -> tuple[float, int, float]:
    """Fill in the node's tally, its value and its rows' marks. Return its impurity, `width` and `reach`."""
    first, weight, impurity, width, reach = target[rows[0]], 0.0, 0.0, as_int(0), 0.0
    for k in range(len(value)):
        value[k] = 0.0
    for place in range(len(rows)):
        row = rows[place] & ROW_MASK
        mark = marks[row]
        mark.value = target[row]
        weight += mark.weight
        if rules.classes:
            value[np.uint32(target[row])] += mark.weight
        else:
            value[0] += mark.weight * (target[row] - first)  # Exactly 0 where all are equal.
    for k in range(len(value)):
        if value[k] != 0:  # Deep in a tree few classes are left, so a tally lists only those.
            total[width], places[k] = value[k], width
            width += 1
            value[k] /= weight
            impurity += -x_log_x(value[k], logs) if rules.criterion == ENTROPY else value[k] * (1 - value[k])
    if rules.criterion == MOMENTS:
        if not rules.classes:
            value[0] += first
        # The Gini index of two classes is twice the variance of their codes.
        mean, scale = value[-1], np.sqrt(2.0) if rules.classes else 1.0
        squares = 0.0
        for place in range(len(rows)):
            mark = marks[rows[place] & ROW_MASK]
            deviation = scale * (mark.value - mean)
            mark.value = mark.weight * deviation
            squares += mark.value * deviation
            reach = max(reach, abs(deviation))
        total[0], impurity, width = 0.0, squares / weight, 1
    else:
        for place in range(len(rows)):
            mark = marks[rows[place] & ROW_MASK]
            mark.value = places[np.uint32(mark.value)]
    total[width], total[width + 1] = weight, len(rows)
    return impurity, width, reach


@inner_kernel
def _best_split(
    table: RankedColumns,
    start: int,
    stop: int,
    rules: Rules,
    terms: Terms,
    space: _Space,
    route: np.ndarray,
    general: bool | None,
) -> tuple[int, float, int, float, int]:
    """Return the column, the bar, the last rank on the left, the threshold and the missing values' branch.

    That branch is -1 where the node has none. A category fills in `route` and `rank_sides` instead.
    """
    best, bar, cut, threshold, missing = LEAF, NO_BAR + 0.0, 0, 0.0, -1
    columns, marks, left, total, logs = space.columns, space.marks, space.left, space.total, space.logs
    if general is not None and not len(space.keys) and not rules.random_splits:
        for place in range(stop - start):
            space.in_order[place] = marks[space.rows[np.uint64(start + place)] & ROW_MASK]
    for drawn in range(len(columns)):
        if drawn >= rules.max_features and best != LEAF:
            break
        if rules.shuffle_columns:
            other = drawn + as_int(uniform(space.state) * (len(columns) - drawn))
            columns[drawn], columns[other] = columns[other], columns[drawn]
        column = columns[drawn]
        values = table.values[table.starts[column] : table.starts[column + 1]]
        missing_rank = len(values) - (values[-1] == np.inf)
        if general is None or len(space.keys):
            keys = space.keys[column][start:stop]
            low, high = keys[0] >> ROW_BITS, keys[-1] >> ROW_BITS
        else:
            keys = space.gathered[: stop - start]
            low, high = gather_keys(table.ranks[column], space.rows[start:stop], keys)
        if low == high:
            continue
        draws_threshold = rules.random_splits and not table.is_category[column]
        must_sort = not len(space.keys) and (not draws_threshold or high == missing_rank)
        if general is not None and must_sort and high != missing_rank and not table.is_category[column]:
            bits = _bucket_bits(len(keys), high - low, terms)
            if bits >= 0:
                bar, below, above = search_buckets(
                    keys, low, high, bits, marks, space.in_order, total, terms, logs, bar,
                    space.bucket_tallies, space.spare, space.buckets,
                )  # fmt: skip
                if below >= 0:
                    best, cut, threshold, missing = column, below, between(values[below], values[above]), -1
                continue
        if general is not None and must_sort and sort_keys(keys, low, high, space.spare, space.buckets):
            keys = space.spare[: len(keys)]
        known = len(keys)
        while high == missing_rank and keys[known - 1] >> ROW_BITS == high:
            known -= 1

        if general is not None and table.is_category[column]:
            ranks, sides = space.level_ranks, space.level_sides
            count = tally_levels(keys, marks, space.tallies, ranks, terms)
            raised = search_subsets(
                space.tallies, count, left, total, terms, logs, bar,
                rules.random_splits, space.state, space.level_scores, space.level_order, sides,
            )  # fmt: skip
            if raised > bar:
                best, bar, threshold, missing = column, raised, np.nan, -1
                listed = route[0] = count - (high == missing_rank)
                for level in range(count):
                    side = space.rank_sides[ranks[level]] = sides[level] ^ sides[0]
                    if level < listed:
                        route[1 + level], route[1 + listed + level] = values[ranks[level]], side
                    else:
                        missing = as_int(side)
        elif general is not None and draws_threshold:
            top = keys[known - 1] >> ROW_BITS if high == missing_rank else high
            share = uniform(space.state)
            drawn_at = max(values[low], (1 - share) * values[low] + share * values[top])
            if drawn_at >= values[top]:
                drawn_at = values[low]
            side = as_int(low == top or uniform(space.state) < 0.5) if high == missing_rank else -1
            span = top - low
            while span > 1:
                low += (span >> 1) * (values[low + (span >> 1)] <= drawn_at)
                span -= span >> 1
            tally_below(keys, low, missing_rank if side == 0 else -1, marks, left, terms)
            gain = tally_gain(left, total, terms, logs)
            if gain > bar:
                best, bar, cut, missing = column, gain + terms.tie, low, side
                threshold = drawn_at if low < top else np.inf
        else:
            for turn in range(1 + (high == missing_rank)):
                shift = turn * (len(keys) - known)
                if terms.criterion == MOMENTS:
                    bar, place = scan_moments(keys, shift, marks, total[1], terms, bar)
                else:
                    bar, place = scan_classes(keys, shift, marks, left, total, terms, logs, bar)
                if place >= 0:
                    best, cut = column, keys[place] >> ROW_BITS
                    missing = 1 - turn if high == missing_rank else -1
                    threshold = between(values[cut], values[keys[place + 1] >> ROW_BITS])
    return best, bar, cut, threshold, missing


@inner_kernel
def _bucket_bits(rows: int, span: int, terms: Terms) -> int:
    """How many low bits the ranks in one bucket may differ by, or -1 where a sort is cheaper."""
    if (span + 1) * (terms.width + 3) <= min(_BUCKET_CELLS, 6 * rows):
        return 0
    if terms.criterion != MOMENTS or rows < _FEWEST_ROWS_TO_SCREEN:
        return -1
    bits = 0
    while span >> bits >= _BUCKET_CELLS // 4 or (span >> bits) * (span >> bits) > 4 * rows:
        bits += 1
    return bits
