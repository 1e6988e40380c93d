"""Copy a column of new rows to the predictions, without changing what any cell says."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.columns import Column
from assay.data.frames import values_of
from assay.data.reading.parts import Cells, spelled
from assay.data.reading.values.records import are_whole, matches

_WHOLE = r"^(?:0|-?[1-9]\d{0,17})?$"
_DECIMAL = r"^(?:-?(?:0|[1-9]\d{0,14})(?:\.\d+)?)?$"
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def copied(cells: Any, training: Column | None, as_text: bool = False) -> Any:
    """An array for pandas. Text stays as written, unless all of it is plain numbers and `as_text` is off.

    >>> [copied(pa.array(cells), None).tolist() for cells in (["1001", ""], ["1001", "12E3"])]
    [[1001, <NA>], ['1001', '12E3']]
    """
    # A gap turns whole numbers into floats, and 1001 into 1001.0.
    restores_integers = as_text or (training is not None and training.role == "id")
    if not isinstance(cells, Cells):
        if restores_integers and isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
            return _for_pandas(_whole(pa.array(cells, from_pandas=True)))
        return _as_text(cells.tolist()) if cells.dtype == object and _is_mixed(cells) else cells
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return _as_text(cells.to_pylist())
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        kind = None if as_text else _number_type(cells, training)
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        cells = cells.cast(kind) if kind else cells
    return _for_pandas(_whole(cells) if restores_integers and pa.types.is_floating(cells.type) else cells)


def _number_type(texts: Cells, training: Column | None) -> pa.DataType | None:
    if training and training.type != "number":
        return None
    texts = texts.fill_null("")
    if matches(texts, _WHOLE).all():
        return pa.int64()
    # The id 1002.10 is not 1002.1, and 1.234 is a thousand where commas mark the decimals.
    measured = training is None or (training.role != "id" and training.decimal == ".")
    return pa.float64() if measured and matches(texts, _DECIMAL).all() else None


def _is_mixed(cells: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer", "bytes")


def _as_text(values: list[Any]) -> Any:
    """For what a column of a file cannot hold, such as lists, or numbers beside words."""
    return pd.array([spelled(value) or None for value in values], "str")


def _whole(floats: Cells) -> Cells:
    return floats.cast(pa.int64()) if are_whole(floats.drop_null().to_numpy()) else floats


def _for_pandas(cells: Cells) -> Any:
    return values_of(cells.to_pandas(types_mapper=_NULLABLE.get if cells.null_count else None))
