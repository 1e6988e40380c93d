"""Delimited text. The first lines show its separator and where the table starts; Arrow parses the rest."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa

from assay.data.reading.formats.files import File
from assay.data.reading.formats.lists import list_separator, with_lists_split
from assay.data.reading.formats.parsing import Parser, refuse_open_quote, text_rows, with_stray_quotes_escaped
from assay.data.reading.formats.separators import Splitter, aligned_splitter, find_separator
from assay.data.reading.layout.body import head_length, table_parts
from assay.data.reading.layout.header import Top, find_top
from assay.data.reading.layout.profile import Row
from assay.data.reading.parts import Part, Request
from assay.data.reading.words import plain_type
from assay.errors import InputError
from assay.study.reading import ALIGNED

_STAND_IN = "\x1f"
"""Stands in for a separator that Arrow cannot take."""
_JUDGED_BYTES = 1 << 16
_JUDGED_LINES = 2_000
_JUDGED_ROWS = 100


def parts(file: File) -> Iterator[Part]:
    request, length = file.request, head_length(file.request)
    first, texts, declared = _texts(file)
    length += len(first) - len(first.lstrip(b"\n"))
    sample = first[: _line_start(first, length)].decode()
    if not sample.strip():
        raise InputError(f"{file.name} is empty. Export it again.")
    dialect = _dialect(sample, request, declared)
    first = dialect.standard(first)
    head = list(islice(text_rows(first, dialect.mark), length + 1))
    if not any(row.filled for row in head):
        raise InputError(f"{file.name} holds separators but no values. Export it again.")
    top = find_top(head, request)
    request.check_size(columns=len(top.names))
    body = head[top.start :]
    line = body[0].line if body else first.count(b"\n") + 2
    start = _line_start(first, line - 1)
    refuse_open_quote(first[:start], dialect.mark, 1)
    parser = Parser(dialect.mark, _plain_types(body, top, request), request.predicting and len(top.names) > 1)
    blocks = parser.blocks(chain([first[start:]], map(dialect.standard, texts)), line)
    return table_parts(blocks, top, request, dialect.separator)


def rows(file: File) -> Iterator[Row]:
    """For lines that are lists, and so need not be equally long."""
    first, texts, declared = _texts(file)
    sample = first[: _line_start(first, _JUDGED_LINES)].decode()
    separator = file.request.reading.separator or declared or list_separator(sample, file.request.expected)
    dialect, line = _Dialect(" " if separator == ALIGNED else separator), 1
    for text in map(dialect.standard, chain([first], texts)):
        refuse_open_quote(text, dialect.mark, line)
        if separator == ALIGNED:
            text = re.sub(rb"(?m) +$", b"", text.replace(b"\t", b" "))
        yield from with_lists_split(list(text_rows(text, dialect.mark, line)), file.request)
        line += text.count(b"\n")


def _texts(file: File) -> tuple[bytes, Iterator[bytes], str | None]:
    """The first piece of the text, the other pieces, and the separator that a first line `sep=;` declares."""
    reading = file.request.reading
    texts = _up_to(file.lines(), reading.last_line)
    first = next(texts, b"")
    while _line_start(first, int(reading.header or 0)) >= len(first) and (more := next(texts, None)):
        first += more
    is_binary = first.count(b"\0", 0, _JUDGED_BYTES) > min(len(first), _JUDGED_BYTES) / 4
    if is_binary or first.startswith((b"%PDF", b"\x89PNG")):
        raise InputError(
            f"{file.name} is not a text table. Save it as CSV, or set read.encoding or read.format."
        )
    if declared := re.match(rb'"?sep=([^\n"\0\x80-\xff])"?[;,\t]*\n', first):
        return first[declared.end() - 1 :], texts, declared[1].decode()
    return first, texts, None


@dataclass(frozen=True)
class _Dialect:
    separator: str
    split: Splitter | None = None

    @property
    def mark(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def standard(self, text: bytes) -> bytes:
        """The same lines, in the one form that both parsers read alike."""
        if self.split:
            rows = (self.split(line) for line in text.decode().split("\n"))
            quoted = ([_quoted(cell) for cell in cells] for cells in rows)
            return "\n".join(map(_STAND_IN.join, quoted)).encode()
        mark = re.escape(self.separator.encode())
        # Quoted cells are matched whole, so that nothing within them is changed.
        cell = rb'"(?:[^"]++|"")*+"'
        if self.separator != self.mark:
            pattern = rb"(?:^|(?<=" + mark + rb"))( *" + cell + rb")|" + mark
            mark = _STAND_IN.encode()
            text = re.sub(pattern, lambda found: found[1] or mark, text, flags=re.M)
        # Both parsers take a quote for an opening one only if no space comes before it.
        if self.mark != " " and b'"' in text and self.mark.encode() + b" " in text and b' "' in text:
            text = re.sub(rb"(?<![^\n" + mark + rb"]) *+(" + cell + rb")", rb"\1", text)
        return with_stray_quotes_escaped(text) if self.separator == "\t" else text


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell or _STAND_IN in cell else cell


def _dialect(sample: str, request: Request, declared: str | None) -> _Dialect:
    table = sample.split("\n", max(int(request.reading.header or 0) - 1, 0))[-1]
    table = table if table.strip() else sample
    separator = request.reading.separator or declared or find_separator(table) or _STAND_IN
    if request.predicting and len(request.expected) == 1 and table.split("\n")[0].strip() in request.expected:
        separator = request.reading.separator or _STAND_IN
    return _Dialect(separator, aligned_splitter(table) if separator == ALIGNED else None)


def _line_start(text: bytes, lines: int) -> int:
    """Where the text goes on after this many lines, or its length."""
    return sum(map(len, islice(io.BytesIO(text), lines)))


def _up_to(texts: Iterator[bytes], lines: int | None) -> Iterator[bytes]:
    for text in texts:
        if lines is not None:
            if text.count(b"\n") >= lines:
                yield text[: _line_start(text, lines)]
                return
            lines -= text.count(b"\n")
        yield text


def _plain_types(head: list[Row], top: Top, request: Request) -> list[pa.DataType]:
    """Columns that begin with plain numbers are converted while parsing, which saves a fifth of the time."""
    reading, types = request.reading, [pa.string()] * len(top.names)
    rows = [row.cells for row in head[:_JUDGED_ROWS] if len(row.cells) == len(types)]
    if reading.decimal == "," or reading.missing or reading.not_missing or len(rows) < _JUDGED_ROWS:
        return types
    if request.predicting:  # Cells are copied as they were written, and no row may depend on the first ones.
        return types
    for place, (name, column) in enumerate(zip(top.names, zip(*rows, strict=True), strict=True)):
        cells = set(column) - {""}
        kind = None if request.verbatim and (not name or name in request.verbatim) else plain_type(cells)
        # Whole numbers of one length may be codes, whose leading zeros come later.
        lengths = set(map(len, cells))
        if kind == "float64" or (kind and (len(lengths) > 1 or min(lengths) < 3)):
            types[place] = pa.type_for_alias(kind)
    return types
