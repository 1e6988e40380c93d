"""The reader's entry points."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.reading.cells import Rules, Typed, Words, typed
from assay.data.reading.describing import describe
from assay.data.reading.formats import file_parts, frame_cells, frame_names
from assay.data.reading.notes import Notes, brief
from assay.data.reading.opening import opened
from assay.data.reading.parts import Cells, Part, Request, joined, refuse_duplicates, with_last
from assay.data.reading.sources import is_url, is_web
from assay.data.samples import PREFIX, load_sample
from assay.errors import InputError, unknown
from assay.language import listed, say
from assay.study.reading import ColumnChoice, Reading

Source = str | Path | pd.DataFrame
GUESS = Reading()

_NO_CHOICE = ColumnChoice()
_THREADED_ROWS = 50_000
_PLAIN = (np.dtype(np.float64), np.dtype(np.int64))


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    columns: list[Column]
    notes: list[str]


def read_table(
    source: Source,
    reading: Reading = GUESS,
    choices: Mapping[str, ColumnChoice] = {},
    keep: Collection[str] = (),
) -> Dataset:
    """Read a whole table. `keep` names the columns that stay usable whatever they look like.

    >>> data = read_table(pd.DataFrame({"id": [1, 2, 3], "price": ["$1,200", "$80.50", "?"]}))
    >>> [(column.type, column.role) for column in data.columns], data.frame["price"].tolist()
    ([('number', 'id'), ('number', 'feature')], [1200.0, 80.5, nan])
    """
    verbatim = {name for name, choice in choices.items() if choice.type in ("category", "text")}
    request = Request(reading, expected={*keep, *choices}, verbatim=verbatim)
    part, notes = _whole(_parts(source, request), request), request.notes
    names = _column_names(part)
    for name in choices:
        if name not in names:
            raise unknown("column", name, names)
    rules = [
        _rules(name, reading, type=choices.get(name, _NO_CHOICE).type, labels=name in keep) for name in names
    ]
    found = _typed_together(part.columns, rules, part.separator)
    alone = len(set(names) - set(keep)) == 1
    columns, values = [], {}
    for place, name in enumerate(names):
        choice = choices.get(name, _NO_CHOICE)
        column, cells = describe(found[place], rules[place], choice, reading, name in keep, alone)
        if not part.names[place] and column.role == "empty" and len(part) and name not in request.expected:
            notes.add("void", 1)
            continue
        if name in keep:
            _refuse_unsure_order(name, found[place])
        _note(notes, name, found[place], part, 0)
        notes.add("unnamed", not part.names[place] and not part.headerless, column=name)
        notes.add(column.role, column.role not in ("feature", choice.role) and len(part) > 1, column=name)
        columns.append(
            replace(column, position=place, source_width=len(names)) if part.headerless else column
        )
        values[name] = cells
    if not columns:
        raise InputError("The source has no columns. Check that it holds a table.")
    frame = _frame(values, len(part), copy=isinstance(source, pd.DataFrame))
    del part, found
    pa.default_memory_pool().release_unused()
    return Dataset(frame, columns, notes.sentences())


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
    for part, last in with_last(_parts(source, request)):
        if not len(part) and not last:
            continue
        names = (
            _learned_names(part, learned) if part.headerless and request.headerless else _column_names(part)
        )
        present = _present(learned, names, optional) if present is None else present
        cells = dict(zip(names, part.columns, strict=True))
        # A batch of JSON records may happen to lack a key.
        columns = [cells.get(column.name, pa.nulls(len(part), pa.string())) for column in present]
        values, present = _converted(columns, present, part, request, done)
        done += len(part)
        yield Dataset(_frame(values, len(part)), present, request.notes.sentences() if last else [])


def read_text(source: str | Path, reading: Reading = GUESS) -> str:
    """A file or a web address as text, decompressed and decoded."""
    with opened(str(source), Request(reading)) as file:
        return file.text()


def _parts(source: Source, request: Request) -> Iterator[Part]:
    if isinstance(source, str) and source.startswith(PREFIX):
        source = load_sample(source.removeprefix(PREFIX))
    if isinstance(source, pd.DataFrame):
        request.check_size(*source.shape)
        source = _with_index(source, request.expected)
        yield Part(frame_names(source), [frame_cells(column) for _, column in source.items()])
    elif is_url(str(source)) and not is_web(str(source)):
        from assay.data.reading.database import database_parts

        yield from database_parts(str(source), request)
    else:
        with opened(str(source), request) as file:
            yield from file_parts(file)


def _with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A named index is a column only for a study that asks for it."""
    levels = [name for name in frame.index.names if name is not None and name in wanted and name not in frame]
    return frame.reset_index(levels) if levels else frame


