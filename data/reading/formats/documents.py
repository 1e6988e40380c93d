"""JSON in the layouts that hold a table, and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from assay.data.reading.formats.files import File
from assay.data.reading.layout.body import grid_parts, grid_top
from assay.data.reading.layout.profile import Row, cell_text
from assay.data.reading.parts import Part, Request, cells_of, clean_name, refuse_duplicates
from assay.errors import InputError
from assay.language import say


def parts(file: File) -> Iterable[Part]:
    if file.format == "jsonl":
        return _line_parts(file)
    document, request = _parsed(file.text(), file), file.request
    if isinstance(document, dict):
        document = _unwrapped(document, request)
    if document and _all(document, dict):
        return [_records(document, request)]
    if _all(document, list):
        rows = [Row(line, list(map(cell_text, row))) for line, row in enumerate(document, 1)]
        if any(row.filled for row in rows):
            return grid_parts(rows, grid_top(rows, request), request)
    raise InputError(
        f'{file.name} holds no single table. Give a list of records, such as [{{"a": 1}}, {{"a": 2}}].'
    )


def _unwrapped(document: dict[str, Any], request: Request) -> Any:
    """The records or rows of an object, or None if it holds no single table."""
    values = list(document.values())
    if _all(document.get("columns"), str | int) and _all(document.get("data"), list):
        return _zipped(document["columns"], document["data"])
    if tables := [key for key, value in document.items() if value and _all(value, dict)]:
        if len(document) > 1:
            request.notes.tell(say("The records under {key!r} were read, and nothing else.", key=tables[0]))
        return document[tables[0]] if len(tables) == 1 else None
    if _all(values, list) and len(set(map(len, values))) == 1:
        return _zipped(document, zip(*values, strict=True))
    if values and _all(values, dict):
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, values[0])):
            return values
        keys = dict.fromkeys(key for value in values for key in value)
        return [{name: value.get(key) for name, value in document.items()} for key in keys]
    return None if any(isinstance(value, list) for value in values) else [document]


def _zipped(header: Iterable[Any], cells: Iterable[Any]) -> list[Any]:
    """Records, or else a grid, in which a row that does not match the header gets named."""
    names, rows = list(map(str, header)), list(cells)
    refuse_duplicates(names)
    if rows and all(len(row) == len(names) for row in rows):
        return [dict(zip(names, row, strict=True)) for row in rows]
    return [names, *rows]


def _line_parts(file: File) -> Iterator[Part]:
    line, found = 0, False
    for text in file.lines(quoted=False):
        records, lines = [], []
        for written in text.decode().removesuffix("\n").split("\n"):
            line += 1
            if written.strip():
                records.append(_parsed(written, file, line))
                lines.append(line)
                if not isinstance(records[-1], dict):
                    raise InputError(
                        f"Line {line} of {file.name} is not a JSON object. Give one record a line."
                    )
        if records:
            found = True
            yield _records(records, file.request, np.array(lines))
    if not found:
        raise InputError(f"{file.name} is empty. Export it again.")


def _records(records: list[dict[str, Any]], request: Request, lines: np.ndarray | None = None) -> Part:
    if any(dict in map(type, record.values()) for record in records):
        records = [_unique_keys(list(_flat(record))) for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    request.check_size(len(records), len(names))
    columns = [cells_of([record.get(name) for record in records]) for name in names]
    return Part([clean_name(name) for name in names], columns, lines)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _parsed(text: str, file: File, line: int = 1) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file.name} is not valid JSON at line {line + error.lineno - 1}: {error.msg}. "
            "Correct it, or set read.format."
        ) from None
    except RecursionError:
        raise InputError(f"{file.name} is nested too deeply to be a table. Give a list of records.") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        refuse_duplicates(name for name, _ in pairs)
    return record


def _all(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)
