"""The user's columns behind a model's features, and rows that take some of their cells from other rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from assay.analyses.supervised.series import lag_name
from assay.data.columns import Column
from assay.data.frames import assembled, gathered, values_of
from assay.study import Study

Families = Mapping[str, Sequence[str]]
"""Each of the user's columns, and the features that stand or fall with it: itself, its flags, its past."""

_LONGEST_CELL = 40


def families_of(features: Sequence[str], columns: Sequence[Column], study: Study) -> dict[str, list[str]]:
    parents = {column.name: column.flag_of for column in columns if column.flag_of}
    for column in columns if study.layout.window else []:
        if lag_name(column.name, 1) in features:
            lags = (lag_name(column.name, lag + 1) for lag in range(study.layout.window or 0))
            parents |= dict.fromkeys(lags, parents.get(column.name, column.name))
    families: dict[str, list[str]] = {}
    for name in features:
        families.setdefault(parents.get(name, name), []).append(name)
    return families


def stacked(top: pd.DataFrame, bottom: pd.DataFrame) -> dict[str, Any]:
    """The columns of `bottom`, below those of `top`. Categories stay categories, whichever each has."""
    return {name: _joined(top[name], cells) for name, cells in bottom.items()}


def _joined(top: pd.Series, bottom: pd.Series) -> Any:
    if not isinstance(bottom.dtype, pd.CategoricalDtype):
        if top.dtype == bottom.dtype and isinstance(top.dtype, np.dtype):
            return np.concatenate([top.to_numpy(), bottom.to_numpy()])
        return values_of(pd.concat([top, bottom], ignore_index=True))
    parts = [pd.Categorical(cells) for cells in (top, bottom)]
    if parts[0].categories.dtype != parts[1].categories.dtype:
        parts = [part.set_categories(part.categories.astype(object), rename=True) for part in parts]
    return union_categoricals(parts, ignore_order=True)


def arrays_of(frame: pd.DataFrame) -> dict[str, Any]:
    return {name: values_of(cells) for name, cells in frame.items()}


def mixed(arrays: Mapping[str, Any], rows: np.ndarray, others: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """These rows of the arrays, except that the columns in `others` take the rows that are given there."""
    names = list(arrays)
    kept = [place for place, name in enumerate(names) if name not in others]
    parts = [
        (values, [kept[place] for place in places])
        for values, places in gathered([arrays[names[place]] for place in kept], rows)
    ]
    parts += [
        (arrays[name].take(others[name]), [place]) for place, name in enumerate(names) if name in others
    ]
    return assembled(parts, pd.RangeIndex(len(rows)), names)


def written(cell: Any) -> str:
    """A cell, short enough for a sentence.

    >>> written(2009.0), written(1 / 3), written(pd.Timestamp("2024-03-05"))
    ('2009', '0.333333', '2024-03-05')
    """
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e15 else f"{cell:.6g}"
    text = " ".join(str(cell).split())
    if isinstance(cell, pd.Timestamp):
        return text.removesuffix(" 00:00:00")
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
