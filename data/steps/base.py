"""What every preparation step offers, and the column handling that they share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.codec import storable
from assay.models.base import TrainingRows


class Step:
    """`__init__` only stores. Learned state ends in `_`, and holds only what `assay.codec` can save."""

    def __init_subclass__(cls) -> None:
        storable(cls)

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        """Learn from the training rows, and return them prepared. Only here may rows be dropped or added."""
        raise NotImplementedError

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        """Prepare other rows: one row out for each row in."""
        return X

    def describe(self) -> list[Block]:
        """What was learned. Nothing, if the step had nothing to do."""
        raise NotImplementedError


def number_names(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in zip(X.columns.tolist(), X.dtypes, strict=True) if dtype.kind in "fiu"]


def category_names(X: pd.DataFrame) -> list[str]:
    return [name for name, dtype in zip(X.columns.tolist(), X.dtypes, strict=True) if dtype.kind in "Ob"]


def numbers(X: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """These columns as one matrix, which may be the frame's own memory."""
    return (X if X.columns.tolist() == names else X[names]).to_numpy(np.float64)


def with_numbers(X: pd.DataFrame, names: Sequence[str], matrix: np.ndarray) -> pd.DataFrame:
    """Replace these columns all at once, which is far quicker than one at a time."""
    block = pd.DataFrame(matrix, X.index, X.columns if len(names) == X.shape[1] else names, copy=False)
    return block if len(names) == X.shape[1] else pd.concat([block, X.drop(columns=names)], axis=1)[X.columns]


def with_columns(X: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Replace these columns where they stand, and put new ones last."""
    if not columns:
        return X
    kept = X.drop(columns=list(columns), errors="ignore")
    order = list(dict.fromkeys([*X.columns, *columns]))
    return pd.concat([kept, pd.DataFrame(columns, X.index)], axis=1)[order]


def unused_name(name: str, taken: set[str]) -> str:
    """Name a derived column, which must not hide one of the user's. Adds the name to `taken`."""
    while name in taken:
        name += "'"
    taken.add(name)
    return name


def derived(rows: TrainingRows, X: pd.DataFrame, parents: Iterable[tuple[str, str]]) -> TrainingRows:
    """The rows with new features, each (child, parent) traced back to the user's column."""
    before = rows.sources or {}
    sources = dict(before) | {child: before.get(parent, parent) for child, parent in parents}
    return rows._replace(X=X, sources={name: sources.get(name, name) for name in X.columns.tolist()})


def taken(rows: TrainingRows, places: np.ndarray) -> TrainingRows:
    return rows._replace(
        X=rows.X.take(places),
        y=None if rows.y is None else rows.y[places],
        sample_weight=None if rows.sample_weight is None else rows.sample_weight[places],
    )


def reweighted(rows: TrainingRows, weights: np.ndarray) -> TrainingRows:
    """Multiply in more weights, and keep their mean at 1 so that penalties keep their strength."""
    combined = weights if rows.sample_weight is None else weights * rows.sample_weight
    return rows._replace(sample_weight=combined / combined.mean())
