"""Write tables that a spreadsheet opens as they are, and never runs."""

import io
import re
import tempfile
import traceback
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

from assay.errors import InputError

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
EXCEL_DIGITS = 15

_RUNS = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# The last is a telephone number: without letters, it can call no function and name no cell.
_HARMLESS = re.compile(
    r" *(?:[=+\-@＝＋－＠]|[+-]+|[+-](?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?%?|\+\d[\d ()./-]*) *"
)


def write_table(batches: Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write the batches as one table, in the format of the extension. A failure leaves the old file."""
    path = Path(path).expanduser()
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"Cannot write {path}. End its name with .csv, .parquet or .xlsx.")
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.touch()
            writer(batches, unfinished)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Close it if it is open, or choose another path."
        ) from error


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """The rows as CSV, with a quote mark before any text that a spreadsheet would run.

    >>> print(csv_text(pd.DataFrame({"=name": ["=1+1", "-", "-2.5"]})), end="")
    '=name
    '=1+1
    -
    -2.5
    """
    safe = pd.DataFrame({place: _neutral_column(column) for place, (_, column) in enumerate(frame.items())})
    safe.columns = [_neutral(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _neutral(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # The csv module does not quote a lone carriage return, after which a spreadsheet would start a new row.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _RUNS.match(value) and not _HARMLESS.fullmatch(value) else text


def _neutral_column(column: pd.Series) -> Any:
    return column.array if column.dtype.kind in "biufM" else column.map(_neutral, na_action="ignore").array


def _write_csv(batches: Iterable[pd.DataFrame], path: Path) -> None:
    # Without the byte-order mark, Excel reads UTF-8 in the computer's own code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for place, batch in enumerate(batches):
            file.write(csv_text(batch, header=place == 0))


def _write_parquet(batches: Iterable[pd.DataFrame], path: Path) -> None:
    """The batches wait on disk until all their types are known, since ids may turn from numbers to words."""
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        schemas = {}
        for place, batch in enumerate(batches):
            piece, table = Path(folder) / str(place), pa.Table.from_pandas(batch, preserve_index=False)
            feather.write_feather(table, piece)
            schemas[piece] = table.schema
        columns = zip(*schemas.values(), strict=True)
        schema = pa.schema([(fields[0].name, _common_type(fields)) for fields in columns])
        with parquet.ParquetWriter(path, schema) as file:
            for piece in schemas:
                file.write_table(feather.read_table(piece, memory_map=False).cast(schema))


def _common_type(fields: Iterable[pa.Field]) -> pa.DataType:
    # Each batch has categories of its own, so the file takes the type of their values.
    kinds = {field.type.value_type if pa.types.is_dictionary(field.type) else field.type for field in fields}
    kinds = kinds - {pa.null()} or kinds
    if len(kinds) == 1:
        return kinds.pop()
    numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
    return pa.float64() if numeric else pa.large_string()


def _write_excel(batches: Iterable[pd.DataFrame], path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    # XlsxWriter leaves its temporary files and a half-open archive behind when the disk fills up.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        book = xlsxwriter.Workbook(packed, options | {"tmpdir": folder})
        sheet = book.add_worksheet()
        try:
            _fill_sheet(sheet, batches)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            # This closes the archive now, without a complaint.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        finally:
            with suppress(OSError):  # It has failed already, and that error is on its way.
                sheet.row_data_fh.close()
    path.write_bytes(packed.getbuffer())


def _fill_sheet(sheet: Any, batches: Iterable[pd.DataFrame]) -> None:
    # A cell stored as a string is never run, so the text needs no quote mark here.
    sheet.add_write_handler(str, _write_string)
    line = 0
    for batch in batches:
        if line == 0:
            sheet.write_row(0, 0, [str(name) for name in batch.columns])
            line = 1
        if line + len(batch) > EXCEL_ROWS or batch.shape[1] > EXCEL_COLUMNS:
            raise InputError(
                f"An Excel sheet holds {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns, and this table "
                "is larger. Write .csv or .parquet."
            )
        for row in zip(*(_excel_cells(column) for _, column in batch.items()), strict=True):
            sheet.write_row(line, 0, row)
            line += 1


def _write_string(sheet: Any, line: int, place: int, text: str, *style: Any) -> int:
    if len(text) > EXCEL_CHARACTERS:
        raise InputError(f"Row {line:,} holds more text than an Excel cell can. Write .csv or .parquet.")
    return sheet.write_string(line, place, text, *style)


def _excel_cells(column: pd.Series) -> np.ndarray:
    cells = column.astype(object).to_numpy(na_value=None, copy=True)
    if column.dtype.kind in "iuf":
        # Excel has no infinity, and rounds long whole numbers.
        values = column.to_numpy(float, na_value=np.nan)
        spelled = np.isinf(values) if column.dtype.kind == "f" else np.abs(values) >= 10**EXCEL_DIGITS
        cells[spelled] = [str(value) for value in cells[spelled]]
    return cells


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}
