"""From any source to its parts. Each format has a file here, which is imported when it is needed."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import pandas as pd

from assay.data.reading.formats.files import File, opened_file
from assay.data.reading.formats.folders import Folder, find_folder, folder_parts
from assay.data.reading.formats.frames import frame_part
from assay.data.reading.formats.lists import array_rows
from assay.data.reading.layout.profile import Row, cell_text
from assay.data.reading.parts import Part, Request
from assay.data.reading.sources import is_url, is_web
from assay.data.samples import PREFIX, load_sample
from assay.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame | File | Folder

_BATCH_ROWS = 2_000
_MODULES = {
    "csv": "delimited",
    "excel": "workbooks",
    "parquet": "parquet",
    "json": "documents",
    "jsonl": "documents",
    "arff": "arff",
    "stata": "statistical",
    "spss": "statistical",
    "sas": "statistical",
    "sqlite": "database",
}


@contextmanager
def opened(source: Source, request: Request) -> Iterator[pd.DataFrame | File | Folder | str]:
    """A frame, a file or folder that can be read again and again, or the URL of a database."""
    if isinstance(source, pd.DataFrame | Folder):
        yield source
    elif isinstance(source, File):
        yield replace(source, request=request)
    elif isinstance(source, str) and source.startswith(PREFIX):
        yield load_sample(source.removeprefix(PREFIX))
    elif is_url(str(source)) and not is_web(str(source)):
        yield str(source)
    elif not is_web(str(source)) and (folder := find_folder(str(source))):
        yield folder
    else:
        with opened_file(str(source), request) as file:
            yield file


def source_parts(source: Source, request: Request) -> Generator[Part, None, None]:
    """Close this after use, so that a refusal does not leave a file or a connection open."""
    with opened(source, request) as open_source:
        if isinstance(open_source, pd.DataFrame):
            yield frame_part(open_source, request)
        elif isinstance(open_source, Folder):
            yield from folder_parts(open_source, request, source_parts)
        elif isinstance(open_source, File):
            if request.reading.sheet is not None and open_source.format != "excel" and not request.predicting:
                raise InputError(
                    f"read.sheet is set, but {open_source.name} is not a workbook. Remove that setting."
                )
            yield from _module(open_source).parts(open_source)
        else:
            from assay.data.reading.formats.database import query_parts

            yield from query_parts(open_source, request)


def source_rows(source: Source, request: Request) -> Generator[Row, None, None]:
    """Every row as it stands, whatever its length. Names that the source stores come first, as line 0."""
    with opened(source, request) as open_source:
        if isinstance(open_source, Folder) and open_source.files(request)[0].format == "csv":
            for file in open_source.files(request):
                yield from source_rows(file, request)
        elif isinstance(open_source, File) and open_source.format in ("csv", "excel"):
            yield from _module(open_source).rows(open_source)
        elif isinstance(open_source, File) and (arrays := array_rows(open_source)):
            yield from arrays
        else:
            yield from _part_rows(source_parts(open_source, request))


def _module(file: File) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES[file.format]}")


def _part_rows(parts: Iterator[Part]) -> Iterator[Row]:
    lines = count(1)
    for place, part in enumerate(parts):
        if place == 0:
            yield Row(0, part.names)
        for start in range(0, len(part), _BATCH_ROWS):
            columns = [column[start : start + _BATCH_ROWS].to_pylist() for column in part.columns]
            for cells in zip(*columns, strict=True):
                yield Row(next(lines), list(map(cell_text, cells)))
