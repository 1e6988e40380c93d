"""Put numbers on one scale."""

from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, column_table, number_names, numbers, with_numbers
from assay.errors import InputError, quoted
from assay.language import say

# A few columns at a time stay in the cache, and need no second copy of the table.
_BLOCK_CELLS = 100_000
_NORMAL_IQR = 1.349
_ROBUST_BOUND = 4.0


class Scale(Step):
    """z-score: (x − mean) / sd, with n − 1 in the sd. min-max: (x − min) / (max − min). Needs no gaps.

    robust: z = (x − median) / spread, and then z / √(1 + (z / 4)²), which keeps the order of the values and
    draws extreme ones in to within ±4. The spread is the interquartile range / 1.349, as the sd of a normal
    column is, but at least a quarter of the sd. A column of two values is scaled as by min-max.

    Parameters
    ----------
    method
        "zscore", "minmax" or "robust".
    flag_range
        If given, a column of two values is scaled to 0 and this, however rare either value is.

    Attributes
    ----------
    names_
        The numeric columns.
    centre_, spread_
        What is subtracted from each, and what it is then divided by.

    Examples
    --------
    >>> X = pd.DataFrame({"x": [1e300, 2e300, 3e300]})
    >>> Scale().fit_transform(X)["x"].round(9).tolist()
    [-1.0, 0.0, 1.0]
    """

    takes_gaps = False

    def __init__(
        self, method: Literal["zscore", "minmax", "robust"] = "zscore", flag_range: float | None = None
    ) -> None:
        self.method = method
        self.flag_range = flag_range

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.names_ = number_names(rows.X)
        self.centre_, self.spread_ = _centre_and_spread(numbers(rows.X, self.names_), self.method)
        if gapped := [self.names_[place] for place in np.flatnonzero(np.isnan(self.centre_))]:
            raise InputError(f"Scaling needs columns without gaps, unlike {quoted(gapped)}. Impute first.")
        if self.flag_range:
            self._scale_flags(numbers(rows.X, self.names_), self.flag_range)
        return rows._replace(X=self.apply(rows.X))

    def _scale_flags(self, matrix: np.ndarray, flag_range: float) -> None:
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        flags = (high > low) & ((matrix == low) | (matrix == high)).all(axis=0)
        self.centre_[flags], self.spread_[flags] = low[flags], (high - low)[flags] / flag_range

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.names_:
            return X
        scaled = _scaled(numbers(X, self.names_), self.centre_, self.spread_)
        if self.method == "robust":
            for block in _blocks(scaled):
                scaled[:, block] /= np.hypot(1, scaled[:, block] / _ROBUST_BOUND)
        return with_numbers(X, self.names_, scaled)

    def describe(self) -> list[Block]:
        titles = {
            "zscore": say("z-score scaling"),
            "minmax": say("Min-max scaling"),
            "robust": say("Robust scaling"),
        }
        facts = {say("Subtracted"): self.centre_, say("Divided by"): self.spread_}
        return column_table(titles[self.method], self.names_, facts)


def z_scores(matrix: np.ndarray) -> np.ndarray:
    return _scaled(matrix, *_centre_and_spread(matrix, "zscore"))


def _blocks(matrix: np.ndarray) -> list[slice]:
    step = max(1, _BLOCK_CELLS // max(len(matrix), 1))
    return [slice(start, start + step) for start in range(0, matrix.shape[1], step)]


def _centre_and_spread(matrix: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    centre, spread = np.empty((2, matrix.shape[1]))
    for block in _blocks(matrix):
        low, high = matrix[:, block].min(axis=0), matrix[:, block].max(axis=0)
        centre[block], spread[block] = low, np.where(high > low, high - low, 1.0)
        if method != "minmax":
            # From the unit interval, so that neither huge values nor a huge offset lose digits.
            unit = _scaled(matrix[:, block], low, spread[block])
            unit -= (mean := unit.mean(axis=0))
            deviation = np.sqrt(np.einsum("ij,ij->j", unit, unit) / max(len(unit) - 1, 1))
            centre[block] += mean * spread[block]
            spread[block] *= np.where(high > low, deviation, 1.0)
        if method == "robust":
            ranked = np.sort(matrix[:, block], axis=0)
            first, median, third = np.quantile(ranked, [0.25, 0.5, 0.75], axis=0)
            two_valued = np.count_nonzero(ranked[1:] > ranked[:-1], axis=0) == 1
            robust = np.maximum((third - first) / _NORMAL_IQR, spread[block] / 4)
            centre[block] = np.where(two_valued, low, median)
            spread[block] = np.where(two_valued, high - low, robust)
    return centre, spread


def _scaled(matrix: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    scaled = np.empty_like(matrix)
    for block in _blocks(matrix):
        np.subtract(matrix[:, block], centre[block], out=scaled[:, block])
        scaled[:, block] /= spread[block]
    return scaled