def _whole(parts: Iterator[Part], request: Request) -> Part:
    held: list[Part] = []
    for part in parts:
        refuse_duplicates(part.names)
        held.append(part)
        request.check_size(sum(map(len, held)), len(part.names))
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
    lines = None if first.lines is None else np.concatenate([part.lines for part in held])  # type: ignore[arg-type]
    return replace(
        first, names=names, columns=[joined(column) for column in zip(*pieces, strict=True)], lines=lines
    )


def _column_names(part: Part) -> list[str]:
    refuse_duplicates(part.names)
    names, taken = list(part.names), set(part.names)
    for place in (place for place, name in enumerate(names) if not name):
        names[place] = f"column_{place + 1}"
        while names[place] in taken:
            names[place] += "_"
    return names


def _rules(name: str, reading: Reading, **known: Any) -> Rules:
    rules = Rules(name, **known)
    return replace(
        rules,
        decimal=reading.decimal or rules.decimal,
        decimal_forced=reading.decimal is not None,
        day_first=rules.day_first if reading.day_first is None else reading.day_first,
        day_forced=reading.day_first is not None,
        missing=tuple(dict.fromkeys([*rules.missing, *reading.missing])),
        literal=tuple(
            word
            for word in dict.fromkeys([*rules.literal, *reading.not_missing])
            if word not in reading.missing
        ),
    )


def _typed_together(columns: list[Cells], rules: list[Rules], separator: str) -> list[Typed]:
    """A column that does not show its decimal mark or its order of day and month follows the others."""
    if columns and len(columns[0]) > _THREADED_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = list(pool.map(typed, columns, rules))
    else:
        found = list(map(typed, columns, rules))
    marks = {column.decimal for column in found} - {None}
    if any(pa.types.is_floating(column.type) for column in columns) and separator:
        marks.add(".")
    orders = {column.day_first for column in found if column.order_shown}
    for place, (cells, rule) in enumerate(zip(columns, rules, strict=True)):
        settled = set()
        if found[place].has("unsure_mark"):
            pointed = (
                "."
                in str(
                    next(event.examples for event in found[place].events if event.kind == "unsure_mark")
                ).partition("=")[0]
            )
            if len(marks) == 1:
                rule = replace(rule, decimal=str(*marks))
            elif separator == ";" and not pointed and not rule.learned:
                rule = replace(rule, decimal=",")
            # Nobody doubts 1.234 unless something in the file hints at decimal commas.
            if marks == {"."} or rule.learned or (pointed and not marks and separator != ";"):
                settled.add("unsure_mark")
        if len(orders) == 1 and not rule.day_forced and found[place].type == "date":
            rule = replace(rule, day_first=next(iter(orders)))
        if rule.day_first is not None:
            settled.add("unsure_order")
        if rule != rules[place] and (found[place].has("unsure_mark") or found[place].has("unsure_order")):
            found[place] = typed(cells, rule)
        if len(marks) == 1 and not rule.decimal_forced:
            rule = replace(rule, decimal=str(*marks))
        rules[place] = rule
        found[place].events = [event for event in found[place].events if event.kind not in settled]
    return found


