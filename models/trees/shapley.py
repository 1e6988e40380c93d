"""Exact Shapley values of trees, for a row against each of at most 64 background rows.

A player is one of the user's columns, and may own several of the matrix's. A coalition takes its players'
cells from the row and the others from the background row. A leaf is reached by the coalitions that hold
`a` certain players and lack `b` others. Each of the first gains (a − 1)! b! / (a + b)! of the leaf's value,
and each of the second loses a! (b − 1)! / (a + b)! (Lundberg and others, 2020).

The background rows walk a tree together, as the bits of one word, and part only where a test parts them.
They walk breadth first, so that the processor overlaps the visits and has few branches to guess.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta

from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel, kernel, lean_kernel
from assay.models.trees.ranking import inlined_kernel
from assay.models.trees.structure import LEAF, SPREAD, Tree, branch_taken

MOST_BACKGROUND_ROWS = _BITS = 64
_FIRST_VISITS = 1 << 14
_NOBODY = -1

_LINK = np.dtype(
    [("arrivals", "u8"), ("gaps", "u8"), ("player", "i4"), ("branches", "i4"), ("bit", "i4"), ("value", "i4")]
)
"""What a walk needs to know about a node, beyond its test.

arrivals: the background rows that the parent's test sends here.
gaps:     those that go down every branch, for lack of a value.
bit:      how many other players the path tests before it first tests this one.
value:    its row of `values`.
"""
_VISIT = np.dtype(
    [
        *[(name, "u8") for name in ("rows", "held", "lacked")],
        *[(name, "f8") for name in ("share", "gain", "loss")],
        *[(name, "i4") for name in ("node", "parent", "decided")],
        *[(name, "i2") for name in ("present", "absent")],
    ]
)
"""Some background rows at a node.

held, lacked:    the bits of the players that the path takes from the row, and from the background. A player
                 is in neither while both rows have gone the same way.
present, absent: how many of each there are.
share:           the part of the rows that comes this way, which is 1 unless a missing value was spread.
gain, loss:      what the leaves below give each player that is held, and take from each that is lacked.
decided:         if the rows parted at the parent, twice its player, plus 1 if it is held.
"""
_Path = tuple[Any, ...]
"""A visit's parent, decided, held, lacked, present and absent."""


class TreeShapley(NamedTuple):
    """Trees that the background rows have been sorted through."""

    nodes: np.ndarray
    routes: np.ndarray
    roots: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    links: np.ndarray
    factors: np.ndarray
    """[a, b] is (a − 1)! b! / (a + b)!."""

    @classmethod
    def of(cls, trees: Tree | Members, players: np.ndarray, background: np.ndarray) -> "TreeShapley":
        """`players` names the player of each column of the coded `background`."""
        if len(background) > MOST_BACKGROUND_ROWS:
            raise ValueError(f"The background has over {MOST_BACKGROUND_ROWS} rows.")
        nodes, links = trees.nodes, np.zeros(len(trees.nodes), _LINK)
        links["player"] = players[nodes["feature"]]
        if isinstance(trees, Tree):
            roots, values, weights = np.zeros(1), trees.value, trees.weight
            links["branches"], links["value"] = trees.branches, np.arange(len(nodes))
        else:
            roots, values, weights = trees.roots, trees.values, np.empty(0)
            links["branches"], links["value"] = 2 * (nodes["feature"] != LEAF), nodes["child"]
        _link(nodes, trees.routes, links, np.array(background.T, np.float64, order="C"))
        counts = np.arange(links["bit"].max() + 2)
        factors = np.vstack([np.zeros(len(counts)), beta(counts[1:, None], counts + 1)])
        values = np.ascontiguousarray(values, np.float64)
        return cls(nodes, trees.routes, roots.astype(np.int64), values, weights, links, factors)

    def contributions(self, matrix: np.ndarray, slopes: np.ndarray, players: int) -> np.ndarray:
        """(rows, players): the Shapley values, summed over background rows and outputs with these weights.

        `slopes` is (rows, background rows, outputs). Trees of one value add to the outputs in rotation.
        """
        matrix, slopes = np.array(matrix, np.float64, order="C"), np.array(slopes, np.float64, order="C")
        # What each player loses and gains, and last a place for visits that decided nobody.
        totals, sums = np.empty((len(matrix), 2 * players + 1)), np.empty((slopes.shape[2], 8, 256))
        done, room = 0, _FIRST_VISITS
        while done < len(matrix):
            done += _explain_rows(
                self, matrix[done:], slopes[done:], sums, np.empty(room, _VISIT), totals[done:]
            )
            room *= 4
        return totals[:, 1::2] - totals[:, :-1:2]


