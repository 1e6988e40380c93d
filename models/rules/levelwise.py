"""Apriori's search, and the ways of counting its candidates that make its variants."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from assay.models.rules.counting import SupportCounter, bucket_of
from assay.models.rules.joining import Candidates, next_candidates, single_items
from assay.models.rules.lattice import (
    ItemsetLevel,
    Lattice,
    TooManyItemsets,
    empty_set,
    find_sorted,
)

Count = Callable[[np.ndarray], np.ndarray]
"""The count of each candidate. It may be too low for one that is known not to be frequent."""


@dataclass
class LevelwiseSearch:
    """One search of a matrix whose first `items` columns are the frequent ones. Each variant is a method."""

    matrix: sparse.csc_array
    items: int
    min_count: int
    max_length: int
    limit: int
    counted: Counter[int] = field(default_factory=Counter)
    """By size, how many candidates were counted in the baskets."""
    scanned: dict[int, int] = field(default_factory=dict)
    """By size, in how many baskets."""

    def __post_init__(self) -> None:
        self.counter = SupportCounter(self.matrix)

    def plain(self) -> Lattice:
        return self.find_levels(self.count)

    def hashing(self, buckets: int) -> Lattice:
        """A pair is counted only if the pairs that share its bucket are frequent together."""
        totals = self.counter.pair_buckets(self.items, buckets)

        def count(members: np.ndarray) -> np.ndarray:
            if members.shape[1] != 2:
                return self.count(members)
            counts = np.zeros(len(members), np.int64)
            possible = totals[bucket_of(members, buckets)] >= self.min_count
            counts[possible] = self.count(members[possible])
            return counts

        return self.find_levels(count)

    def reduction(self) -> Lattice:
        """A basket with no frequent itemset of one size has none of the next, and is dropped."""

        def count(members: np.ndarray) -> np.ndarray:
            length = members.shape[1]
            if length > 1 and length not in self.scanned:
                useful = self.counter.useful
                if not useful.all():
                    self.counter = SupportCounter(self.counter.matrix[np.flatnonzero(useful)])
                useful[:] = False
            self._record(members)
            return self.counter.count(members, mark_from=self.min_count)

        return self.find_levels(count)

    def partition(self, parts: int) -> Lattice:
        """A frequent itemset is frequent in at least one part, so only such itemsets are counted in full."""
        baskets, found = self.matrix.shape[0], defaultdict(list)
        for first in range(min(parts, baskets)):
            # Dealing the baskets in turn keeps the parts alike when the file is sorted.
            for level in self._within(np.arange(first, baskets, parts), 1.0).plain()[1:]:
                found[level.members.shape[1]].append(level.members)
        return self._verify(found, complete=True)

    def sampling(self, rows: np.ndarray, slack: float) -> Lattice:
        """Toivonen's method: count in full what is nearly frequent in a sample, and its negative border.

        Those are the candidates of the search in the sample. If any of the border proves frequent, the
        candidates that it leads to are counted too, so the result is exact.
        """
        sample, found = self._within(rows, slack), defaultdict(list)

        def count(members: np.ndarray) -> np.ndarray:
            found[members.shape[1]].append(members)
            if sample.counted.total() > 4 * self.limit:
                raise TooManyItemsets
            return sample.count(members)

        sample.find_levels(count)
        return self._verify(found, complete=False)

    def count(self, members: np.ndarray) -> np.ndarray:
        self._record(members)
        return self.counter.count(members)

    def find_levels(self, count: Count) -> Lattice:
        """Join, prune, count and keep, for one size after another."""
        lattice, total = [empty_set(self.matrix.shape[0])], 0
        batches: Iterable[Candidates] = [single_items(self.items)]
        while len(lattice) <= self.max_length:
            kept = []
            for members, subsets in batches:
                counts = count(members)
                (frequent,) = (counts >= self.min_count).nonzero()
                kept.append([part.take(frequent, axis=0) for part in (members, counts, subsets)])
                total += len(frequent)
                if total > self.limit:
                    raise TooManyItemsets
            members, counts, subsets = map(np.concatenate, zip(*kept, strict=True))
            if not len(counts):
                break
            lattice.append(ItemsetLevel(members, counts, subsets[:, -1].copy()))
            batches = next_candidates(members, subsets)
        return lattice

    def _within(self, rows: np.ndarray, slack: float) -> "LevelwiseSearch":
        """The search of some baskets at the same support, times `slack`."""
        share = -(-self.min_count * len(rows) // self.matrix.shape[0])
        return LevelwiseSearch(
            self.matrix[rows], self.items, max(int(slack * share), 1), self.max_length, self.limit
        )

    def _verify(self, found: dict[int, list[np.ndarray]], complete: bool) -> Lattice:
        """Count the found itemsets in all baskets. Others are infrequent if the list is complete."""
        known = {}
        for length, tables in found.items():
            members = np.concatenate(tables)
            keys, rows = np.unique(_keys(members), return_index=True)
            known[length] = keys, np.append(self.count(members[rows]), -1)

        def count(members: np.ndarray) -> np.ndarray:
            keys, totals = known.get(members.shape[1], (_keys(members[:0]), np.array([-1])))
            counts = totals[find_sorted(keys, _keys(members))]
            if not complete:
                counts[counts < 0] = self.count(members[counts < 0])
            return counts

        return self.find_levels(count)

    def _record(self, members: np.ndarray) -> None:
        self.counted[members.shape[1]] += len(members)
        self.scanned[members.shape[1]] = self.counter.matrix.shape[0]


def _keys(members: np.ndarray) -> np.ndarray:
    """Each row as bytes that sort as the rows do."""
    return members.astype(">i4", order="C").view(f"S{4 * members.shape[1]}").ravel()
