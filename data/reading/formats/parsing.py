"""Parse delimited text with Arrow, a block on each thread, and keep the line of every row."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from assay.data.batches import on_threads
from assay.data.reading.layout.body import RowBlock, block_of
from assay.data.reading.layout.profile import Row
from assay.data.reading.parts import Cells
from assay.errors import InputError

csv.field_size_limit(2**31 - 1)

# In tab-separated text.
_OPENING_QUOTE = re.compile(rb'"(?<![^\t\n]")[^\t\n]*')
_QUOTED_CELL = re.compile(rb'"(?:[^"]++|"")*+" *(?![^\t\n])')
_QUOTE_NOT_CLOSED_IN_ITS_LINE = re.compile(rb'"(?<![^\t\n]")(?!(?:[^"\n]++|"")*+" *(?![^\t\n]))')


def text_rows(text: bytes, mark: str, first_line: int = 1) -> Iterator[Row]:
    """For rows that are looked at one by one, or that differ in length."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(text)), delimiter=mark, skipinitialspace=mark == " ")
    line = first_line
    for cells in reader:
        yield Row(line, [cell.strip() for cell in cells])
        line = first_line + reader.line_num


class _Parsed(NamedTuple):
    block: RowBlock
    """Its lines are counted from 0."""
    line_count: int
    spans_lines: bool
    """Whether a quoted cell holds a line end."""


@dataclass(frozen=True)
class Parser:
    mark: str
    types: list[pa.DataType]
    empty_lines_apart: bool
    """Whether an empty line must be told from a row of empty cells, which Arrow does not do."""

    def blocks(self, texts: Iterator[bytes], line: int) -> Iterator[RowBlock]:
        for text, parsed in on_threads(lambda text: (text, self._parse(text)), texts):
            block, line_count, spans_lines = parsed
            if spans_lines:
                refuse_open_quote(text, self.mark, line)
            misfits = [row._replace(line=row.line + line) for row in block.misfits]
            yield RowBlock(block.columns, block.lines + line, misfits)
            line += line_count

    def _parse(self, text: bytes) -> _Parsed:
        if not text:
            return _Parsed(block_of([], len(self.types)), 0, False)
        text = text if text.endswith(b"\n") else text + b"\n"
        try:
            columns, misfits = self._read(text, self.types)
        except pa.ArrowInvalid:
            # Only the columns that hold a word stay text, since that turns their other blocks into text too.
            columns, misfits = self._read(text, [pa.string()] * len(self.types))
            columns = list(map(_converted, columns, self.types))
        heights = np.ones(len(columns[0]) + len(misfits), np.int64)
        fitting = np.delete(np.arange(len(heights)), list(misfits))
        spans_lines = b'"' in text and _spans_lines(text, len(heights))
        if spans_lines:
            for place, written in misfits.items():
                heights[place] += written.count("\n")
            for column in columns:
                if column.type == pa.string():
                    heights[fitting] += pc.count_substring(column, "\n").to_numpy()
        lines = np.cumsum(heights) - heights
        rows = [Row(int(lines[place]), self._cells(written)) for place, written in misfits.items()]
        block = RowBlock(columns, lines[fitting], rows)
        if self.empty_lines_apart and (text.startswith(b"\n") or b"\n\n" in text):
            block = _with_empty_lines_apart(block, text)
        return _Parsed(block, int(heights.sum()), spans_lines)

    def _read(self, text: bytes, types: list[pa.DataType]) -> tuple[list[Cells], dict[int, str]]:
        """The columns, and by its place among all the rows, the text of each that has another width."""
        misfits: dict[int, str] = {}

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            misfits[row.number - 1] = row.text
            return "skip"

        names = [str(place) for place in range(len(types))]
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict(zip(names, types, strict=True)), null_values=[""]
            ),
        )
        return table.columns, misfits

    def _cells(self, written: str) -> list[str]:
        return next(text_rows(written.encode(), self.mark), Row(0, [])).cells


def _spans_lines(text: bytes, rows: int) -> bool:
    # An open quote on the last line swallows only that line's end.
    open_end = text.count(b'"', text.rfind(b"\n", 0, -1) + 1) % 2 == 1
    return bool(open_end or np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")) != rows)


def _with_empty_lines_apart(block: RowBlock, text: bytes) -> RowBlock:
    lengths = np.diff(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), prepend=-1) - 1
    empty = lengths[block.lines] == 0
    # Those at the very end are not worth a note.
    inner = block.lines[empty & (block.lines < np.flatnonzero(lengths).max(initial=0))]
    misfits = block.misfits + [Row(int(line), []) for line in inner]
    return block.take(np.flatnonzero(~empty))._replace(misfits=misfits)


def _converted(texts: Cells, kind: pa.DataType) -> Cells:
    if kind != pa.string():
        with suppress(pa.ArrowInvalid):
            return pc.if_else(pc.equal(texts, ""), None, texts).cast(kind)
    return texts


def refuse_open_quote(text: bytes, mark: str, line: int) -> None:
    """A quote that is never properly closed would swallow the rows after it."""
    edge = rb"\n" + re.escape(mark.encode())
    for cell in re.finditer(rb'"(?<![^' + edge + rb']")(?:[^"]++|"")*+(" *(?![^' + edge + rb"]))?", text):
        if not cell[1] and b"\n" in cell[0]:
            line += text.count(b"\n", 0, cell.start())
            raise InputError(
                f"A quote opens on line {line} and is not closed, so the rows after it cannot be told apart. "
                "Close it or remove it."
            )


def with_stray_quotes_escaped(text: bytes) -> bytes:
    """Many programs write tab-separated text without quoting, so a cell may just begin with a quote."""
    if not _QUOTE_NOT_CLOSED_IN_ITS_LINE.search(text):
        return text
    pieces, done = [], 0
    while opening := _OPENING_QUOTE.search(text, done):
        quoted = _QUOTED_CELL.match(text, opening.start())
        if quoted and not _swallows_rows(quoted):
            pieces.append(text[done : quoted.end()])
            done = quoted.end()
        else:
            pieces += [text[done : opening.start()], b'"', opening[0].replace(b'"', b'""'), b'"']
            done = opening.end()
    return b"".join([*pieces, text[done:]])


def _swallows_rows(cell: re.Match[bytes]) -> bool:
    """Whether it runs from one stray quote to another, over lines that are each a row as they stand."""
    text, line_ends = cell.string, cell[0].count(b"\n")
    ends_in_inch_or_ditto = re.search(rb'[\d\t\n]"$', cell[0]) is not None
    if not line_ends or (line_ends < 3 and not ends_in_inch_or_ditto):
        return False
    end = text.find(b"\n", cell.end())
    lines = text[text.rfind(b"\n", 0, cell.start()) + 1 : end if end >= 0 else None].split(b"\n")
    return b"\t" in cell[0] and len({line.count(b"\t") for line in lines if line}) == 1
