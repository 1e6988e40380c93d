"""How a network is held: every probability table end to end in one vector, and where each one lies."""

import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from assay.codec import storable
from assay.errors import InputError, quoted

MISSING = -1
CODE = np.int16
MOST_STATES = int(np.iinfo(CODE).max)
LARGEST_TABLE = 1 << 22

Parents = Sequence[tuple[int, ...]]


class Factors(NamedTuple):
    """Tables to multiply, placed in `values` as a `TableLayout` describes."""

    sizes: np.ndarray
    members: np.ndarray
    strides: np.ndarray
    starts: np.ndarray
    values: np.ndarray


@storable
class TableLayout(NamedTuple):
    """Table `v` has an axis for each parent, then one for variable `v`, and is stored in C order."""

    sizes: np.ndarray
    parents: list[tuple[int, ...]]
    order: list[int]
    """The variables, parents first."""
    members: np.ndarray
    """The variables on each table's axes, padded with -1."""
    strides: np.ndarray
    starts: np.ndarray

    def factors(self, values: np.ndarray) -> Factors:
        return Factors(self.sizes, self.members, self.strides, self.starts, values)

    def table(self, vector: np.ndarray, node: int) -> np.ndarray:
        """A view of one variable's part of the vector."""
        shape = self.sizes[[*self.parents[node], node]]
        return vector[self.starts[node] : self.starts[node + 1]].reshape(shape)

    def normalise(self, vector: np.ndarray) -> np.ndarray:
        """Make each row of each table sum to one. A row of zeros becomes uniform."""
        widths = np.repeat(self.sizes, np.diff(self.starts) // self.sizes)
        totals = np.repeat(np.add.reduceat(vector, np.cumsum(widths) - widths), widths)
        return np.divide(vector, totals, out=np.repeat(1 / widths, widths), where=totals > 0)

    def tally(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight of each cell, over the rows in which all of its table's variables are known."""
        columns, counts = np.ascontiguousarray(codes.T), []
        incomplete = (columns.min(axis=1, initial=0) < 0).tolist()
        for node, parents in enumerate(self.parents):
            cells, known = self.first_cells(columns, node) + columns[node], weights
            if any(incomplete[member] for member in (*parents, node)):
                whole = columns[[*parents, node]].min(axis=0) >= 0
                cells, known = cells * whole, weights * whole
            counts.append(np.bincount(cells, known, self.starts[node + 1] - self.starts[node]))
        return np.concatenate(counts)

    def first_cells(self, columns: np.ndarray, node: int) -> np.ndarray:
        """Where the row that the parents' states select begins, within the variable's table."""
        cells = np.zeros(columns.shape[1], np.int64)
        for parent, stride in zip(self.parents[node], self.strides[node], strict=False):
            cells += columns[parent] * stride
        return cells


@storable
class NetworkTables(NamedTuple):
    """A whole network. A state is known to the kernels by its place in `states`."""

    names: list[str]
    states: list[list[Any]]
    layout: TableLayout
    values: np.ndarray


def lay_out(names: Sequence[str], sizes: Sequence[int], parents: Parents) -> TableLayout:
    """Place the tables of a graph, and refuse a cycle or a table too large to hold.

    >>> lay_out(["a", "b"], [2, 3], [(), (0,)]).starts.tolist()
    [0, 2, 8]
    """
    try:
        order = list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        cycle = " -> ".join(names[node] for node in error.args[1])
        raise InputError(f"The arcs form a cycle: {cycle}. Remove one of them.") from None
    members = np.full((len(sizes), 1 + max(map(len, parents))), -1)
    strides, starts = np.zeros_like(members), [0]
    for node, own in enumerate(parents):
        shape = [int(sizes[member]) for member in (*own, node)]
        check_table(names[node], [names[parent] for parent in own], shape)
        members[node, : len(shape)] = (*own, node)
        strides[node, : len(shape)] = c_strides(shape)
        starts.append(starts[-1] + math.prod(shape))
    return TableLayout(np.array(sizes, np.int64), list(parents), order, members, strides, np.array(starts))


def check_table(name: str, parents: Sequence[str], shape: Sequence[int]) -> None:
    if math.prod(shape) > LARGEST_TABLE or len(shape) > 32:
        raise InputError(
            f"The table of {name!r} given {quoted(parents)} is too large: the limits are {LARGEST_TABLE:,} "
            "cells and 31 parents. Give it fewer parents, or merge states."
        )


def c_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def ancestry(parents: Parents, nodes: Sequence[int]) -> set[int]:
    """The variables and all their ancestors.

    >>> sorted(ancestry([(), (0,), (1,), ()], [1, 3]))
    [0, 1, 3]
    """
    found, waiting = set(nodes), list(nodes)
    while waiting:
        for parent in parents[waiting.pop()]:
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return found


def parents_of(arcs: np.ndarray) -> list[tuple[int, ...]]:
    """Read a matrix in which `arcs[u, v]` marks an arc from u to v."""
    return [tuple(column.nonzero()[0].tolist()) for column in arcs.T]
