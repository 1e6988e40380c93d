"""Read rows to predict by what training learned, so that a row's values depend on that row alone."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.frames import assembled
from assay.data.reading.dataset import GUESS, Dataset
from assay.data.reading.formats import Source, source_parts
from assay.data.reading.formats.frames import frame_cells, frame_columns, frame_names, with_index
from assay.data.reading.notes import Notes, brief
from assay.data.reading.parts import Cells, Part, Request, joined, refuse_duplicates, with_last
from assay.data.reading.values import column_names, each_column, limit_flags, note_events, shown_cell
from assay.data.reading.values.categories import known_levels
from assay.data.reading.values.cells import takes_plain_numbers, typed
from assay.data.reading.values.copies import copied
from assay.data.reading.values.dates import VARIOUS
from assay.data.reading.values.records import Rules, Typed, Words, categorical
from assay.data.reading.values.units import HOURS_FIRST, MINUTES_FIRST
from assay.errors import InputError, quoted
from assay.language import paragraph, say
from assay.study.reading import Reading

_FEW_ROWS = 100


def read_as(
    source: Source, columns: Sequence[Column], reading: Reading = GUESS, optional: Collection[str] = ()
) -> Iterator[Dataset]:
    """Read new rows as training read its own, in one batch or more. The last carries the notes."""
    in_source = [column for column in columns if column.flag_of is None]
    names = [column.name for column in in_source]
    request = Request(
        reading,
        expected=names,
        verbatim={column.name for column in in_source if column.type != "number"},
        predicting=True,
        headerless=any(column.position is not None for column in in_source),
    )
    if isinstance(source, pd.DataFrame):
        frame = with_index(source, names)
        by_position = request.headerless and isinstance(frame.columns, pd.RangeIndex)
        names = _names_by_position(frame.shape[1], in_source) if by_position else frame_names(frame)
        refuse_duplicates(names)
        given = dict(zip(names, frame_columns(frame), strict=True))
        yield _batch(given, len(frame), _present(columns, names, optional), request, last=True)
        return
    with closing(source_parts(source, request)) as parts:
        yield from read_parts(parts, columns, request, optional)


def read_parts(
    parts: Iterable[Part], columns: Sequence[Column], request: Request, optional: Collection[str] = ()
) -> Iterator[Dataset]:
    in_source = [column for column in columns if column.flag_of is None]
    present = None if request.predicting else list(columns)
    for part, last in with_last(parts):
        if not len(part) and not last:
            continue
        by_position = part.headerless and request.headerless
        names = _names_by_position(len(part.names), in_source) if by_position else column_names(part)
        present = _present(columns, names, optional) if present is None else present
        # A batch of JSON records may happen to lack a key.
        gaps = pa.nulls(len(part), pa.string())
        given = dict(zip(names, part.columns, strict=True))
        given |= {column.name: gaps for column in present if not (column.name in given or column.flag_of)}
        yield _batch(given, len(part), present, request, last)


def joined_batches(batches: Iterable[Dataset]) -> Dataset:
    """All of `read_as`'s batches as one."""
    *earlier, last = batches
    if not earlier:
        return last
    problems: dict[int, str] = {}
    done = 0
    for batch in (*earlier, last):
        problems |= {done + row: why for row, why in batch.problems.items()}
        done += len(batch.frame)
    given = {
        name: joined([batch.given.get(name, pa.nulls(len(batch.frame))) for batch in (*earlier, last)])
        for name in earlier[0].given
    }
    frame = pd.concat([batch.frame for batch in (*earlier, last)], ignore_index=True)
    for column in last.columns:
        if column.type == "category" and column.role != "id":
            frame[column.name] = frame[column.name].astype("category")
    return Dataset(frame, last.columns, last.notes, problems, given, last.doubts)


def as_written(data: Dataset) -> pd.DataFrame:
    """A table that was read already, with its units, limits and zones put back, for another model to read."""
    frame = data.frame.drop(columns=[column.name for column in data.columns if column.flag_of])
    for column in data.columns:
        if column.flag_of:
            continue
        values = data.frame[column.name]
        if column.type == "date" and column.zone:
            frame[column.name] = values.dt.tz_localize("UTC")
        elif column.type == "number" and column.unit in (HOURS_FIRST, MINUTES_FIRST):
            frame[column.name] = pd.to_timedelta(values, unit="s")
        elif column.type == "number" and (column.unit or column.limits):
            signs = pd.Series("", values.index, "str")
            flags = limit_flags(column.name, Typed("number", values), column.limits)
            for sign, flag in zip(column.limits, flags, strict=True):
                signs = signs.mask(data.frame[flag] == 1, sign) if flag in data.frame else signs
            numbers = values * 100 if column.unit == "%" else values
            frame[column.name] = (
                signs + numbers.map(_positional, "ignore").astype("str") + f" {column.unit or ''}"
            )
    return frame


def _positional(number: float) -> str:
    """With four decimals or more, so that the point cannot be taken for one between thousands."""
    return np.format_float_positional(float(f"{number:.15g}"), min_digits=4)


def _present(columns: Sequence[Column], names: Sequence[str], optional: Collection[str]) -> list[Column]:
    known = set(names)
    if absent := [
        column.name
        for column in columns
        if not (column.name in known or column.name in optional or column.flag_of)
    ]:
        raise InputError(
            f"The table lacks the columns {quoted(absent, 20)}, which the model needs. It has "
            f"{quoted(map(brief, names), 10) or 'none'}. Add them, even if empty, or correct their names."
        )
    return [column for column in columns if (column.flag_of or column.name) in known]


