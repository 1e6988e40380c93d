"""The clusters of DBSCAN, found with a union-find and without storing the neighbourhoods of core points."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from assay.models.cluster import screening
from assay.models.cluster.distances import measure
from assay.models.cluster.hierarchy import all_roots, find_root
from assay.models.cluster.neighbours import LARGEST_LEAF, STACK, KDTree, box_gap, build_tree, level_nodes
from assay.models.threads import inner_kernel, kernel, lean_kernel, parallel_map, row_blocks, vector_kernel

NOISE = -1
NO_CORE, SEVERAL = -2, -1
"""What a node holds in `node_roots`, unless its core points are all joined: then it holds one of them."""


class CoreForest(NamedTuple):
    """A union-find over the places of a tree, in which core points within `radius` are being joined."""

    tree: KDTree
    core: np.ndarray
    radius: float
    p: float
    parents: np.ndarray
    node_roots: np.ndarray


def dense_clusters(
    rows: np.ndarray, weights: np.ndarray, radius: float, min_samples: float, p: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are core points, and their labels."""
    if screening.suits(rows, p):
        return _screened_clusters(rows, weights, radius, min_samples)
    tree = build_tree(rows)
    core, labels = _tree_clusters(tree, weights[tree.order], radius, min_samples, p)
    core[tree.order], labels[tree.order] = core.copy(), labels.copy()
    return core, labels


def _screened_clusters(
    rows: np.ndarray, weights: np.ndarray, radius: float, min_samples: float
) -> tuple[np.ndarray, np.ndarray]:
    """Visit each pair once. A link waits for the end only while one of its rows is not yet a core point."""
    count, blocks, strip_of = len(rows), screening.query_blocks(rows, rows), screening.strips_over(rows)
    totals, parents = np.zeros(count), np.arange(count)
    room, waiting = np.empty((blocks[0].stop * count, 2), np.int32), []
    for block in blocks:
        strip = strip_of(rows[block], block.stop)
        found = _join_strip(strip, block.start, radius, weights, min_samples, totals, parents, room)
        waiting.append(room[:found].copy())
    return _label(totals >= min_samples, parents, np.concatenate(waiting))


