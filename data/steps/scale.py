"""Put numbers on one scale."""

from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block, Table
from assay.data.steps.base import Step, number_names, numbers, with_numbers
from assay.language import say
from assay.models.base import TrainingRows


class Scale(Step):
    """z-score: (x − mean) / sd, with n − 1 in the sd. min-max: (x − min) / (max − min). Needs no gaps.

    >>> rows = TrainingRows(pd.DataFrame({"x": [1e300, 2e300, 3e300]}))
    >>> Scale().learn(rows, np.random.default_rng(0)).X["x"].round(9).tolist()
    [-1.0, 0.0, 1.0]
    """

    def __init__(self, method: Literal["zscore", "minmax"] = "zscore") -> None:
        self.method = method

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.names_ = number_names(rows.X)
        matrix = numbers(rows.X, self.names_)
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        self.centre_, self.spread_ = low, np.where(high > low, high - low, 1.0)
        if self.method == "zscore":
            # From the unit interval, so that neither huge values nor a huge offset lose digits.
            unit = self._scaled(matrix)
            mean = unit.mean(axis=0)
            unit -= mean
            deviation = np.sqrt(np.einsum("ij,ij->j", unit, unit) / max(len(unit) - 1, 1))
            self.centre_ = low + mean * self.spread_
            self.spread_ = np.where(high > low, deviation * self.spread_, 1.0)
        return rows._replace(X=self.apply(rows.X))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return with_numbers(X, self.names_, self._scaled(numbers(X, self.names_))) if self.names_ else X

    def _scaled(self, matrix: np.ndarray) -> np.ndarray:
        shifted = matrix - self.centre_
        shifted /= self.spread_
        return shifted

    def describe(self) -> list[Block]:
        if not self.names_:
            return []
        frame = pd.DataFrame(
            {say("Subtracted"): self.centre_, say("Divided by"): self.spread_},
            pd.Index(self.names_, name=say("Column")),
        )
        return [Table(say("z-score scaling") if self.method == "zscore" else say("Min-max scaling"), frame)]
