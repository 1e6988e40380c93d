"""Apriori's candidates: the unions of two frequent itemsets with one parent, if every subset is frequent."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from assay.models.threads import kernel

BATCH = 1 << 18


class Candidates(NamedTuple):
    members: np.ndarray
    subsets: np.ndarray
    """The row, one level down, of each candidate without its j-th item. The last column is its parent."""


def single_items(items: int) -> Candidates:
    return Candidates(np.arange(items, dtype=np.int32)[:, None], np.zeros((items, 1), np.int64))


def next_candidates(members: np.ndarray, subsets: np.ndarray) -> Iterator[Candidates]:
    """From the frequent itemsets of one size, sorted, in batches to bound memory."""
    (rows, length), row = members.shape, 0
    children = np.bincount(subsets[:, -1] + 1, minlength=subsets.max() + 2)
    room = min(int(children @ children) // 2, max(BATCH, rows))
    first_children = children.cumsum()
    while row < rows:
        batch = Candidates(np.empty((room, length + 1), np.int32), np.empty((room, length + 1), np.int64))
        row, written = _join(members, subsets, first_children, row, batch)
        yield Candidates(batch.members[:written], batch.subsets[:written])


@kernel
def _join(
    members: np.ndarray, subsets: np.ndarray, first_children: np.ndarray, start: int, batch: Candidates
) -> tuple[int, int]:
    """Extend rows from `start` by their elder siblings' items. Return the next row, and the number written.

    Each other subset of a candidate is a child of one of the row's own subsets. Children are sorted by their
    last item, as the siblings are, so a cursor among them only moves forwards.
    """
    new_members, new_subsets = batch
    last, written, cursors = members.shape[1] - 1, 0, np.empty(members.shape[1], np.int64)
    for row in range(start, len(members)):
        eldest = first_children[subsets[row, last]]
        if written + row - eldest > len(new_members):
            return row, written
        for dropped in range(last):
            cursors[dropped] = first_children[subsets[row, dropped]]
        for sibling in range(eldest, row):
            item, possible = members[np.uint64(sibling), last], True
            for dropped in range(last):
                cursor, end = cursors[dropped], first_children[subsets[row, dropped] + 1]
                while cursor < end and members[np.uint64(cursor), last] < item:
                    cursor += 1
                cursors[dropped] = new_subsets[written, dropped] = cursor
                if cursor == end or members[np.uint64(cursor), last] != item:
                    possible = False
                    break
            if possible:
                for column in range(last + 1):
                    new_members[written, column] = members[row, column]
                new_members[written, last + 1] = item
                new_subsets[written, last], new_subsets[written, last + 1] = sibling, row
                written += 1
    return len(members), written
