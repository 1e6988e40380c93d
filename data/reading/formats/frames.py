"""A DataFrame's names and cells."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from assay.data.frames import values_of
from assay.data.reading.parts import Cells, Part, Request, cells_of, clean_name


def frame_part(frame: pd.DataFrame, request: Request) -> Part:
    request.check_size(*frame.shape)
    frame = with_index(frame, request.expected)
    return Part(frame_names(frame), [frame_cells(values_of(column)) for _, column in frame.items()])


def with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A named index is a column only for a study that asks for it."""
    levels = [name for name in frame.index.names if name is not None and name in wanted and name not in frame]
    return frame.reset_index(levels) if levels else frame


def frame_names(frame: pd.DataFrame) -> list[str]:
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns.tolist())
    return [clean_name(" ".join(map(str, name))) for name in levels]


def frame_columns(frame: pd.DataFrame) -> list[Any]:
    """Each column's array. Those of one plain type come from one matrix, which is twice as fast."""
    dtypes = frame.dtypes.tolist()
    if dtypes and dtypes[0] in (np.float64, np.int64, object) and dtypes.count(dtypes[0]) == len(dtypes):
        return list(frame.to_numpy().T)
    return [values_of(column) for _, column in frame.items()]


def frame_cells(values: Any) -> Cells:
    """From one of `frame_columns`."""
    if isinstance(values, pd.Categorical):
        codes, levels = values.codes, frame_cells(values_of(pd.Series(values.categories)))
        levels = levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels)
    if isinstance(values.dtype, pd.SparseDtype):
        return frame_cells(values.to_dense())
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
        native = np.float64 if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
        return pa.array(values.astype(native, copy=False))
    if values.dtype.kind in "biufM" or isinstance(values.dtype, pd.StringDtype | pd.ArrowDtype):
        return pa.array(values)
    return cells_of(values.tolist())
