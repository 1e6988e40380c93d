"""Delimited text. The first lines show where the table is; Arrow parses the rest, a block at a time."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from assay.data.reading.body import Block, head_length, table_parts
from assay.data.reading.header import Row, Top, find_top
from assay.data.reading.opening import BLOCK_BYTES, File
from assay.data.reading.parts import Part, Request
from assay.data.reading.separators import Splitter, aligned_splitter, find_separator
from assay.errors import InputError
from assay.study.reading import ALIGNED

_UNIT = "\x1f"
"""Stands in for a separator that Arrow cannot take."""
_HEAD_BYTES = 1 << 21
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}|")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|")
_CLEAR_POINT = re.compile(r"-?0\.|.*\.(?!\d{3}$)")

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    split: Splitter | None = None

    @property
    def mark(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _UNIT

    def standard(self, text: bytes) -> bytes:
        """The same lines, in the one form that both parsers read alike."""
        if self.split:
            rows = (self.split(line) for line in text.decode().split("\n"))
            quoted = ([_quoted(cell) for cell in cells] for cells in rows)
            return "\n".join(map(_UNIT.join, quoted)).encode()
        mark = re.escape(self.separator.encode())
        # Quoted cells are matched whole, so that nothing within them is changed.
        cell = rb'"(?:[^"]++|"")*+"'
        if self.separator != self.mark:
            pattern = rb"(?:^|(?<=" + mark + rb"))( *" + cell + rb")|" + mark
            text, mark = (
                re.sub(pattern, lambda found: found[1] or _UNIT.encode(), text, flags=re.M),
                _UNIT.encode(),
            )
        if b'"' in text and self.mark.encode() + b" " in text and b' "' in text:
            text = re.sub(rb"(?<![^\n" + mark + rb"]) *+(" + cell + rb")", rb"\1", text)
        return text

    def rows(self, text: str) -> Iterator[Row]:
        reader, line = csv.reader(io.StringIO(text), delimiter=self.mark), 1
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1


def delimited_parts(file: File) -> Iterator[Part]:
    request = file.request
    texts = _up_to(whole_lines(file.utf8_blocks()), request.reading.last_line)
    first = next(texts, b"")
    while first.count(b"\n") <= int(request.reading.header or 0) and (more := next(texts, None)):
        first += more
    if first[:_HEAD_BYTES].count(b"\0") > len(first[:_HEAD_BYTES]) / 4 or re.match(rb"%PDF|\x89PNG", first):
        raise InputError(
            f"{file.name} is not a text table. Save it as CSV, or set read.encoding or read.format."
        )
    if declared := re.match(rb'"?sep=([^\n"\0\x80-\xff])"?[;,\t]*\n', first):
        first = first[declared.end() - 1 :]
    length = head_length(request) + len(first) - len(first.lstrip(b"\n"))
    sample = b"\n".join(first.split(b"\n", length)[:length]).decode()
    if not sample.strip():
        raise InputError(f"{file.name} is empty. Export it again.")
    dialect = _dialect(sample, request, declared[1].decode() if declared else None)
    standard = dialect.standard(first)
    head = list(islice(dialect.rows(standard.decode()), length + 1))
    if not any(row.filled for row in head):
        raise InputError(f"{file.name} holds separators but no values. Export it again.")
    top = find_top(head, request)
    request.check_size(columns=len(top.names))
    skipped = head[top.start].line - 1 if top.start < len(head) else standard.count(b"\n") + 1
    *above, rest = (standard + b"\n" * (top.start >= len(head))).split(b"\n", skipped)
    _refuse_open_quote(b"\n".join(above), dialect.mark, 1)
    parser = _Parser(
        dialect, _plain_types(head[top.start :], top, request), request.predicting and len(top.names) > 1
    )
    blocks = parser.blocks(chain([rest], map(dialect.standard, texts)), skipped + 1)
    return table_parts(blocks, top, request, dialect.separator)


def whole_lines(blocks: Iterator[bytes], quoted: bool = True) -> Iterator[bytes]:
    """The same text, cut between rows, with one kind of line end."""
    rest = b""
    for block in blocks:
        end = (block.rfind(b"\n") + 1) or block.rfind(b"\r", 0, -1) + 1
        if quoted and end and (b'"' in block or b'"' in rest):
            end = _outside_quotes(block, end, rest.count(b'"'))
        if not end:
            rest += block
            continue
        if len(block) < BLOCK_BYTES / 2 and not rest:  # A small file stays in one piece.
            rest = block
            continue
        yield _plain_ends(rest + memoryview(block)[:end])
        rest = block[end:]
    if rest := rest.rstrip(b"\x1a"):
        yield _plain_ends(rest)


def _outside_quotes(block: bytes, end: int, quotes: int) -> int:
    """The last line end with an even number of quotes before it. An inch mark may leave none near."""
    cut, quotes = end, quotes + int(np.count_nonzero(np.frombuffer(block, np.uint8, end) == ord('"')))
    while quotes % 2 and cut > max(end - BLOCK_BYTES // 4, 0):
        before = block.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = before, quotes - block.count(b'"', before, cut)
    return end if quotes % 2 else cut


def _plain_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _up_to(texts: Iterator[bytes], lines: int | None) -> Iterator[bytes]:
    for text in texts:
        if lines is not None:
            if text.count(b"\n") >= lines:
                yield b"\n".join(text.split(b"\n", lines)[:lines]) + b"\n"
                return
            lines -= text.count(b"\n")
        yield text


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell or _UNIT in cell else cell


def _dialect(sample: str, request: Request, declared: str | None) -> _Dialect:
    table = sample.split("\n", max(int(request.reading.header or 0) - 1, 0))[-1]
    table = table if table.strip() else sample
    separator = request.reading.separator or declared or find_separator(table) or _UNIT
    if request.predicting and len(request.expected) == 1 and table.split("\n")[0].strip() in request.expected:
        separator = request.reading.separator or _UNIT
    return _Dialect(separator, aligned_splitter(table) if separator == ALIGNED else None)


def _plain_types(head: list[Row], top: Top, request: Request) -> list[pa.DataType]:
    """Columns that begin with plain numbers are converted as they are parsed, to save time and memory."""
    types = [pa.string()] * len(top.names)
    rows = [row.cells for row in head[:100] if len(row.cells) == len(types)]
    if (
        request.reading.decimal == ","
        or request.reading.missing
        or request.reading.not_missing
        or len(rows) < 100
    ):
        return types
    for place, cells in enumerate(map(set, zip(*rows, strict=True))):
        if (
            top.names[place] in request.verbatim
            or (request.verbatim and not top.names[place])
            or not any(cells)
        ):
            continue
        if all(map(_WHOLE.fullmatch, cells)):
            # Numbers of one length may be codes, whose leading zeros come later.
            lengths = set(map(len, cells - {""}))
            types[place] = pa.int64() if len(lengths) > 1 or min(lengths) < 3 else pa.string()
        elif all(map(_DECIMAL.fullmatch, cells)) and any(map(_CLEAR_POINT.match, cells)):
            types[place] = pa.float64()
    return types


@dataclass(frozen=True)
class _Parser:
    dialect: _Dialect
    types: list[pa.DataType]
    empty_lines_apart: bool
    """Whether an empty line must be told from a row of empty cells, which Arrow does not do."""

    def blocks(self, texts: Iterator[bytes], line: int) -> Iterator[Block]:
        for text, (block, count, multiline) in self._ahead(texts):
            if multiline:
                _refuse_open_quote(text, self.dialect.mark, line)
            misfits = [row._replace(line=row.line + line) for row in block.misfits]
            yield Block(block.columns, block.lines + line, misfits)
            line += count

    def _ahead(self, texts: Iterator[bytes]) -> Iterator[tuple[bytes, tuple[Block, int, bool]]]:
        threads = pa.cpu_count()
        waiting: deque[tuple[bytes, Future]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for text in texts:
                waiting.append((text, pool.submit(self._parse, text)))
                if len(waiting) > threads + 1:
                    text, parsed = waiting.popleft()
                    yield text, parsed.result()
            for text, parsed in waiting:
                yield text, parsed.result()

    def _parse(self, text: bytes) -> tuple[Block, int, bool]:
        """The rows, with their lines counted from 0; the number of lines; whether a cell spans lines."""
        if not text:
            return Block([pa.array([], pa.string())] * len(self.types), np.arange(0), []), 0, False
        text = text if text.endswith(b"\n") else text + b"\n"
        with suppress(pa.ArrowInvalid):
            return self._parse_as(text, self.types)
        return self._parse_as(text, [pa.string()] * len(self.types))

    def _parse_as(self, text: bytes, types: list[pa.DataType]) -> tuple[Block, int, bool]:
        misfits: list[arrow_csv.InvalidRow] = []
        names = [str(place) for place in range(len(types))]
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.mark,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: misfits.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict(zip(names, types, strict=True)), null_values=[""]
            ),
        )
        heights = np.ones(len(table) + len(misfits), np.int64)
        odd = np.array([row.number - 1 for row in misfits], np.int64)
        fitting = np.delete(np.arange(len(heights)), odd)
        multiline = b'"' in text and np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")) != len(
            heights
        )
        # An open quote on the last line swallows only that line's end.
        multiline = multiline or text.count(b'"', text.rfind(b"\n", 0, -1) + 1) % 2 == 1
        if multiline:
            heights[odd] += np.array([row.text.count("\n") for row in misfits], np.int64)
            for column in table.columns:
                if column.type == pa.string():
                    heights[fitting] += pc.count_substring(column, "\n").to_numpy()
        lines = np.cumsum(heights) - heights
        rows = [
            next(self.dialect.rows(row.text), Row(0, []))._replace(line=int(lines[row.number - 1]))
            for row in misfits
        ]
        block = Block(table.columns, lines[fitting], rows)
        if self.empty_lines_apart and (text.startswith(b"\n") or b"\n\n" in text):
            lengths = np.diff(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")), prepend=-1) - 1
            empty = lengths[block.lines] == 0
            # Those at the very end are not worth a note.
            inner = block.lines[empty & (block.lines < np.flatnonzero(lengths).max(initial=0))]
            block = block.take(np.flatnonzero(~empty))._replace(
                misfits=rows + [Row(int(line), []) for line in inner]
            )
        return block, int(heights.sum()), bool(multiline)


def _refuse_open_quote(text: bytes, mark: str, line: int) -> None:
    """A quote that is never properly closed would swallow the rows after it."""
    edge = rb"\n" + re.escape(mark.encode())
    for cell in re.finditer(rb'"(?<![^' + edge + rb']")(?:[^"]++|"")*+(" *(?![^' + edge + rb"]))?", text):
        if not cell[1] and b"\n" in cell[0]:
            line += text.count(b"\n", 0, cell.start())
            raise InputError(
                f"A quote opens on line {line} and is not closed, so the rows after it cannot be told apart. "
                "Close it or remove it."
            )
