"""Mining with FP-trees.

A tree is built an item at a time rather than a basket at a time: every path that holds the item steps down
to a child. That child, if it exists, is the node's newest, so nothing is searched, and the nodes of one item
are adjacent, so they need no links. Conditional trees are stacked in the same arrays.
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from assay.models import threads
from assay.models.rules.baskets import compressed
from assay.models.rules.lattice import ItemsetLevel, Lattice, TooManyItemsets, empty_set
from assay.models.threads import inner_kernel, kernel

# Subsets are found before their supersets, so a search this deep has passed any limit on itemsets.
DEEPEST = 40
FIRST_ROOM = 1 << 21
# Each thread builds a tree of its own, which pays only for large trees and few threads.
PIECE_ENTRIES, MOST_PIECES = 30_000, 4
OUT_OF_NODES, OUT_OF_ROOM = -1, -2

_ZERO: Any = np.int64(0)  # With a literal 0, Numba would compile each helper twice.

HEADER, PARENT, COUNT, CHILD = range(4)
"""The columns of a node. CHILD is its newest child."""
ITEM, SUPPORT, FIRST_NODE = range(3)
"""The columns of a header: one frequent item of one tree."""


def mine_trees(matrix: sparse.csc_array, min_count: int, max_length: int, limit: int) -> Lattice:
    """The columns of `matrix` go from the commonest item to the rarest."""
    baskets, frequent = matrix.shape[0], np.count_nonzero(np.diff(matrix.indptr) >= min_count)
    bounds, holders = compressed(matrix)
    depth = min(max_length, DEEPEST)

    def mine(items: tuple[int, int]) -> np.ndarray:
        """The itemsets whose rarest item is in this range, as `_grow` writes them."""
        start, stop = items
        room, node_room = min(limit, FIRST_ROOM, 4 * int(bounds[stop])), 2 * int(bounds[stop]) + DEEPEST
        while True:
            nodes, found = np.empty((node_room, 4), np.int32), np.empty((room + 1, 4), np.int32)
            total = _grow(bounds[: stop + 1], holders, start, baskets, min_count, depth, nodes, found)
            if total == OUT_OF_NODES:
                node_room *= 2
            elif total != OUT_OF_ROOM:
                return found[:total]
            elif room == limit:
                raise TooManyItemsets
            else:
                room = min(4 * room, limit)

    # The work up to an item grows about as the square of the entries up to it.
    entries = int(bounds[frequent])
    pieces = min(threads.THREADS, MOST_PIECES, 1 + entries // PIECE_ENTRIES)
    cuts = bounds.searchsorted([entries * (piece / pieces) ** 0.5 for piece in range(pieces + 1)])
    found = threads.parallel_map(mine, pairwise(cuts.tolist()))
    if sum(len(piece) - 1 for piece in found) > limit:
        raise TooManyItemsets
    for piece, offset in zip(found[1:], accumulate(map(len, found)), strict=False):
        piece[:, 1] += offset * (piece[:, 0] > 1)
    return _by_size(np.concatenate(found), baskets)


def _by_size(found: np.ndarray, baskets: int) -> Lattice:
    order = found[:, 0].astype(np.uint8).argsort(kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    sizes, parents, items, counts = found.take(order, axis=0).T
    lattice, start_below = [empty_set(baskets)], 0
    for start, stop in pairwise(np.bincount(sizes).cumsum().tolist()):
        above = places.take(parents[start:stop]) - start_below
        members = np.column_stack([lattice[-1].members.take(above, axis=0), items[start:stop]])
        lattice.append(ItemsetLevel(members, counts[start:stop].astype(np.int64), above))
        start_below = start
    return lattice


@kernel
def _grow(
    bounds: np.ndarray,
    holders: np.ndarray,
    first_item: int,
    baskets: int,
    min_count: int,
    max_length: int,
    nodes: np.ndarray,
    found: np.ndarray,
) -> int:
    """Write each itemset's size, parent, last item and count to `found`, depth first, and return how many."""
    headers = np.empty(((DEEPEST + 1) * len(bounds), 3), np.int32)
    tally, visits, cursor = np.zeros((3, len(headers)), np.int32)  # By header.
    weights, tips = np.ones((2, baskets), np.int32)  # By path.
    trail, owners, delivered = np.empty((3, bounds[-1] + 1), np.int32)  # By step of a path.

    size = _add_root(nodes, _ZERO, tips, len(tips))
    for item in range(len(bounds) - 1):
        headers[item, ITEM], headers[item, FIRST_NODE] = item, size
        headers[item, SUPPORT] = bounds[item + 1] - bounds[item]
        size = _extend_paths(nodes, size, item, holders, bounds[item], bounds[item + 1], weights, tips)
    headers[len(bounds) - 1, FIRST_NODE] = size

    # A row of the stack is one tree: its first, next and end headers, and the itemset it is conditional on.
    stack = np.zeros((DEEPEST + 1, 4), np.int64)
    stack[0, 1], stack[0, 2], found[0, 0] = first_item, len(bounds) - 1, 0
    depth, total = 0, 1
    while depth >= 0:
        first, header, end = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if header == end:
            depth -= 1
            continue
        if total == len(found):
            return OUT_OF_ROOM
        stack[depth, 1] += 1
        found[total, 0], found[total, 1] = depth + 1, stack[depth, 3]
        found[total, 2], found[total, 3] = headers[header, ITEM], headers[header, SUPPORT]
        total += 1
        if header == first or depth + 1 == max_length:
            continue

        # The conditional pattern base: the path above each of the item's nodes. All paths climb a step
        # together, without a branch, so that the processor can wait for many nodes at once.
        root, paths, steps, step = headers[first, FIRST_NODE] - 1, _ZERO, 0, 0
        for node in range(headers[header, FIRST_NODE], headers[header + 1, FIRST_NODE]):
            weights[paths], trail[steps], owners[steps] = nodes[node, COUNT], nodes[node, PARENT], paths
            steps += nodes[node, PARENT] != root
            paths += 1
        while step < steps:
            above, path = np.uint32(trail[np.uint64(step)]), np.uint32(owners[np.uint64(step)])
            met, parent = np.uint32(nodes[above, HEADER]), nodes[above, PARENT]
            tally[met] += weights[path]
            visits[met] += 1
            trail[np.uint64(step)], trail[np.uint64(steps)], owners[np.uint64(steps)] = met, parent, path
            steps += parent != root
            step += 1

        # Items are pruned by their total conditional support, never node by node.
        new_end, kept = end + 1, 1
        for other in range(first, header):
            cursor[other] = 0
            if tally[other] >= min_count:
                headers[new_end, ITEM], headers[new_end, SUPPORT] = headers[other, ITEM], tally[other]
                cursor[other] = kept
                kept += visits[other]
                new_end += 1
            tally[other], visits[other] = 0, 0
        size = headers[end, FIRST_NODE]
        if new_end > end + 2 and depth + 2 < max_length:  # Otherwise the headers alone give the itemsets.
            if size + kept >= len(nodes):
                return OUT_OF_NODES
            for step in range(steps):  # List the paths of each frequent item. Place 0 takes the others.
                met = np.uint32(trail[step])
                delivered[np.uint32(cursor[met])] = owners[step]
                cursor[met] += cursor[met] > 0
            size = _add_root(nodes, size, tips, paths)
            new, start = end + 1, _ZERO + 1
            for other in range(first, header):
                if cursor[other]:
                    headers[new, FIRST_NODE], stop = size, _ZERO + cursor[other]
                    size = _extend_paths(nodes, size, new, delivered, start, stop, weights, tips)
                    new, start = new + 1, stop
        headers[new_end, FIRST_NODE] = size
        depth += 1
        stack[depth, 0] = stack[depth, 1] = end + 1
        stack[depth, 2], stack[depth, 3] = new_end, total - 1
    return total


@inner_kernel
def _add_root(nodes: np.ndarray, root: int, tips: np.ndarray, paths: int) -> int:
    nodes[root, HEADER], nodes[root, CHILD] = -1, -1
    for path in range(paths):
        tips[path] = root
    return root + 1


@inner_kernel
def _extend_paths(
    nodes: np.ndarray,
    size: int,
    header: int,
    paths: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    tips: np.ndarray,
) -> int:
    """Add one item to the paths that hold it, and return the new number of nodes."""
    first = size
    for place in range(start, stop):
        path = np.uint32(paths[place])
        tip = np.uint32(tips[path])
        if nodes[tip, CHILD] < first:
            nodes[size, HEADER], nodes[size, PARENT] = header, tip
            nodes[size, COUNT], nodes[size, CHILD] = 0, -1
            nodes[tip, CHILD] = size
            size += 1
        child = np.uint32(nodes[tip, CHILD])
        nodes[child, COUNT] += weights[path]
        tips[path] = child
    return size