def _names_by_position(given: int, columns: Sequence[Column]) -> list[str]:
    """Without a header, columns go by position. Only unused ones that stood together can be left out."""
    names = {column.position: column.name for column in columns}
    width = columns[0].source_width or 0
    unused = [place for place in range(width) if place not in names]
    gone = width - given
    if gone and not (
        0 < gone <= len(unused) and (gone == len(unused) or unused[-1] - unused[0] < len(unused))
    ):
        raise InputError(
            f"The model learned from {width} columns without a header, and this table has {given}, so they "
            f"cannot be matched. Give all {width}, or a header with the names {quoted(names.values())}."
        )
    return [names.get(place, f"column_{place + 1}") for place in range(width) if place not in unused[:gone]]


def _batch(given: dict[str, Any], rows: int, columns: list[Column], request: Request, last: bool) -> Dataset:
    values: dict[str, Any] = {}
    pending = []
    for column in columns:
        if column.flag_of:
            continue
        cells = given[column.name]
        if column.role == "id":
            values[column.name] = copied(cells, column)
        elif (ready := _ready_values(cells, column, request.reading)) is not None:
            values[column.name] = ready
        else:
            cells = cells if isinstance(cells, Cells) else frame_cells(cells)
            pending.append((cells, _rules(column).under(request.reading)))
    problems: dict[int, str] = {}
    for (cells, rules), parsed in zip(pending, each_column(typed, rows, pending), strict=True):
        assert rules.training
        values |= _values(parsed, rules.training, request.notes)
        for row in parsed.strays.tolist():
            problems[row] = paragraph(problems.get(row, ""), _problem(shown_cell(cells, row), rules))
    arrays = {column.name: values[column.name] for column in columns}
    frame = _frame_of(list(arrays.values()), list(arrays), rows)
    notes, doubts = (request.notes.sentences(), request.notes.doubts()) if last else ([], [])
    batch = Dataset(frame, columns, notes, problems, given, doubts)
    vars(batch)["arrays"] = arrays  # They are at hand.
    return batch


def _rules(column: Column) -> Rules:
    return Rules(
        column.name,
        column.type,
        decimal=column.decimal,
        day_first=column.day_first,
        missing=column.missing_words,
        literal=column.literal_words,
        training=column,
    )


def _ready_values(cells: Any, column: Column, reading: Reading) -> Any:
    """A frame's finite numbers and known categories need no reading, which would take most of a request."""
    if isinstance(cells, Cells) or reading.missing:
        return None
    if column.type == "number":
        if (
            cells.dtype == object
            and len(cells) <= _FEW_ROWS
            and set(map(type, cells)) <= {int, float, NoneType}
        ):
            cells = cells.astype(np.float64)
        plain = takes_plain_numbers(column) and not (column.missing_words or column.limits)
        return (
            cells if plain and cells.dtype in (np.float64, np.int64) and not np.isinf(cells).any() else None
        )
    if column.type == "category" and len(cells) <= _FEW_ROWS:
        texts = [None if type(text) is float and text != text else text for text in cells.tolist()]
        if set(map(type, texts)) <= {str, NoneType}:
            levels = tuple(sorted({text for text in texts if text is not None}))
            if known_levels(column.levels).issuperset(levels):
                codes = [-1 if text is None else levels.index(text) for text in texts]
                return categorical(np.array(codes, np.int8), levels)
    return None


def _values(parsed: Typed, column: Column, notes: Notes) -> dict[str, Any]:
    note_events(notes, column.name, parsed)
    if isinstance(parsed.values, Words):
        return {
            column.name: parsed.values.categorical() if column.type == "category" else parsed.values.texts()
        }
    return {column.name: parsed.values} | limit_flags(column.name, parsed, column.limits)


def _frame_of(arrays: list[Any], names: list[str], rows: int) -> pd.DataFrame:
    """Numbers of one type are copied into one matrix, which is quicker to use than many columns."""
    by_type: dict[np.dtype, list[int]] = {}
    parts: list[tuple[Any, list[int]]] = []
    for place, values in enumerate(arrays):
        if isinstance(values, np.ndarray) and values.dtype.kind != "M":
            by_type.setdefault(values.dtype, []).append(place)
        else:
            parts.append((values.copy() if isinstance(values, np.ndarray) else values, [place]))
    parts += [(np.array([arrays[place] for place in places]), places) for places in by_type.values()]
    return assembled(parts, pd.RangeIndex(rows), names)


def _problem(cell: str, rules: Rules) -> str:
    column = rules.training
    assert column is not None
    words = {"cell": cell, "column": column.name, "unit": column.unit}
    if column.type == "date":
        if column.zone == VARIOUS:
            return say("{cell!r} in {column!r} is not a time with an offset, as training had.", **words)
        return say(
            "{cell!r} in {column!r} is not a date as training had them. Write it like 2024-01-31 14:30.",
            **words,
        )
    if cell[:1] in "<>≤≥" and cell[:1] not in column.limits:
        return say("{cell!r} in {column!r} is a limit, and training had no such limit.", **words)
    if column.unit:
        return say("{cell!r} in {column!r} is not a number in {unit}, as training had.", **words)
    return say("{cell!r} in {column!r} is not a plain number, as training had.", **words)
