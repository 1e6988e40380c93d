"""Excel workbooks: which sheet holds the table, and its cells as they are shown."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from assay.data.reading.body import grid_parts
from assay.data.reading.header import Row
from assay.data.reading.opening import File
from assay.data.reading.parts import Part, Request, spelled
from assay.errors import InputError, quoted, unknown
from assay.language import listed, say

_COVER_CELLS = 20
_BYTES_A_CELL = 32


def workbook_parts(file: File) -> Iterator[Part]:
    with file.unpacked() as path, path.open("rb") as stream:
        try:
            _check_archive(path, file)
            rows = _first_table(CalamineWorkbook.from_filelike(stream), file.request)
        except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
            raise InputError(
                f"{file.name} cannot be opened as a workbook: {error}. "
                "Save it again as .xlsx, without a password."
            ) from None
    if not any(row.filled for row in rows):
        raise InputError(f"{file.name} has no cells in use. Check read.sheet.")
    return grid_parts(rows, file.request)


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


def _first_table(book: CalamineWorkbook, request: Request) -> list[Row]:
    wanted = request.reading.sheet
    if wanted is not None and wanted not in book.sheet_names:
        raise unknown("sheet", wanted, book.sheet_names)
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = {}
    for name in shown if wanted is None else [wanted]:
        sheets[name] = _rows(book.get_sheet_by_name(name, load_merged_cells=True), request)
        if _table_cells(sheets[name][0]) > _COVER_CELLS:
            break
    if not sheets:
        return []
    name = max(sheets, key=lambda name: (_table_cells(sheets[name][0]), len(sheets[name][0])))
    others = (book.get_sheet_by_name(other, load_merged_cells=False) for other in shown if other != name)
    if wanted is None and any(other.start for other in others):
        request.notes.tell(
            say(
                "The sheet {sheet!r} was read, out of {sheets}. read.sheet names another.",
                sheet=name,
                sheets=listed(shown),
            )
        )
    rows, merged = sheets[name]
    request.notes.add("merged", merged)
    return rows


def _rows(sheet: CalamineSheet, request: Request) -> tuple[list[Row], int]:
    """The rows, and how many of their cells took the value of a merged cell above."""
    if sheet.start is None:
        return [], 0
    request.check_size(
        sheet.height - 1, sheet.width, sheet.height * sheet.width * _BYTES_A_CELL, streamed=False
    )
    (top, left), merged = sheet.start, 0
    cells = [[spelled(cell).strip() for cell in row] for row in sheet.to_python()]
    for (first, column), (last, end) in sheet.merged_cell_ranges or []:
        if column == end and 0 <= column - left < sheet.width and first >= top:
            for row in cells[first - top + 1 : last - top + 1]:
                row[column - left] = cells[first - top][column - left]
                merged += bool(row[column - left])
    rows = [Row(line, row) for line, row in enumerate(cells, top + 1)]
    return [row for row in rows if row.line <= (request.reading.last_line or row.line)], merged


def _table_cells(rows: list[Row]) -> float:
    """A cover sheet has a few lines, or a few pairs of a label and its value."""
    counts = [count for row in rows[:1000] if (count := len(row.filled)) > 1]
    return float("inf") if len(counts) > 2 and max(counts) > 2 else sum(counts)
