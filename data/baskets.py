"""Read baskets in any of their forms into one: a row for each basket, with its items in one cell."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice

import pandas as pd

from assay.data.basket_lines import are_baskets, line_baskets
from assay.data.basket_tables import (
    SAMPLE_ROWS,
    ItemLists,
    KnownItems,
    has_numbers_as_headings,
    table_baskets,
)
from assay.data.columns import Column
from assay.data.reading import Dataset, read_table
from assay.data.reading.formats import Source, opened, source_rows
from assay.data.reading.parts import Request
from assay.data.steps.items import BETWEEN, ITEMS, as_cells, split_items
from assay.errors import InputError, unknown
from assay.language import counted, say
from assay.models.rules.baskets import Baskets
from assay.study.reading import ColumnChoice, Reading
from assay.study.rules import Mining

NOTHING_KNOWN = KnownItems()


def read_baskets(
    source: Source,
    reading: Reading,
    mining: Mining,
    choices: Mapping[str, ColumnChoice] = {},
    keep: Collection[str] = (),
    known: KnownItems = NOTHING_KNOWN,
) -> Dataset:
    r"""The features are `items` and any measurements. `keep` names other columns that the study needs.

    >>> orders = pd.DataFrame({"order": [7, 7, 8], "item": ["tea", "jam", "tea"]})
    >>> read_baskets(orders, Reading(), Mining()).frame["items"].tolist()
    ['tea\tjam', 'tea']
    """
    request = Request(reading, expected=known.items)
    with opened(source, request) as source, closing(source_rows(source, request)) as rows:
        may_be_lines = not (mining.form or mining.order or mining.item or isinstance(source, str))
        head = list(islice(rows, SAMPLE_ROWS)) if may_be_lines else []
        if mining.form == "lines" or (may_be_lines and are_baskets(head, known.items)):
            found = line_baskets([*head, *rows], reading, known.items)
            columns, notes = [], request.notes.sentences()
        else:
            table = read_table(source, reading, choices, keep)
            if reading.header is None and has_numbers_as_headings(table):
                table = read_table(source, reading.model_copy(update={"header": True}), choices, keep)
            _check_kept(keep, table.frame)
            found, columns, notes = table_baskets(table, mining, keep, known), table.columns, table.notes
    _check_kept(keep, found.others)
    if ITEMS in found.others:
        raise InputError(f"The column {ITEMS!r} has the name that the baskets get. Rename it.")

    baskets = found.baskets
    cells, repeated = (as_cells(baskets), 0) if isinstance(baskets, Baskets) else _joined(baskets)
    notes = [*notes, *found.notes]
    if repeated:
        notes.append(
            say("An item counts once in a basket. Left out: {repeats}.", repeats=counted(repeated, "repeat"))
        )
    read = {name: Column(name, "text", "id") for name in found.others} | {each.name: each for each in columns}
    others = [
        replace(read[name], role="feature" if name in found.measured else "id") for name in found.others
    ]
    items = split_items(cells).list.flatten()
    summary = say(
        "{distinct:,} items, {mean:.3g} in a basket",
        distinct=items.nunique(),
        mean=len(items) / max(len(cells), 1),
    )
    frame = found.others.reset_index(drop=True).assign(**{ITEMS: cells})
    return Dataset(frame, [*others, Column(ITEMS, "text", "feature", summary=summary)], notes)


def _check_kept(keep: Collection[str], frame: pd.DataFrame) -> None:
    for name in keep:
        if name not in frame:
            raise unknown("column", name, frame.columns)


def _joined(baskets: ItemLists) -> tuple[pd.Series, int]:
    """A cell for each basket, and the number of repeated items that were left out."""
    cells, repeated = [], 0
    for basket in baskets:
        items = list(filter(None, basket))
        distinct = dict.fromkeys(items)
        repeated += len(items) - len(distinct)
        cells.append(BETWEEN.join([item.replace(BETWEEN, " ") for item in distinct]))
    return pd.Series(cells, dtype="str"), repeated
