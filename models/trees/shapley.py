"""Exact Shapley values of trees, for a row against each of at most 64 background rows.

A player is one of the user's columns, and may own several of the matrix's. A coalition takes its players'
cells from the row and the others from the background row. A leaf is reached by the coalitions that hold
`a` certain players and lack `b` others. Each of the first gains (a − 1)! b! / (a + b)! of the leaf's value,
and each of the second loses a! (b − 1)! / (a + b)! (Lundberg and others, 2020).

The background rows walk a tree together, as the bits of one word, and part only where a test parts them.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.special import beta

from assay.models.ensembles.members import Members
from assay.models.threads import inner_kernel, kernel, lean_kernel
from assay.models.trees.structure import LEAF, SPREAD, Tree, _branch

MOST_BACKGROUND_ROWS = 64

_UNDECIDED, _FROM_ROW, _FROM_BACKGROUND = 0, 1, 2
"""Where a path takes a player's cells from. It is undecided while both rows have gone the same way."""
_ENTER, _STOP, _LEAVE = 0, 1, 2
"""A visit enters a node, takes its value although it has children, or leaves it when all below is done."""

_LINKS = np.dtype(
    [
        ("arrivals", "u8"),
        ("gaps", "u8"),
        ("player", "i4"),
        ("branches", "i4"),
        ("earlier", "i4"),
        ("value", "i4"),
    ]
)
"""What a walk needs to know about a node, beyond its test.

arrivals: the background rows that the parent's test sends here.
gaps:     those that go down every branch, for lack of a value.
earlier:  the depth of the nearest ancestor that tests the same player, or -1.
value:    its row of `values`.
"""
_VISIT = np.dtype(
    [
        ("rows", "u8"),
        ("share", "f8"),
        ("node", "i4"),
        ("depth", "i4"),
        ("present", "i4"),
        ("absent", "i4"),
        ("decided", "i4"),
        ("side", "i2"),
        ("action", "i2"),
    ]
)
"""Some background rows on their way to a node.

share:           the part of them that comes this way, which is 1 unless a missing value was spread.
present, absent: how many players the path takes from the row, and from the background.
side:            where the parent's player comes from.
decided:         that player, if the parent is where the rows parted over it; otherwise -1.
"""
_Path = tuple[int, int, int, int, int]
"""A visit's depth, present, absent, decided and side."""

# A call would copy every array of the trees, and cost more than the step that it takes.
_inlined_kernel = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False)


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
        nodes, links = trees.nodes, np.zeros(len(trees.nodes), _LINKS)
        links["player"] = players[nodes["feature"]]
        if isinstance(trees, Tree):
            roots, values, weights = np.zeros(1), trees.value, trees.weight
            links["branches"], links["value"] = trees.branches, np.arange(len(nodes))
        else:
            roots, values, weights = trees.roots, trees.values, np.empty(0)
            links["branches"], links["value"] = 2 * (nodes["feature"] != LEAF), nodes["child"]
        depth = _link(nodes, trees.routes, links, np.array(background.T, np.float64, order="C"))
        counts = np.arange(depth + 1)
        factors = np.vstack([np.zeros(depth + 1), beta(counts[1:, None], counts + 1)])
        values = np.ascontiguousarray(values, np.float64)
        return cls(nodes, trees.routes, roots.astype(np.int64), values, weights, links, factors)

    def contributions(self, matrix: np.ndarray, slopes: np.ndarray, players: int) -> np.ndarray:
        """(rows, players): the Shapley values, summed over background rows and outputs with these weights.

        `slopes` is (rows, background rows, outputs). Trees of one value add to the outputs in rotation.
        """
        result, depths = np.zeros((len(matrix), players)), len(self.factors)
        visits = np.empty(depths * (3 * int(self.links["branches"].max()) + 3) + 1, _VISIT)
        sums, sides = np.empty((slopes.shape[2], 8, 256)), np.empty(depths, np.int64)
        matrix, slopes = np.array(matrix, np.float64, order="C"), np.array(slopes, np.float64, order="C")
        _explain_rows(self, matrix, slopes, sums, visits, sides, result)
        return result


@kernel
def _link(nodes: np.ndarray, routes: np.ndarray, links: np.ndarray, columns: np.ndarray) -> int:
    """Fill in `arrivals`, `gaps` and `earlier`, and return the greatest depth."""
    parents, depths = np.full(len(nodes), -1), np.zeros(len(nodes), np.int64)
    for at in range(len(nodes)):
        node, link = nodes[at], links[at]
        if node.feature == LEAF:
            continue
        for child in range(node.child, node.child + link.branches):
            parents[child], depths[child] = at, depths[at] + 1
        for row, cell in enumerate(columns[node.feature]):
            branch, bit = _branch(node, cell, routes), np.uint64(1) << np.uint64(row)
            if branch != SPREAD:
                links[node.child + branch].arrivals |= bit
            elif np.isnan(cell):
                link.gaps |= bit
        ancestor = parents[at]
        while ancestor >= 0 and links[ancestor].player != link.player:
            ancestor = parents[ancestor]
        link.earlier = depths[ancestor] if ancestor >= 0 else -1
    return depths.max()


