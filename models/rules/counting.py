"""How many baskets hold each of some itemsets."""

import numpy as np
from scipy import sparse

from assay.models.rules.baskets import compressed
from assay.models.threads import inner_kernel, kernel, lean_kernel

NEVER = 1 << 62


class Scanner:
    """Counts together the itemsets with one rarest item, by bitsets over just the baskets that hold it."""

    def __init__(self, matrix: sparse.csc_array) -> None:
        self.matrix = matrix
        self.by_item, self.by_basket = compressed(matrix), compressed(matrix.tocsr())
        self.useful = np.zeros(matrix.shape[0], bool)
        """The baskets that held an itemset counted at least `mark_from` times."""

    def count(self, members: np.ndarray, mark_from: int = NEVER) -> np.ndarray:
        """`members` has an itemset in each row, its items descending. Sorted rows share the most work."""
        counts = np.zeros(len(members), np.int64)
        if not members.shape[1]:
            return counts + self.matrix.shape[0]
        members = np.ascontiguousarray(members, np.int32)
        _count(members, *self.by_item, *self.by_basket, mark_from, counts, self.useful)
        return counts

    def pair_buckets(self, buckets: int) -> np.ndarray:
        """Count every pair of items in every basket, in the bucket that `bucket_of` gives it."""
        totals = np.zeros(buckets, np.int64)
        _hash_pairs(*self.by_basket, totals)
        return totals


def bucket_of(pairs: np.ndarray, buckets: int) -> np.ndarray:
    rarer, commoner = pairs.astype(np.int64).T
    return (rarer * (rarer - 1) // 2 + commoner) % buckets


@lean_kernel
def _hash_pairs(bounds: np.ndarray, items: np.ndarray, totals: np.ndarray) -> None:
    for basket in range(len(bounds) - 1):
        for place in range(bounds[basket], bounds[basket + 1]):
            rarer = np.int64(items[place])
            row = rarer * (rarer - 1) // 2 % len(totals)
            for before in range(bounds[basket], place):
                bucket = row + items[before]
                totals[bucket if bucket < len(totals) else bucket % len(totals)] += 1


@kernel
def _count(
    members: np.ndarray,
    item_bounds: np.ndarray,
    holders: np.ndarray,
    basket_bounds: np.ndarray,
    items: np.ndarray,
    mark_from: int,
    counts: np.ndarray,
    useful: np.ndarray,
) -> None:
    length = members.shape[1]
    slots = np.zeros(len(item_bounds), np.int64)  # An item's row of `bits`. Unwanted items share row 0.
    start = 0
    while start < len(members):
        rarest, stop, used = members[start, 0], start, 1
        while stop < len(members) and members[stop, 0] == rarest:
            for column in range(length):
                if slots[members[stop, column]] == 0:
                    slots[members[stop, column]] = used
                    used += 1
            stop += 1
        first, held = item_bounds[rarest], item_bounds[rarest + 1] - item_bounds[rarest]
        words = (held + 63) // 64

        # After the items' rows come the intersections of the current itemset's prefixes, then the marks.
        bits = np.zeros((used + length + 1, words), np.uint64)
        for place in range(held):
            entry, bit = basket_bounds[holders[first + place]], np.uint64(1) << np.uint64(place & 63)
            while items[entry] != rarest:  # A basket's items ascend, and this one holds `rarest`.
                bits[np.uint64(slots[np.uint32(items[entry])]), place >> 6] |= bit
                entry += 1
            bits[used, place >> 6] |= bit

        for row in range(start, stop):
            shared = 1
            while row > start and shared < length and members[row, shared] == members[row - 1, shared]:
                shared += 1
            for column in range(shared, length):
                slot = slots[members[row, column]]
                for word in range(words):
                    bits[used + column, word] = bits[used + column - 1, word] & bits[slot, word]
            total = 0
            for word in range(words):
                total += int(_bits_set(bits[used + length - 1, word]))
            counts[row] = total
            if total >= mark_from:
                for word in range(words):
                    bits[used + length, word] |= bits[used + length - 1, word]

        if mark_from != NEVER:
            for place in range(held):
                if bits[used + length, place >> 6] >> np.uint64(place & 63) & np.uint64(1):
                    useful[holders[first + place]] = True
        for row in range(start, stop):
            for column in range(length):
                slots[members[row, column]] = 0
        start = stop


@inner_kernel
def _bits_set(word: np.uint64) -> np.int64:
    """The compiler recognises this sum of ever wider fields as the processor's own instruction."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + (word >> np.uint64(2) & np.uint64(0x3333333333333333))
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))
