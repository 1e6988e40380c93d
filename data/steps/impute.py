"""Fill missing cells."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.steps.base import (
    Step,
    categories,
    category_names,
    column_table,
    derived,
    derived_names,
    level_counts,
    number_names,
    numbers,
    with_columns,
    with_numbers,
)
from assay.language import say


def _median(matrix: np.ndarray) -> np.ndarray:
    ranked = np.sort(matrix, axis=0)  # NumPy's sort is vectorised, and the selection in its median is not.
    return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2


def _mode(matrix: np.ndarray) -> np.ndarray:
    tallies = [np.unique(column, return_counts=True) for column in matrix.T]
    return np.array([distinct[counts.argmax()] for distinct, counts in tallies])


_CENTRES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "median": _median,
    "mean": lambda matrix: matrix.mean(axis=0),
    "mode": _mode,
}
# Medians of this many rows are as good as those of millions, for columns that had no gap in training.
_ENOUGH_ROWS = 5_000


class Impute(Step):
    """A number gets the median, mean or mode; a category gets its commonest value (the first, in a tie).

    A column whose only value stands beside missing cells is a tick box: it always gets an indicator.

    Parameters
    ----------
    method
        "median", "mean" or "mode", for numbers.
    indicator
        Whether each column with gaps in training also gets a 0/1 column that marks them.
    numbers_only
        Whether categories and text keep their gaps.

    Attributes
    ----------
    names_, fills_
        The numeric columns, and what fills each.
    modes_
        What fills each category column.
    gaps_
        The missing training cells of each column that had any.
    indicators_
        Each indicator, and the column that it marks.

    Examples
    --------
    >>> X = pd.DataFrame({"x": [1.0, np.nan, 2.0, 9.0]})
    >>> Impute().fit_transform(X)["x"].tolist()
    [1.0, 2.0, 2.0, 9.0]
    """

    def __init__(
        self,
        method: Literal["median", "mean", "mode"] = "median",
        indicator: bool = False,
        numbers_only: bool = False,
    ) -> None:
        self.method = method
        self.indicator = indicator
        self.numbers_only = numbers_only

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.gaps_: dict[str, int] = {}
        tick_boxes = self._learn_numbers(rows.X) + self._learn_categories(rows.X)
        marked = self.gaps_ if self.indicator else tick_boxes
        self.indicators_ = derived_names(rows.X, [(f"{name} (missing)", name) for name in marked])
        return derived(rows, self.apply(rows.X) if self.gaps_ else rows.X, self.indicators_)

    def _learn_numbers(self, X: pd.DataFrame) -> list[str]:
        self.names_ = number_names(X)
        matrix = numbers(X, self.names_)
        has_gaps = np.isnan(matrix).any(axis=0)
        centre = _CENTRES[self.method]
        self.fills_ = centre(matrix[:: 1 + len(matrix) // _ENOUGH_ROWS])
        tick_boxes = []
        for place in np.flatnonzero(has_gaps):
            known = matrix[:, place][~np.isnan(matrix[:, place])]
            self.fills_[place] = centre(known[:, None])[0] if len(known) else 0.0
            self.gaps_[self.names_[place]] = len(matrix) - len(known)
            if len(known) and known.min() == known.max():
                tick_boxes.append(self.names_[place])
        return tick_boxes

    def _learn_categories(self, X: pd.DataFrame) -> list[str]:
        self.modes_: dict[str, str] = {}
        tick_boxes = []
        for name in [] if self.numbers_only else category_names(X):
            levels, counts = level_counts(X[name])
            self.modes_[name] = levels[counts.argmax()] if len(levels) else ""
            if gaps := len(X) - int(counts.sum()):
                self.gaps_[name] = gaps
                if len(levels) == 1:
                    tick_boxes.append(name)
        return tick_boxes

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        matrix, changed = numbers(X, self.names_), {}
        missing = np.isnan(matrix)
        gaps = dict(zip(self.names_, missing.T, strict=True)) if self.indicators_ else {}
        for name, mode in self.modes_.items():
            values = categories(X[name])
            gaps[name] = values.codes < 0
            if gaps[name].any():
                changed[name] = _filled(values, mode)
        changed |= {child: gaps[parent].astype(np.float64) for child, parent in self.indicators_.items()}
        if missing.any():
            X = with_numbers(X, self.names_, np.where(missing, self.fills_, matrix))
        return with_columns(X, changed)

    def describe(self) -> list[Block]:
        fills = {name: f"{fill:.6g}" for name, fill in zip(self.names_, self.fills_, strict=True)}
        fills |= self.modes_
        filled_with = [fills[name] for name in self.gaps_]
        facts = {say("Missing"): self.gaps_.values(), say("Filled with"): filled_with}
        return column_table(say("Imputation"), self.gaps_, facts)


def _filled(values: pd.Categorical, mode: str) -> pd.Categorical:
    levels = [str(level) for level in values.categories.tolist()]
    kind = values.dtype if mode in levels else pd.CategoricalDtype([*levels, mode])
    codes = np.where(values.codes < 0, np.intp([*levels, mode].index(mode)), values.codes)
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)
