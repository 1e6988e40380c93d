"""Build frames from arrays without copying them.

A study builds thousands of small frames and a few huge ones. pandas' own joins cost milliseconds on the
first and a copy of every column on the second.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

Part = tuple[Any, Sequence[int]]
"""An array and its places among the columns: one column, or a matrix with a row for each column."""


def values_of(column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def assembled(parts: Sequence[Part], index: pd.Index, columns: Sequence[str] | pd.Index) -> pd.DataFrame:
    """The frame shares the arrays' memory, so neither may be written to."""
    # Names in Arrow's memory, pandas' default, are many times slower to list and to look up.
    names = columns if isinstance(columns, pd.Index) else pd.Index(columns, object, tupleize_cols=False)
    blocks = [
        (np.atleast_2d(values) if isinstance(values, np.ndarray) else values, np.array(places, np.intp))
        for values, places in parts
        if len(places)
    ]
    return create_dataframe_from_blocks(blocks, index, names)


def gathered(arrays: Sequence[Any], positions: np.ndarray) -> list[Part]:
    """These rows of each array. Numbers of one type share a matrix, which `to_numpy` then need not build."""
    parts: list[Part] = []
    by_type = defaultdict(list)
    for place, values in enumerate(arrays):
        if isinstance(values, np.ndarray):
            by_type[values.dtype].append(place)
        else:
            parts.append((values.take(positions), [place]))
    for dtype, places in by_type.items():
        matrix = np.empty((len(places), len(positions)), dtype)
        for line, place in zip(matrix, places, strict=True):
            arrays[place].take(positions, out=line, mode="wrap")  # The default mode copies twice.
        parts.append((matrix, places))
    return parts


def elapsed(times: pd.Series) -> np.ndarray:
    """Dates as days since 1970, and numbers as they are. NaN where one is missing."""
    if times.dtype.kind != "M":
        return times.to_numpy(np.float64, na_value=np.nan)
    return (times.to_numpy().astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")
