"""Read a whole table, deciding its types and roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.frames import values_of
from assay.data.reading.formats import Source
from assay.data.reading.parts import Cells, Part, Request
from assay.data.reading.sampling import Overflow, Sampling, whole_or_sample
from assay.data.reading.values import (
    column_names,
    each_column,
    frame_of,
    limit_flags,
    note_events,
    note_strays,
    refuse_unsure_order,
    typed_together,
)
from assay.data.reading.values.cells import typed
from assay.data.reading.values.describing import describe
from assay.data.reading.values.records import Rules, Typed, matches
from assay.errors import InputError, unknown
from assay.study.reading import ColumnChoice, Reading

GUESS = Reading()

_NO_CHOICE = ColumnChoice()
_TEXT_ID = ColumnChoice(type="text", role="id")


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    columns: list[Column]
    notes: list[str]
    problems: dict[int, str] = field(default_factory=dict)
    """Of new rows: those with a cell that contradicts training, by position, and why. The cell is missing."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """Of new rows: every column as the source holds it, in Arrow's arrays or a frame's own."""
    doubts: list[str] = field(default_factory=list)
    """Of new rows: the notes that suggest that other cells were misread."""
    overflow: Overflow | None = None
    """The whole source, where the frame is a sample of it."""
    source_rows: np.ndarray | None = None
    """Of a sample: each row's position in the source."""
    weights: np.ndarray | None = None
    """Of a sample with more than their share of rare classes: the rows' weights that restore the shares."""

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """Each column's values. pandas takes longer to hand them over than a fold takes to copy them."""
        return {name: values_of(column) for name, column in self.frame.items()}


def read_table(
    source: Source,
    reading: Reading = GUESS,
    choices: Mapping[str, ColumnChoice] = {},
    keep: Collection[str] = (),
    sampling: Sampling | None = None,
) -> Dataset:
    """Read a whole table. `keep` names the columns that stay usable whatever they look like.

    With `sampling`, a table of more than `reading.max_cells` cells gives a sample.

    >>> data = read_table(pd.DataFrame({"id": [1, 2, 3], "price": ["$1,200", "$80.50", "?"]}))
    >>> [(column.type, column.role) for column in data.columns], data.frame["price"].tolist()
    ([('number', 'id'), ('number', 'feature')], [1200.0, 80.5, nan])
    """
    verbatim = {
        name for name, choice in choices.items() if choice.type in ("category", "text") or choice.role == "id"
    }
    flag_choices = {name for name in choices if name.endswith((" (below limit)", " (above limit)"))}
    expected = {*keep, *choices} - flag_choices
    request = Request(reading, expected=expected, verbatim=verbatim, may_sample=sampling is not None)
    (part, overflow), notes = whole_or_sample(source, request, sampling), request.notes
    names = column_names(part)
    for name in choices:
        if name not in names and name not in flag_choices:
            raise unknown("column", name, names)
    chosen = {name: choices.get(name, _NO_CHOICE) for name in names}
    rules = [
        Rules(name, chosen[name].type, literal=part.declared.get(name, ()), labels=name in keep).under(
            reading
        )
        for name in names
    ]
    readings = typed_together(part.columns, rules, part.separator)
    is_only_feature = len(set(names) - set(keep)) == 1

    def described(cells: Cells, parsed: Typed, rule: Rules) -> tuple[Typed, Column, Any]:
        column, values = describe(parsed, rule, chosen[rule.name], reading, is_only_feature)
        if column.role == "id" and column.type == "number" and _respelled(cells):
            parsed = typed(cells, replace(rule, type="text"))
            column, values = describe(parsed, rule, _TEXT_ID, reading, is_only_feature)
        return parsed, column, values

    results = each_column(
        described, len(part), ((cells, *pair) for cells, pair in zip(part.columns, readings, strict=True))
    )
    void = _void_places(part, [column for _, column, _ in results], request.expected)
    notes.add("void", len(void))
    columns, values = [], {}
    for place, (name, (parsed, column, cells)) in enumerate(zip(names, results, strict=True)):
        if place in void:
            continue
        if name in keep:
            refuse_unsure_order(name, parsed)
        note_events(notes, name, parsed)
        note_strays(notes, name, parsed, part.columns[place], part)
        notes.add("unnamed", not part.names[place] and not part.headerless, column=name)
        notes.add(
            column.role, column.role not in ("feature", chosen[name].role) and len(part) > 1, column=name
        )
        is_free_text = (column.type, column.role) == ("text", "feature")
        notes.add("free_text", is_free_text and chosen[name].type is None, column=name)
        if part.headerless:
            column = replace(column, position=place, source_width=len(names))
        columns.append(column)
        values[name] = cells
        # The flag of a target would give it away.
        signs = column.limits if column.role == "feature" and name not in keep else ""
        for flag, marks in limit_flags(name, parsed, signs).items():
            if flag in names:
                raise InputError(f"The limits in {name!r} need a column named {flag!r}. Rename yours.")
            choice = choices.get(flag, _NO_CHOICE)
            marker, values[flag] = describe(
                Typed("number", marks), Rules(flag, labels=True), choice, reading, is_only_feature
            )
            columns.append(replace(marker, flag_of=name))
            notes.add("flag", 1, column=flag)
    if not columns:
        raise InputError("The source has no columns. Check that it holds a table.")
    frame = frame_of(values, len(part), copy=isinstance(source, pd.DataFrame))
    del part, readings, results
    pa.default_memory_pool().release_unused()
    data = Dataset(frame, columns, notes.sentences())
    if overflow is None:
        return data
    return replace(data, overflow=overflow, source_rows=overflow.sampled, weights=overflow.weights)


def _respelled(cells: Cells) -> bool:
    """Whether reading them as numbers changes how some are written, as it does 12E3, +4917 and 1002.10."""
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    return is_text and bool(matches(cells, r"\d[eE]|\+\d|\d[., ]\d*[1-9]").any())


def _void_places(part: Part, columns: list[Column], expected: Collection[str]) -> set[int]:
    """The columns with neither a name nor values. Without a header, one between others is the table's own."""
    filled = [place for place, column in enumerate(columns) if column.role != "empty"]
    inner = range(filled[0], filled[-1]) if part.headerless and filled else ()
    return {
        place
        for place, column in enumerate(columns)
        if column.role == "empty"
        and len(part)
        and not (part.names[place] or place in inner or column.name in expected)
    }
