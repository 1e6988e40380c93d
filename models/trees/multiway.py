"""Grow and prune trees in which a row with a missing value goes down every branch, in fractions.

Both are depth-first walks over a stack of frames. A frame's rows are a slice of one list of entries, sorted
by branch with the missing values last. A child is a part of that slice, or, if some values are missing, a
copy of the part followed by those rows at a share of their weight.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel, lean_kernel
from assay.models.trees.attributes import C45, CLS, SLACK, ColumnScoring, InductionSettings, choose_column
from assay.models.trees.ranking import ROW_BITS, ROW_MASK, RankedColumns, as_int, sort_keys
from assay.models.trees.splitting import between, x_log_x
from assay.models.trees.structure import LEAF, SPREAD, Tree

DRAFT = np.dtype(
    [("threshold", "f8"), ("weight", "f8")]
    + [(name, "i4") for name in ("feature", "cut", "child", "branches", "branch")],
    align=True,
)
"""A node in the making. `branch` leads to it: a level's rank, or whether a rank is above the `cut`."""

FRAME = np.dtype(
    [(name, "f8") for name in ("known_weight", "as_leaf", "as_subtree")]
    + [(name, "i8") for name in ("node", "start", "next", "missing", "stop", "free", "next_child")]
)
"""Entries `next` to `missing` await their visit, and those from `free` on are unused. `as_` are errors."""

NO_NODE = -1
_GRACE = 0.1
"""C4.5 prefers the simpler tree unless it is expected to make this many more errors."""


class Walk(NamedTuple):
    nodes: np.ndarray
    tallies: np.ndarray
    frames: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    branches: np.ndarray


@lean_kernel
def walk_tree(search: ColumnScoring, walk: Walk, count: int, pruning: bool) -> int:
    """Grow the tree, or prune it, from the first frame. Return the nodes used, or 0 if there is no room."""
    frames, nodes, policy = walk.frames, walk.nodes, search.policy
    depth, entering = as_int(0), True
    while depth >= 0:
        frame = frames[depth]
        node = nodes[frame.node]
        if entering:
            node.weight, errors = _tally(frame, search, walk)
            for k in range(walk.tallies.shape[1]):
                walk.tallies[frame.node, k] = search.total[k]
            frame.as_leaf = pessimistic_errors(node.weight, errors, policy) if pruning else errors
            # For CLS and ID3, a node is pure when no more than fractions of rows disagree.
            tolerated = SLACK if policy.method == C45 else policy.min_weight
            if not pruning and errors >= tolerated and depth < policy.max_depth:
                after = nodes[frames[depth - 1].node].feature + 1 if depth and policy.method == CLS else 0
                _choose_test(walk.rows[frame.start : frame.stop], search, node, after)
            if node.feature != LEAF:
                branches = _sort_by_branch(frame, node, search, walk)
                if branches > node.branches:
                    if count + branches > len(nodes):
                        return 0
                    _make_children(frame, node, count, walk)
                    count += branches
        entering = node.feature != LEAF and frame.next < frame.missing
        if entering:
            if not _open_child(frame, frames[depth + 1], walk):
                return 0
            depth += 1
            continue

        errors = frame.as_leaf if node.feature == LEAF else frame.as_subtree
        if node.feature != LEAF and pruning:
            largest = as_int(node.child)
            for child in range(node.child, node.child + node.branches):
                largest = child if nodes[child].weight >= nodes[largest].weight - SLACK else largest
            as_raised = np.inf
            if policy.raises:
                as_raised = _errors_if_raised(search, walk, depth, largest)
                if as_raised < 0:
                    return 0
            if frame.as_leaf <= min(frame.as_subtree, as_raised) + _GRACE + SLACK:
                node.feature, node.branches, errors = LEAF, 0, frame.as_leaf
            elif as_raised <= frame.as_subtree + _GRACE + SLACK:
                branch = node.branch
                nodes[frame.node] = nodes[largest]
                node.branch, entering = branch, True
                continue
        elif policy.method == C45 and errors >= frame.as_leaf - 1e-3:  # The subtree corrects no row.
            node.feature, node.branches = LEAF, 0
        depth -= 1
        if depth >= 0:
            frames[depth].as_subtree += errors
    return count


