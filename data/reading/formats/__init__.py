"""From any source to its parts. Each format has a file here, which is imported when it is needed."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from assay.data.reading.formats.files import File, opened_file
from assay.data.reading.formats.frames import frame_part
from assay.data.reading.parts import Part, Request
from assay.data.reading.sources import is_url, is_web
from assay.data.samples import PREFIX, load_sample
from assay.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame | File

_MODULES = {
    "csv": "delimited",
    "excel": "workbooks",
    "parquet": "parquet",
    "json": "documents",
    "jsonl": "documents",
    "arff": "arff",
    "sqlite": "database",
}


@contextmanager
def opened(source: Source, request: Request) -> Iterator[pd.DataFrame | File | str]:
    """A frame, a file that can be read again and again, or the URL of a database."""
    if isinstance(source, pd.DataFrame):
        yield source
    elif isinstance(source, File):
        yield replace(source, request=request)
    elif isinstance(source, str) and source.startswith(PREFIX):
        yield load_sample(source.removeprefix(PREFIX))
    elif is_url(str(source)) and not is_web(str(source)):
        yield str(source)
    else:
        with opened_file(str(source), request) as file:
            yield file


def source_parts(source: Source, request: Request) -> Generator[Part, None, None]:
    """Close this after use, so that a refusal does not leave a file or a connection open."""
    with opened(source, request) as found:
        if isinstance(found, pd.DataFrame):
            yield frame_part(found, request)
        elif isinstance(found, File):
            if request.reading.sheet is not None and found.format != "excel" and not request.predicting:
                raise InputError(
                    f"read.sheet is set, but {found.name} is not a workbook. Remove that setting."
                )
            yield from import_module(f"{__name__}.{_MODULES[found.format]}").parts(found)
        else:
            from assay.data.reading.formats.database import query_parts

            yield from query_parts(found, request)
