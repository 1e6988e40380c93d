"""Divide a source into files, which can be read apart from one another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from assay.data.reading.formats import source_parts
from assay.data.reading.formats.files import File
from assay.data.reading.formats.folders import Folder, parts_in_folder
from assay.data.reading.notes import Notes
from assay.data.reading.parts import Part, Request


@dataclass(frozen=True)
class Partition:
    file: File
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
        parts = source_parts(file, request)
        return parts if self.first_file is None else parts_in_folder(parts, file, names, self.first_file)


def partitions_of(source: object, request: Request) -> list[Partition]:
    """Of a source that is open. One that is not made of files has none."""
    if not isinstance(source, Folder | File):
        return []
    files, first_file = (
        (source.files(request), source.names[0]) if isinstance(source, Folder) else ([source], None)
    )
    return [
        Partition(replace(file, path=file.path.absolute()), first_file, _version(file.path)) for file in files
    ]


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
