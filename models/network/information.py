"""Structure by mutual information: the Chow-Liu tree, and the PC algorithm's conditional tests.

Both take entropy scores: the gain from adding X to the parents Z of Y is N I(X; Y | Z), in nats.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from assay.models.network.constraints import Constraints
from assay.models.network.scores import LARGEST_LEARNED_TABLE, FamilyScores
from assay.models.network.search import LEAST_GAIN
from assay.models.network.tables import ancestry, parents_of

MOST_CONDITIONS = 3
STRONGEST_NEIGHBOURS = 8
"""Conditions are drawn from this many neighbours, so that each variable needs a bounded number of tests."""


def chow_liu(scores: FamilyScores, constraints: Constraints) -> np.ndarray:
    """The spanning tree of greatest mutual information (Kruskal), directed away from its first column."""
    information = _pairwise(scores, constraints)
    edges = constraints.required | constraints.required.T
    parts = np.arange(len(edges))
    for u, v in [*np.argwhere(constraints.required).tolist(), *_strongest_first(information)]:
        if parts[u] != parts[v]:
            parts[parts == parts[v]] = parts[u]
            edges[u, v] = edges[v, u] = True
    return _add_arcs(constraints.required, _direct(edges, [], constraints), scores, constraints, 1.0)


def conditional_tests(scores: FamilyScores, constraints: Constraints, significance: float) -> np.ndarray:
    """Join the variables that no set of neighbours makes independent, then direct the edges.

    The test is G = 2 N I(X; Y | Z) against chi-square. Edges are removed only after each size of Z has
    been tried for all variables, so the skeleton does not depend on the order of the columns.

    A variable that others determine passes tests that it should fail, and loses its edges. So the graph is
    then thickened: an arc is added wherever the child still depends on a variable, given its parents.
    """
    information = _pairwise(scores, constraints)
    required = constraints.required | constraints.required.T
    edges = (information > 0) | required

    def strongest_neighbours(node: int) -> list[int]:
        neighbours = edges[node].nonzero()[0]
        by_strength = np.argsort(-information[node, neighbours], kind="stable")
        return sorted(neighbours[by_strength[:STRONGEST_NEIGHBOURS]].tolist())

    separators: dict[tuple[int, int], set[int]] = {}
    for size in range(MOST_CONDITIONS + 1):
        separated = np.zeros_like(edges)
        for node in np.flatnonzero(edges.sum(axis=1) > size).tolist():
            in_doubt = set((edges[node] & ~required[node] & ~separated[node]).nonzero()[0].tolist())
            for given in combinations(strongest_neighbours(node), size):
                if not (tested := in_doubt.difference(given)):
                    continue
                excess = _excess(scores, node, given, significance).tolist()
                for other in tested:
                    if -math.inf < excess[other] <= 0:
                        separated[node, other] = separated[other, node] = True
                        separators[min(node, other), max(node, other)] = set(given)
                        in_doubt.remove(other)
        edges &= ~separated

    # In u - node - v with u and v apart, the arcs meet at the node if knowing it makes them dependent.
    colliders = []
    for node in range(len(edges)):
        for u, v in combinations(strongest_neighbours(node), 2):
            separator = separators.get((u, v), set())
            if not edges[u, v] and node not in separator:
                dependence = _excess(scores, u, tuple(sorted(separator | {node})), significance)[v]
                colliders.append((dependence, u, node, v))
    colliders.sort(reverse=True)
    wanted = [(end, node) for dependence, u, node, v in colliders if dependence > 0 for end in (u, v)]
    arcs = _add_arcs(
        constraints.required, _direct(edges, wanted, constraints), scores, constraints, significance
    )
    return _add_arcs(arcs, np.ones_like(arcs), scores, constraints, significance / len(arcs))


def _pairwise(scores: FamilyScores, constraints: Constraints) -> np.ndarray:
    """N times the mutual information of each pair that may be joined, and zero for the others."""
    information = np.triu([scores.of(node, ()).gains for node in range(len(scores.sizes))], 1)
    information[(information <= LEAST_GAIN) | (constraints.forbidden & constraints.forbidden.T)] = 0
    return information + information.T


def _strongest_first(information: np.ndarray) -> list[list[int]]:
    pairs = np.argwhere(np.triu(information) > 0)
    return pairs[np.argsort(-information[tuple(pairs.T)], kind="stable")].tolist()


def _excess(scores: FamilyScores, node: int, given: tuple[int, ...], significance: float) -> np.ndarray:
    """For each other variable, how far G exceeds its critical value; -inf where there is no test."""
    sizes = tuple(scores.sizes.tolist())
    rows = math.prod([sizes[member] for member in given])
    if rows * sizes[node] > LARGEST_LEARNED_TABLE:
        return np.full(len(sizes), -np.inf)
    excess = 2 * scores.of(node, given).gains - _critical_values(
        rows * (sizes[node] - 1), sizes, significance
    )
    for member in given:
        excess[member] = -np.inf
    return excess


@lru_cache(maxsize=256)  # Saves a sixth of a search.
def _critical_values(parameters: int, sizes: tuple[int, ...], significance: float) -> np.ndarray:
    """Of the test of each variable as one more parent in a table with so many free parameters."""
    freedoms, places = np.unique(parameters * (np.array(sizes) - 1), return_inverse=True)
    return np.maximum(chdtri(np.maximum(freedoms, 1), significance), LEAST_GAIN)[places]


def _direct(edges: np.ndarray, wanted: list[tuple[int, int]], constraints: Constraints) -> np.ndarray:
    """Direct every edge without a cycle: by the constraints, then as wanted, then with few new colliders."""
    arcs = constraints.required.copy()
    parents = parents_of(arcs)
    for u, v in [*np.argwhere(edges & constraints.forbidden.T).tolist(), *wanted]:
        if not arcs[u, v] and v not in ancestry(parents, [u]):
            arcs[u, v] = True
            parents[v] += (u,)

    # Dor and Tarsi: take away, one at a time, a variable that can be the child of all its neighbours.
    edges, left = edges.copy(), np.ones(len(edges), bool)

    def new_colliders(node: int) -> int:
        free = edges[node] & ~arcs[:, node]
        return int((~edges[free][:, edges[node]]).sum() - free.sum())

    costs = np.array([new_colliders(node) for node in range(len(edges))])
    children = arcs.sum(axis=1)
    while left.any():
        sinks = (left & (children == 0)).nonzero()[0][::-1]
        node = sinks[costs[sinks].argmin()]
        neighbours = edges[node].nonzero()[0]
        children -= arcs[:, node]
        arcs[neighbours, node] = True
        edges[node] = edges[:, node] = left[node] = False
        costs[neighbours] = [new_colliders(neighbour) for neighbour in neighbours]
    return arcs


def _add_arcs(
    arcs: np.ndarray, offered: np.ndarray, scores: FamilyScores, constraints: Constraints, significance: float
) -> np.ndarray:
    """Add offered arcs, strongest first, that pass the test given the child's parents so far."""
    arcs, offered, parents = arcs.copy(), offered & ~constraints.forbidden, parents_of(arcs)

    def strengths(node: int) -> np.ndarray:
        if len(parents[node]) >= constraints.max_parents or not (offered[:, node] & ~arcs[:, node]).any():
            return np.zeros(len(arcs))
        return np.where(offered[:, node], _excess(scores, node, parents[node], significance), 0)

    by_child = np.array([strengths(node) for node in range(len(arcs))])
    while by_child.max() > 0:
        child, parent = divmod(int(by_child.argmax()), len(arcs))
        above = ancestry(parents, [parent])
        if child in above:
            offered[parent, list(above)] = by_child[list(above), parent] = False
            continue
        arcs[parent, child] = True
        parents[child] = tuple(sorted((*parents[child], parent)))
        by_child[child] = strengths(child)
    return arcs
