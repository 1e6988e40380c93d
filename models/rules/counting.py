"""How many baskets hold each of some itemsets."""

import numpy as np
from scipy import sparse

from assay.models.rules.baskets import compressed
from assay.models.threads import inner_kernel, kernel, lean_kernel, parallel_map, row_blocks

NEVER = 1 << 62
_LEAST_BLOCK = 1 << 13


class SupportCounter:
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

        def count_block(rows: slice) -> None:
            _count(members[rows], *self.by_item, *self.by_basket, mark_from, counts[rows], self.useful)

        parallel_map(count_block, row_blocks(len(members), max(_LEAST_BLOCK, len(members) // 8)))
        return counts

    def pair_buckets(self, items: int, buckets: int) -> np.ndarray:
        """Count every pair of the first `items` in every basket, in the bucket that `bucket_of` gives it."""
        totals = np.zeros(buckets, np.int64)
        _hash_pairs(*self.by_basket, items, totals)
        return totals


def bucket_of(pairs: np.ndarray, buckets: int) -> np.ndarray:
    rarer, commoner = pairs.astype(np.int64).T
    return (rarer * (rarer - 1) // 2 + commoner) % buckets


@lean_kernel
def _hash_pairs(bounds: np.ndarray, items: np.ndarray, wanted: int, totals: np.ndarray) -> None:
    for basket in range(len(bounds) - 1):
        for place in range(bounds[basket], bounds[basket + 1]):
            rarer = np.int64(items[place])
            if rarer >= wanted:
                break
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
    owners, start = np.zeros(len(item_bounds), np.int64), 0
    while start < len(members):
        rarest, stop, used = members[start, 0], start, 1
        while stop < len(members) and members[stop, 0] == rarest:
            for column in range(length):
                item = np.uint32(members[stop, column])
                if slots[item] == 0:
                    slots[item], owners[used] = used, item
                    used += 1
            stop += 1
        first, held = item_bounds[rarest], item_bounds[rarest + 1] - item_bounds[rarest]
        words = (held + 63) // 64

        # After the items' rows come the intersections of the current itemset's prefixes, then the marks.
        bits = np.zeros((used + length, words), np.uint64)
        marks = used + length - 1
        for place in range(held):
            basket, own_word = np.uint32(holders[np.uint64(first + place)]), np.uint64(place >> 6)
            entry, bit = np.uint64(basket_bounds[basket]), np.uint64(1) << np.uint64(place & 63)
            while True:  # A basket's items ascend, and this one holds `rarest`.
                item = np.uint32(items[entry])
                bits[np.uint64(slots[item]), own_word] |= bit
                if item == rarest:
                    break
                entry += np.uint64(1)

        for row in range(start, stop):
            shared, prefix = 1, 1  # Row 1 is the rarest item's.
            while row > start and shared < length and members[row, shared] == members[row - 1, shared]:
                shared += 1
            for column in range(1, length - 1):
                if column >= shared:
                    slot = slots[members[row, column]]
                    for word in range(words):
                        bits[used + column, word] = bits[prefix, word] & bits[slot, word]
                prefix = used + column
            total, slot = 0, slots[members[row, length - 1]]
            for word in range(words):
                total += int(_bits_set(bits[prefix, word] & bits[slot, word]))
            counts[row] = total
            if total >= mark_from:
                for word in range(words):
                    bits[marks, word] |= bits[prefix, word] & bits[slot, word]

        if mark_from != NEVER:
            for place in range(held):
                if bits[marks, place >> 6] >> np.uint64(place & 63) & np.uint64(1):
                    useful[holders[first + place]] = True
        for slot in range(1, used):
            slots[owners[slot]] = 0
        start = stop


@inner_kernel
def _bits_set(word: np.uint64) -> np.int64:
    """The compiler recognises this sum of ever wider fields as the processor's own instruction."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + (word >> np.uint64(2) & np.uint64(0x3333333333333333))
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))