@kernel
def _link(nodes: np.ndarray, routes: np.ndarray, links: np.ndarray, columns: np.ndarray) -> None:
    """Fill in `arrivals`, `gaps` and `bit`."""
    parents, players_above = np.full(len(nodes), -1), np.zeros(len(nodes), np.int64)
    for at in range(len(nodes)):
        node, link = nodes[at], links[at]
        if node.feature == LEAF:
            continue
        ancestor = parents[at]
        while ancestor >= 0 and links[ancestor].player != link.player:
            ancestor = parents[ancestor]
        link.bit = links[ancestor].bit if ancestor >= 0 else players_above[at]
        for child in range(node.child, node.child + link.branches):
            parents[child], players_above[child] = at, players_above[at] + (ancestor < 0)
        for row, cell in enumerate(columns[node.feature]):
            branch, bit = branch_taken(node, cell, routes), np.uint64(1) << np.uint64(row)
            if branch != SPREAD:
                links[node.child + branch].arrivals |= bit
            elif np.isnan(cell):
                link.gaps |= bit


@lean_kernel
def _explain_rows(
    trees: TreeShapley,
    matrix: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
    visits: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Return how many rows were done before `visits` proved too small."""
    everyone = ~np.uint64(0) >> np.uint64(_BITS - slopes.shape[1])
    for row in range(len(matrix)):
        _tabulate(slopes[row], sums)
        for place in range(totals.shape[1]):
            totals[row, place] = 0.0
        for tree in range(len(trees.roots)):
            splits, leaves = _walk(trees, matrix[row], trees.roots[tree], everyone, visits)
            if splits < 0:
                return row
            _credit(trees, visits, splits, leaves, sums, tree % len(sums), totals[row])
    return len(matrix)


@inner_kernel
def _tabulate(slopes: np.ndarray, sums: np.ndarray) -> None:
    """sums[output, place, byte] is the total slope of the rows that this byte, at this place, stands for."""
    for output in range(len(sums)):
        for place in range(8):
            sums[output, place, 0] = 0.0
            for bit in range(8):
                slope = slopes[8 * place + bit, output] if 8 * place + bit < len(slopes) else 0.0
                for lower in range(1 << bit):
                    sums[output, place, (1 << bit) + lower] = sums[output, place, lower] + slope


@inner_kernel
def _walk(
    trees: TreeShapley, cells: np.ndarray, root: int, rows: np.uint64, visits: np.ndarray
) -> tuple[int, int]:
    """Fill `visits` with those of splits from the front, and of leaves from the back.

    Return the first free place and the last, or -1 if there is no room.
    """
    none, at = np.uint64(0), 0
    if not trees.links[root].branches:
        return 0, len(visits) - 1
    free = _add(trees, visits, (0, len(visits) - 1), root, rows, 1.0, (0, _NOBODY, none, none, 0, 0))
    while at < free[0]:
        visit = visits[np.uint64(at)]
        node, link = trees.nodes[np.uint32(visit.node)], trees.links[np.uint32(visit.node)]
        if free[0] + 3 * link.branches + 3 > free[1]:
            return -1, -1
        bit = np.uint64(link.bit < _BITS) << np.uint64(link.bit % _BITS)
        is_held, is_lacked = (visit.held & bit) != 0, (visit.lacked & bit) != 0
        if link.bit >= _BITS:
            is_held, is_lacked = _decision_above(visits, at, link.player)
        present, absent, player = np.int64(visit.present), np.int64(visit.absent), np.int64(link.player)
        same = (at, _NOBODY, visit.held, visit.lacked, present, absent)
        ours = (at, 2 * player + 1, visit.held | bit, visit.lacked, present + 1, absent)
        theirs = (
            at,
            _NOBODY if is_lacked else 2 * player,
            visit.held,
            visit.lacked | bit,
            present,
            absent + 1 - is_lacked,
        )
        cell, rows, share = cells[np.uint32(node.feature)], visit.rows, visit.share
        own = branch_taken(node, cell, trees.routes)
        if link.branches == 2 and node.missing != SPREAD:
            parted = rows & trees.links[np.uint32(node.child + 1 - own)].arrivals & -np.uint64(not is_held)
            free = _add(trees, visits, free, node.child + own, rows ^ parted, share, same)
            free = _add(trees, visits, free, node.child + 1 - own, parted, share, theirs)
            free = _add(
                trees, visits, free, node.child + own, parted & -np.uint64(not is_lacked), share, ours
            )
        else:
            way = own if own != SPREAD else link.branches + (not np.isnan(cell))
            free = _part_ways(trees, visits, free, at, way, is_held, is_lacked, (same, theirs, ours))
        at += 1
    return free


@inner_kernel
def _part_ways(
    trees: TreeShapley,
    visits: np.ndarray,
    free: tuple[int, int],
    at: int,
    own: int,
    is_held: bool,
    is_lacked: bool,
    paths: tuple[_Path, _Path, _Path],
) -> tuple[int, int]:
    """At a node of ID3 or C4.5, which has more ways than two. `own` is the row's."""
    node, rows, share = visits[at].node, visits[at].rows, visits[at].share
    (same, theirs, ours), parted = paths, np.uint64(0)
    for way in range(trees.links[node].branches + 2):
        if way != own and not is_held:
            some = rows & _takers(trees, node, way)
            free, parted = _send(trees, visits, free, node, way, some, share, theirs), parted | some
    free = _send(trees, visits, free, node, own, rows ^ parted, share, same)
    return free if is_lacked else _send(trees, visits, free, node, own, parted, share, ours)


@inner_kernel
def _decision_above(visits: np.ndarray, at: int, player: int) -> tuple[bool, bool]:
    """Whether a player that has no bit is held, and whether it is lacked."""
    while at and visits[at].decided // 2 != player:
        at = visits[at].parent
    return visits[at].decided == 2 * player + 1, visits[at].decided == 2 * player


@inner_kernel
def _takers(trees: TreeShapley, node: int, way: int) -> np.uint64:
    """The ways from a node are its branches; then all of them, for a gap; then none, for a new category."""
    first, link = trees.nodes[node].child, trees.links[node]
    if way < link.branches:
        return trees.links[first + way].arrivals
    others = link.gaps
    for branch in range(link.branches if way > link.branches else 0):
        others |= trees.links[first + branch].arrivals
    return others if way == link.branches else ~others


@inner_kernel
def _send(
    trees: TreeShapley,
    visits: np.ndarray,
    free: tuple[int, int],
    node: int,
    way: int,
    rows: np.uint64,
    share: float,
    path: _Path,
) -> tuple[int, int]:
    first, branches = trees.nodes[node].child, trees.links[node].branches
    if not rows:
        return free
    if way < branches:
        return _add(trees, visits, free, first + way, rows, share, path)
    if way > branches:  # The rows take the node's own value.
        _fill(visits[free[1]], node, rows, share, path)
        return free[0], free[1] - 1
    for child in range(first, first + branches):
        free = _add(
            trees, visits, free, child, rows, share * trees.weights[child] / trees.weights[node], path
        )
    return free


@inlined_kernel
def _add(
    trees: TreeShapley,
    visits: np.ndarray,
    free: tuple[int, int],
    node: int,
    rows: np.uint64,
    share: float,
    path: _Path,
) -> tuple[int, int]:
    """A visit without rows is written too, and then written over, which is quicker than asking."""
    splits = trees.links[np.uint32(node)].branches != 0
    _fill(visits[np.uint64(free[0] if splits else free[1])], node, rows, share, path)
    return free[0] + ((rows != 0) & splits), free[1] - ((rows != 0) & (not splits))


@inlined_kernel
def _fill(visit: np.record, node: int, rows: np.uint64, share: float, path: _Path) -> None:
    visit.node, visit.rows, visit.share, visit.gain, visit.loss = node, rows, share, 0.0, 0.0
    visit.parent, visit.decided, visit.held, visit.lacked, visit.present, visit.absent = path


@inner_kernel
def _credit(
    trees: TreeShapley,
    visits: np.ndarray,
    splits: int,
    leaves: int,
    sums: np.ndarray,
    output: int,
    totals: np.ndarray,
) -> None:
    """Pass the leaves' gains and losses up to the root, and give each player those below its decision."""
    width = trees.values.shape[1]
    for at in range(leaves + 1, len(visits)):
        visit, value = visits[np.uint64(at)], 0.0
        place = np.uint32(trees.links[np.uint32(visit.node)].value)
        for k in range(width):
            if width == 1 or trees.values[place, k]:
                slope, table = 0.0, np.uint64(output if width == 1 else k)
                for byte in range(8):
                    slope += sums[table, byte, (visit.rows >> np.uint64(8 * byte)) & np.uint64(255)]
                value += visit.share * trees.values[place, k] * slope
        present, absent = np.uint16(visit.present), np.uint16(visit.absent)
        visit.gain, visit.loss = (
            value * trees.factors[present, absent],
            value * trees.factors[absent, present],
        )
        _pass_up(visit, visits, totals)
    for at in range(splits - 1, 0, -1):
        _pass_up(visits[np.uint64(at)], visits, totals)


@inlined_kernel
def _pass_up(visit: np.record, visits: np.ndarray, totals: np.ndarray) -> None:
    parent = visits[np.uint32(visit.parent)]
    parent.gain, parent.loss = parent.gain + visit.gain, parent.loss + visit.loss
    totals[visit.decided] += visit.gain if visit.decided & 1 else visit.loss
