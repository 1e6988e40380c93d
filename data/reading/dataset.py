"""Read a whole table, deciding its types and roles."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.frames import values_of
from assay.data.reading.formats import Source, source_parts
from assay.data.reading.parts import Part, Request, whole
from assay.data.reading.values import (
    column_names,
    each_column,
    frame_of,
    note_column,
    refuse_unsure_order,
    typed_together,
)
from assay.data.reading.values.describing import describe
from assay.data.reading.values.records import Rules
from assay.errors import InputError, unknown
from assay.study.reading import ColumnChoice, Reading

GUESS = Reading()

_NO_CHOICE = ColumnChoice()


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    columns: list[Column]
    notes: list[str]

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """Each column's values. pandas takes longer to hand them over than a fold takes to copy them."""
        return {name: values_of(column) for name, column in self.frame.items()}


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
    with closing(source_parts(source, request)) as parts:
        part, notes = whole(parts, request), request.notes
    names = column_names(part)
    for name in choices:
        if name not in names:
            raise unknown("column", name, names)
    chosen = {name: choices.get(name, _NO_CHOICE) for name in names}
    rules = [Rules(name, chosen[name].type, labels=name in keep).under(reading) for name in names]
    typed = typed_together(part.columns, rules, part.separator)
    alone = len(set(names) - set(keep)) == 1
    described = each_column(
        lambda found, rule: describe(found, rule, chosen[rule.name], reading, alone), len(part), typed
    )
    void = _void_places(part, [column for column, _ in described], request.expected)
    notes.add("void", len(void))
    columns, values = [], {}
    for place, (name, (found, _), (column, cells)) in enumerate(zip(names, typed, described, strict=True)):
        if place in void:
            continue
        if name in keep:
            refuse_unsure_order(name, found)
        note_column(notes, name, found, part, 0)
        notes.add("unnamed", not part.names[place] and not part.headerless, column=name)
        notes.add(
            column.role, column.role not in ("feature", chosen[name].role) and len(part) > 1, column=name
        )
        if part.headerless:
            column = replace(column, position=place, source_width=len(names))
        columns.append(column)
        values[name] = cells
    if not columns:
        raise InputError("The source has no columns. Check that it holds a table.")
    frame = frame_of(values, len(part), copy=isinstance(source, pd.DataFrame))
    del part, typed, described
    pa.default_memory_pool().release_unused()
    return Dataset(frame, columns, notes.sentences())


def _void_places(part: Part, columns: list[Column], expected: Collection[str]) -> set[int]:
    """The columns with neither a name nor values. Without a header, one between others is the table's own."""
    filled = [place for place, column in enumerate(columns) if column.role != "empty"]
    own = range(filled[0], filled[-1]) if part.headerless and filled else ()
    return {
        place
        for place, column in enumerate(columns)
        if column.role == "empty"
        and len(part)
        and not (part.names[place] or place in own or column.name in expected)
    }
