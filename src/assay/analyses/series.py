"""Turn a time series into rows that hold their own past."""

from dataclasses import replace

import pandas as pd

from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.errors import InputError
from assay.language import say
from assay.study import Study

_LAG = "{name} [t-{lag}]"


def lag_name(name: str, lag: int) -> str:
    return _LAG.format(name=name, lag=lag)


def channels(columns: list[Column], study: Study) -> list[Column]:
    """The numeric series whose past is used: the target's own first."""
    numeric = [column for column in columns if column.type == "number"]
    others = [
        column for column in numeric if column.role == "feature" and column.name not in study.key_columns
    ]
    return [column for column in numeric if column.name == study.target] + others


def with_lags(frame: pd.DataFrame, names: list[str], study: Study) -> pd.DataFrame:
    """Add the window before each row, oldest first. The rows keep their order in the file."""
    time, window = study.split.time, study.layout.window or 0
    if time and frame[time].dropna().duplicated().any():
        raise InputError(f"layout.window needs one row for each time, but {time!r} repeats. Keep one series.")
    ordered = frame.sort_values(time, kind="stable") if time else frame
    lags = {lag_name(name, lag): ordered[name].shift(lag) for lag in range(window, 0, -1) for name in names}
    return pd.concat([frame, pd.DataFrame(lags).reindex(frame.index)], axis=1)


def windowed(data: Dataset, study: Study) -> Dataset:
    """Only the past is a feature. The earliest rows, which lack a whole window, are left out."""
    window, series = study.layout.window or 0, channels(data.columns, study)
    if not series:
        raise InputError(
            "layout.window needs a numeric target or feature. Check the types with `assay inspect`."
        )
    frame = with_lags(data.frame, [column.name for column in series], study)
    order = frame.sort_values(study.split.time, kind="stable").index if study.split.time else frame.index
    frame = frame.drop(index=order[:window]).reset_index(drop=True)
    kept = [
        replace(column, role="text")
        if column.role == "feature" and column.name not in study.key_columns
        else column
        for column in data.columns
    ]
    lags = [
        Column(name, "number", "feature", int(frame[name].isna().sum()))
        for name in frame.columns[len(kept) :]
    ]
    note = say(
        "Each row is predicted from the {window} rows before it, so the first {window} rows are left out.",
        window=window,
    )
    return Dataset(frame, kept + lags, [*data.notes, note])
