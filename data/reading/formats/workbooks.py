"""Excel workbooks: which sheet holds the table, and its cells as they are shown."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from assay.data.reading.formats.files import File
from assay.data.reading.formats.lists import with_lists_split
from assay.data.reading.layout.body import grid_parts
from assay.data.reading.layout.header import Row
from assay.data.reading.parts import Part, Request, spelled
from assay.data.reading.words import REMARK, kind_of
from assay.errors import InputError, quoted, unknown
from assay.language import listed, say

_COVER_CELLS = 20
_BYTES_A_CELL = 32


class _Range(NamedTuple):
    """Merged cells: their first and last row, and their first and last column."""

    first: int
    last: int
    start: int
    end: int


def parts(file: File) -> Iterator[Part]:
    return grid_parts(_sheet_rows(file), file.request)


def rows(file: File) -> list[Row]:
    return with_lists_split(_sheet_rows(file), file.request)


def _sheet_rows(file: File) -> list[Row]:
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
    return rows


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
    top, left = sheet.start
    cells = [[spelled(cell).strip() for cell in row] for row in sheet.to_python()]
    ranges = sorted(
        _Range(first - top, min(last - top, len(cells) - 1), start - left, end - left)
        for (first, start), (last, end) in sheet.merged_cell_ranges or []
        if 0 <= first - top < len(cells) and 0 <= start - left < sheet.width
    )
    headings, merged = _qualify_names(cells, ranges), 0
    for first, last, column, end in ranges:
        if column == end and (value := cells[first][column]):
            if first in headings:  # A name beside the groups belongs in the lowest row of the header.
                cells[first][column], cells[last][column] = "", value
                continue
            for row in cells[first + 1 : last + 1]:
                row[column] = value
            merged += last - first
    rows = [Row(line, row) for line, row in enumerate(cells, top + 1)]
    return [row for row in rows if row.line <= (request.reading.last_line or row.line)], merged


def _qualify_names(cells: list[list[str]], ranges: list[_Range]) -> set[int]:
    """The rows of merged group names above the header. A name that repeats gets its group's before it."""
    full = (at for at, row in enumerate(cells) if sum(map(bool, row)) > max(len(row) / 2, 1))
    lowest, headings = min(next(full, 0), len(cells) - 2), set()
    groups = [
        group for group in ranges if group.last <= lowest and 0 < group.end - group.start < len(cells[0]) - 1
    ]
    repeats = {group.last: Counter(cells[group.last + 1]) for group in groups}
    for first, last, start, end in groups:
        label, below = cells[first][start], cells[last + 1]
        names = below[start : end + 1]
        if label and not REMARK.match(label) and all(kind_of(name) == "word" for name in names):
            headings.add(first)
            if any(repeats[last][name] > 1 for name in names):
                below[start : end + 1] = [f"{label} {name}" for name in names]
    return headings


def _table_cells(rows: list[Row]) -> float:
    """A cover sheet has a few lines, or a few pairs of a label and its value."""
    counts = [count for row in rows[:1000] if (count := len(row.filled)) > 1]
    return float("inf") if len(counts) > 2 and max(counts) > 2 else sum(counts)
