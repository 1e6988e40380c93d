"""Keep the rows of a table, and account for every line that is not one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.layout.footer import is_footer
from assay.data.reading.layout.header import HEAD_ROWS, Top, find_top
from assay.data.reading.layout.profile import Row, cell_text
from assay.data.reading.parts import Cells, Part, Request, joined, with_last
from assay.data.reading.words import kind_of
from assay.errors import InputError
from assay.language import counted, speaking

_FOOTER_ROWS = 50
_FEW_BROKEN, _BROKEN_SHARE = 2, 0.05


class RowBlock(NamedTuple):
    """Rows that follow one another in a source, as columns."""

    columns: list[Cells]
    lines: np.ndarray
    misfits: list[Row]
    """The rows with another number of cells."""

    def take(self, places: np.ndarray) -> "RowBlock":
        return RowBlock([column.take(places) for column in self.columns], self.lines[places], self.misfits)

    def split_at(self, line: float) -> tuple["RowBlock", "RowBlock"]:
        """What lies above this line, and the rest."""
        at = int(np.searchsorted(self.lines, line))
        above = [row for row in self.misfits if row.line < line]
        below = [row for row in self.misfits if row.line >= line]
        return (
            RowBlock([column[:at] for column in self.columns], self.lines[:at], above),
            RowBlock([column[at:] for column in self.columns], self.lines[at:], below),
        )

    def row(self, place: int) -> Row:
        return Row(int(self.lines[place]), [cell_text(column[place].as_py()) for column in self.columns])


def block_of(rows: list[Row], width: int) -> RowBlock:
    fitting = [row for row in rows if len(row.cells) == width]
    columns = zip(*(row.cells for row in fitting), strict=True) if fitting else [()] * width
    return RowBlock(
        [pa.array(column, pa.string()) for column in columns],
        np.array([row.line for row in fitting], np.int64),
        [row for row in rows if len(row.cells) != width],
    )


def head_length(request: Request) -> int:
    return HEAD_ROWS + int(request.reading.header or 0)


def grid_top(rows: list[Row], request: Request) -> Top:
    """The top of the table in a sheet of cells, which is not all blank."""
    blank = next(place for place, row in enumerate(rows) if row.filled)
    top = find_top(rows[blank : blank + head_length(request)], request)
    return replace(top, start=blank + top.start)


def grid_parts(rows: list[Row], top: Top, request: Request) -> Iterator[Part]:
    return table_parts([block_of(rows[top.start :], len(top.names))], top, request)


def table_parts(
    blocks: Iterable[RowBlock], top: Top, request: Request, separator: str = ""
) -> Iterator[Part]:
    """At least one part, even if it has no rows."""
    kept, held = 0, None
    for block, last in with_last(blocks):
        block = _with_ends_mended(block, top)
        block = block if held is None else _concatenated(held, block)
        if not last:
            # The notes below the table may begin in this block and end in the next.
            block, held = block.split_at(min(block.lines[-_FOOTER_ROWS:], default=np.inf))
        elif request.reading.last_line is None:
            block = _without_footer(block, top, request)
        block = _without_misfits(_without_blanks_and_repeats(block, top, request, last), top, request)
        kept += len(block.lines)
        request.check_size(rows=kept)
        _refuse_broken(top, request, kept, last)
        if len(block.lines) or last:
            yield Part(top.names, block.columns, block.lines, not top.header, separator)


def _concatenated(first: RowBlock, second: RowBlock) -> RowBlock:
    columns = [joined(pair) for pair in zip(first.columns, second.columns, strict=True)]
    return RowBlock(columns, np.concatenate([first.lines, second.lines]), first.misfits + second.misfits)


def _fitted(cells: list[str], width: int) -> list[str]:
    """Filled up or cut to the width."""
    return (cells + [""] * width)[:width]


def _matching(block: RowBlock, cells: list[str]) -> np.ndarray:
    """The places of the rows that hold just these cells. The first column rules out nearly all."""
    places = np.arange(len(block.lines))
    pairs = zip(block.columns, cells, strict=True)
    for column, cell in sorted(pairs, key=lambda pair: pair[0].type == pa.string()):  # Numbers are quicker.
        if column.type != pa.string() and (cell or not column.null_count):
            return places[:0]
        column = column if len(places) == len(column) else column.take(places)
        if column.type == pa.string():
            same = pc.equal(pc.utf8_trim(column.fill_null(""), " \t\xa0\u3000\ufeff"), cell)
        else:
            same = column.is_null()
        places = places[same.to_numpy(zero_copy_only=False)]
        if not len(places):
            break
    return places


def _without_blanks_and_repeats(block: RowBlock, top: Top, request: Request, last: bool) -> RowBlock:
    width, count = len(top.names), len(block.lines)
    blank = _matching(block, [""] * width)
    trailing = int((blank == np.arange(count - len(blank), count)).sum()) if last else 0
    # Such a row is how a single column writes a missing value, and in prediction it keeps its place.
    if width == 1 or request.predicting:
        blank = blank[len(blank) - trailing :]
    headers = [_fitted(cells, width) for cells in top.header if width > 1]
    repeated = np.concatenate([blank[:0], *(_matching(block, cells) for cells in headers)])
    repeated_lines = sorted(
        [*block.lines[repeated], *(row.line for row in block.misfits if row.cells in top.header)]
    )
    others = [row for row in block.misfits if row.cells not in top.header]
    misfits = [row for row in others if row.filled and not row.is_rule]
    request.notes.add("blank", len(blank) - trailing + len(others) - len(misfits))
    request.notes.add("repeated", len(repeated_lines), repeated_lines)
    if len(blank) or len(repeated):
        block = block.take(np.delete(np.arange(count), np.concatenate([blank, repeated])))
    return block._replace(misfits=misfits)


def _with_ends_mended(block: RowBlock, top: Top) -> RowBlock:
    """A row may have more or fewer empty cells at its end than the header has."""
    width = len(top.names)
    named = max((place + 1 for place, name in enumerate(top.names) if name), default=width)

    def is_whole(row: Row) -> bool:
        if not row.filled or len(row.cells) < named or any(row.cells[width:]):
            return False
        # A word among numbers shows that a stray separator has shifted the cells.
        return len(row.cells) < width or all(
            kind_of(row.cells[at]) != "word" for at in top.kinds if at < width
        )

    return _with_fitted(block, list(filter(is_whole, block.misfits)), width)


def _without_misfits(block: RowBlock, top: Top, request: Request) -> RowBlock:
    width = len(top.names)
    if request.reading.broken_rows == "pad":
        short = [row for row in block.misfits if not any(row.cells[width:])]
        request.notes.add("padded", len(short), (row.line for row in short))
        block = _with_fitted(block, short, width)
    request.notes.add("broken", len(block.misfits), (row.line for row in block.misfits))
    return block


def _with_fitted(block: RowBlock, misfits: list[Row], width: int) -> RowBlock:
    """Put these misfits among the rows."""
    if not misfits:
        return block
    lines = {row.line for row in misfits}
    block = block._replace(misfits=[row for row in block.misfits if row.line not in lines])
    rows = [Row(row.line, _fitted(row.cells, width)) for row in misfits]
    block = _concatenated(block, block_of(rows, width))
    return block.take(np.argsort(block.lines))


def _refuse_broken(top: Top, request: Request, kept: int, last: bool) -> None:
    broken, policy = request.notes.tally("broken"), request.reading.broken_rows
    # Predictions match the input row for row, so none is dropped unasked.
    strict = policy == "refuse" or (policy != "skip" and request.predicting)
    many = broken.count > max(_FEW_BROKEN, _BROKEN_SHARE * kept) or not kept
    if broken.count and (strict or (many and policy != "skip" and (last or broken.count > 10_000))):
        with speaking("en"):
            columns, rows = counted(len(top.names), "column"), counted(broken.count, "row")
        raise InputError(
            f"The table has {columns}, but another number of cells is in {rows} (line {broken.shown}). "
            "Correct them, check read.separator, read.header and read.last_line, or set read.broken_rows "
            "to skip or pad."
        )


def _without_footer(block: RowBlock, top: Top, request: Request) -> RowBlock:
    count = len(block.lines)
    blank = set(_matching(block, [""] * len(top.names)).tolist())
    last = range(max(count - len(blank) - _FOOTER_ROWS, 0), count)
    fitting = {int(block.lines[place]): place for place in last if place not in blank}
    misfits = {row.line: row for row in block.misfits[-_FOOTER_ROWS:] if row.filled}
    gaps = {int(block.lines[place]) for place in blank}
    gaps |= {row.line for row in block.misfits if not row.filled}
    footer: list[Row] = []
    doubtful: list[Row] = []
    for line in sorted([*fitting, *misfits], reverse=True):
        row = misfits[line] if line in misfits else block.row(fitting[line])
        verdict = is_footer(row, block.split_at(line)[0].columns, top, request.predicting)
        if verdict is False:
            break
        doubtful.append(row)
        if verdict or line - 1 in gaps:
            footer, doubtful = footer + doubtful, []
    if not footer:
        return block
    request.notes.add("below", len(footer), (row.shown for row in reversed(footer)))
    return block.split_at(footer[-1].line)[0]
