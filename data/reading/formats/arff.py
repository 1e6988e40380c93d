"""Weka's ARFF, dense or sparse. SciPy's reader refuses strings, sparse rows and letters outside ASCII."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from assay.data.reading.formats.files import File
from assay.data.reading.parts import Part, clean_name
from assay.errors import InputError

# As in Weka, commas and spaces both separate values, and a comment may end any line.
_TOKEN = re.compile(r"""%.*|('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|[^\s,{}]+)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def parts(file: File) -> Iterator[Part]:
    tokens = ([*filter(None, _TOKEN.findall(line))] for line in file.text().split("\n"))
    lines = ((number, line) for number, line in enumerate(tokens, 1) if line)
    names: list[str] = []
    first_levels = []
    for _, line in lines:
        if line[0].lower() == "@data" and names:
            break
        if line[0].lower() == "@attribute" and len(line) > 2:
            names.append(clean_name(_value(line[1])))
            first_levels.append(line[3] if line[2] == "{" and len(line) > 3 else None)
    else:
        raise InputError(f"{file.name} lacks @attribute or @data, so it is not ARFF. Set read.format.")
    file.request.check_size(columns=len(names))
    zeros = [level or "0" for level in first_levels]
    rows = {number: _dense(line, zeros) if line[0] == "{" else line for number, line in lines}
    if broken := [number for number, row in rows.items() if len(row) != len(names)]:
        raise InputError(
            f"Line {broken[0]} of {file.name} does not match its {len(names)} attributes. Correct it, and "
            "quote any value that holds a space."
        )
    columns = []
    for place, nominal in enumerate(first_levels):
        cells = pa.array([_value(row[place]) for row in rows.values()], pa.string())
        columns.append(cells.dictionary_encode() if nominal else cells)
    yield Part(names, columns, np.array(list(rows), np.int64))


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
