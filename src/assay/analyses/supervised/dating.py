"""Decide whether a date orders the rows in a way that matters to the target."""

import re

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from assay.blocks import Block, Finding
from assay.data.frames import elapsed
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.language import counted, say
from assay.study import Study

_BIRTH = re.compile(r"birth|born|(?<![a-z])(dob|bday|bdate)(?![a-z])|出生|生日", re.IGNORECASE)
_EARLIEST_SHARE = 0.8
"""The rows that a default split would train on. The later ones are never looked at."""
_LEAST_ROWS, _LEAST_TIMES, _MOST_ROWS = 24, 8, 20_000
_MOST_UNDATED = 0.2
_LIFETIME_DAYS = 15 * 365
_LEVEL, _LEAST_SHARE = 0.001, 0.01
"""Time must explain this share of the variance, beyond chance at this level."""
_MOST_COLUMNS, _MOST_LEVELS = 100, 12
_YEAR = 365.25


def time_that_matters(data: Dataset, study: Study) -> tuple[str | None, list[Finding]]:
    """Of several such dates, one that the rows are sorted by, or else the first."""
    labelled = Rows(data, study, np.flatnonzero(data.frame[str(study.target)].notna()))
    dates = [column.name for column in labelled.features if column.type == "date"]
    for name in sorted(dates, key=lambda name: not _is_sorted(data.frame[name].dropna())):
        rows = labelled.take(np.flatnonzero(labelled.column(name).notna()))
        if len(rows) < max(_LEAST_ROWS, (1 - _MOST_UNDATED) * len(labelled)):
            continue
        if not (_dates_events(rows.column(name)) and _moves_the_target(rows, name)):
            continue
        words = {"target": study.target, "column": name}
        message = say(
            "{target!r} changes with {column!r}, so models are scored only on rows later than those they "
            "learned from. A random split would promise more than later rows can give.",
            **words,
        )
        remedy = say("If the rows to predict will not be later ones, set split.time=none.")
        return name, [Finding("split_by_time", message, remedy, "note")]
    return None, []


def _is_sorted(dates: pd.Series) -> bool:
    """Either way, and perhaps within groups."""
    steps = np.sign(np.diff(elapsed(dates)))
    return bool(steps.any() and abs(steps.sum()) > 0.8 * np.count_nonzero(steps))


def _dates_events(dates: pd.Series) -> bool:
    """A date of birth is named so, or is scattered over decades in no order and with no rhythm."""
    if _BIRTH.search(str(dates.name)):
        return False
    days = np.unique(elapsed(dates))
    if np.ptp(days) < _LIFETIME_DAYS or _is_sorted(dates):
        return True
    gaps, sizes = np.diff(days), dates.value_counts()
    return bool(
        np.isclose(gaps, np.median(gaps), rtol=0.15).mean() > 0.75 and sizes.std() < 0.2 * sizes.mean()
    )


def _moves_the_target(rows: Rows, name: str) -> bool:
    """Whether spans of time differ: in the target, in what other columns leave of it, or in their effect."""
    times = elapsed(rows.column(name))
    early = np.flatnonzero(times <= np.quantile(times, _EARLIEST_SHARE, method="lower"))
    early = early[np.argsort(times[early], kind="stable")][:: 1 + len(early) // _MOST_ROWS]
    rows, times = rows.take(early), times[early]
    target = rows.column(str(rows.study.target))
    # The first fold learns from the earliest sixth, and needs something to tell apart there.
    if len(pd.unique(times)) < _LEAST_TIMES or target.iloc[: len(target) // 6 + 1].nunique() < 2:
        return False
    if rows.study.kind == "classify":
        y = np.column_stack([target == label for label in target.value_counts().index[:4]]).astype(np.float64)
    else:
        y = np.column_stack(
            [target.rank(), target.clip(*target.quantile([0.002, 0.998])).clip(-1e100, 1e100)]
        )
    y, X = y - y.mean(axis=0), explained_by_others(rows, name)
    fitted = X @ np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)
    # Ranks, since a few wild values would pass the F test.
    signs = pd.DataFrame(np.column_stack([y, y - fitted, (y - fitted) * fitted])).rank().to_numpy()
    earlier_rows = times.searchsorted(times)  # Rows of one time share a span.
    counts = (4, max(8, round(len(times) ** 0.5)), max(8, len(times) // 8))
    return any(
        differs_between(earlier_rows * count // len(times), values, _LEVEL / len(counts), _LEAST_SHARE)
        for count in counts
        for values in signs.T
    )


def differs_between(groups: np.ndarray, values: np.ndarray, level: float, least_share: float) -> bool:
    """By the F test of the groups' means, and the share of the variance that they explain beyond chance."""
    groups, values = pd.factorize(groups)[0], values - values.mean()
    count, total = groups.max() + 1, values @ values
    if not 1 < count < len(values) or total < 1e-12:
        return False
    left = max(1 - (np.bincount(groups, values) ** 2 / np.bincount(groups)).sum() / total, 1e-12)
    spare = len(values) - count
    p_value = fdtrc(count - 1, spare, (1 / left - 1) * spare / (count - 1))
    return bool(p_value < level and 1 - left * (len(values) - 1) / spare > least_share)


def explained_by_others(rows: Rows, time: str, calendar: bool = False) -> np.ndarray:
    """A rough, standardised design of the other columns and, if asked, of the cycles of the time."""
    columns: list[np.ndarray] = []
    for column in rows.features:
        if column.name == time or len(columns) >= min(_MOST_COLUMNS, len(rows) // 6):
            continue
        cells = rows.column(column.name)
        if column.type == "number":
            columns.append(cells.fillna(cells.median() if cells.count() else 0).to_numpy(np.float64))
        elif column.type == "category":
            columns += [(cells == level).to_numpy() for level in cells.value_counts().index[1:_MOST_LEVELS]]
    if calendar and rows.column(time).dtype.kind == "M":
        days = elapsed(rows.column(time))
        for period in (period for period in (1, 7, _YEAR) if np.ptp(days) > 1.1 * period):
            columns += [wave(2 * np.pi * (days % period) / period) for wave in (np.sin, np.cos)]
    X = np.array(columns, np.float64).reshape(len(columns), len(rows)).T.clip(-1e100, 1e100)
    X = X[:, X.std(axis=0) > 1e-9]
    return (X - X.mean(axis=0)) / X.std(axis=0)


def without_undated(rows: Rows) -> tuple[Rows, list[Block]]:
    """A time that the study inferred may have gaps. A data check refuses them in one that was named."""
    time = rows.study.split.time
    if time is None or not (undated := rows.column(time).isna()).any():
        return rows, []
    count = counted(int(undated.sum()), "row")
    message = say("Left out for having no {column!r}: {rows}.", column=time, rows=count)
    remedy = say("Fill it in, or set split.time=none.")
    return rows.take(np.flatnonzero(~undated)), [Finding("undated_rows", message, remedy)]
