"""Read a whole table, deciding its types and roles."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from assay.data.columns import Column
from assay.data.frames import values_of
from assay.data.reading.converting import (
    column_names,
    frame_of,
    note_column,
    refuse_unsure_order,
    rules_for,
    typed_together,
)
from assay.data.reading.describing import describe
from assay.data.reading.gathering import Source, source_parts, whole
from assay.data.reading.opening import opened
from assay.data.reading.parts import Request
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
    rules = [
        rules_for(name, reading, type=choices.get(name, _NO_CHOICE).type, labels=name in keep)
        for name in names
    ]
    found = typed_together(part.columns, rules, part.separator)
    alone = len(set(names) - set(keep)) == 1
    chosen = [choices.get(name, _NO_CHOICE) for name in names]
    described = [
        describe(cells, rule, choice, reading, rule.name in keep, alone)
        for cells, rule, choice in zip(found, rules, chosen, strict=True)
    ]
    filled = [place for place, (column, _) in enumerate(described) if column.role != "empty"]
    columns, values = [], {}
    for place, (name, choice, (column, cells)) in enumerate(zip(names, chosen, described, strict=True)):
        # Without a header, an empty column between others is one of the table's own.
        inner = part.headerless and filled and filled[0] < place < filled[-1]
        if not (part.names[place] or column.role != "empty" or inner or name in request.expected) and len(
            part
        ):
            notes.add("void", 1)
            continue
        if name in keep:
            refuse_unsure_order(name, found[place])
        note_column(notes, name, found[place], part, 0)
        notes.add("unnamed", not part.names[place] and not part.headerless, column=name)
        notes.add(column.role, column.role not in ("feature", choice.role) and len(part) > 1, column=name)
        columns.append(
            replace(column, position=place, source_width=len(names)) if part.headerless else column
        )
        values[name] = cells
    if not columns:
        raise InputError("The source has no columns. Check that it holds a table.")
    frame = frame_of(values, len(part), copy=isinstance(source, pd.DataFrame))
    del part, found, described
    pa.default_memory_pool().release_unused()
    return Dataset(frame, columns, notes.sentences())


def read_text(source: str | Path, reading: Reading = GUESS) -> str:
    """A file or a web address as text, decompressed and decoded."""
    with opened(str(source), Request(reading)) as file:
        return file.text()