@lean_kernel
def _explain_rows(
    trees: TreeShapley,
    matrix: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
    visits: np.ndarray,
    sides: np.ndarray,
    result: np.ndarray,
) -> None:
    everyone = ~np.uint64(0) >> np.uint64(MOST_BACKGROUND_ROWS - slopes.shape[1])
    for row in range(len(matrix)):
        _tabulate(slopes[row], sums)
        for tree in range(len(trees.roots)):
            _push(visits[0], trees.roots[tree], _ENTER, 1.0, everyone, (0, 0, 0, -1, _UNDECIDED))
            _walk(trees, matrix[row], sums, tree % len(sums), visits, sides, result[row])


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
    trees: TreeShapley,
    cells: np.ndarray,
    sums: np.ndarray,
    output: int,
    visits: np.ndarray,
    sides: np.ndarray,
    result: np.ndarray,
) -> None:
    """Depth first. A player gets what `gained` or `lost` grows by below the node that decided it."""
    waiting, gained, lost = 1, 0.0, 0.0
    while waiting:
        waiting -= 1
        visit = visits[waiting]
        link, from_row = trees.links[visit.node], visit.side == _FROM_ROW
        if visit.action == _LEAVE:
            result[visit.decided] += (gained if from_row else -lost) - visit.share
        elif visit.action == _STOP or not link.branches:
            value = visit.share * _weighted_value(trees.values, link.value, sums, output, visit.rows)
            gain = value * trees.factors[visit.present, visit.absent]
            loss = value * trees.factors[visit.absent, visit.present]
            gained, lost = gained + gain, lost + loss
            if visit.decided >= 0:
                result[visit.decided] += gain if from_row else -loss
        else:
            sides[visit.depth] = visit.side
            side = sides[link.earlier + 1] if link.earlier >= 0 else _UNDECIDED
            at, rows, share = visit.node, visit.rows, visit.share
            path = (visit.depth + 1, np.int64(visit.present), np.int64(visit.absent), -1, side)
            if visit.decided >= 0:
                visit.action, visit.share = _LEAVE, gained if from_row else -lost
                waiting += 1
            waiting = _branch_out(trees, cells, visits, waiting, at, rows, share, path)


@_inlined_kernel
def _branch_out(
    trees: TreeShapley,
    cells: np.ndarray,
    visits: np.ndarray,
    waiting: int,
    at: int,
    rows: int,
    share: float,
    path: _Path,
) -> int:
    """Send the background rows their own ways. Those that part from the row also go the row's way."""
    node, link = trees.nodes[at], trees.links[at]
    depth, present, absent, _, side = path
    own = _branch(node, cells[node.feature], trees.routes)
    if own == SPREAD:
        own = link.branches + (not np.isnan(cells[node.feature]))
    if side == _FROM_ROW:
        return _send(trees, visits, waiting, at, own, rows, share, path)
    parted, way = np.uint64(0), 0
    while rows:
        if way < link.branches:
            some = rows & trees.links[node.child + way].arrivals
        else:
            some = rows & link.gaps if way == link.branches else rows
        if some and (side == _FROM_BACKGROUND or way == own):
            waiting = _send(trees, visits, waiting, at, way, some, share, path)
        elif some:
            parted |= some
            theirs = (depth, present, absent + 1, np.int64(link.player), _FROM_BACKGROUND)
            waiting = _send(trees, visits, waiting, at, way, some, share, theirs)
        rows, way = rows ^ some, way + 1
    if parted:
        ours = (depth, present + 1, absent, np.int64(link.player), _FROM_ROW)
        waiting = _send(trees, visits, waiting, at, own, parted, share, ours)
    return waiting


@_inlined_kernel
def _send(
    trees: TreeShapley,
    visits: np.ndarray,
    waiting: int,
    at: int,
    way: int,
    rows: int,
    share: float,
    path: _Path,
) -> int:
    """The ways from a node are its branches; then all of them, for a gap; then none, for a new category."""
    first, branches = trees.nodes[at].child, trees.links[at].branches
    if way < branches:
        _push(visits[waiting], first + way, _ENTER, share, rows, path)
        return waiting + 1
    if way > branches:
        _push(visits[waiting], at, _STOP, share, rows, path)
        return waiting + 1
    for branch in range(branches):
        part = share * trees.weights[first + branch] / trees.weights[at]
        _push(visits[waiting + branch], first + branch, _ENTER, part, rows, path)
    return waiting + branches


@_inlined_kernel
def _push(visit: np.record, node: int, action: int, share: float, rows: int, path: _Path) -> None:
    visit.node, visit.action, visit.share, visit.rows = node, action, share, rows
    visit.depth, visit.present, visit.absent, visit.decided, visit.side = path


@inner_kernel
def _weighted_value(values: np.ndarray, place: int, sums: np.ndarray, output: int, rows: int) -> float:
    total, width = 0.0, values.shape[1]
    for k in range(width):
        if values[place, k]:
            slope, table = 0.0, sums[output if width == 1 else k]
            for byte in range(8):
                slope += table[byte, (rows >> np.uint64(8 * byte)) & np.uint64(255)]
            total += values[place, k] * slope
    return total
