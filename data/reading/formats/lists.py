"""Lines and cells that hold a list, such as the items of a basket."""

import csv
import json
import re
from collections.abc import Collection
from contextlib import suppress

from assay.data.reading.formats.files import File
from assay.data.reading.layout.profile import Row, cell_text
from assay.data.reading.parts import Request
from assay.study.reading import ALIGNED

SEPARATORS = "\t;,，；、|"

_JUDGED_CELLS = 2_000
_SINGLE_QUOTED = re.compile(r"""(?:(?<=^.)|(?<=,)) ?'([^'"]*)'(?=,|.$)""")


def list_separator(text: str, known: Collection[str]) -> str:
    """The separator that uncovers the most `known` items, or else the one on the most lines."""
    lines, unquoted = text.split("\n"), re.sub('"[^"]*"', "", text).split("\n")
    commonest = ALIGNED
    # A spreadsheet with a list in each cell of one column has its separators within quotes.
    for judged, least_share in (lines, 0.25), (unquoted, 0.02):
        lines_with = {mark: sum(mark in line for line in judged) for mark in SEPARATORS}
        if max(lines_with.values()) > least_share * sum(map(bool, lines)):
            commonest = max(SEPARATORS, key=lines_with.__getitem__)
    first_cells = re.split(f"[{SEPARATORS}]", lines[0])
    is_headed = commonest in lines[0] and any(lines[1:]) and not any(cell in known for cell in first_cells)
    if not known or is_headed:
        return commonest
    return max(
        [commonest, *SEPARATORS, ALIGNED],
        key=lambda mark: sum(len(item) for line in lines for item in _split(line, mark) if item in known),
    )


def split_lists(cells: list[str], known: Collection[str] = ()) -> list[list[str]]:
    """Each cell's items. A list may be in brackets, as Python, JSON or R prints it.

    >>> split_lists(["['tea', 'jam, red']", "{tea,jam}", "[new] tea,jam"])
    [['tea', 'jam, red'], ['tea', 'jam'], ['[new] tea', 'jam']]
    """
    separator = list_separator("\n".join(cells[:_JUDGED_CELLS]), known)
    return [
        _bracketed(cell) if cell[:1] + cell[-1:] in ("[]", "{}") else _split(cell, separator)
        for cell in cells
    ]


def with_lists_split(rows: list[Row], request: Request) -> list[Row]:
    """In a single column, each cell is a list, unless read.separator has said what separates items."""
    if request.reading.separator or any(len(row.cells) > 1 for row in rows):
        return rows
    cells = ["".join(row.cells) for row in rows]
    return [
        Row(row.line, items) for row, items in zip(rows, split_lists(cells, request.expected), strict=True)
    ]


def array_rows(file: File) -> list[Row]:
    """JSON arrays, in one array or a line each. No rows for anything else, which is read as a table."""
    text = file.text().strip() if file.format in ("json", "jsonl") else ""
    with suppress(ValueError, RecursionError):
        if re.match(r"\[\s*\[", text):
            arrays = json.loads(text)
        else:
            arrays = [json.loads(line) for line in text.split("\n") if line.strip()]
        if all(isinstance(array, list) and dict not in map(type, array) for array in arrays):
            return [Row(line, list(map(cell_text, array))) for line, array in enumerate(arrays, 1)]
    return []


def _bracketed(cell: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        return list(map(cell_text, json.loads(cell)))
    return _split(_SINGLE_QUOTED.sub(r'"\1"', cell)[1:-1], ",")


def _split(text: str, separator: str) -> list[str]:
    mark = " " if separator == ALIGNED else separator
    rows = csv.reader(text.splitlines(keepends=True), delimiter=mark, skipinitialspace=True)
    return [item.strip() for row in rows for item in row]
