"""Files with a basket on each line, and how to tell them from tables."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from assay.data.basket_words import ABSENT, MISSING, NUMBERED_ITEM, PRESENT, SEPARATORS, SERIAL, is_heading
from assay.errors import InputError
from assay.language import counted, say
from assay.study.reading import ALIGNED

SAMPLE_LINES = 2_000
MOST_TITLE_LINES = 10
_QUOTED = re.compile('"(?:[^"]|"")*"')
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+")

Cells = list[list[str]]


class BasketLines(NamedTuple):
    baskets: Cells
    ids: list[str] | None
    notes: list[str]


def split_lines(lines: Sequence[str], separator: str | None, known: Collection[str] = ()) -> Cells:
    """The trimmed cells of each line.

    >>> split_lines(['tea; "jam; red"', "green tea"], None)
    [['tea', 'jam; red'], ['green tea']]
    """
    if separator is None and _are_quoted_whole(lines[:SAMPLE_LINES]):
        lines = [line[1:-1].replace('""', '"') if _QUOTED.fullmatch(line) else line for line in lines]
    separator = separator or _separator(lines[:SAMPLE_LINES], known)
    return [_cells(line, separator, number) for number, line in enumerate(lines, 1)]


def _are_quoted_whole(lines: Sequence[str]) -> bool:
    """A spreadsheet with a basket in each cell of one column saves the lines of several items in quotes."""
    several = [line for line in lines if not set(SEPARATORS).isdisjoint(line)]
    return len(several) > len(lines) / 4 and all(map(_QUOTED.fullmatch, several))


def _cells(line: str, separator: str, number: int) -> list[str]:
    if '"' not in line:
        return line.split() if separator == ALIGNED else list(map(str.strip, line.split(separator)))
    # Each line is parsed alone, so that a stray quote cannot swallow the lines after it.
    try:
        quoted = csv.reader(
            [line.strip(" ")], delimiter=" " if separator == ALIGNED else separator, skipinitialspace=True
        )
        return [cell.strip() for cell in next(quoted)]
    except csv.Error as error:
        raise InputError(
            f"Cannot read line {number:,}: {error}. Correct it, or set read.separator."
        ) from error


def _separator(lines: Sequence[str], known: Collection[str]) -> str:
    bare = [re.sub('"[^"]*"', "", line) for line in lines]
    for mark in SEPARATORS:
        if bare and mark in bare[0] and all(is_heading(cell.strip()) for cell in bare[0].split(mark)):
            return mark
    lines_with = {mark: sum(mark in line for line in bare) for mark in SEPARATORS}
    commonest = max(SEPARATORS, key=lines_with.__getitem__)
    if known:
        return max(
            [commonest, *SEPARATORS, ALIGNED],
            key=lambda mark: sum(
                len(cell) for line in lines for cell in _cells(line, mark, 0) if cell in known
            ),
        )
    return commonest if lines_with[commonest] > len(lines) / 50 else ALIGNED


def are_baskets(rows: Cells, known: Collection[str] = ()) -> bool:
    """Whether the rows are baskets. In a table the widths agree, and each column has values of its own."""
    rows = [["" if cell in MISSING else cell for cell in row] for row in rows[:SAMPLE_LINES] if any(row)]
    if not rows:
        return True
    if (line := _header_line(rows)) and _numbers_places(rows[line - 1]):
        return not _is_matrix(rows[line - 1 :], known)
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    wide = [place for place, row in enumerate(rows) if len(row) == width]
    body = rows[wide[0] : wide[-1] + 1]  # Titles and notes lie outside it.
    even = width > 1 and alike >= 0.9 * len(body) and len(rows) - len(body) <= max(len(body) / 2, 1)
    if not even:
        return True
    if _is_matrix(body, known) or _are_pairs(body, known):
        return False
    if _counts_columns(body[0]) and _is_header(body):
        body = body[1:]
    return any(cell in known for cell in body[0]) or (not _is_header(body) and _fill_like_baskets(body))


def _is_matrix(rows: Cells, known: Collection[str]) -> bool:
    """Flags below the first row; or, below known items, numbers that are not items."""
    words = {cell for row in rows[1:] for cell in row[1:]} - {""}
    amounts = rows[0][-1] in known and all(map(str.isdigit, words)) and not rows[0][-1].isdigit()
    repeats = all(len(set(row)) < len(row) for row in rows[1:])  # So a 1 is no item, even if one is known.
    return (
        bool(words)
        and (repeats or words.isdisjoint(known))
        and (amounts or {word.casefold() for word in words} <= PRESENT | ABSENT)
    )


def _fill_like_baskets(rows: Cells) -> bool:
    """Baskets fill a row from the left, repeat no item, hold no fractions, and have no names on top."""
    filled = [[cell for cell in row if cell] for row in rows]
    gaps = [row[: len(cells)] != cells for row, cells in zip(rows, filled, strict=True)]
    repeats = sum(len(set(cells)) < len(cells) for cells in filled)
    fractions = sum(any(map(_DECIMAL.fullmatch, cells)) for cells in filled)
    if gaps[0] or sum(gaps) > len(rows) / 20 or repeats > len(rows) / 5 or fractions > len(rows) / 2:
        return False
    later = set(chain.from_iterable(filled[1:]))
    return not later or not later.isdisjoint(filled[0]) or len(filled[0]) < max(map(len, filled))


def _is_header(rows: Cells) -> bool:
    """Items such as item1 and item2 come again in later rows, and headings do not."""
    headings = {cell for cell in rows[0] if is_heading(cell)}
    if _counts_columns(rows[0]) and len(rows[0]) >= max(map(len, rows)):
        headings = set(filter(None, rows[0]))
    return (
        bool(headings)
        and len(rows) > 1
        and all(headings.isdisjoint(row[rows[0][0] == "" :]) for row in rows[1:])
    )


def _header_line(rows: Cells) -> int:
    """Its number, or 0. Below a title, a header must be beyond doubt: several cells, all headings."""
    filled = [place for place, row in enumerate(rows[:MOST_TITLE_LINES]) if any(row)]
    for place in filled:
        cells = list(filter(None, rows[place]))
        likely = place == filled[0] or (len(cells) > 1 and all(map(is_heading, cells)))
        if likely and _is_header(rows[place:SAMPLE_LINES]):
            return place + 1
    return 0


def _numbers_places(header: list[str]) -> bool:
    return sum(bool(NUMBERED_ITEM.fullmatch(cell)) for cell in header) > 1


def _counts_columns(row: list[str]) -> bool:
    """The header 0, 1, 2 that pandas writes for columns without names."""
    cells = list(filter(None, row))
    return len(cells) > 1 and cells == [str(place) for place in range(len(cells))]


def _are_pairs(rows: Cells, known: Collection[str]) -> bool:
    """Two columns, of which the first holds codes that repeat: in runs, or without ever being an item."""
    if {len(row) for row in rows} != {2}:
        return False
    orders, items = zip(*rows, strict=True)
    if known and any(order not in known for order in orders) and all(map(SERIAL.fullmatch, orders[1:])):
        return len(set(orders)) < len(orders)
    distinct, runs = len(set(orders)), len(list(groupby(orders)))
    apart = runs == distinct or set(orders).isdisjoint(items)
    return 1 < distinct < len(rows) and apart and all(map(SERIAL.fullmatch, orders[1:]))


def basket_lines(
    rows: Cells, header: bool | int | None, missing: Collection[str], known: Collection[str]
) -> BasketLines:
    """Take off a header, and a first column of ids or of counts. Empty lines are kept."""
    notes = []
    if header is True:
        header = next((number for number, row in enumerate(rows, 1) if any(row)), 0)
    elif header is None:
        header = _header_line(rows)
    if header:
        rows = rows[header:]
        notes.append(
            say("Line {line} is a header, and baskets start below it. Set read.header if not.", line=header)
        )
    ids, filled = None, [row for row in rows if any(row)]
    if filled and all(row[0] == str(sum(map(bool, row)) - 1) for row in filled):
        rows = [row[1:] for row in rows]
        notes.append(say("The first cell of each line is its number of items, and was left out."))
    elif _start_with_ids(filled, known, bool(header)):
        rows = [row for row in rows if any(row)]
        ids, rows = [row[0] for row in rows], [row[1:] for row in rows]
        notes.append(
            say("The first cell of each line is found nowhere else, and was taken as the basket's id.")
        )
    if absent := sum(cell in missing for cell in chain.from_iterable(rows)):
        rows = [[cell for cell in row if cell not in missing] for row in rows]
        notes.append(say("Left out as marks of a missing item: {cells}.", cells=counted(absent, "cell")))
    return BasketLines(rows, ids, notes)


def _start_with_ids(rows: Cells, known: Collection[str], headed: bool) -> bool:
    firsts = {row[0] for row in rows}
    if not rows or len(firsts) < len(rows) or not firsts.isdisjoint(known) or max(map(len, rows)) < 2:
        return False
    likely = headed or (len(rows) > 1 and all(map(SERIAL.fullmatch, firsts))) or len(rows) >= 20
    return likely and all(firsts.isdisjoint(row[1:]) for row in rows)
