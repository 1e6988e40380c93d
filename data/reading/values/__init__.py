"""Type a batch of columns, and note what that took. Training and prediction share this."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.layout.profile import cell_text
from assay.data.reading.notes import SHOWN, Notes, brief
from assay.data.reading.parts import Cells, Item, Part
from assay.data.reading.values.cells import typed
from assay.data.reading.values.records import Rules, Typed
from assay.errors import InputError
from assay.language import say

_THREADED_ROWS = 50_000


def each_column(work: Callable[..., Item], rows: int, arguments: Iterable[tuple[Any, ...]]) -> list[Item]:
    """`starmap`, on threads if the columns are long enough to gain by it."""
    if rows <= _THREADED_ROWS:
        return [work(*given) for given in arguments]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        # Each call takes along the language of the report.
        calls = [pool.submit(copy_context().run, work, *given) for given in arguments]
        return [call.result() for call in calls]


def column_names(part: Part) -> list[str]:
    names, taken = list(part.names), set(part.names)
    for place in (place for place, name in enumerate(names) if not name):
        names[place] = f"column_{place + 1}"
        while names[place] in taken:
            names[place] += "_"
    return names


def typed_together(columns: list[Cells], rules: list[Rules], separator: str) -> list[tuple[Typed, Rules]]:
    """Each column, and the rules that it followed in the end.

    A column that does not show its decimal mark or its order of day and month follows the others.
    """
    found = each_column(typed, len(columns[0]) if columns else 0, zip(columns, rules, strict=True))
    marks = {column.decimal for column in found if column.decimal}
    if separator and any(pa.types.is_floating(column.type) for column in columns):
        marks.add(".")
    orders = {column.day_first for column in found if column.order_shown}
    followed = []
    for cells, given, column in zip(columns, rules, found, strict=True):
        rule, doubt = given, column.doubted_mark
        if len(marks) == 1 and not rule.decimal_forced:
            rule = replace(rule, decimal=next(iter(marks)))
        elif doubt and separator == ";":
            rule = replace(rule, decimal="," if (doubt == ",") != column.like_thousands else ".")
        if len(orders) == 1 and not rule.day_forced:
            rule = replace(rule, day_first=next(iter(orders)))
        if (doubt or column.has("unsure_order")) and rule != given:
            column = typed(cells, rule)
        # Nobody doubts 1.234 unless something in the file hints at decimal commas.
        usual = marks == {"."} or (doubt == "." and not marks and separator != ";")
        settled = {"unsure_mark": usual, "unsure_order": rule.day_first is not None}
        column.events = [event for event in column.events if not settled.get(event.kind)]
        followed.append((column, rule))
    return followed


def note_events(notes: Notes, name: str, found: Typed) -> None:
    for event in found.events:
        notes.add(event.kind, event.cells, event.examples, name)


def note_strays(notes: Notes, name: str, found: Typed, cells: Cells, part: Part) -> None:
    strays = (
        say("{text!r} in row {row}", text=shown_cell(cells, row), row=row + 1)
        if part.lines is None
        else say("{text!r} on line {line}", text=shown_cell(cells, row), line=part.lines[row])
        for row in found.strays[: SHOWN + 1]
    )
    notes.add("stray", len(found.strays), strays, name)


def shown_cell(cells: Cells, row: int) -> str:
    return brief(cell_text(cells[int(row)].as_py()))


def limit_flags(name: str, found: Typed, signs: str) -> dict[str, np.ndarray]:
    """For each of < and > in `signs`, a column that marks the numbers written with it."""
    if not signs:
        return {}
    limits = np.zeros(len(found.values)) if found.limits is None else found.limits
    sides = {"<": (f"{name} (below limit)", limits < 0), ">": (f"{name} (above limit)", limits > 0)}
    return {sides[sign][0]: sides[sign][1].astype(np.int64) for sign in signs}


def refuse_unsure_order(name: str, found: Typed) -> None:
    if found.has("unsure_order"):
        raise InputError(
            f"Day and month cannot be told apart in {name!r}. Set read.day_first to true if 01/02 is "
            "1 February, or to false if it is 2 January."
        )


def frame_of(values: dict[str, Any], rows: int, copy: bool = False) -> pd.DataFrame:
    # Arrow's own buffers cannot be written to, and a caller's must not be shared.
    own = {
        name: cells.copy() if isinstance(cells, np.ndarray) and (copy or not cells.flags.writeable) else cells
        for name, cells in values.items()
    }
    return pd.DataFrame(own, pd.RangeIndex(rows), copy=False)
