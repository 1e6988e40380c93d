"""Divide a source into files and runs of row groups, which can be read apart from one another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from assay.data.reading.formats import parquet, source_parts
from assay.data.reading.formats.files import File
from assay.data.reading.formats.folders import Folder, parts_in_folder
from assay.data.reading.notes import Notes
from assay.data.reading.parts import Part, Request

_LEAST_CELLS = 8_000_000
"""Small row groups are read together."""


@dataclass(frozen=True)
class Partition:
    file: File
    row_groups: list[int]
    """Empty for the whole file."""
    first_file: str | None
    """The name of the first file in its folder, if it is in one."""
    version: tuple[int, int] | None

    def is_in_reach(self) -> bool:
        """A worker may lack the file, or have another at its path."""
        return _version(self.file.path) == self.version

    def parts(self, names: list[str], notes: Notes) -> Iterator[Part]:
        """`names` are the columns of the source's first part."""
        request = replace(self.file.request, notes=notes)
        file = replace(self.file, request=request)
        parts = parquet.parts(file, self.row_groups) if self.row_groups else source_parts(file, request)
        return parts if self.first_file is None else parts_in_folder(parts, file, names, self.first_file)


def partitions_of(source: object, request: Request) -> list[Partition]:
    """Of a source that is open. One that is not made of files has none."""
    if not isinstance(source, Folder | File):
        return []
    files, first_file = (
        (source.files(request), source.names[0]) if isinstance(source, Folder) else ([source], None)
    )
    return [
        Partition(replace(file, path=file.path.absolute()), row_groups, first_file, _version(file.path))
        for file in files
        for row_groups in _runs_of_row_groups(file) or [[]]
    ]


def _runs_of_row_groups(file: File) -> list[list[int]]:
    """Empty unless it is plain Parquet. The reader says what is wrong with a damaged file."""
    if file.request.reading.format not in (None, "parquet"):
        return []
    try:
        metadata = pq.read_metadata(file.path)
    except (pa.ArrowException, OSError):
        return []
    runs: list[list[int]] = []
    cells = _LEAST_CELLS
    for number in range(metadata.num_row_groups):
        if cells >= _LEAST_CELLS:
            runs.append([])
            cells = 0
        runs[-1].append(number)
        cells += metadata.row_group(number).num_rows * metadata.num_columns
    return runs if len(runs) > 1 else []


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
