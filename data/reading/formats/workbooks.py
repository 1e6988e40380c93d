"""Excel workbooks: which sheet holds the table, and its cells as they are shown."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from assay.data.reading.formats.files import File
from assay.data.reading.formats.lists import with_lists_split
from assay.data.reading.layout.body import grid_parts, grid_top
from assay.data.reading.layout.profile import Row, cell_text
from assay.data.reading.parts import Part, Request
from assay.errors import InputError, quoted, unknown
from assay.language import listed, say

_COVER_CELLS = 20
_BYTES_A_CELL = 32


class _Sheet(NamedTuple):
    rows: list[Row]
    merged: list[tuple[int, int, int]]
    """The cells that are merged downwards: their first row, their last row and their column."""


def parts(file: File) -> Iterator[Part]:
    sheet = _read_sheet(file)
    top = grid_top(sheet.rows, file.request)
    _fill_merged(sheet, top.start, file.request)
    return grid_parts(sheet.rows, top, file.request)


def rows(file: File) -> list[Row]:
    sheet = _read_sheet(file)
    _fill_merged(sheet, 0, file.request)
    return with_lists_split(sheet.rows, file.request)


def _fill_merged(sheet: _Sheet, start: int, request: Request) -> None:
    for first, last, column in sheet.merged:
        if start <= first < len(sheet.rows) and (value := sheet.rows[first].cells[column]):
            for row in sheet.rows[first + 1 : last + 1]:
                row.cells[column] = value
                request.notes.add("merged", 1)


def _read_sheet(file: File) -> _Sheet:
    with file.unpacked() as path, path.open("rb") as stream:
        try:
            _check_archive(path, file)
            sheet = _first_table(CalamineWorkbook.from_filelike(stream), file.request)
        except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
            raise InputError(
                f"{file.name} cannot be opened as a workbook: {error}. "
                "Save it again as .xlsx, without a password."
            ) from None
    if not any(row.filled for row in sheet.rows):
        raise InputError(f"{file.name} has no cells in use. Check read.sheet.")
    return sheet


def _check_archive(path: Path, file: File) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        file.request.check_size(size=sum(member.file_size for member in archive.infolist()), streamed=False)
        if "mimetype" in archive.namelist():
            raise InputError(f"{file.name} is an OpenDocument file. Save it as .xlsx or .csv.")
        if "[Content_Types].xml" not in archive.namelist():
            raise InputError(
                f"{file.name} is a zip archive of {quoted(archive.namelist())}. Unpack it first."
            )


def _first_table(book: CalamineWorkbook, request: Request) -> _Sheet:
    wanted = request.reading.sheet
    if wanted is not None and wanted not in book.sheet_names:
        raise unknown("sheet", wanted, book.sheet_names)
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = {}
    for name in visible if wanted is None else [wanted]:
        sheets[name] = _cells(book.get_sheet_by_name(name, load_merged_cells=True), request)
        if _table_cells(sheets[name].rows) > _COVER_CELLS:
            break
    if not sheets:
        return _Sheet([], [])
    name = max(sheets, key=lambda name: (_table_cells(sheets[name].rows), len(sheets[name].rows)))
    others = (book.get_sheet_by_name(other, load_merged_cells=False) for other in visible if other != name)
    if wanted is None and any(other.start for other in others):
        request.notes.tell(
            say(
                "The sheet {sheet!r} was read, out of {sheets}. read.sheet names another.",
                sheet=name,
                sheets=listed(visible),
            )
        )
    return sheets[name]


def _cells(sheet: CalamineSheet, request: Request) -> _Sheet:
    if sheet.start is None:
        return _Sheet([], [])
    request.check_size(
        sheet.height - 1, sheet.width, sheet.height * sheet.width * _BYTES_A_CELL, streamed=False
    )
    top, left = sheet.start
    merged = [
        (first - top, last - top, start - left)
        for (first, start), (last, end) in sheet.merged_cell_ranges or []
        if start == end and first >= top and 0 <= start - left < sheet.width
    ]
    rows = [Row(line, list(map(cell_text, row))) for line, row in enumerate(sheet.to_python(), top + 1)]
    return _Sheet([row for row in rows if row.line <= (request.reading.last_line or row.line)], merged)


def _table_cells(rows: list[Row]) -> float:
    """A cover sheet has a few lines, or a few pairs of a label and its value."""
    counts = [count for row in rows[:1000] if (count := len(row.filled)) > 1]
    return float("inf") if len(counts) > 2 and max(counts) > 2 else sum(counts)
