"""Flag, clip or drop extreme numbers."""

from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.steps.base import (
    Step,
    column_table,
    derived,
    number_names,
    numbers,
    taken,
    unused_name,
    with_columns,
    with_numbers,
)
from assay.errors import InputError
from assay.language import say

_REACH = 3.0


def _fences(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Tukey's far fences, 3 interquartile ranges outside the quartiles. Equal quartiles set no fence."""
    first, third = X.quantile([0.25, 0.75]).to_numpy(np.float64) if X.shape[1] else np.empty((2, 0))
    reach = np.where(third > first, _REACH * (third - first), np.inf)
    return first - reach, third + reach


class HandleOutliers(Step):
    """`flag` adds a 0/1 column, `clip` moves a value to its fence, `drop` leaves the row out of training.

    Parameters
    ----------
    method
        "flag", "clip" or "drop".

    Attributes
    ----------
    names_, low_, high_
        The numeric columns and their fences.
    counts_
        The training rows outside the fences of each.
    flags_
        Each flag, and the place of its column in `names_`.
    """

    def __init__(self, method: Literal["flag", "clip", "drop"] = "clip") -> None:
        self.method = method

    def changes_rows(self) -> bool:
        return self.method == "drop"

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.names_ = number_names(rows.X)
        self.low_, self.high_ = _fences(rows.X[self.names_])
        outside = self._outside(rows.X)
        self.counts_ = outside.sum(axis=0)
        used = set(rows.X.columns.tolist())
        flagged = np.flatnonzero(self.counts_).tolist() if self.method == "flag" else []
        self.flags_ = {unused_name(f"{self.names_[place]} (outlier)", used): place for place in flagged}
        if self.method == "drop":
            kept = np.flatnonzero(~outside.any(axis=1))
            if 2 * len(kept) < len(outside):
                raise InputError(
                    "prepare.outliers=drop would drop most of the rows, since most have an extreme value in "
                    "some column. Set it to clip or flag."
                )
            return taken(rows, kept)
        parents = {flag: self.names_[place] for flag, place in self.flags_.items()}
        return derived(rows, self.apply(rows.X), parents)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if self.method == "clip":
            matrix = numbers(X, self.names_)
            clipped = np.where(self._outside(X), np.clip(matrix, self.low_, self.high_), matrix)
            return with_numbers(X, self.names_, clipped)
        outside = self._outside(X).astype(np.float64)
        return with_columns(X, {flag: outside[:, place] for flag, place in self.flags_.items()})

    def _outside(self, X: pd.DataFrame) -> np.ndarray:
        matrix = numbers(X, self.names_)
        return (matrix < self.low_) | (matrix > self.high_)

    def describe(self) -> list[Block]:
        shown = np.flatnonzero(self.counts_)
        facts = {
            say("Lower fence"): self.low_[shown],
            say("Upper fence"): self.high_[shown],
            say("Rows outside"): self.counts_[shown],
        }
        names = [self.names_[place] for place in shown]
        return column_table(say("Outliers ({method})", method=self.method), names, facts)
