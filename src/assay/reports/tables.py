"""A frame as the text of table cells."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from assay.language import say
from assay.reports.text import MISSING, number

MOST_CHARACTERS = 400
SMALLEST_P_VALUE = 1e-4


class ShownColumn(NamedTuple):
    header: str
    cells: list[str]
    values: list[float] | None
    """What a column of numbers is sorted by."""


def table_columns(frame: pd.DataFrame) -> list[ShownColumn]:
    levels = [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None
    ]
    return [_column(name, values.tolist()) for name, values in [*levels, *frame.items()]]


def _column(name: Any, values: list[Any]) -> ShownColumn:
    known = [value for value in values if not _is_missing(value)]
    if not known or not all(map(_is_number, known)):
        return ShownColumn(_header(name), [_cell(value) for value in values], None)
    floats = [math.nan if _is_missing(value) else float(value) for value in values]
    if name == "p_value":
        cells = [_p_value(value) for value in floats]
    elif (decimals := _shared_decimals(floats)) is not None:
        cells = [f"{value:z,.{decimals}f}" if math.isfinite(value) else number(value) for value in floats]
    else:
        cells = [_cell(value) for value in values]
    return ShownColumn(_header(name), cells, floats)


def _header(name: Any) -> str:
    return say("p-value") if name == "p_value" else _cell(name)


def _shared_decimals(values: list[float]) -> int | None:
    """Decimal points line up, unless the sizes differ so much that small values would lose their figures."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    if not sizes or max(sizes) >= 1e12 or min(sizes) < 1e-4:
        return None
    largest, smallest = math.floor(math.log10(max(sizes))), math.floor(math.log10(min(sizes)))
    enough = max(3 - largest, 1 - smallest, 0)
    for decimals in range(enough):
        if all(round(size, decimals) == size for size in sizes):
            return decimals
    return enough if largest - smallest <= 3 else None


def _p_value(value: float) -> str:
    if math.isnan(value):
        return MISSING
    return f"< {SMALLEST_P_VALUE}" if value < SMALLEST_P_VALUE else f"{value:.4f}"


def _cell(value: Any) -> str:
    if _is_missing(value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return say("yes") if value else say("no")
    if isinstance(value, Real):
        return f"{value:,}" if isinstance(value, Integral) else number(float(value))
    text = ", ".join(map(_cell, value)) if isinstance(value, list | tuple | np.ndarray) else str(value)
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def _is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (_is_number(value) and value != value)
