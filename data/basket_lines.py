"""Files with a basket on each line, and how to tell them from tables."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from assay.data.basket_words import ABSENT, MISSING, NUMBERED_ITEM, PRESENT, SEPARATORS, is_heading
from assay.errors import InputError
from assay.language import counted, say
from assay.study.reading import ALIGNED

SAMPLE_LINES = 2_000
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+")
_CODE = re.compile(r"\D{0,8}\d+")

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
    separator = separator or _separator(lines[:SAMPLE_LINES], known)
    return [_cells(line, separator, number) for number, line in enumerate(lines, 1)]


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
    if not rows or (sum(bool(NUMBERED_ITEM.fullmatch(cell)) for cell in rows[0]) > 1 and _is_header(rows)):
        return True
    width, alike = Counter(map(len, rows)).most_common(1)[0]
    wide = [place for place, row in enumerate(rows) if len(row) == width]
    body = rows[wide[0] : wide[-1] + 1]  # Titles and notes lie outside it.
    even = width > 1 and alike >= 0.9 * len(body) and len(rows) - len(body) <= max(len(body) / 2, 1)
    if not even:
        return True
    if _is_matrix(body, known) or _are_pairs(body, known):
        return False
    return any(cell in known for cell in rows[0]) or (not _is_header(body) and _fill_like_baskets(body))


def _is_matrix(rows: Cells, known: Collection[str]) -> bool:
    """Flags below the first row; or, below known items, numbers that are not items."""
    words = {cell for row in rows[1:] for cell in row[1:]} - {""}
    amounts = rows[0][-1] in known and all(map(str.isdigit, words)) and not rows[0][-1].isdigit()
    return (
        bool(words)
        and words.isdisjoint(known)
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
    return bool(headings) and len(rows) > 1 and all(headings.isdisjoint(row) for row in rows[1:SAMPLE_LINES])


def _are_pairs(rows: Cells, known: Collection[str]) -> bool:
    """Two columns, of which the first holds codes that repeat: in runs, or without ever being an item."""
    if {len(row) for row in rows} != {2}:
        return False
    orders, items = zip(*rows, strict=True)
    if known and any(order not in known for order in orders) and all(map(_CODE.fullmatch, orders[1:])):
        return len(set(orders)) < len(orders)
    distinct, runs = len(set(orders)), len(list(groupby(orders)))
    apart = runs == distinct or set(orders).isdisjoint(items)
    return 1 < distinct < len(rows) and apart and all(map(_CODE.fullmatch, orders[1:]))


def basket_lines(
    rows: Cells, header: bool | int | None, missing: Collection[str], known: Collection[str]
) -> BasketLines:
    """Take off a header, and a first column of ids or of counts. Empty lines are kept."""
    notes = []
    first = next((place for place, row in enumerate(rows) if any(row)), 0)
    if header is True or (header is None and rows and _is_header(rows[first:])):
        header = first + 1
    if header:
        rows = rows[header:]
        notes.append(say("Line {line} is a header. Set read.header=false if it is a basket.", line=header))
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
    likely = headed or (len(rows) > 1 and all(map(_CODE.fullmatch, firsts))) or len(rows) >= 20
    return likely and all(firsts.isdisjoint(row[1:]) for row in rows)
