"""Find where a table starts and which rows name its columns.

A layout divides the first rows into titles, a header and data. Each plausible layout gets a cost for all
that it leaves unexplained, and the cheapest is taken. The unit is one stray word in a row of data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from assay.data.reading.layout.names import fitted_names, joined_names
from assay.data.reading.layout.profile import Profile, Row, holds_years
from assay.data.reading.parts import Request
from assay.data.reading.words import NOTE, REMARK
from assay.errors import InputError
from assay.language import say

HEAD_ROWS = 300
_PREAMBLE_ROWS = 40
_MOST_HEADER_ROWS = 5

# The cost of a row that is skipped as a title.
_SHORT_TITLE = 0.25
_FULL_TITLE_SET_APART = 0.3
_SPARSE_ROW = 0.6
_DATA_SET_APART = 1.0
_FULL_TITLE = 1.25
_TITLE_OF_NAMES = 1.6
_DATA = 2.0
# The cost of a header's flaws.
_NO_HEADER = 0.5
_GAP_BELOW = 0.1
_SMALL_FLAW = 0.3
_LOOKS_LIKE_A_NOTE = 0.75
_UNNAMED_COLUMN, _MOST_FOR_UNNAMED = 0.6, 1.5
# The cost of each further row of a header. One stray word must not pay for a needless one.
_NEEDED_ROW = 0.2
_NEEDLESS_ROW = 1.45


@dataclass(frozen=True)
class Top:
    names: list[str]
    header: list[list[str]]
    """The cells of its rows, of which there may be none."""
    start: int
    """The place of the first row below the header."""
    kinds: dict[int, str]
    """The columns that hold numbers or dates."""


class _Layout(NamedTuple):
    """The header is `rows[first:end]`, with titles above it and data below."""

    first: int
    end: int


def find_top(head: list[Row], request: Request) -> Top:
    """`head` holds the first rows, blank ones too, and at least one that is not blank."""
    rows = [row for row in head if row.filled and not row.is_rule] or head
    (first, end), profile = _chosen_layout(rows, head, request)
    request.notes.add("above", first, (row.shown for row in rows[:first]))
    if first == end:
        if request.reading.header is None and not request.headerless:
            request.notes.tell(
                say(
                    "The first row looks like data, so the columns are named by position. Set "
                    "read.header=true if it names them."
                )
            )
        return Top([""] * profile.width, [], head.index(rows[first]), profile.kinds)
    if end - first > 1:
        request.notes.tell(
            say(
                "Lines {first} to {last} were joined into one header. read.header names a single line.",
                first=rows[first].line,
                last=rows[end - 1].line,
            )
        )
    start = head.index(rows[end - 1]) + 1
    for row in head[start : start + 2]:
        if profile.is_units(row):
            request.notes.add("units", 1, [row.shown])
        elif not row.is_rule:
            break
        start += 1
    header = [row.cells for row in rows[first:end]]
    data = [row.cells for row in rows[end:] if len(row.cells) == profile.width]
    return Top(fitted_names(joined_names(header, request.expected), data), header, start, profile.kinds)


def _chosen_layout(rows: list[Row], head: list[Row], request: Request) -> tuple[_Layout, Profile]:
    choice = request.reading.header
    if choice and choice is not True:
        first = next((place for place, row in enumerate(rows) if row.line == choice), None)
        if first is None:
            raise InputError(
                f"read.header is {choice}, but that line is blank or beyond the end. Correct it."
            )
        return _Layout(first, first + 1), Profile(rows[first:])
    profile = Profile(rows)
    before_gaps = {row.line for row, below in pairwise(head) if not below.filled}
    layouts = _Layouts(rows, profile, before_gaps, request)
    first, end = layouts.by_known_names() or min(layouts.plausible(), key=layouts.cost, default=(0, 1))
    if choice is True:
        end = max(end, first + 1)
    elif choice is not None:
        first = end = min(first + (len(rows[first].cells) != profile.width), len(rows) - 1)
    return _Layout(first, end), profile


class _Layouts:
    def __init__(self, rows: list[Row], profile: Profile, before_gaps: set[int], request: Request) -> None:
        self.profile, self.request = profile, request
        self.first_spanning = next((at for at, row in enumerate(rows) if profile.spans(row.cells)), 0)
        self.rows = rows[: self.first_spanning + _PREAMBLE_ROWS]
        self.gap_below = [row.line in before_gaps for row in self.rows]
        self.is_data = [profile.is_data(row) for row in self.rows]
        # A header that comes again further down must not count against its first place.
        cells = [row.cells for row in self.rows]
        self.strangeness = [
            0 if row.cells in cells[:at] else profile.strangeness(row) for at, row in enumerate(self.rows)
        ]

    def by_known_names(self) -> _Layout | None:
        """In prediction, the shortest header with the most names that the model knows."""
        known = set(self.request.expected) if self.request.predicting else set()
        best, most = None, len(known) / 2
        for layout in sorted(self._headers(), key=lambda layout: layout.end) if known else []:
            if (hits := len(known.intersection(self._names(layout)))) > most:
                best, most = layout, hits
            if most == len(known):
                break
        return best

    def plausible(self) -> Iterator[_Layout]:
        first = self.first_spanning
        if self.request.headerless and not self.profile.values_and_words(self.rows[first])[1]:
            yield _Layout(first, first)
            return
        yield from filter(self._could_name_columns, self._headers())
        if self.is_data[first]:
            while first and self.is_data[first - 1] and len(self.rows[first - 1].cells) == self.profile.width:
                first -= 1
            yield _Layout(first, first)

    def cost(self, layout: _Layout) -> float:
        titles = sum(self._title_cost(place, layout) for place in range(layout.first))
        return titles + self._header_cost(layout) + sum(self.strangeness[layout.end :])

    def _headers(self) -> Iterator[_Layout]:
        """Each row alone, and with the rows that follow it directly and are no data."""
        for first, top in enumerate(self.rows):
            yield _Layout(first, first + 1)
            is_title = not any(top.cells[1:]) or _is_note(top) or (len(top.filled) == 1 and _is_remark(top))
            if is_title or (self.is_data[first] and self.profile.is_complete(top.cells)):
                continue
            for last in range(first + 1, min(first + _MOST_HEADER_ROWS, len(self.rows))):
                fits = len(self.rows[last].cells) == len(top.cells) and not self.gap_below[last - 1]
                if not fits or (self.is_data[last] and not holds_years(self.rows[last])):
                    break
                yield _Layout(first, last + 1)

    def _could_name_columns(self, layout: _Layout) -> bool:
        last, profile = layout.end - 1, self.profile
        row = self.rows[last]
        if last > layout.first:
            is_labels = self.strangeness[last] > 0 or profile.is_units(row)
            return is_labels and len(row.cells) == profile.width and profile.spans(self._names(layout))
        if profile.spans(row.cells):
            return not self.is_data[last] or profile.names_by_number(row)
        # A header that does not match its rows is still the header: that fault must not pass for a title.
        above_data = self.is_data[last : last + 2] == [False, True]
        return above_data and len(row.filled) > 1 and not _is_remark(row) and last < self.first_spanning

    def _title_cost(self, place: int, layout: _Layout) -> float:
        row = self.rows[place]
        is_set_apart = any(self.gap_below[place : layout.first]) and not self.gap_below[layout.first]
        if not self.profile.spans(row.cells):
            if place > self.first_spanning and not (is_set_apart or _is_remark(row)):
                return _SPARSE_ROW
            return _SHORT_TITLE if len(row.filled) > 1 else 0
        if _is_remark(row):
            return _FULL_TITLE_SET_APART
        if is_set_apart:
            return _DATA_SET_APART if self.is_data[place] else _FULL_TITLE_SET_APART
        if self.is_data[place]:
            return _DATA
        # Two different words may be a label and its value. More are the columns' names.
        return _TITLE_OF_NAMES if len(row.filled) > 2 and self.profile.is_complete(row.cells) else _FULL_TITLE

    def _header_cost(self, layout: _Layout) -> float:
        header = self.rows[layout.first : layout.end]
        if not header:
            return _NO_HEADER
        names = self._names(layout)
        labels = list(filter(None, names))
        unnamed = max(self.profile.most_filled - len(labels) - (not names[0]), 0)
        small_flaws = [not names[0], len(set(labels)) < len(labels), len(names) != self.profile.width]
        one_row_suffices = any(self.profile.is_complete(row.cells) for row in header)
        return (
            (min(_UNNAMED_COLUMN * unnamed, _MOST_FOR_UNNAMED) if self.profile.spans(names) else 0)
            + _GAP_BELOW * self.gap_below[layout.end - 1]
            + _SMALL_FLAW * sum(small_flaws)
            + _LOOKS_LIKE_A_NOTE * _is_note(header[0])
            + (_NEEDLESS_ROW if one_row_suffices else _NEEDED_ROW) * (len(header) - 1)
            + self.profile.recurring_share(header[-1])
        )

    def _names(self, layout: _Layout) -> list[str]:
        header = [row.cells for row in self.rows[layout.first : layout.end]]
        return joined_names(header, self.request.expected)


def _is_remark(row: Row) -> bool:
    return bool(row.filled and REMARK.match(row.filled[0]))


def _is_note(row: Row) -> bool:
    """Such as a source, or a label with a colon and its value."""
    if not row.filled:
        return False
    ends_in_colon = [cell.endswith((":", "：")) for cell in row.filled]
    return bool(NOTE.match(row.filled[0])) or (ends_in_colon[0] and not all(ends_in_colon))
