"""What every format hands over: named columns of cells that have no role yet, a batch at a time."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.reading.notes import Notes
from assay.errors import InputError, quoted
from assay.study.reading import Reading

Cells: TypeAlias = pa.Array | pa.ChunkedArray
Item = TypeVar("Item")

EXACT = 2**53
"""Floats hold every whole number below this."""

_MOST_ROWS, _MOST_MEGABYTES = 20_000_000, 4_000
_SAMPLED_FACTOR = 25
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Request:
    reading: Reading
    notes: Notes = field(default_factory=Notes)
    expected: Collection[str] = ()
    """Names that the caller knows, which show where the header is."""
    verbatim: Collection[str] = ()
    """Columns whose spelling matters even if they look like numbers."""
    predicting: bool = False
    headerless: bool = False
    """Whether the model learned from a source without a header."""
    may_sample: bool = False
    """Whether a large table goes to disk, so that it need not fit in memory."""

    def check_size(self, rows: int = 0, columns: int = 0, size: int = 0, streamed: bool = True) -> None:
        reading = self.reading
        if columns > reading.max_columns:
            raise InputError(
                f"The table has {columns:,} columns, and the limit is {reading.max_columns:,}. Raise "
                "read.max_columns, or check read.separator."
            )
        if self.predicting and streamed:
            return
        factor = _SAMPLED_FACTOR if self.may_sample and streamed else 1
        most_rows = reading.max_rows or factor * _MOST_ROWS
        most_megabytes = reading.max_megabytes or factor * _MOST_MEGABYTES
        if rows > most_rows:
            raise InputError(
                f"The table has more than {most_rows:,} rows. Use a sample, or raise read.max_rows."
            )
        if size > most_megabytes * 10**6:
            raise InputError(
                f"The source holds more than {most_megabytes:,} MB once decompressed. Use a sample, "
                "or raise read.max_megabytes."
            )


@dataclass(frozen=True)
class Part:
    names: list[str]
    """An empty name stands for a column without one."""
    columns: list[Cells]
    lines: np.ndarray | None = None
    """The line of each row, in a source that has lines."""
    headerless: bool = False
    separator: str = ""
    declared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By column, the words such as NA that the file declares to be values."""

    def __post_init__(self) -> None:
        refuse_duplicates(self.names)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def with_last(items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Each item, and whether it is the last."""
    held: list[Item] = []
    for item in items:
        if held:
            yield held.pop(), False
        held.append(item)
    if held:
        yield held.pop(), True


def clean_name(name: object) -> str:
    text = unicodedata.normalize("NFC", str(name)).replace("\xa0", " ").replace("\ufeff", "")
    return re.sub(r"\s*[\r\n]\s*", " ", text).strip()


def refuse_duplicates(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"More than one column is named {quoted(repeated)}. Give each its own name, or set read.header "
            "if that row is not the header."
        )


def spelled(value: Any) -> str:
    """A typed value as the text that reads back as it.

    >>> [spelled(value) for value in (3.0, 1.234, None, True, datetime(2024, 1, 31), ["a", 1])]
    ['3', '1.2340', '', 'True', '2024-01-31', '["a", 1]']
    """
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        text = str(int(value)) if abs(float(value)) < EXACT and value % 1 == 0 else str(value)
        # The extra digit shows that the point does not separate thousands.
        return "" if value != value else text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | dict | np.ndarray):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(plain, ensure_ascii=False, default=str, skipkeys=True)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def cells_of(values: Sequence[Any]) -> pa.Array:
    """Python values as a column. Mixed kinds become text, which is then typed like a file's."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({float}, {bool}):
        return pa.array(values)
    if kinds <= {int, float} and all(value is None or abs(value) < EXACT for value in values):
        return pa.array(values, pa.float64())
    try:
        return pa.array(values if kinds == {str} else list(map(spelled, values)), pa.string())
    except UnicodeEncodeError as error:
        raise InputError(f"The text {error.object[:40]!a} is not valid Unicode. Correct it.") from None


def whole(parts: Iterable[Part], request: Request) -> Part:
    """All the parts as one. A batch of JSON records may lack columns that others have."""
    held, rows = [], 0
    for part in parts:
        held.append(part)
        rows += len(part)
        request.check_size(rows, len(part.names))
    first = held[0]
    if len(held) == 1:
        return first
    if all(part.names == first.names for part in held):
        names, pieces = first.names, [part.columns for part in held]
    else:
        names = list(dict.fromkeys(name for part in held for name in part.names))
        named = [
            (dict(zip(part.names, part.columns, strict=True)), pa.nulls(len(part), pa.string()))
            for part in held
        ]
        pieces = [[cells.get(name, absent) for name in names] for cells, absent in named]
    lines = None if first.lines is None else np.concatenate([part.lines for part in held])
    return replace(
        first, names=names, columns=[joined(column) for column in zip(*pieces, strict=True)], lines=lines
    )


def joined(pieces: Sequence[Cells]) -> Cells:
    """One column from its batches, as text if they differ in type."""
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    kinds = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pieces[0].type}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    chunks: list[pa.Array] = []
    for piece in pieces:
        if piece.type != kind:
            piece = pa.nulls(len(piece), kind) if piece.null_count == len(piece) else _as_text(piece)
        chunks += piece.chunks if isinstance(piece, pa.ChunkedArray) else [piece]
    return pa.chunked_array(chunks, kind)


def _as_text(piece: Cells) -> Cells:
    if pa.types.is_boolean(piece.type):
        return pc.if_else(piece, "True", "False")
    text = piece.cast(pa.string())
    return pc.replace_substring_regex(text, f"^{_LIKE_THOUSANDS.pattern}$", r"\00")
