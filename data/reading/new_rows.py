"""Read rows to predict, by the types that training learned."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.reading.dataset import GUESS, Dataset
from assay.data.reading.formats import Source, source_parts
from assay.data.reading.formats.frames import frame_cells, frame_names, with_index
from assay.data.reading.notes import brief
from assay.data.reading.parts import Cells, Part, Request, refuse_duplicates, with_last
from assay.data.reading.values import column_names, frame_of, note_column, refuse_unsure_order, typed_together
from assay.data.reading.values.cells import typed
from assay.data.reading.values.records import Rules, Words
from assay.errors import InputError, quoted
from assay.study.reading import Reading

_PLAIN = (np.dtype(np.float64), np.dtype(np.int64))


def read_as(
    source: Source, learned: Sequence[Column], reading: Reading = GUESS, optional: Collection[str] = ()
) -> Iterator[Dataset]:
    """Read new rows by the types learned in training, in one batch or more. The last carries the notes."""
    request = Request(
        reading,
        expected=[column.name for column in learned],
        verbatim={column.name for column in learned if column.type != "number" or column.role == "id"},
        predicting=True,
        headerless=any(column.position is not None for column in learned),
    )
    if isinstance(source, pd.DataFrame):
        yield _frame_as(source, learned, optional, request)
        return
    done, present = 0, None
    with closing(source_parts(source, request)) as parts:
        for part, last in with_last(parts):
            if not len(part) and not last:
                continue
            by_position = part.headerless and request.headerless
            names = _learned_names(len(part.names), learned) if by_position else column_names(part)
            present = _present(learned, names, optional) if present is None else present
            cells = dict(zip(names, part.columns, strict=True))
            # A batch of JSON records may happen to lack a key.
            columns = [cells.get(column.name, pa.nulls(len(part), pa.string())) for column in present]
            values, present = _converted(columns, present, part, request, done)
            done += len(part)
            yield Dataset(frame_of(values, len(part)), present, request.notes.sentences() if last else [])


def _present(learned: Sequence[Column], names: Sequence[str], optional: Collection[str]) -> list[Column]:
    known = set(names)
    if absent := [
        column.name for column in learned if column.name not in known and column.name not in optional
    ]:
        raise InputError(
            f"The table lacks the columns {quoted(absent, 20)}, which the model needs. It has "
            f"{quoted(names, 10) or 'none'}. Add them, even if empty, or correct their names."
        )
    return [column for column in learned if column.name in known]


def _learned_names(given: int, learned: Sequence[Column]) -> list[str]:
    """Without a header, columns go by position. Only unused ones that stood together can be left out."""
    names = {column.position: column.name for column in learned}
    width = learned[0].source_width or 0
    unused = [place for place in range(width) if place not in names]
    gone = width - given
    if gone and not (
        0 < gone <= len(unused) and (gone == len(unused) or unused[-1] - unused[0] < len(unused))
    ):
        raise InputError(
            f"The model learned from {width} columns without a header, and this table has {given}, so they "
            f"cannot be matched. Give all {width}, or a header with the names {quoted(names.values())}."
        )
    return [names.get(place, f" {place}") for place in range(width) if place not in unused[:gone]]


def _converted(
    columns: list[Cells], learned: list[Column], part: Part, request: Request, done: int
) -> tuple[dict[str, Any], list[Column]]:
    """The values, and the columns with whatever this batch showed about the spelling of later ones."""
    rules = [
        Rules(
            column.name,
            # An id is only copied, so whatever is not a plain number stays as it was written.
            type=None if column.role == "id" and column.type == "number" else column.type,
            decimal=column.decimal,
            day_first=column.day_first,
            year_first=column.year_first,
            missing=column.missing_words,
            literal=column.literal_words,
            coded_as=column.coded_as,
            learned=True,
        ).under(request.reading)
        for column in learned
    ]
    values, updated = {}, []
    together = typed_together(columns, rules, part.separator)
    for column, cells, (found, rule) in zip(learned, columns, together, strict=True):
        if column.role == "id" and found.stray_count:
            found = typed(cells, replace(rule, type="text"))
        refuse_unsure_order(column.name, found)
        if found.stray_count > max(len(cells) / 2, 5):
            raise InputError(
                f"The model learned {column.name!r} as a {column.type}, but most of its cells are not, "
                f"such as {brief(found.strays[0][1])!r}. Correct the column."
            )
        note_column(request.notes, column.name, found, part, done)
        if isinstance(found.values, Words):
            values[column.name] = (
                found.values.categorical() if column.type == "category" else found.values.texts()
            )
        else:
            values[column.name] = found.values
        if found.decimal or found.order_shown:
            order = found.day_first if found.order_shown else column.day_first
            column = replace(column, decimal=found.decimal or column.decimal, day_first=order)
        updated.append(column)
    return values, updated


def _frame_as(
    frame: pd.DataFrame, learned: Sequence[Column], optional: Collection[str], request: Request
) -> Dataset:
    """Columns that hold finite numbers already are taken together: this runs for every request served."""
    frame = with_index(frame, request.expected)
    names = frame_names(frame)
    if request.headerless and isinstance(frame.columns, pd.RangeIndex):
        names = _learned_names(len(names), learned)
    refuse_duplicates(names)
    present, places = _present(learned, names, optional), {name: place for place, name in enumerate(names)}
    wanted = [column.name for column in present]
    if wanted != names:
        frame = frame.take([places[name] for name in wanted], axis=1)
    frame = frame.set_axis(wanted, axis=1).reset_index(drop=True)
    ready = np.array(
        [
            column.type == "number"
            and dtype in _PLAIN
            and not (column.missing_words or request.reading.missing)
            for column, dtype in zip(present, frame.dtypes.tolist(), strict=True)
        ],
        bool,
    )
    numbers = frame if ready.all() else frame.take(np.flatnonzero(ready), axis=1)
    ready[ready] = ~np.isinf(numbers.to_numpy(np.float64)).any(axis=0)
    if rest := [present[place] for place in np.flatnonzero(~ready)]:
        columns = [frame_cells(frame[column.name]) for column in rest]
        for name, values in _converted(columns, rest, Part([], []), request, 0)[0].items():
            frame[name] = values
    return Dataset(frame, present, request.notes.sentences())