@lean_kernel
def copy_drafts(table: RankedColumns, walk: Walk, unit: float, tree: Tree) -> tuple[int, int]:
    """Copy the drafts that pruning left, breadth first. Return the numbers of nodes and of route cells."""
    sources, at, count, routed = walk.rows, 0, 1, 0  # The walk is over, so its entries are free.
    sources[0] = 0
    while at < count:
        draft, node, entropy = walk.nodes[sources[at]], tree.nodes[at], 0.0
        for k in range(tree.value.shape[1]):
            share = tree.value[at, k] = walk.tallies[sources[at], k] / draft.weight
            entropy -= x_log_x(share)
        tree.branches[at], tree.weight[at], tree.impurity[at] = draft.branches, draft.weight * unit, entropy
        node.feature, node.threshold, node.child = draft.feature, draft.threshold, count
        node.missing, node.route = SPREAD, routed
        for branch in range(draft.branches):
            sources[count] = draft.child + branch
            count += 1
        if draft.branches and table.is_category[draft.feature]:
            tree.routes[routed] = draft.branches
            for branch in range(draft.branches):
                rank = walk.nodes[draft.child + branch].branch
                tree.routes[routed + 1 + branch] = table.values[table.starts[draft.feature] + rank]
                tree.routes[routed + 1 + draft.branches + branch] = branch
            routed += 1 + 2 * draft.branches
        at += 1
    return count, routed


@inner_kernel
def pessimistic_errors(weight: float, errors: float, policy: InductionSettings) -> float:
    """The upper confidence limit of a leaf's errors.

    It is exact for no errors. From one error on it is Wilson's limit with a continuity correction, and
    between the two it is interpolated.
    """
    at_least_one, z = max(errors, 1.0), policy.normal_deviate
    limit = max(weight, at_least_one)
    if at_least_one + 0.5 < weight:
        seen = at_least_one + 0.5
        limit = (seen + z * z / 2 + z * np.sqrt(seen * (1 - seen / weight) + z * z / 4)) / (
            1 + z * z / weight
        )
    if errors >= 1:
        return limit
    flawless = weight * (1 - policy.confidence ** (1 / weight))
    return flawless + errors * (limit - flawless)


@inner_kernel
def _errors_if_raised(search: ColumnScoring, walk: Walk, base: int, subtree: int) -> float:
    """The estimated errors if the subtree took all the rows of frame `base`, or -1 if there is no room."""
    frames, depth, entering, errors = walk.frames, base + 1, True, 0.0
    frames[depth] = frames[base]
    frames[depth].node = subtree
    while depth > base:
        frame = frames[depth]
        if entering:
            if frame.node == NO_NODE or walk.nodes[frame.node].feature == LEAF:
                weight, wrong = _tally(frame, search, walk)
                errors += pessimistic_errors(weight, wrong, search.policy)
                frame.next = frame.missing
            else:
                _sort_by_branch(frame, walk.nodes[frame.node], search, walk)
        entering = frame.next < frame.missing
        if entering and not _open_child(frame, frames[depth + 1], walk):
            return -1.0
        depth += 1 if entering else -1
    return errors


@inner_kernel
def _tally(frame: np.record, search: ColumnScoring, walk: Walk) -> tuple[float, float]:
    """Make the frame the node in hand. Return its weight, and that of the rows outside its largest class."""
    total, classes = search.total, len(search.total) - 2
    for k in range(classes):
        total[k] = 0.0
    for entry in range(frame.start, frame.stop):
        stats = search.row_stats[walk.rows[entry]]
        stats.weight = walk.weights[entry]
        total[np.uint32(stats.value)] += stats.weight
    weight, largest = 0.0, 0.0
    for k in range(classes):
        weight, largest = weight + total[k], max(largest, total[k])
    total[classes] = weight
    return weight, weight - largest


