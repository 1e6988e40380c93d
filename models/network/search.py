"""Structure by score and search: add, remove or reverse the arc that gains most, until none gains."""

from collections import deque

import numpy as np

from assay.models.network.constraints import Constraints
from assay.models.network.scores import FamilyScores
from assay.models.threads import lean_kernel

LEAST_GAIN = 1e-6
"""Smaller differences are rounding. They count as ties, which the arc from the earlier column wins."""

ESCAPES_PER_VARIABLE = 4


def hill_climb(scores: FamilyScores, constraints: Constraints, escape: bool) -> np.ndarray:
    """Return the arcs of a local maximum.

    A greedy climb directs its first arcs arbitrarily, and then adds arcs to make up for the wrong ones.
    To escape, some arcs around a variable are banned for one climb and allowed for the next, and the
    result is kept if it scores higher. Variables whose arcs have changed are tried again.
    """
    climb = _Climb(scores, constraints)
    climb.to_the_top()
    waiting = deque(range(len(scores.sizes)) if escape else ())
    for _ in range(ESCAPES_PER_VARIABLE * len(waiting)):
        if not waiting:
            break
        node, before = waiting.popleft(), climb.arcs.copy()
        own = np.arange(len(before)) == node
        climb.try_without(own[:, None])  # Any arc out of it.
        climb.try_without(climb.arcs & (own | climb.arcs[:, node]))  # The arcs into it and into its parents.
        near = own | climb.arcs[node] | climb.arcs[:, node]
        climb.try_without(climb.arcs & near & near[:, None])  # The arcs among it and its neighbours.
        changed = before != climb.arcs
        touched = (changed.any(axis=0) | changed.any(axis=1)).nonzero()[0].tolist()
        waiting.extend([other for other in touched if other not in waiting])
    return climb.arcs


class _Climb:
    """A graph, the score of each family, and in `gains[u, v]` the gain from toggling the arc from u to v."""

    def __init__(self, scores: FamilyScores, constraints: Constraints) -> None:
        self.scores, self.constraints = scores, constraints
        self.arcs = constraints.required.copy()
        self.fixed = constraints.required | constraints.forbidden
        self.gains, self.family_scores = np.empty(self.arcs.shape), np.empty(len(self.arcs))
        for node in range(len(self.arcs)):
            self._rescore(node)

    def to_the_top(self) -> None:
        while True:
            scratch = np.zeros(self.arcs.shape, bool), np.zeros((2, len(self.arcs)), np.int64)
            parent, child, reverse = _best_move(self.arcs, self.gains, self.fixed, *scratch)
            if parent < 0:
                return
            self.arcs[parent, child] ^= True
            self._rescore(child)
            if reverse:
                self.arcs[child, parent] = True
                self._rescore(parent)

    def try_without(self, banned: np.ndarray) -> None:
        removed = self.arcs & banned & ~self.fixed
        if not removed.any():
            return
        before, fixed = (self.arcs, self.gains.copy(), self.family_scores.copy()), self.fixed
        self.arcs = self.arcs ^ removed
        for child in removed.any(axis=0).nonzero()[0].tolist():
            self._rescore(child)
        self.fixed = fixed | banned
        self.to_the_top()
        self.fixed = fixed
        self.to_the_top()
        if (self.family_scores - before[2]).sum() <= LEAST_GAIN:
            self.arcs, self.gains, self.family_scores = before

    def _rescore(self, node: int) -> None:
        parents = tuple(self.arcs[:, node].nonzero()[0].tolist())
        self.family_scores[node], self.gains[:, node] = self.scores.of(node, parents)
        if len(parents) >= self.constraints.max_parents:
            self.gains[~self.arcs[:, node], node] = -np.inf


@lean_kernel
def _best_move(
    arcs: np.ndarray, gains: np.ndarray, fixed: np.ndarray, detour: np.ndarray, lists: np.ndarray
) -> tuple[int, int, bool]:
    """The arc to toggle and whether to put its reverse in its place, or -1 at a maximum.

    `detour` comes to mark where a path of two or more arcs leads from row to column.
    """
    nodes, children, ready, found = len(arcs), lists[0], lists[1], 0
    for u in range(nodes):
        for v in range(nodes):
            children[u] += arcs[u, v]
        if children[u] == 0:
            ready[found] = u
            found += 1
    for place in range(nodes):
        v = ready[place]
        for u in range(nodes):
            if arcs[u, v]:
                for w in range(nodes):
                    detour[u, w] |= detour[v, w] | arcs[v, w]
                children[u] -= 1
                if children[u] == 0:
                    ready[found] = u
                    found += 1

    to_beat, move = LEAST_GAIN, (-1, -1, False)
    for u in range(nodes):
        for v in range(nodes):
            if fixed[u, v]:
                continue
            if gains[u, v] > to_beat and not (arcs[v, u] or detour[v, u]):
                to_beat, move = gains[u, v] + LEAST_GAIN, (u, v, False)
            if arcs[u, v] and gains[u, v] + gains[v, u] > to_beat and not (fixed[v, u] or detour[u, v]):
                to_beat, move = gains[u, v] + gains[v, u] + LEAST_GAIN, (u, v, True)
    return move
