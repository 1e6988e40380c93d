"""The neighbour search: a balanced k-d tree whose leaves are measured with vector instructions.

Node i has children 2i + 1 and 2i + 2, and owns the places starts[i]..stops[i] of the reordered rows. In many
dimensions the boxes prune little, so the leaves grow, and Euclidean searches go to `screening`.
"""

from typing import NamedTuple

import numpy as np

from assay.models.cluster import screening
from assay.models.cluster.distances import as_columns, expand, measure
from assay.models.threads import inner_kernel, lean_kernel, map_blocks, parallel_map, row_blocks

STACK = 256
"""More than a walk over one tree, or over a pair of them, can have waiting."""
SHARED_LEVELS = 2


class Tree(NamedTuple):
    order: np.ndarray
    """The caller's row at each place."""
    rows: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    low: np.ndarray
    high: np.ndarray


def build_tree(X: np.ndarray) -> Tree:
    count, width = X.shape
    leaf_size = 32 if width <= 4 else 64 if width <= 8 else 256
    depth = ((count - 1) // leaf_size).bit_length()
    nodes = 2 ** (depth + 1) - 1
    order, rows = np.arange(count), X.copy()
    starts, stops = np.zeros(nodes, np.intp), np.full(nodes, count)
    low, high = np.empty((nodes, width)), np.empty((nodes, width))
    parts = order, rows, starts, stops, low, high, np.empty(count), np.empty(count, np.intp)
    if count < 8192:
        _split(*parts, 0, depth + 1)
    else:
        for level in range(SHARED_LEVELS):
            parallel_map(lambda node: _split(*parts, node, 1), level_nodes(level))
        parallel_map(lambda node: _split(*parts, node, depth + 1 - SHARED_LEVELS), level_nodes(SHARED_LEVELS))
    return Tree(order, rows, as_columns(rows), starts, stops, low, high)


def level_nodes(level: int) -> range:
    return range(2**level - 1, 2 ** (level + 1) - 1)


def nearest(rows: np.ndarray, queries: np.ndarray, k: int, p: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each query's k nearest rows, ascending, and those rows. Needs k rows.

    >>> nearest(np.array([[0.0], [4.0], [5.0]]), np.array([[3.0]]), 2)
    (array([[1., 2.]]), array([[1, 2]]))
    """
    reduced, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.intp)
    if screening.suits(rows, p):
        strip_of = screening.strips_over(rows)

        def search(block: slice) -> None:
            screening.keep_nearest(strip_of(queries[block], len(rows)), reduced[block], places[block])

        map_blocks(search, screening.query_blocks(queries, rows))
        return expand(reduced, p, out=reduced), places
    tree = build_tree(rows)
    ordered = tree.rows if queries is rows else queries  # In the tree's order, queries share its cache.
    parallel_map(
        lambda block: _nearest(tree, ordered[block], p, reduced[block], places[block], *workspace(tree)),
        row_blocks(len(queries), 512),
    )
    if queries is rows:
        reduced[tree.order], places[tree.order] = reduced.copy(), places.copy()
    return expand(reduced, p, out=reduced), tree.order[places]


def workspace(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Room for a walk's waiting nodes, and for the distances to one leaf."""
    return np.empty(STACK, np.intp), np.empty(len(tree.order) // (len(tree.starts) // 2 + 1) + 1)


@inner_kernel
def box_gap(low: np.ndarray, high: np.ndarray, a: int, tree: Tree, b: int, p: float) -> float:
    """At most the reduced distance from box a to any row of node b. A point is a box with low = high."""
    total = 0.0
    for f in range(low.shape[1]):
        below, above = tree.low[b, f] - high[a, f], low[a, f] - tree.high[b, f]
        gap = below if below > above else above
        gap = gap if gap > 0 else 0.0
        total = total + gap * gap if p == 2 else total + gap if p == 1 else (gap if gap > total else total)
    return total


@lean_kernel
def _nearest(
    tree: Tree,
    queries: np.ndarray,
    p: float,
    found: np.ndarray,
    places: np.ndarray,
    stack: np.ndarray,
    reduced: np.ndarray,
) -> None:
    first_leaf, last = len(tree.starts) // 2, found.shape[1] - 1
    for query in range(len(queries)):
        stack[0], waiting, worst = 0, 1, np.inf
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if worst < np.inf and box_gap(queries, queries, query, tree, node, p) >= worst:
                continue
            while node < first_leaf:
                near, far = 2 * node + 1, 2 * node + 2
                near_gap = box_gap(queries, queries, query, tree, near, p)
                far_gap = box_gap(queries, queries, query, tree, far, p)
                if far_gap < near_gap:
                    near, far, far_gap = far, near, near_gap
                if far_gap < worst:
                    stack[waiting] = far
                    waiting += 1
                node = near
            start, stop = tree.starts[node], tree.stops[node]
            measure(queries[query], tree.columns, start, stop, p, reduced)
            for j in range(stop - start):
                if reduced[j] < worst:
                    rank = last
                    while rank and found[query, rank - 1] > reduced[j]:
                        found[query, rank] = found[query, rank - 1]
                        places[query, rank] = places[query, rank - 1]
                        rank -= 1
                    found[query, rank], places[query, rank] = reduced[j], start + j
                    worst = found[query, last]


@lean_kernel
def _split(
    order: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    keys: np.ndarray,
    strays: np.ndarray,
    root: int,
    levels: int,
) -> None:
    """Box the nodes of some levels below the root, and halve each at the median of its widest column."""
    width = rows.shape[1]
    for level in range(levels):
        for node in range(((root + 1) << level) - 1, ((root + 2) << level) - 1):
            start, stop, widest = starts[node], stops[node], 0
            for f in range(width):
                low[node, f], high[node, f] = np.inf, -np.inf
            for i in range(np.uintp(start), np.uintp(stop)):
                for f in range(width):
                    x = rows[i, f]
                    low[node, f] = x if x < low[node, f] else low[node, f]
                    high[node, f] = x if x > high[node, f] else high[node, f]
            if node >= len(starts) // 2:
                continue
            for f in range(width):
                if high[node, f] - low[node, f] > high[node, widest] - low[node, widest]:
                    widest = f
            middle = (start + stop) // 2
            starts[2 * node + 1], stops[2 * node + 1] = start, middle
            starts[2 * node + 2], stops[2 * node + 2] = middle, stop
            for i in range(start, stop):
                keys[i], strays[i] = rows[i, widest], i
            _select(keys, strays, start, stop, middle)
            # Rows now listed in the wrong half change places in pairs; the others stay where they are.
            left, right = start, middle
            for i in range(start, middle):
                strays[left] = strays[i]
                left += strays[i] >= middle
            for i in range(middle, stop):
                strays[right] = strays[i]
                right += strays[i] < middle
            for pair in range(left - start):
                a, b = strays[start + pair], strays[middle + pair]
                order[a], order[b] = order[b], order[a]
                for f in range(width):
                    rows[a, f], rows[b, f] = rows[b, f], rows[a, f]


@inner_kernel
def _select(keys: np.ndarray, values: np.ndarray, start: int, stop: int, middle: int) -> None:
    """Quickselect, without a branch on the keys: no key before `middle` ends above one after it."""
    state = start
    while stop - start > 1:
        state = (state * 48271 + 1) % 2147483647  # Scattered pivots, so that sorted input is not slow.
        pivot, edge = keys[start + state % (stop - start)], start
        for ties in range(2):
            for i in range(np.uintp(start), np.uintp(stop)):
                key, value, place = keys[i], values[i], np.uintp(edge)
                keys[i], values[i] = keys[place], values[place]
                keys[place], values[place] = key, value
                edge += (key < pivot) | ((ties == 1) & (key == pivot))
            if edge > start:
                break
        if edge <= middle:
            start = edge
        elif ties:
            return
        else:
            stop = edge
