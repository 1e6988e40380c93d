"""What training and prediction share: typing a batch of columns, and noting what that took."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.cells import typed
from assay.data.reading.notes import Notes, brief
from assay.data.reading.parts import Cells, Part, refuse_duplicates
from assay.data.reading.records import Rules, Typed
from assay.errors import InputError
from assay.language import say
from assay.study.reading import Reading

_THREADED_ROWS = 50_000


def column_names(part: Part) -> list[str]:
    refuse_duplicates(part.names)
    names, taken = list(part.names), set(part.names)
    for place in (place for place, name in enumerate(names) if not name):
        names[place] = f"column_{place + 1}"
        while names[place] in taken:
            names[place] += "_"
    return names


def rules_for(name: str, reading: Reading, **known: Any) -> Rules:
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


def typed_together(columns: list[Cells], rules: list[Rules], separator: str) -> list[Typed]:
    """A column that does not show its decimal mark or its order of day and month follows the others.

    Its entry in `rules` is replaced by the one that was followed.
    """
    if columns and len(columns[0]) > _THREADED_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = list(pool.map(typed, columns, rules))
    else:
        found = list(map(typed, columns, rules))
    marks = {column.decimal for column in found if column.decimal}
    if separator and any(pa.types.is_floating(column.type) for column in columns):
        marks.add(".")
    orders = {column.day_first for column in found if column.order_shown}
    for place, (cells, given) in enumerate(zip(columns, rules, strict=True)):
        rule, doubt = given, found[place].doubted_mark
        if len(marks) == 1 and not rule.decimal_forced:
            rule = replace(rule, decimal=next(iter(marks)))
        elif doubt and separator == ";" and not rule.learned:
            rule = replace(rule, decimal="," if (doubt == ",") != found[place].like_thousands else ".")
        if len(orders) == 1 and not rule.day_forced:
            rule = replace(rule, day_first=next(iter(orders)))
        if rule != given and (doubt or found[place].has("unsure_order")):
            found[place] = typed(cells, rule)
        # Nobody doubts 1.234 unless something in the file hints at decimal commas.
        usual = marks == {"."} or (doubt == "." and not marks and separator != ";")
        settled = {"unsure_mark": usual or rule.learned, "unsure_order": rule.day_first is not None}
        found[place].events = [event for event in found[place].events if not settled.get(event.kind)]
        rules[place] = rule
    return found


def note_column(notes: Notes, name: str, found: Typed, part: Part, done: int) -> None:
    for event in found.events:
        notes.add(event.kind, event.cells, event.examples, name)
    strays = (
        say("{text!r} in row {row}", text=brief(text), row=done + row + 1)
        if part.lines is None
        else say("{text!r} on line {line}", text=brief(text), line=part.lines[row])
        for row, text in found.strays
    )
    notes.add("stray", found.stray_count, strays, name)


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
