"""Frequent itemsets, stored by size.

Items are numbered from the commonest. An itemset lists its items from the highest number down, and its
parent is the same list without its last item. Each level is sorted, so every miner gives the same arrays.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from assay.codec import storable


class TooManyItemsets(Exception):
    """A miner stopped at its limit."""


@storable
class ItemsetLevel(NamedTuple):
    """The itemsets of one size, a row each."""

    members: np.ndarray
    counts: np.ndarray
    parents: np.ndarray
    """Rows of the level below."""

    def find(self, parents: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The row of each parent extended by its item, or -1."""
        return find_sorted(self.parents << 32 | self.members[:, -1], parents << 32 | items)


Lattice = list[ItemsetLevel]
"""Level k holds the itemsets of k items, from the empty set up. No level is empty."""


def empty_set(baskets: int) -> ItemsetLevel:
    return ItemsetLevel(np.empty((1, 0), np.int32), np.array([baskets]), np.zeros(1, np.int64))


def size(lattice: Lattice) -> int:
    return sum(len(level.counts) for level in lattice[1:])


def find_sorted(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """
    >>> find_sorted(np.array([2, 5]), np.array([5, 3, 9])).tolist()
    [1, -1, -1]
    """
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1) if len(keys) else places


def subset_tables(lattice: Lattice) -> Iterator[np.ndarray]:
    """For each level from the single items up: the row, one level down, of each set without its j-th item."""
    subsets = np.empty((1, 0), np.int64)
    for below, level in pairwise(lattice):
        # Searching a column at a time keeps the queries nearly sorted, and so in the cache.
        rows = subsets[level.parents].T
        if len(rows):
            rows = below.find(rows, level.members[:, -1])
        subsets = np.vstack([rows, level.parents]).T
        yield subsets


def largest_superset_counts(lattice: Lattice) -> np.ndarray:
    """For each itemset: 0 if it is maximal, and less than its own count if it is closed."""
    largest = [np.zeros_like(level.counts) for level in lattice]
    for below, level, subsets in zip(largest, lattice[1:], subset_tables(lattice), strict=False):
        for rows in subsets.T:
            np.maximum.at(below, rows, level.counts)
    return np.concatenate(largest)[1:]


def flattened(members: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Tables of itemsets as the bounds of each itemset and all their items, end to end."""
    sizes = np.array([0, *(table.shape[1] for table in members)]).repeat([1, *map(len, members)])
    return sizes.cumsum(), np.concatenate([np.empty(0, np.int32), *(table.ravel() for table in members)])
