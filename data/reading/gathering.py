"""From any source to its parts."""

from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.formats import file_parts, frame_cells, frame_names
from assay.data.reading.opening import opened
from assay.data.reading.parts import Part, Request, joined, refuse_duplicates
from assay.data.reading.sources import is_url, is_web
from assay.data.samples import PREFIX, load_sample

Source: TypeAlias = str | Path | pd.DataFrame


def source_parts(source: Source, request: Request) -> Generator[Part, None, None]:
    """Close this after use, so that a refusal does not leave a file or a connection open."""
    if isinstance(source, str) and source.startswith(PREFIX):
        source = load_sample(source.removeprefix(PREFIX))
    if isinstance(source, pd.DataFrame):
        request.check_size(*source.shape)
        source = with_index(source, request.expected)
        yield Part(frame_names(source), [frame_cells(column) for _, column in source.items()])
    elif is_url(str(source)) and not is_web(str(source)):
        from assay.data.reading.database import database_parts

        yield from database_parts(str(source), request)
    else:
        with opened(str(source), request) as file:
            yield from file_parts(file)


def with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A named index is a column only for a study that asks for it."""
    levels = [name for name in frame.index.names if name is not None and name in wanted and name not in frame]
    return frame.reset_index(levels) if levels else frame


def whole(parts: Iterator[Part], request: Request) -> Part:
    held: list[Part] = []
    for part in parts:
        refuse_duplicates(part.names)
        held.append(part)
        request.check_size(sum(map(len, held)), len(part.names))
    first = held[0]
    if len(held) == 1:
        return first
    if all(part.names == first.names for part in held):
        names, pieces = first.names, [part.columns for part in held]
    else:
        names = list(dict.fromkeys(name for part in held for name in part.names))
        named = [
            (dict(zip(part.names, part.columns, strict=True)), pa.nulls(len(part), pa.string()))
            for part in held
        ]
        pieces = [[cells.get(name, absent) for name in names] for cells, absent in named]
    lines = None if first.lines is None else np.concatenate([part.lines for part in held])
    return replace(
        first, names=names, columns=[joined(column) for column in zip(*pieces, strict=True)], lines=lines
    )
