"""Workbooks, Parquet, JSON, ARFF and DataFrames, each as parts."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.body import grid_parts
from assay.data.reading.delimited import delimited_parts, whole_lines
from assay.data.reading.header import Row
from assay.data.reading.opening import File
from assay.data.reading.parts import (
    BATCH_CELLS,
    Cells,
    Part,
    Request,
    cells_of,
    clean_name,
    refuse_duplicates,
    spelled,
)
from assay.errors import InputError
from assay.language import say

_ARFF_TEXT = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ARFF_ATTRIBUTE = re.compile(rf"@attribute\s+({_ARFF_TEXT}|[^\s{{]+)\s*(.+)", re.I)
_ARFF_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_ARFF_TEXT})|[^,]*)\s*")


def file_parts(file: File) -> Iterator[Part]:
    kind, reading = file.format(), file.request.reading
    if kind == "markup":
        raise InputError(
            f"{file.name} is a web page or XML, not a table. Use the raw file, or save it as CSV."
        )
    if reading.sheet is not None and kind != "excel" and not file.request.predicting:
        raise InputError(f"read.sheet is set, but {file.name} is not a workbook. Remove that setting.")
    return _READERS[kind](file)


def frame_cells(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, frame_cells(pd.Series(column.array.categories))
        levels = levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if isinstance(column.dtype, pd.SparseDtype):
        return frame_cells(column.sparse.to_dense())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        native = np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
        return pa.array(column.to_numpy().astype(native, copy=False))
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.StringDtype | pd.ArrowDtype):
        return pa.array(column.array)
    return cells_of(column.tolist())


def frame_names(frame: pd.DataFrame) -> list[str]:
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns.tolist())
    return [clean_name(" ".join(map(str, name))) for name in levels]


def _excel(file: File) -> Iterator[Part]:
    from assay.data.reading.workbooks import workbook_parts

    return workbook_parts(file)


def _parquet(file: File) -> Iterator[Part]:
    import pyarrow.parquet as pq

    request = file.request
    try:
        with (
            file.unpacked() as path,
            path.open("rb") as stream,
            pq.ParquetFile(stream, pre_buffer=False) as parquet,
        ):
            facts = parquet.metadata
            size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
            request.check_size(facts.num_rows, facts.num_columns, size)
            batches = parquet.iter_batches(max(BATCH_CELLS // max(facts.num_columns, 1), 1))
            for batch in batches if facts.num_rows else [parquet.schema_arrow.empty_table()]:
                table = pa.table(batch).flatten()
                places = [
                    at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
                ]
                table = table.select(places)
                yield Part([clean_name(name) for name in table.column_names], table.columns)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file.name} cannot be read as Parquet: {str(error).strip()} Save it again."
        ) from None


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


def _json(file: File) -> Iterator[Part]:
    document, request = _parsed(file.text(), file), file.request
    if isinstance(document, dict):
        values = list(document.values())
        tables = [key for key, value in document.items() if value and _all(value, dict)]
        if _all(document.get("columns"), str | int) and _all(document.get("data"), list):
            document = [document["columns"], *document["data"]]
            if {len(row) for row in document} == {len(document[0])}:
                document = [
                    _unique_keys(list(zip(map(str, document[0]), row, strict=True))) for row in document[1:]
                ]
        elif len(tables) == 1:
            if len(document) > 1:
                request.notes.tell(
                    say("The records under {key!r} were read, and nothing else.", key=tables[0])
                )
            document = document[tables[0]]
        elif values and _all(values, list) and len(set(map(len, values))) == 1 and not tables:
            return iter(
                [Part([clean_name(name) for name in document], [cells_of(value) for value in values])]
            )
        elif values and _all(values, dict):
            by_row = all(key.isdigit() for key in document) and not all(key.isdigit() for key in values[0])
            keys = dict.fromkeys(key for value in values for key in value)
            document = (
                values
                if by_row
                else [{name: value.get(key) for name, value in document.items()} for key in keys]
            )
        elif not any(isinstance(value, list) for value in values):
            document = [document]
    if document and _all(document, dict):
        return iter([_records(document, request)])
    if _all(document, list):
        rows = [Row(line, [spelled(cell).strip() for cell in row]) for line, row in enumerate(document, 1)]
        if any(row.filled for row in rows):
            return grid_parts(rows, request)
    raise InputError(
        f'{file.name} holds no single table. Give a list of records, such as [{{"a": 1}}, {{"a": 2}}].'
    )


def _all(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _json_lines(file: File) -> Iterator[Part]:
    line, found = 0, False
    for text in whole_lines(file.utf8_blocks(), quoted=False):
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


def _arff(file: File) -> Iterator[Part]:
    """SciPy's reader refuses strings, sparse rows and any letter outside ASCII."""
    stripped = (line.strip() for line in re.split("\r\n|\r|\n", file.text()))
    lines = ((number, line) for number, line in enumerate(stripped, 1) if line and line[0] != "%")
    names: list[str] = []
    levels: list[list[str] | None] = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ARFF_ATTRIBUTE.match(line):
            names.append(clean_name(_unquoted(found[1])))
            levels.append(
                list(map(_unquoted, _ARFF_CELL.findall(found[2][1:].rpartition("}")[0])))
                if found[2][0] == "{"
                else None
            )
    if not names:
        raise InputError(f"{file.name} declares no @attribute, so it is not ARFF. Set read.format.")
    file.request.check_size(columns=len(names))
    zeros = [values[0] if values else "0" for values in levels]
    rows = [Row(number, _arff_row(line, zeros)) for number, line in lines]
    if broken := [row.line for row in rows if len(row.cells) != len(names)]:
        raise InputError(
            f"Line {broken[0]} of {file.name} does not match its {len(names)} attributes. Correct it."
        )
    columns = [pa.array([row.cells[at] for row in rows], pa.string()) for at in range(len(names))]
    columns = [
        cells.dictionary_encode() if declared else cells
        for cells, declared in zip(columns, levels, strict=True)
    ]
    yield Part(names, columns, np.array([row.line for row in rows], np.int64))


def _arff_row(line: str, zeros: list[str]) -> list[str]:
    if line[0] != "{":
        # A bare question mark is ARFF's own empty cell.
        return ["" if cell.strip() == "?" else _unquoted(cell) for cell in _ARFF_CELL.findall(line)]
    cells = zeros.copy()
    for pair in filter(None, _ARFF_CELL.findall(line[1:].removesuffix("}"))):
        found = re.fullmatch(r"(\d{1,9})\s+(.*)", pair)
        if not found or int(found[1]) >= len(cells):
            return []
        cells[int(found[1])] = _unquoted(found[2])
    return cells


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(
        r"\\(.)", lambda found: {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1]), cell[1:-1]
    )


def _sqlite(file: File) -> Iterator[Part]:
    from assay.data.reading.database import database_parts

    with file.unpacked() as path:
        yield from database_parts(f"sqlite:///{path}", file.request)


_READERS = {
    "csv": delimited_parts,
    "excel": _excel,
    "parquet": _parquet,
    "json": _json,
    "jsonl": _json_lines,
    "arff": _arff,
    "sqlite": _sqlite,
}
