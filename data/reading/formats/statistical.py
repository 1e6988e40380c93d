"""Stata, SPSS and SAS files, with their value labels."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyreadstat

from assay.data.reading.formats.files import File
from assay.data.reading.formats.frames import frame_cells
from assay.data.reading.parts import Cells, Part, Request, clean_name, spelled
from assay.data.reading.words import declared_values
from assay.errors import InputError
from assay.language import listed, say

_TITLES = {"stata": "Stata", "spss": "SPSS", "sas": "SAS"}
_BYTES_A_CELL = 8

Labels = dict[Any, str]


def parts(file: File) -> Iterator[Part]:
    request = file.request
    try:
        with file.unpacked() as path:
            read, encoding = _reader(file, path), request.reading.encoding
            _, metadata = read(path, metadataonly=True, encoding=encoding)
            rows, width = metadata.number_rows or 0, metadata.number_columns
            request.check_size(rows, width, rows * width * _BYTES_A_CELL, streamed=False)
            frame, metadata = read(path, encoding=encoding)
            label_sets = metadata.value_labels or _catalog_labels(file)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"{file.name} cannot be read as a {_TITLES[file.format]} file: {error}. Save it again, or set "
            "read.encoding."
        ) from None
    columns, declared, unlabelled = [], {}, []
    for name, column in frame.items():
        labels = label_sets.get(metadata.variable_to_label.get(name), {})
        if labels and _is_category(column, labels, request):
            columns.append(_labelled(column, labels))
            declared[clean_name(name)] = declared_values(labels.values())
        else:
            columns.append(frame_cells(column))
            unlabelled += [name] if column.isin(list(labels)).any() else []
    if unlabelled and not request.predicting:
        request.notes.tell(
            say(
                "Kept as numbers, since few of their values have labels: {columns}. If a label such as "
                "'refused' marks a missing value, add its number to read.missing.",
                columns=listed(unlabelled),
            )
        )
    yield Part(list(map(clean_name, frame)), columns, declared=declared)


def _reader(file: File, path: Path) -> Callable[..., Any]:
    if file.format != "sas":
        return pyreadstat.read_dta if file.format == "stata" else pyreadstat.read_sav
    with path.open("rb") as stream:
        is_transport = stream.read(6) == b"HEADER"
    return pyreadstat.read_xport if is_transport else pyreadstat.read_sas7bdat


def _catalog_labels(file: File) -> dict[str, Labels]:
    """SAS keeps its labels in a catalogue beside the data."""
    for catalog in file.path.with_suffix(".sas7bcat"), file.path.with_name("formats.sas7bcat"):
        if file.format == "sas" and catalog.is_file():
            return pyreadstat.read_sas7bcat(catalog, encoding=file.request.reading.encoding)[1].value_labels
    return {}


def _is_category(column: pd.Series, labels: Labels, request: Request) -> bool:
    """An age with a label for 99, or a scale with labels at its ends, stays a number."""
    is_wanted_as_text = clean_name(column.name) in request.verbatim
    if request.predicting or is_wanted_as_text:
        return is_wanted_as_text
    return bool(column.dropna().drop_duplicates().isin(list(labels)).mean() > 0.5)


def _labelled(column: pd.Series, labels: Labels) -> Cells:
    codes, values = pd.factorize(column)
    levels = pa.array([labels.get(value) or spelled(value) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
