"""Turn a time series into rows that hold their own past."""

from dataclasses import replace

import pandas as pd

from assay.data.columns import Column
from assay.data.reading import Dataset
from assay.errors import InputError
from assay.language import counted, listed, say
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
    """Add the window before each row, oldest first. The rows keep their order in the file.

    A gap repeats the last value before it, which is nearer than any typical value and is not from the future.
    """
    past = frame.loc[_in_time_order(frame, study), names].ffill()
    lags = {
        lag_name(name, lag): past[name].shift(lag)
        for lag in range(study.layout.window or 0, 0, -1)
        for name in names
    }
    if taken := [name for name in lags if name in frame]:
        raise InputError(f"layout.window makes a column named {taken[0]!r}, which exists. Rename yours.")
    return pd.concat([frame, pd.DataFrame(lags).reindex(frame.index)], axis=1)


def windowed(data: Dataset, study: Study) -> Dataset:
    """Only the past is a feature. The earliest rows, which lack a whole window, are left out."""
    window, series = study.layout.window or 0, channels(data.columns, study)
    if not series:
        raise InputError(
            "layout.window needs a numeric target or feature. Check the types with `assay inspect`."
        )
    if study.split.group:
        raise InputError("layout.window takes the rows as one series. Keep one group, and drop split.group.")
    if window >= len(data.frame):
        raise InputError(f"layout.window is {window}, and there are {len(data.frame)} rows. Shorten it.")
    frame = with_lags(data.frame, [column.name for column in series], study)
    frame = frame.drop(index=_in_time_order(frame, study)[:window]).reset_index(drop=True)
    # A row's own measurements arrive with its target, too late to forecast it.
    present = [
        column.name
        for column in data.columns
        if column.role == "feature" and column.name not in study.key_columns
    ]
    unused = say("Not a feature: only earlier rows are.")
    kept = [
        replace(column, role="text", summary=unused) if column.name in present else column
        for column in data.columns
    ]
    lags = [
        Column(name, "number", "feature", int(frame[name].isna().sum()))
        for name in frame.columns[len(kept) :]
    ]
    note = say(
        "Each row is predicted from the values of {names} in the {rows} before it, and from nothing else. "
        "The earliest rows, which lack a whole window, are left out.",
        names=listed(column.name for column in series),
        rows=counted(window, "row"),
    )
    return Dataset(frame, kept + lags, [*data.notes, note])


def _in_time_order(frame: pd.DataFrame, study: Study) -> pd.Index:
    time = study.split.time
    if time is None:
        return frame.index
    if frame[time].hasnans:
        raise InputError(f"layout.window needs the time of every row, but {time!r} has gaps. Fill them in.")
    if frame[time].duplicated().any():
        raise InputError(f"layout.window needs one row for each time, but {time!r} repeats. Keep one series.")
    return frame[time].sort_values().index
