"""Read baskets in any of their forms into one: a row for each basket, with its items in one cell."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from assay.data.basket_lines import SAMPLE_LINES, Cells, are_baskets, basket_lines, split_lines
from assay.data.basket_tables import BasketRows, Learned, has_numbers_as_headings, table_baskets
from assay.data.basket_words import MISSING
from assay.data.columns import Column
from assay.data.reading import Dataset, read_table
from assay.data.reading.formats import Source, opened
from assay.data.reading.formats.files import File
from assay.data.reading.parts import Request
from assay.data.steps.items import BETWEEN, ITEMS, as_cells, split_items
from assay.errors import InputError, unknown
from assay.language import counted, say
from assay.models.rules.baskets import Baskets, value_text
from assay.study.reading import ColumnChoice, Reading
from assay.study.rules import Mining

BASKET = "basket"
NOTHING_LEARNED = Learned()


def read_baskets(
    source: Source,
    reading: Reading,
    mining: Mining,
    choices: Mapping[str, ColumnChoice] = {},
    keep: Collection[str] = (),
    learned: Learned = NOTHING_LEARNED,
) -> Dataset:
    r"""The features are `items` and any measurements. `keep` names other columns that the study needs.

    >>> orders = pd.DataFrame({"order": [7, 7, 8], "item": ["tea", "jam", "tea"]})
    >>> read_baskets(orders, Reading(), Mining()).frame["items"].tolist()
    ['tea\tjam', 'tea']
    """
    request = Request(reading)
    with opened(source, request) as source:
        if isinstance(source, pd.DataFrame):
            source = _with_lists_as_text(source)
        as_table = mining.form not in (None, "lines") or mining.order or mining.item
        rows = None if as_table else _basket_rows(source, reading, mining.form == "lines", learned.items)
        if rows is not None:
            found, columns, notes = _from_lines(rows, reading, learned), [], request.notes.sentences()
        else:
            table = read_table(source, reading, choices, keep)
            if reading.header is None and has_numbers_as_headings(table):
                table = read_table(source, reading.model_copy(update={"header": True}), choices, keep)
            _check_kept(keep, table.frame)
            found, columns, notes = table_baskets(table, mining, keep, learned), table.columns, table.notes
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
    read = {column.name: column for column in columns}
    others = [
        replace(
            read.get(name, Column(name, "text", "id")), role="feature" if name in found.measured else "id"
        )
        for name in found.others
    ]
    items = split_items(cells).array.__arrow_array__().combine_chunks().flatten()
    summary = say(
        "{distinct:,} items, {mean:.3g} in a basket",
        distinct=len(items.unique()),
        mean=len(items) / max(len(cells), 1),
    )
    frame = found.others.reset_index(drop=True).assign(**{ITEMS: cells})
    return Dataset(frame, [*others, Column(ITEMS, "text", "feature", summary=summary)], notes)


def _check_kept(keep: Collection[str], frame: pd.DataFrame) -> None:
    for name in keep:
        if name not in frame:
            raise unknown("column", name, frame.columns)


def _with_lists_as_text(frame: pd.DataFrame) -> pd.DataFrame:
    def text(cell: object) -> str:
        items = cell if isinstance(cell, list | tuple | set | frozenset | np.ndarray) else []
        return BETWEEN.join('"' + value_text(item).replace('"', '""') + '"' for item in items)

    nested = [
        name for name, column in frame.items() if column.dropna().head(1).map(pd.api.types.is_list_like).any()
    ]
    frame = frame.copy(deep=False)
    for name in nested:
        frame[name] = [text(cell) for cell in frame[name].tolist()]
    return frame


def _basket_rows(source: Source, reading: Reading, forced: bool, known: Collection[str]) -> Cells | None:
    """The cells of a source that has a basket on each line, or None if it is a table."""
    if isinstance(source, pd.DataFrame):
        header = [] if isinstance(source.columns, pd.RangeIndex) else [list(map(str, source.columns))]
        sample = header + _frame_cells(source.head(SAMPLE_LINES))
        return (
            _frame_cells(source) if forced or (source.shape[1] != 1 and are_baskets(sample, known)) else None
        )
    if isinstance(source, File) and source.format == "csv":
        text = source.text()
        lines = text.removesuffix("\n").split("\n")[: reading.last_line] if text else []
        if forced or are_baskets(split_lines(lines[:SAMPLE_LINES], reading.separator, known), known):
            return split_lines(lines, reading.separator, known)
        return None
    rows = _grid_cells(source) if isinstance(source, File) else []
    if rows and (forced or are_baskets(rows, known)):
        return rows
    return _frame_cells(read_table(source, reading).frame) if forced else None


def _grid_cells(file: File) -> Cells:
    """No cells for a format whose columns always have names."""
    if file.format != "excel":
        return _json_cells(file.text()) if file.format in ("json", "jsonl") else []
    from assay.data.reading.formats.workbooks import sheet_rows

    rows = [row.cells for row in sheet_rows(file)]
    return split_lines([row[0] for row in rows], None) if len(rows[0]) == 1 else rows


def _json_cells(text: str) -> Cells:
    """Arrays of items, in one array or a line each. No cells for other JSON, which the table reader takes."""
    if not re.match(r"\s*\[(?!\s*\{)", text):
        return []
    nested = re.match(r"\s*\[\s*\[", text)
    try:
        arrays = (
            json.loads(text) if nested else [json.loads(line) for line in text.split("\n") if line.strip()]
        )
    except (ValueError, RecursionError):
        return []
    if not all(isinstance(array, list) for array in arrays):
        return []
    return [["" if item is None else value_text(item).strip() for item in array] for array in arrays]


def _frame_cells(frame: pd.DataFrame) -> Cells:
    return [
        [value_text(cell).strip() for cell in row]
        for row in frame.astype(object).to_numpy(na_value="").tolist()
    ]


def _from_lines(rows: Cells, reading: Reading, learned: Learned) -> BasketRows:
    missing = (MISSING | set(reading.missing)) - {*reading.not_missing, *learned.items}
    baskets, ids, notes = basket_lines(rows, reading.header, missing, learned.items)
    notes.insert(0, say("Each line was read as a basket. Set rules.form or read.separator if that is wrong."))
    # In prediction an empty line keeps its place, as a basket with nothing in it yet.
    if ids is None and not learned.items and (blank := len(baskets) - sum(map(any, baskets))):
        baskets = list(filter(any, baskets))
        notes.append(say("Left out for holding no item: {lines}.", lines=counted(blank, "line")))
    others = pd.DataFrame({} if ids is None else {BASKET: ids}, pd.RangeIndex(len(baskets)))
    return BasketRows(baskets, others, [], notes)


def _joined(baskets: Cells) -> tuple[pd.Series, int]:
    cells, repeated = [], 0
    for basket in baskets:
        items = list(filter(None, basket))
        distinct = dict.fromkeys(items)
        repeated += len(items) - len(distinct)
        cell = BETWEEN.join(distinct)
        if cell.count(BETWEEN) >= max(len(distinct), 1):
            cell = BETWEEN.join(item.replace(BETWEEN, " ") for item in distinct)
        cells.append(cell)
    return pd.Series(cells, dtype="str"), repeated