def _note(notes: Notes, name: str, found: Typed, part: Part, done: int) -> None:
    for event in found.events:
        notes.add(event.kind, event.cells, event.examples, name)
    strays = (
        say("{text!r} in row {row}", text=brief(text), row=done + row + 1)
        if part.lines is None
        else say("{text!r} on line {line}", text=brief(text), line=part.lines[row])
        for row, text in found.strays
    )
    notes.add("stray", found.stray_count, strays, name)


def _refuse_unsure_order(name: str, found: Typed) -> None:
    if found.has("unsure_order"):
        raise InputError(
            f"Day and month cannot be told apart in {name!r}. Set read.day_first to true if 01/02 is "
            "1 February, or to false if it is 2 January."
        )


def _frame(values: dict[str, Any], rows: int, copy: bool = False) -> pd.DataFrame:
    # Arrow's own buffers cannot be written to, and a caller's must not be shared.
    own = {
        name: cells.copy() if isinstance(cells, np.ndarray) and (copy or not cells.flags.writeable) else cells
        for name, cells in values.items()
    }
    return pd.DataFrame(own, pd.RangeIndex(rows), copy=False)


def _present(learned: Sequence[Column], names: Sequence[str], optional: Collection[str]) -> list[Column]:
    known = set(names)
    if absent := [
        column.name for column in learned if column.name not in known and column.name not in optional
    ]:
        raise InputError(
            f"The table lacks the columns {listed(absent, 20)}, which the model needs. It has "
            f"{listed(names, 10) or 'none'}. Add them, even if empty, or correct their names."
        )
    return [column for column in learned if column.name in known]


def _learned_names(part: Part, learned: Sequence[Column]) -> list[str]:
    """Without a header, columns go by position. Only unused ones that stood together can be left out."""
    names = {column.position: column.name for column in learned}
    width, given = learned[0].source_width or 0, len(part.names)
    unused = [place for place in range(width) if place not in names]
    gone = width - given
    if gone and not (
        0 < gone <= len(unused) and (gone == len(unused) or unused[-1] - unused[0] < len(unused))
    ):
        raise InputError(
            f"The model learned from {width} columns without a header, and this table has {given}, so they "
            f"cannot be matched. Give all {width}, or a header with the names {listed(names.values())}."
        )
    return [names.get(place, f" {place}") for place in range(width) if place not in unused[:gone]]


def _converted(
    columns: list[Cells], learned: list[Column], part: Part, request: Request, done: int
) -> tuple[dict[str, Any], list[Column]]:
    """The values, and the columns with whatever this batch showed about the spelling of later ones."""
    rules = [
        _rules(
            column.name,
            request.reading,
            # An id is only copied, so whatever is not a plain number stays as it was written.
            type=None if column.role == "id" and column.type == "number" else column.type,
            decimal=column.decimal,
            day_first=column.day_first,
            missing=column.missing_words,
            literal=column.literal_words,
            coded_as=column.coded_as,
            learned=True,
        )
        for column in learned
    ]
    values, updated = {}, []
    for column, rule, cells, found in zip(
        learned, rules, columns, _typed_together(columns, rules, part.separator), strict=True
    ):
        if column.role == "id" and found.stray_count:
            found = typed(cells, replace(rule, type="text"))
        _refuse_unsure_order(column.name, found)
        if found.stray_count > max(len(cells) / 2, 5):
            raise InputError(
                f"The model learned {column.name!r} as a {column.type}, but most of its cells are not, such as "
                f"{brief(found.strays[0][1])!r}. Correct the column."
            )
        _note(request.notes, column.name, found, part, done)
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
    """Columns that already hold finite numbers are taken together, since this runs for every request served."""
    frame = _with_index(frame, request.expected)
    names = frame_names(frame)
    if request.headerless and isinstance(frame.columns, pd.RangeIndex):
        names = _learned_names(Part(names, []), learned)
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