def graph_clusters(
    within: sparse.csr_array, weights: np.ndarray, min_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """`dense_clusters` from a matrix that marks the pairs within ε."""
    core = within @ weights + weights * ~within.diagonal() >= min_samples
    return _label(core, np.arange(len(core)), np.column_stack(within.nonzero()).astype(np.int32))


def _label(core: np.ndarray, parents: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the linked core points, and give each border row the lowest label within its reach."""
    count = len(core)
    _join_links(parents, links[core[links].all(axis=1)])
    lowest = np.full(count, count)
    lowest[core] = pd.factorize(all_roots(parents)[core])[0]
    for near, far in (links.T, links.T[::-1]):
        border = core[near] & ~core[far]
        np.minimum.at(lowest, far[border], lowest[near[border]])
    return core, np.where(lowest < count, lowest, NOISE)


def _tree_clusters(
    tree: KDTree, weights: np.ndarray, radius: float, min_samples: float, p: float
) -> tuple[np.ndarray, np.ndarray]:
    count = len(weights)
    labels = np.full(count, NOISE)

    def count_neighbours(places: np.ndarray, min_samples: float) -> tuple[np.ndarray, np.ndarray]:
        totals, lowest = np.empty(len(places)), np.empty(len(places), np.intp)
        question = radius, p, weights, min_samples, labels

        def count_part(part: slice) -> None:
            stack, reduced = np.empty(STACK, np.intp), np.empty(LARGEST_LEAF)
            _count_neighbours(tree, places[part], *question, totals[part], lowest[part], stack, reduced)

        parallel_map(count_part, row_blocks(len(places), max(len(places) // 16, 512)))
        return totals, lowest

    totals, _ = count_neighbours(np.arange(count), min_samples)
    core = totals >= min_samples
    roots = _connect(tree, core, radius, p)
    first_rows = np.full(count, count)
    np.minimum.at(first_rows, roots[core], tree.order[core])
    labels[core] = pd.factorize(first_rows[roots[core]], sort=True)[0]
    alone = (totals == weights) & (weights.min() > 1e-9 * min_samples)
    if core.any() and len(border := np.flatnonzero(~core & ~alone)):
        labels[border] = count_neighbours(border, np.inf)[1]
    return core, labels


def _connect(tree: KDTree, core: np.ndarray, radius: float, p: float) -> np.ndarray:
    """A root for each place, shared by the core points of one cluster."""
    forest = CoreForest(tree, core, radius, p, np.arange(len(core)), np.empty(len(tree.starts), np.intp))
    depth = len(tree.starts).bit_length() - 1
    top = min(depth, 3) if len(core) > 4096 else 0
    # Subtrees own separate places, so threads can join them side by side.
    parallel_map(lambda node: _join(forest, node, depth + 1 - top), level_nodes(top))
    for level in reversed(range(top)):
        parallel_map(lambda node: _join(forest, node, 1), level_nodes(level))
    return all_roots(forest.parents)


@kernel
def _join_strip(
    strip: screening.Strip,
    first: int,
    radius: float,
    weights: np.ndarray,
    min_samples: float,
    totals: np.ndarray,
    parents: np.ndarray,
    waiting: np.ndarray,
) -> int:
    """Weigh each row against the earlier ones within reach. Returns how many links are left in `waiting`."""
    found, members = 0, np.empty(len(totals), np.intp)
    for i in range(len(strip.queries)):
        row, count = first + i, screening.list_within(strip, i, radius, members)
        for other in members[:count]:
            if other <= row:
                totals[row] += weights[other]
        for other in members[:count]:
            if other < row:
                totals[other] += weights[row]
                if totals[row] >= min_samples and totals[other] >= min_samples:
                    _unite(parents, row, other)
                else:
                    waiting[found, 0], waiting[found, 1] = row, other
                    found += 1
    return found


@lean_kernel
def _join_links(parents: np.ndarray, links: np.ndarray) -> None:
    for link in range(len(links)):
        _unite(parents, np.intp(links[link, 0]), np.intp(links[link, 1]))


@inner_kernel
def _unite(parents: np.ndarray, a: Any, b: Any) -> None:
    a, b = find_root(parents, a), find_root(parents, b)
    parents[a] = parents[b] = a if a < b else b


@lean_kernel
def _count_neighbours(
    tree: KDTree,
    places: np.ndarray,
    radius: float,
    p: float,
    weights: np.ndarray,
    min_samples: float,
    labels: np.ndarray,
    totals: np.ndarray,
    lowest: np.ndarray,
    stack: np.ndarray,
    reduced: np.ndarray,
) -> None:
    """Total the weight near each place, stopping at `min_samples`; with no limit, find the lowest label too.

    The places ascend. The search works outwards from a place's own leaf, so in a crowd it ends there.
    The caller gives the arrays: counting references to them here would add a quarter to a fit.
    """
    home = first_leaf = len(tree.starts) // 2
    for i in range(len(places)):
        place, total, label = places[i], 0.0, NOISE
        while tree.stops[home] <= place:
            home += 1
        stack[0], waiting, searched = home, 1, home
        while total < min_samples and (waiting or searched):
            if waiting:
                waiting -= 1
                node = stack[waiting]
            else:
                node, searched = searched + 1 if searched % 2 else searched - 1, (searched - 1) // 2
            if node != home and box_gap(tree.rows, tree.rows, place, tree, node, p) > radius:
                continue
            if node < first_leaf:
                stack[waiting], stack[waiting + 1] = 2 * node + 1, 2 * node + 2
                waiting += 2
                continue
            start, stop = tree.starts[node], tree.stops[node]
            measure(tree.rows[place], tree.columns, start, stop, p, reduced)
            total += _weight_within(reduced, radius, weights[start:stop])
            if min_samples == np.inf:
                for j in range(stop - start):
                    other = labels[start + j]
                    if reduced[j] <= radius and other != NOISE and (label == NOISE or other < label):
                        label = other
        totals[i], lowest[i] = total, label


@vector_kernel
def _weight_within(reduced: np.ndarray, radius: float, weights: np.ndarray) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * (reduced[j] <= radius)
    return total


@kernel
def _join(forest: CoreForest, root: int, levels: int) -> None:
    """Join the core points within each node of some levels below the root, from the bottom up.

    Two nodes need no comparing once the core points of each are all joined, and joined to the other's.
    """
    tree, core, radius, p, parents, node_roots = forest
    stack, reduced = np.empty((STACK, 2), np.intp), np.empty(LARGEST_LEAF)
    first_leaf = len(tree.starts) // 2
    for level in range(levels - 1, -1, -1):
        for node in range(((root + 1) << level) - 1, ((root + 2) << level) - 1):
            node_roots[node], waiting = SEVERAL, 1
            stack[0, 0], stack[0, 1] = (node, node) if node >= first_leaf else (2 * node + 1, 2 * node + 2)
            while waiting:
                waiting -= 1
                a, b = stack[waiting, 0], stack[waiting, 1]
                if node_roots[a] == NO_CORE or node_roots[b] == NO_CORE:
                    continue
                both_joined = node_roots[a] >= 0 and node_roots[b] >= 0
                if both_joined and find_root(parents, node_roots[a]) == find_root(parents, node_roots[b]):
                    continue
                if box_gap(tree.low, tree.high, a, tree, b, p) > radius:
                    continue
                if a < first_leaf or b < first_leaf:
                    larger, other = (a, b) if a < b else (b, a)
                    for child in range(2):
                        stack[waiting, 0], stack[waiting, 1] = 2 * larger + 1 + child, other
                        waiting += 1
                else:
                    _join_leaves(forest, a, b, reduced)
            node_roots[node] = _common_root(tree, core, parents, node)


@inner_kernel
def _join_leaves(forest: CoreForest, a: int, b: int, reduced: np.ndarray) -> None:
    tree, core, radius, p, parents, node_roots = forest
    a, b = (b, a) if node_roots[b] < 0 else (a, b)
    start, stop = tree.starts[b], tree.stops[b]
    for place in range(tree.starts[a], tree.stops[a]):
        if not core[place]:
            continue
        own = find_root(parents, place)
        if node_roots[b] >= 0 and own == find_root(parents, node_roots[b]):
            if node_roots[a] >= 0:
                return
            continue
        if a != b and box_gap(tree.rows, tree.rows, place, tree, b, p) > radius:
            continue
        measure(tree.rows[place], tree.columns, start, stop, p, reduced)
        unjoined = 0
        for j in range(np.uintp(stop - start)):
            other = np.uintp(start) + j
            unjoined += (reduced[j] <= radius) & core[other] & (parents[other] != own)
        for j in range(stop - start if unjoined else 0):
            if (reduced[j] <= radius) & core[start + j] & (parents[start + j] != own):
                found = find_root(parents, start + j)
                own, found = (own, found) if own < found else (found, own)
                parents[found] = parents[start + j] = own


@inner_kernel
def _common_root(tree: KDTree, core: np.ndarray, parents: np.ndarray, node: int) -> int:
    common = NO_CORE
    for place in range(tree.starts[node], tree.stops[node]):
        if core[place]:
            found = find_root(parents, place)
            if common >= 0 and found != common:
                return SEVERAL
            common = found
    return common
