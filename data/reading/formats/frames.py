"""A DataFrame's names and cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.reading.parts import Cells, Part, Request, cells_of, clean_name


def frame_part(frame: pd.DataFrame, request: Request) -> Part:
    request.check_size(*frame.shape)
    frame = with_index(frame, request.expected)
    return Part(frame_names(frame), [frame_cells(column) for _, column in frame.items()])


def with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A named index is a column only for a study that asks for it."""
    levels = [name for name in frame.index.names if name is not None and name in wanted and name not in frame]
    return frame.reset_index(levels) if levels else frame


def frame_names(frame: pd.DataFrame) -> list[str]:
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns.tolist())
    return [clean_name(" ".join(map(str, name))) for name in levels]


def frame_cells(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, frame_cells(pd.Series(column.array.categories))
        levels = levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if isinstance(column.dtype, pd.SparseDtype):
        return frame_cells(column.sparse.to_dense())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        native = np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
        return pa.array(column.to_numpy().astype(native, copy=False))
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.StringDtype | pd.ArrowDtype):
        return pa.array(column.array)
    return cells_of(column.tolist())