@inner_kernel
def _choose_test(rows: np.ndarray, search: ColumnScoring, node: np.record, first: int) -> None:
    table = search.table
    column = node.feature = choose_column(search, rows, first)
    node.threshold = np.nan
    if column == LEAF or table.is_category[column]:
        return
    values = table.values[table.starts[column] :]
    cut, above = search.scores[column].below + 0, search.scores[column].above + 0
    middle = between(values[cut], values[above])
    # C4.5's threshold is the largest value in the whole table that does not pass the midpoint.
    reach = middle + 1e-9 * (middle - values[cut])
    while above - cut > 1:
        half = (cut + above) >> 1
        cut, above = (half, above) if values[half] <= reach else (cut, half)
    node.cut, node.threshold = cut, values[cut] if search.policy.method == C45 else middle


@inner_kernel
def _sort_by_branch(frame: np.record, node: np.record, search: ColumnScoring, walk: Walk) -> int:
    """Ready the frame for visits to its children. Return the number of branches that its rows take."""
    table, column, keys = search.table, node.feature, search.keys[: frame.stop - frame.start]
    ranks, is_category, last = table.ranks[column], table.is_category[column], table.starts[column + 1] - 1
    missing_rank = last - table.starts[column] + (table.values[last] != np.inf)
    missing_branch = missing_rank if is_category else 2
    highest = as_int(1)
    for place in range(len(keys)):
        row = walk.rows[frame.start + place] & ROW_MASK
        search.row_stats[row].weight = walk.weights[frame.start + place]
        branch = as_int(ranks[row])
        if not is_category:
            branch = as_int(branch > node.cut) + (branch == missing_rank)
        keys[place], highest = branch << ROW_BITS | row, max(highest, branch)
    if sort_keys(keys, as_int(0), highest, search.spare, search.buckets):
        keys = search.spare[: len(keys)]
    count, previous, known, known_weight = 0, -1, 0, 0.0
    for place in range(len(keys)):
        entry, row, branch = frame.start + place, keys[place] & ROW_MASK, keys[place] >> ROW_BITS
        weight = search.row_stats[row].weight
        walk.rows[entry], walk.weights[entry], walk.branches[entry] = row, weight, branch
        if branch != missing_branch:
            count, previous = count + (branch != previous), branch
            known, known_weight = known + 1, known_weight + weight
    frame.next, frame.missing, frame.known_weight = frame.start, frame.start + known, known_weight
    frame.next_child, frame.as_subtree = 0, 0.0
    return count


@inner_kernel
def _make_children(frame: np.record, node: np.record, first: int, walk: Walk) -> None:
    """Give each branch a node from `first` on. A raised subtree keeps its children, and may gain leaves."""
    nodes, new, old = walk.nodes, first, node.child + 0
    for entry in range(frame.start, frame.missing):
        branch = walk.branches[entry]
        if entry == frame.start or branch != walk.branches[entry - 1]:
            if old < node.child + node.branches and nodes[old].branch == branch:
                nodes[new] = nodes[old]
                old += 1
            else:
                nodes[new].feature, nodes[new].branches, nodes[new].branch = LEAF, 0, branch
            new += 1
    node.child, node.branches = first, new - first


@inner_kernel
def _open_child(frame: np.record, child: np.record, walk: Walk) -> bool:
    """Fill in the frame of the next branch. Return whether there was room."""
    start, node = frame.next, walk.nodes[frame.node]
    stop, branch, weight = start, walk.branches[start], 0.0
    while stop < frame.missing and walk.branches[stop] == branch:
        weight += walk.weights[stop]
        stop += 1
    frame.next, child.node = stop, NO_NODE
    if frame.next_child < node.branches and walk.nodes[node.child + frame.next_child].branch == branch:
        child.node = node.child + frame.next_child
        frame.next_child += 1
    child.start, child.stop, child.free = start, stop, frame.free
    if frame.missing == frame.stop:
        return True
    own = stop - start
    child.start = frame.free
    child.stop = child.free = frame.free + own + frame.stop - frame.missing
    if child.stop > len(walk.rows):
        return False
    for place in range(child.stop - child.start):
        entry = start + place if place < own else frame.missing + place - own
        walk.rows[child.start + place] = walk.rows[entry]
        share = 1.0 if place < own else weight / frame.known_weight
        walk.weights[child.start + place] = walk.weights[entry] * share
    return True
