"""Find where a table starts among titles, and whether its first row names the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from assay.data.reading.notes import brief
from assay.data.reading.parts import Request, clean_name
from assay.data.reading.words import REMARK, RULE, UNITS, kind_of
from assay.errors import InputError
from assay.language import say

HEAD_ROWS = 300
_JUDGED_COLUMNS = 100
_PREAMBLE_ROWS = 40


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Stripped of spaces."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def shown(self) -> str:
        return repr(brief(" ".join(self.filled)))


@dataclass(frozen=True)
class Top:
    names: list[str]
    header: list[str] | None
    start: int
    """The place of the first row below the header."""
    kinds: dict[int, str]
    """The columns that hold numbers or dates."""


class _Body:
    """What the rows of the table look like, to hold a doubtful row against."""

    def __init__(self, rows: list[Row]) -> None:
        lengths = Counter(len(row.cells) for row in rows)
        if lengths.total() - lengths[1] > 1:
            del lengths[1]  # Titles and notes can outnumber the rows of a short table.
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        self.rows = [row.cells for row in rows if len(row.cells) == self.width]
        self.used = max(sum(map(bool, cells)) for cells in self.rows)
        full = [cells for cells in self.rows if sum(map(bool, cells)) > 1] or self.rows
        later = full[max(len(full) // 2, 1) :] or (full if len(rows) > 1 else [])
        self.kinds: dict[int, str] = {}
        self.words: dict[int, Counter[str]] = {}
        distinct_rows = [cells for cells in self.rows if cells != self.rows[0]] + self.rows[:1]
        for place in range(self.width):
            if _JUDGED_COLUMNS <= place < self.width - 2:
                continue
            kinds = Counter(kind_of(cells[place]) for cells in later[:60])
            del kinds["missing"]
            kind = max(("number", "date"), key=kinds.__getitem__)
            if kinds[kind] > kinds.total() / 2:
                self.kinds[place] = kind
            elif kinds:
                self.words[place] = Counter(cells[place] for cells in distinct_rows)

    def values_and_words(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many cells fit, and how many do not."""
        found = [(kind_of(row.cells[at]), kind) for at, kind in self.kinds.items() if at < len(row.cells)]
        values = sum(kind == wanted for kind, wanted in found)
        return values, sum(kind != "missing" for kind, _ in found) - values

    def recurring(self, row: Row) -> float:
        """The share of its words that come again in their own columns."""
        words = [(row.cells[at], seen) for at, seen in self.words.items() if at < len(row.cells)]
        # Nothing comes again in a column of names, so that says nothing.
        counts = [
            seen[word] for word, seen in words if word and (seen[word] > 1 or len(seen) < 0.7 * seen.total())
        ]
        return sum(count > 1 for count in counts) / max(len(counts), 1)

    def is_data(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        if values or words:
            return values > words or (self.recurring(row) > 0.5 and values > 0)
        if len(self.rows) == 1:
            return sum(kind_of(cell) != "word" for cell in row.filled) > len(row.filled) / 2
        return self.recurring(row) > 0.7

    def names_by_number(self, row: Row) -> bool:
        """Whether a row of mostly numbers is a header all the same, such as years or 0, 1, 2."""
        if self.recurring(row) > 0 or len(set(row.cells)) < len(row.cells) or len(self.rows) < 2:
            return False
        if self.values_and_words(row)[1] or (not row.cells[0] and all(cells[0] for cells in self.rows[1:])):
            return True
        places = [at for at in self.kinds if at < _JUDGED_COLUMNS and row.cells[at]]
        if not places or not all(re.fullmatch(r"\d{1,4}(\.0)?", row.cells[at]) for at in places):
            return False
        numbers = [float(row.cells[at]) for at in places]
        steps = {after - before for before, after in pairwise(numbers)}
        below = [cells[at] for cells in self.rows if cells != row.cells for at in places]
        if all(1900 <= number <= 2100 for number in numbers) and min(steps, default=1) > 0:
            years = sum(bool(re.fullmatch(r"(1[89]|2[01])\d\d(\.0)?", cell)) for cell in below)
            return years < len(below) / 10
        counts = steps == {1} and numbers[0] in (0, 1)
        return counts and (len(numbers) > 3 or (numbers[0] == 0 and any(not c.isdigit() for c in below)))

    def is_units(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        if set(row.filled) == {"-"} and self.kinds and self.width > 1:
            return True  # A dash stands for no unit.
        if values or not words or (self.recurring(row) > 0 and not all(map(UNITS.fullmatch, row.filled))):
            return False
        only_over_numbers = 1 < words == len(row.filled) < self.used
        return only_over_numbers or sum(map(bool, map(UNITS.fullmatch, row.filled))) >= len(row.filled) / 2

    def spans(self, row: Row) -> bool:
        """Whether it reaches across the table, as a title does not."""
        if len(row.cells) != self.width and not len(row.filled) == self.used > 1:
            return False
        return len(row.filled) > self.used / 2 or (not row.cells[0] and all(row.cells[1:]))


def find_top(head: list[Row], request: Request) -> Top:
    """`head` holds the first rows, blank ones too, and at least one that is not blank."""
    choice, notes = request.reading.header, request.notes
    rows = [row for row in head if row.filled and not all(map(RULE.fullmatch, row.filled))] or head
    if choice and choice is not True:
        at = next((place for place, row in enumerate(rows) if row.line == choice), None)
        if at is None:
            raise InputError(
                f"read.header is {choice}, but that line is blank or beyond the end. Correct it."
            )
        body, named = _Body(rows[at:]), True
    else:
        body = _Body(rows)
        at, named = _first_row(rows, body, request)
        if choice is not None:
            at, named = at + (named and len(rows[at].cells) != body.width and not choice), bool(choice)
    first = rows[min(at, len(rows) - 1)]
    notes.add("above", at, (row.shown for row in rows[:at]))
    if not named:
        if choice is None and not request.headerless:
            notes.tell(
                say(
                    "The first row looks like data, so the columns are named by position. Set "
                    "read.header=true if it names them."
                )
            )
        return Top([""] * body.width, None, head.index(first), body.kinds)

    start = head.index(first) + 1
    for row in head[start : start + 2]:
        if row.filled and all(map(RULE.fullmatch, row.filled)):
            start += 1
        elif len(row.cells) == body.width and body.is_units(row):
            notes.add("units", 1, [row.shown])
            start += 1
        else:
            break
    names = _names(first, [row.cells for row in rows[at + 1 :] if len(row.cells) == body.width])
    return Top(names, first.cells, start, body.kinds)


def _first_row(rows: list[Row], body: _Body, request: Request) -> tuple[int, bool]:
    """The place of the table's first row, and whether that is a header."""
    if request.predicting and request.expected:
        known = set(request.expected)
        hits = [len(known.intersection(map(clean_name, row.cells))) for row in rows[:_PREAMBLE_ROWS]]
        if max(hits) > len(known) / 2:
            return hits.index(max(hits)), True
    spanning = [at for at, row in enumerate(rows) if body.spans(row)] or [0]
    at = spanning[0]
    for later in spanning[1:_PREAMBLE_ROWS]:
        if later <= len(rows) / 2 + 1 and _overrules(rows, later, at, body):
            at = later
    row = rows[at]
    if request.headerless and not body.values_and_words(row)[1]:
        return at, False
    if not body.is_data(row) or (len(row.cells) == body.width and body.names_by_number(row)):
        return at, True
    while at and len(rows[at - 1].cells) == body.width and body.is_data(rows[at - 1]):
        at -= 1
    # A header that does not match its rows is still the header: that fault must not pass for a title.
    above = rows[at - 1]
    if at and len(above.filled) > 1 and not REMARK.match(above.filled[0]) and not body.is_data(above):
        return at - 1, True
    return at, False


def _overrules(rows: list[Row], later: int, at: int, body: _Body) -> bool:
    """Whether a later row is the header, and the one at `at` only part of the titles."""
    first, row = rows[at], rows[later]
    if row.cells == first.cells or body.is_data(row) or body.is_units(row) or body.recurring(row) > 0:
        return False
    wordy = body.values_and_words(row)[1] > len(body.kinds) / 2
    gain = len(set(row.filled)) - len(set(first.filled))
    after_gap = row.line > rows[later - 1].line + 1
    begun = any(body.is_data(other) and not REMARK.match(other.filled[0]) for other in rows[at + 1 : later])
    # Where a table has begun, a single word among numbers is a stray and no new header.
    if wordy and after_gap and gain >= 0 and not (begun and len(body.kinds) == 1):
        return later + 1 < len(rows) and rows[later + 1].line == row.line + 1
    if begun:
        return False
    if REMARK.match(first.filled[0]) and gain >= 0:
        return wordy or (not body.kinds and (gain > 0 or first.filled[0].endswith((":", "："))))
    return (wordy and gain > 0) or (not body.kinds and later == at + 1 and gain > 1 and not all(first.cells))


def _names(header: Row, rows: list[list[str]]) -> list[str]:
    names = [clean_name(cell) for cell in header.cells]
    if not rows or len(rows[0]) == len(names):
        return names
    width = len(rows[0])
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if not any(any(cells[len(names) :]) for cells in rows):
        return names + [""] * (width - len(names))
    # R writes no name above its row names.
    labels = [cells[0] for cells in rows]
    counting = labels == [str(number + 1) for number in range(len(labels))]
    worded = len(set(labels)) == len(labels) and all(kind_of(label) == "word" for label in labels)
    return ["", *names] if width == len(names) + 1 and len(rows) > 2 and (counting or worded) else names
