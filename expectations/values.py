"""JSON has no dates, and the reader keeps booleans as words. Bring a contract and a table to common types."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from assay.data.columns import Column
from assay.errors import InputError
from assay.expectations.contract import Entry, columns_of

_ON_TEXT = ("regex", "like_pattern", "lengths", "strftime", "parseable", "json_schema")
_ON_VALUES = ("column_values_", "column_distinct_", "column_min_", "column_max_", "most_common")
_BOOLEANS = {"true": True, "false": False}


def comparable(
    frame: pd.DataFrame, columns: list[Column], entries: Sequence[Entry]
) -> tuple[pd.DataFrame, list[Entry]]:
    """An expectation on text gets a column of its own where the table has dates, numbers or booleans."""
    by_name, changed, adapted = {column.name: column for column in columns}, {}, []
    for entry in entries:
        arguments = dict(entry["kwargs"])
        names = columns_of(entry) if "in_contract" in entry["meta"] else []
        for column in (by_name[name] for name in names if name in frame):
            cells = frame[column.name]
            if any(word in entry["type"] for word in _ON_TEXT):
                form = arguments.get("strftime_format")
                arguments["column"] = f"{column.name} (as {form or 'text'})"
                changed[arguments["column"]] = _as_text(cells, form)
                continue
            if column.boolean:
                changed[column.name] = cells.astype(object).map({"True": True, "False": False})
            elif column.type == "category" and entry["meta"]["code"] == "contract":
                changed[column.name] = cells.astype(object)
            if any(word in entry["type"] for word in _ON_VALUES):
                arguments |= _typed_arguments(arguments, column)
        adapted.append(entry | {"kwargs": arguments})
    if changed:
        frame = pd.concat([frame.drop(columns=list(changed), errors="ignore"), pd.DataFrame(changed)], axis=1)
    return frame, adapted


def _as_text(cells: pd.Series, date_form: str | None) -> pd.Series:
    is_formatted = date_form and cells.dtype.kind == "M"
    texts = cells.dt.strftime(date_form) if is_formatted else cells.convert_dtypes().astype(str)
    return texts.astype(object).where(cells.notna(), None)


def _typed_arguments(arguments: dict[str, Any], column: Column) -> dict[str, Any]:
    typed: dict[str, Any] = {}
    if isinstance(values := arguments.get("value_set"), list):
        typed["value_set"] = [_typed(value, column) for value in values]
    for bound in ("min_value", "max_value"):
        if column.type == "date" and arguments.get(bound) is not None:
            typed[bound] = _typed(arguments[bound], column)
    return typed


def _typed(value: Any, column: Column) -> Any:
    if value is None:
        return None
    if column.boolean:
        return _BOOLEANS.get(str(value).lower(), value)
    if column.type != "date":
        return value if column.type == "number" else str(value)
    try:
        return pd.to_datetime(str(value), format="ISO8601", utc=True).tz_localize(None).to_pydatetime()
    except ValueError:
        raise InputError(
            f"The contract compares the dates in {column.name!r} with {value!r}. Write it like 2024-01-31."
        ) from None
