"""Structure by score and search: add, remove or reverse the arc that gains most, until none gains."""

from collections import deque

import numpy as np

from assay.models.network.constraints import Constraints
from assay.models.network.scores import FamilyScores
from assay.models.threads import kernel

LEAST_GAIN = 1e-6
"""Smaller differences are rounding. They count as ties, which the arc from the earlier column wins."""

ESCAPES_PER_VARIABLE = 4


def hill_climb(scores: FamilyScores, constraints: Constraints, escape: bool) -> np.ndarray:
    """Return the arcs of a local maximum.

    A greedy climb directs its first arcs arbitrarily, and then adds arcs to make up for the wrong ones.
    To escape, some arcs around a variable are banned for one climb and allowed for the next, and the
    result is kept if it scores higher. Variables whose arcs have changed are tried again.
    """
    climber = _HillClimber(scores, constraints)
    climber.climb()
    waiting = deque(range(len(scores.sizes)) if escape else ())
    for _ in range(ESCAPES_PER_VARIABLE * len(waiting)):
        if not waiting:
            break
        node, before = waiting.popleft(), climber.arcs.copy()
        own = np.arange(len(before)) == node
        climber.try_without(own[:, None])  # Any arc out of it.
        family = own | climber.arcs[:, node]
        climber.try_without(climber.arcs & family)  # The arcs into it and into its parents.
        near = own | climber.arcs[node] | climber.arcs[:, node]
        climber.try_without(climber.arcs & near & near[:, None])  # The arcs among it and its neighbours.
        changed = before != climber.arcs
        touched = (changed.any(axis=0) | changed.any(axis=1)).nonzero()[0].tolist()
        waiting.extend([other for other in touched if other not in waiting])
    return climber.arcs


class _HillClimber:
    """A graph, the score of each family, and in `gains[u, v]` the gain from toggling the arc from u to v."""

    def __init__(self, scores: FamilyScores, constraints: Constraints) -> None:
        self.scores, self.max_parents, nodes = scores, constraints.max_parents, len(scores.sizes)
        self.arcs = constraints.required.copy()
        self.fixed = constraints.required | constraints.forbidden
        self.gains, self.family_scores = np.empty((nodes, nodes)), np.empty(nodes)
        for node in range(nodes):
            self._rescore(node)

    def climb(self) -> None:
        while True:
            parent, child, reverse = _make_best_move(self.arcs, self.gains, self.fixed, self.max_parents)
            if parent < 0:
                return
            self._rescore(child)
            if reverse:
                self._rescore(parent)

    def try_without(self, banned: np.ndarray) -> None:
        removed = self.arcs & banned & ~self.fixed
        children = removed.any(axis=0).nonzero()[0].tolist()
        if not children:
            return
        before, fixed = (self.arcs, self.gains.copy(), self.family_scores.copy()), self.fixed
        self.arcs = self.arcs ^ removed
        for child in children:
            self._rescore(child)
        self.fixed = fixed | banned
        self.climb()
        self.fixed = fixed
        self.climb()
        if (self.family_scores - before[2]).sum() <= LEAST_GAIN:
            self.arcs, self.gains, self.family_scores = before

    def _rescore(self, node: int) -> None:
        parents = tuple(self.arcs[:, node].nonzero()[0].tolist())
        self.family_scores[node], self.gains[:, node] = self.scores.of(node, parents)


@kernel
def _make_best_move(
    arcs: np.ndarray, gains: np.ndarray, fixed: np.ndarray, max_parents: int
) -> tuple[int, int, bool]:
    """Toggle an arc, and return it with whether its reverse took its place; or -1 at a maximum."""
    nodes, words, found = len(arcs), len(arcs) // 64 + 1, 0
    parents = np.empty((nodes, nodes), np.int64)
    parent_counts, children, ready = np.zeros((3, nodes), np.int64)
    # Sets of bits for each variable: its children, and where paths of two or more arcs lead from it.
    direct, detour = np.zeros((nodes, words), np.int64), np.zeros((nodes, words), np.int64)
    for u in range(nodes):
        for v in range(nodes):
            if arcs[u, v]:
                parents[v, parent_counts[v]] = u
                parent_counts[v] += 1
                children[u] += 1
                direct[u, v >> 6] |= 1 << (v & 63)
        ready[found] = u
        found += children[u] == 0
    for place in range(nodes):
        v = ready[place]
        for u in parents[v, : parent_counts[v]]:
            for word in range(words):
                detour[u, word] |= detour[v, word] | direct[v, word]
            children[u] -= 1
            if children[u] == 0:
                ready[found] = u
                found += 1

    to_beat, parent, child, reverse = LEAST_GAIN, -1, -1, False
    for u in range(nodes):
        for v in range(nodes):
            if not ((gains[u, v] > to_beat) | arcs[u, v]) or fixed[u, v]:
                continue
            may_add = parent_counts[v] < max_parents and not (arcs[v, u] or detour[v, u >> 6] >> (u & 63) & 1)
            if gains[u, v] > to_beat and (arcs[u, v] or may_add):
                to_beat, parent, child, reverse = gains[u, v] + LEAST_GAIN, u, v, False
            may_reverse = parent_counts[u] < max_parents and not (
                fixed[v, u] or detour[u, v >> 6] >> (v & 63) & 1
            )
            if arcs[u, v] and may_reverse and gains[u, v] + gains[v, u] > to_beat:
                to_beat, parent, child, reverse = gains[u, v] + gains[v, u] + LEAST_GAIN, u, v, True
    if parent >= 0:
        arcs[parent, child], arcs[child, parent] = not arcs[parent, child], reverse
    return parent, child, reverse
