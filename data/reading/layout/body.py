"""Keep the rows of a table, and account for every line that is not one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.layout.footer import is_footer
from assay.data.reading.layout.header import HEAD_ROWS, Top, find_top
from assay.data.reading.layout.profile import Row
from assay.data.reading.parts import Cells, Part, Request, joined, spelled, with_last
from assay.data.reading.words import RULE, kind_of
from assay.errors import InputError
from assay.language import counted, speaking

_FOOTER_ROWS = 50
_FEW_BROKEN, _BROKEN_SHARE = 2, 0.05


class Block(NamedTuple):
    columns: list[Cells]
    lines: np.ndarray
    misfits: list[Row]
    """The rows with another number of cells."""

    def take(self, places: np.ndarray) -> "Block":
        if len(places) and places[-1] == len(places) - 1 and (np.diff(places) == 1).all():
            columns = [column[: len(places)] for column in self.columns]
        else:
            columns = [column.take(places) for column in self.columns]
        return Block(columns, self.lines[places], self.misfits)

    def row(self, place: int) -> Row:
        return Row(
            int(self.lines[place]), [spelled(column[place].as_py()).strip() for column in self.columns]
        )


def block_of(rows: list[Row], width: int) -> Block:
    fitting = [row for row in rows if len(row.cells) == width]
    columns = zip(*(row.cells for row in fitting), strict=True) if fitting else [()] * width
    return Block(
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


def table_parts(blocks: Iterable[Block], top: Top, request: Request, separator: str = "") -> Iterator[Part]:
    """At least one part, even if it has no rows."""
    kept, held = 0, None
    for block, last in with_last(blocks):
        block = _with_ends_mended(block, top)
        block = block if held is None else _concatenated(held, block)
        if not last:
            # The notes below the table may begin in this block and end in the next.
            block, held = _split(block, len(block.lines) - _FOOTER_ROWS)
        elif request.reading.last_line is None:
            block = _without_footer(block, top, request)
        block = _without_misfits(_without_blanks_and_repeats(block, top, request, last), top, request)
        kept += len(block.lines)
        request.check_size(rows=kept)
        _refuse_broken(top, request, kept, last)
        if len(block.lines) or last:
            yield Part(top.names, block.columns, block.lines, not top.header, separator)


def _concatenated(first: Block, second: Block) -> Block:
    columns = [joined(pair) for pair in zip(first.columns, second.columns, strict=True)]
    return Block(columns, np.concatenate([first.lines, second.lines]), first.misfits + second.misfits)


def _split(block: Block, at: int) -> tuple[Block, Block]:
    at = max(at, 0)
    line = block.lines[at] if len(block.lines) else np.inf
    before, after = (
        [row for row in block.misfits if row.line < line],
        [row for row in block.misfits if row.line >= line],
    )
    return (
        Block([column[:at] for column in block.columns], block.lines[:at], before),
        Block([column[at:] for column in block.columns], block.lines[at:], after),
    )


def _matching(block: Block, cells: list[str]) -> np.ndarray:
    """The places of the rows that hold just these cells. The first column rules out nearly all."""
    places = np.arange(len(block.lines))
    for column, cell in sorted(
        zip(block.columns, cells, strict=True), key=lambda pair: pair[0].type == pa.string()
    ):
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


def _without_blanks_and_repeats(block: Block, top: Top, request: Request, last: bool) -> Block:
    width, count = len(top.names), len(block.lines)
    blank = _matching(block, [""] * width)
    trailing = int((blank == np.arange(count - len(blank), count)).sum()) if last else 0
    # Such a row is how a single column writes a missing value, and in prediction it keeps its place.
    if width == 1 or request.predicting:
        blank = blank[len(blank) - trailing :]
    headers = [(cells + [""] * width)[:width] for cells in top.header if width > 1]
    repeated = np.concatenate([blank[:0], *(_matching(block, cells) for cells in headers)])
    repeated_lines = sorted(
        [*block.lines[repeated], *(row.line for row in block.misfits if row.cells in top.header)]
    )
    others = [row for row in block.misfits if row.cells not in top.header]
    misfits = [row for row in others if not all(map(RULE.fullmatch, row.filled))]
    request.notes.add("blank", len(blank) - trailing + len(others) - len(misfits))
    request.notes.add("repeated", len(repeated_lines), repeated_lines)
    if len(blank) or len(repeated):
        block = block.take(np.delete(np.arange(count), np.concatenate([blank, repeated])))
    return block._replace(misfits=misfits)


def _with_ends_mended(block: Block, top: Top) -> Block:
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


def _without_misfits(block: Block, top: Top, request: Request) -> Block:
    width = len(top.names)
    if request.reading.broken_rows == "pad":
        short = [row for row in block.misfits if not any(row.cells[width:])]
        request.notes.add("padded", len(short), (row.line for row in short))
        block = _with_fitted(block, short, width)
    request.notes.add("broken", len(block.misfits), (row.line for row in block.misfits))
    return block


def _with_fitted(block: Block, misfits: list[Row], width: int) -> Block:
    """Put these misfits among the rows, filled up or cut to the width."""
    if not misfits:
        return block
    lines = {row.line for row in misfits}
    block = block._replace(misfits=[row for row in block.misfits if row.line not in lines])
    rows = [Row(row.line, (row.cells + [""] * width)[:width]) for row in misfits]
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


def _without_footer(block: Block, top: Top, request: Request) -> Block:
    count = len(block.lines)
    blank = set(_matching(block, [""] * len(top.names)).tolist())
    last = range(max(count - len(blank) - _FOOTER_ROWS, 0), count)
    fitting = {int(block.lines[place]): place for place in last if place not in blank}
    misfits = {row.line: row for row in block.misfits[-_FOOTER_ROWS:] if row.filled}
    gaps = {int(block.lines[place]) for place in blank} | {
        row.line for row in block.misfits if not row.filled
    }
    footer: list[Row] = []
    doubtful: list[Row] = []
    for line in sorted([*fitting, *misfits], reverse=True):
        row = misfits[line] if line in misfits else block.row(fitting[line])
        above = [column[: int(np.searchsorted(block.lines, line))] for column in block.columns]
        verdict = is_footer(row, above, top, request.predicting)
        if verdict is False:
            break
        doubtful.append(row)
        if verdict or line - 1 in gaps:
            footer, doubtful = footer + doubtful, []
    if not footer:
        return block
    request.notes.add("below", len(footer), (row.shown for row in reversed(footer)))
    end = footer[-1].line
    block = block.take(np.flatnonzero(block.lines < end))
    return block._replace(misfits=[row for row in block.misfits if row.line < end])
