"""Weka's ARFF, dense or sparse. SciPy's reader refuses strings, sparse rows and letters outside ASCII."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from assay.data.reading.formats.files import File
from assay.data.reading.parts import Part, clean_name
from assay.data.reading.words import declared_values
from assay.errors import InputError
from assay.language import counted, say

# As in Weka, commas and spaces both separate values, and a comment may end any line.
_TOKEN = re.compile(r"""%.*|('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|[^\s,{}]+)""")
_WEIGHT = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_STRPTIME_FIELDS = {
    "y{3,}|y": "%Y",
    "yy": "%y",
    "MM?": "%m",
    "MMM": "%b",
    "M{4,}": "%B",
    "dd?": "%d",
    "D+": "%j",
    "E{1,3}": "%a",
    "E{4,}": "%A",
    "HH?": "%H",
    "hh?": "%I",
    "a+": "%p",
    "mm?": "%M",
    "ss?": "%S",
    "S+": "%f",
    "Z+|X+": "%z",
    "z+": "%Z",
    "%": "%%",
    "''": "'",
}


class _Attribute(NamedTuple):
    name: str
    levels: list[str]
    """Of a nominal attribute."""
    date_format: str | None


def parts(file: File) -> Iterator[Part]:
    tokens = ([*filter(None, _TOKEN.findall(line))] for line in file.text().split("\n"))
    lines = ((number, line) for number, line in enumerate(tokens, 1) if line)
    attributes: list[_Attribute] = []
    for _, line in lines:
        if line[0].lower() == "@data" and attributes:
            break
        if line[0].lower() == "@attribute" and len(line) > 2:
            attributes.append(_attribute(*line[1:]))
    else:
        raise InputError(f"{file.name} lacks @attribute or @data, so it is not ARFF. Set read.format.")
    file.request.check_size(columns=len(attributes))
    rows = _rows(lines, attributes, file)
    columns, declared = [], {}
    for place, attribute in enumerate(attributes):
        texts = {number: _value(row[place]) for number, row in rows.items()}
        if attribute.date_format:
            columns.append(_dates(texts, attribute.date_format, file))
            continue
        cells = pa.array(texts.values(), pa.string())
        columns.append(cells.dictionary_encode() if attribute.levels else cells)
        declared[attribute.name] = declared_values(map(_value, attribute.levels))
    names = [attribute.name for attribute in attributes]
    yield Part(names, columns, np.array(list(rows), np.int64), declared=declared)


def _attribute(name: str, kind: str, *details: str) -> _Attribute:
    levels = list(details[:-1]) if kind == "{" else []
    date_format = " ".join(map(_value, details)) if kind.lower() == "date" else None
    return _Attribute(clean_name(_value(name)), levels, date_format)


def _rows(
    lines: Iterator[tuple[int, list[str]]], attributes: list[_Attribute], file: File
) -> dict[int, list[str]]:
    """The cells of each line, by its number."""
    zeros = [attribute.levels[0] if attribute.levels else "0" for attribute in attributes]
    rows, weights = {}, {}
    for number, line in lines:
        cells, weights[number] = line, 1.0
        if len(line) > 3 and (line[-3], line[-1]) == ("{", "}") and _WEIGHT.fullmatch(line[-2]):
            cells, weights[number] = line[:-3], float(line[-2])
        rows[number] = _dense(cells, zeros) if cells[0] == "{" else cells
        if len(rows[number]) != len(attributes):
            raise InputError(
                f"Line {number} of {file.name} does not match its {len(attributes)} attributes. Correct it, "
                "and quote any value that holds a space."
            )
    # Weights that are all the same change nothing, and nor does a weight change a row's prediction.
    if len(set(weights.values())) > 1 and not file.request.predicting:
        _refuse_or_note_weights({line: weight for line, weight in weights.items() if weight != 1}, file)
    return rows


def _refuse_or_note_weights(weights: dict[int, float], file: File) -> None:
    """Studies take no weights. Repeating a row would put its copies on both sides of the split."""
    if not file.request.reading.ignore_weights:
        line, weight = next(iter(weights.items()))
        raise InputError(
            f"{file.name} gives its rows different weights, such as {{{weight:g}}} on line {line}, and a "
            "study cannot apply them. Set read.ignore_weights=true to count each row once."
        )
    rows = counted(len(weights), "row")
    file.request.notes.tell(say("Counted once, although the file gives them a weight: {rows}.", rows=rows))


def _dates(texts: dict[int, str], java_format: str, file: File) -> pa.Array:
    pattern = _JAVA_FIELD.sub(lambda field: _strptime_field(field[0]), java_format)
    dates = []
    for number, text in texts.items():
        try:
            dates.append(datetime.strptime(text, pattern) if text else None)
        except (ValueError, re.error):
            raise InputError(
                f"{text!r} on line {number} of {file.name} does not have the declared date format "
                f"{java_format!r}. Correct one of them, or remove the format."
            ) from None
    return pa.array(dates) if any(dates) else pa.nulls(len(dates), pa.timestamp("us"))


def _strptime_field(field: str) -> str:
    for java, python in _STRPTIME_FIELDS.items():
        if re.fullmatch(java, field):
            return python
    return field.strip("'").replace("%", "%%")


def _dense(line: list[str], zeros: list[str]) -> list[str]:
    """A sparse row in full, or no cells if it is broken."""
    cells, places, values = zeros.copy(), line[1:-1:2], line[2:-1:2]
    fitting = all(re.fullmatch("[0-9]{1,9}", place) and int(place) < len(cells) for place in places)
    if line[-1] != "}" or len(places) != len(values) or not fitting:
        return []
    for place, value in zip(places, values, strict=True):
        cells[int(place)] = value
    return cells


def _value(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
