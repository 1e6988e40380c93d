"""Sources with a basket on each line, and how to tell them from tables."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import chain, groupby

import pandas as pd

from assay.data.basket_tables import FLAGS, HEADING, NUMBERED_ITEM, SERIAL, BasketRows, ItemLists
from assay.data.reading.layout.profile import Row
from assay.data.reading.parts import clean_name
from assay.data.reading.words import MISSING, NOTE, kind_of
from assay.language import counted, listed, say
from assay.study.reading import Reading

_MOST_TITLE_LINES = 10
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+")


def are_baskets(head: list[Row], known: Collection[str]) -> bool:
    """Whether these first rows are baskets. `known` holds the items that a model has learned."""
    head = [row for row in head if row.filled]
    # In a folder, the lines of the first file show the form.
    head = head[: next((at for at in range(1, len(head)) if head[at].line <= head[at - 1].line), None)]
    rows = [["" if cell in MISSING else cell for cell in row.cells] for row in head]
    header = _header(head)
    if header and sum(bool(NUMBERED_ITEM.fullmatch(cell)) for cell in header.cells) > 1:
        return not _is_matrix(rows[head.index(header) :], known)
    if head and head[0].line == 0 and not _counts_columns(head[0].cells):
        return False  # The source stores its columns' names.
    table = _even_rows(rows)
    if not table:
        return True
    if _is_matrix(table, known) or _has_orders(table, known):
        return False
    if header and _counts_columns(header.cells):
        table = table[1:]
    elif header:
        return False
    return any(cell in known for cell in table[0]) or _fill_like_baskets(table)


def _even_rows(rows: ItemLists) -> ItemLists:
    """The rows between any titles and notes, if nearly all of them have one width."""
    width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[1], default=(0, 0))
    if width < 2:
        return []
    places = [place for place, row in enumerate(rows) if len(row) == width]
    table = rows[places[0] : places[-1] + 1]
    outside = rows[: places[0]] + rows[places[-1] + 1 :]
    shares_items = not set(chain(*outside)).isdisjoint(filter(None, chain(*table)))
    is_even = count >= 0.9 * len(table) and len(outside) <= max(len(table) / 2, 1)
    return table if is_even and not (shares_items and len(table) < _MOST_TITLE_LINES) else []


def _is_matrix(rows: ItemLists, known: Collection[str]) -> bool:
    """Flags below the first row; or, below known items, quantities."""
    cells = {cell.casefold() for row in rows[1:] for cell in row[1:]} - {""}
    if rows[0][-1] in known and not rows[0][-1].isdigit() and set(map(kind_of, cells)) == {"number"}:
        return True
    repeats = all(len(set(row)) < len(row) for row in rows[1:])  # So a 1 is no item, even if one is known.
    return bool(cells) and cells <= FLAGS and (repeats or cells.isdisjoint(known))


def _has_orders(rows: ItemLists, known: Collection[str]) -> bool:
    """Whether a column holds codes that repeat as the orders of a sales log do."""
    columns = list(zip(*rows, strict=False))
    for column in columns[:1] if len(columns) == 2 else columns:
        orders = set(column)
        if len(orders) == len(rows) or not all(map(SERIAL.fullmatch, column[1:])):
            continue
        in_runs = len(list(groupby(column))) == len(orders)
        if len(columns) == 2 and known:
            return not orders.issubset(known)
        if len(columns) == 2:
            return len(orders) > 1 and (in_runs or orders.isdisjoint(columns[1]))
        if in_runs and len(orders) > max(len(rows) / 50, 4):
            return True
    return False


def _fill_like_baskets(rows: ItemLists) -> bool:
    """Baskets fill a row from the left, repeat no item, hold no fractions or dates, and have no header."""
    filled = [list(filter(None, row)) for row in rows]
    gaps = [row[: len(cells)] != cells for row, cells in zip(rows, filled, strict=True)]
    repeats = sum(len(set(cells)) < len(cells) for cells in filled)
    measured = sum(any(_DECIMAL.fullmatch(cell) or kind_of(cell) == "date" for cell in row) for row in rows)
    if gaps[0] or sum(gaps) > len(rows) / 20 or repeats > len(rows) / 5 or measured > len(rows) / 2:
        return False
    later = set(chain.from_iterable(filled[1:]))
    return not later or not later.isdisjoint(filled[0]) or len(filled[0]) < max(map(len, filled))


def _header(rows: list[Row]) -> Row | None:
    """Items such as item1 come again in later rows, and headings do not. Below a title, all are headings."""
    for place, row in enumerate(rows[: min(_MOST_TITLE_LINES, len(rows) - 1)]):
        headings = set(row.filled if _counts_columns(row.cells) else filter(HEADING.fullmatch, row.cells))
        if headings and (place == 0 or len(headings) == len(row.filled) > 1):
            first_column = 0 if row.cells[0] else 1  # An index has no heading.
            later_rows = (later for later in rows[place + 1 :] if later.cells != row.cells)
            if all(headings.isdisjoint(later.cells[first_column:]) for later in later_rows):
                return row
    return None


def _counts_columns(cells: list[str]) -> bool:
    """The header 0, 1, 2 that pandas gives columns without names."""
    names = cells if cells[0] else cells[1:]
    return len(names) > 1 and names == [str(place) for place in range(len(names))]


def line_baskets(rows: list[Row], reading: Reading, known: Collection[str]) -> BasketRows:
    """Take off a header, a first column of ids or of counts, and the marks of missing items."""
    notes = [say("Each line was read as a basket. Set rules.form or read.separator if that is wrong.")]
    filled = [row for row in rows if any(row.cells)]
    if filled and (reading.header is True or filled[0].line == 0):
        header: Row | None = filled[0]
    elif reading.header is None:
        header = _header(filled)
    else:
        header = next((row for row in rows if row.line == reading.header), None)
    if header:
        rows = [row for row in rows[rows.index(header) + 1 :] if row.cells != header.cells]
    if header and (line := header.line):
        notes.append(
            say("Line {line} is a header, and baskets start below it. Set read.header if not.", line=line)
        )
    ends = rows[:_MOST_TITLE_LINES] + rows[_MOST_TITLE_LINES:][-_MOST_TITLE_LINES:]
    remarks = [row for row in ends if row.cells and NOTE.match(row.cells[0]) and row.cells[0] not in known]
    if remarks:
        rows = [row for row in rows if row not in remarks]
        notes.append(say("Skipped as notes: {lines}.", lines=listed([row.cells[0] for row in remarks])))
    baskets, ids = [_normalised(row.cells) for row in rows], None
    lines = list(filter(any, baskets))
    if lines and all(cells[0] == str(sum(map(bool, cells)) - 1) for cells in lines):
        baskets = [cells[1:] for cells in baskets]
        notes.append(say("The first cell of each line is its number of items, and was left out."))
    elif _start_with_ids(lines, known, headed=bool(header and header.line)):
        ids, baskets = [cells[0] for cells in lines], [cells[1:] for cells in lines]
        notes.append(
            say("The first cell of each line is found nowhere else, and was taken as the basket's id.")
        )
    missing = {*MISSING, *reading.missing} - {"", *reading.not_missing, *known}
    if absent := sum(cell in missing for cell in chain.from_iterable(baskets)):
        baskets = [[cell for cell in cells if cell not in missing] for cells in baskets]
        notes.append(say("Left out as marks of a missing item: {cells}.", cells=counted(absent, "cell")))
    # In prediction an empty line keeps its place, as a basket with nothing in it yet.
    if ids is None and not known and (blank := len(baskets) - sum(map(any, baskets))):
        baskets = list(filter(any, baskets))
        notes.append(say("Left out for holding no item: {lines}.", lines=counted(blank, "line")))
    return BasketRows(baskets, pd.DataFrame({"basket": ids} if ids else {}, range(len(baskets))), [], notes)


def _normalised(items: list[str]) -> list[str]:
    return items if "".join(items).isascii() else list(map(clean_name, items))


def _start_with_ids(rows: ItemLists, known: Collection[str], headed: bool) -> bool:
    firsts = {row[0] for row in rows}
    if not rows or len(firsts) < len(rows) or not firsts.isdisjoint(known) or max(map(len, rows)) < 2:
        return False
    likely = headed or (len(rows) > 1 and all(map(SERIAL.fullmatch, firsts))) or len(rows) >= 20
    return likely and all(firsts.isdisjoint(row[1:]) for row in rows)
