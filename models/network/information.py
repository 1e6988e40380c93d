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
"""Conditions are drawn from this many neighbours, so that the tests grow with the variables, not their cube."""


def chow_liu(scores: FamilyScores, constraints: Constraints) -> np.ndarray:
    """The spanning tree of greatest mutual information (Kruskal), directed away from its first column."""
    information = _pairwise(scores, constraints)
    edges = constraints.required | constraints.required.T
    parts = np.arange(len(edges))
    for u, v in [*np.argwhere(constraints.required).tolist(), *_strongest_first(information)]:
        if parts[u] != parts[v]:
            parts[parts == parts[v]] = parts[u]
            edges[u, v] = edges[v, u] = True
    return _choose_parents(_direct(edges, [], constraints), scores, constraints, significance=1.0)


def conditional_tests(scores: FamilyScores, constraints: Constraints, significance: float) -> np.ndarray:
    """Join the variables that no set of neighbours makes independent, then direct the edges.

    The test is G = 2 N I(X; Y | Z) against chi-square. Edges are removed only after each size of Z has
    been tried for all variables, so the skeleton does not depend on the order of the columns.
    """
    information = _pairwise(scores, constraints)
    required = constraints.required | constraints.required.T
    edges = (information > 0) | required
    separators: dict[tuple[int, int], set[int]] = {}
    for size in range(MOST_CONDITIONS + 1):
        separated = np.zeros_like(edges)
        for node in np.flatnonzero(edges.sum(axis=1) > size).tolist():
            neighbours = edges[node].nonzero()[0]
            strongest = neighbours[np.argsort(-information[node, neighbours], kind="stable")]
            for given in combinations(sorted(strongest[:STRONGEST_NEIGHBOURS].tolist()), size):
                excess = _excess(scores, node, given, significance)
                # -inf marks a table too large to test: such an edge stays.
                for other in (edges[node] & ~required[node] & (excess <= 0) & (excess > -np.inf)).nonzero()[
                    0
                ]:
                    separated[node, other] = separated[other, node] = True
                    separators.setdefault((min(node, other), max(node, other)), set()).update(given)
        edges &= ~separated

    # In u - node - v with u and v apart, the arcs meet at the node if it never helped to separate them.
    colliders = [
        (min(information[u, node], information[v, node]), u, node, v)
        for node in range(len(edges))
        for u, v in combinations(edges[node].nonzero()[0].tolist(), 2)
        if not edges[u, v] and node not in separators.get((u, v), ())
    ]
    wanted = [(end, node) for _, u, node, v in sorted(colliders, reverse=True) for end in (u, v)]
    return _choose_parents(_direct(edges, wanted, constraints), scores, constraints, significance)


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
    combinations_given = math.prod(scores.sizes[list(given)].tolist())
    if combinations_given * scores.sizes[node] > LARGEST_LEARNED_TABLE:
        return np.full(len(scores.sizes), -np.inf)
    freedom = combinations_given * (scores.sizes[node] - 1) * (scores.sizes - 1)
    critical = [_critical_value(degrees, significance) for degrees in freedom.tolist()]
    excess = 2 * scores.of(node, given).gains - critical
    excess[list(given)] = -np.inf
    return excess


@lru_cache(maxsize=4096)
def _critical_value(freedom: int, significance: float) -> float:
    return max(float(chdtri(max(freedom, 1), significance)), LEAST_GAIN)


def _direct(edges: np.ndarray, wanted: list[tuple[int, int]], constraints: Constraints) -> np.ndarray:
    """Direct every edge without a cycle: by the constraints, then as wanted, then making few new colliders."""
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


def _choose_parents(
    offered: np.ndarray, scores: FamilyScores, constraints: Constraints, significance: float
) -> np.ndarray:
    """Take each variable's parents strongest first, while they pass the test and the limits allow."""
    arcs = constraints.required.copy()
    for node, parents in enumerate(parents_of(arcs)):
        while len(parents) < constraints.max_parents:
            rest = (offered[:, node] & ~arcs[:, node] & ~constraints.forbidden[:, node]).nonzero()[0]
            if not rest.size or (excess := _excess(scores, node, parents, significance)[rest]).max() <= 0:
                break
            arcs[rest[excess.argmax()], node] = True
            parents = tuple(arcs[:, node].nonzero()[0].tolist())
    return arcs
