"""Leave out the columns that do not vary in the training rows."""

from itertools import compress

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, category_names, derived, number_names, numbers
from assay.language import listed, say

_FIRST_ROWS = 200


def _are_constant(matrix: np.ndarray) -> np.ndarray:
    return (matrix == matrix[:1]).all(axis=0) | np.isnan(matrix).all(axis=0)


class DropConstants(Step):
    """One value beside missing cells is a tick box, and stays. So does the last column, to have one.

    Attributes
    ----------
    dropped_
        The names of the columns that are left out.
    """

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        names = number_names(rows.X)
        matrix = numbers(rows.X, names)
        # Nearly every column shows that it varies within its first rows.
        constant = _are_constant(matrix[:_FIRST_ROWS])
        constant[constant] = _are_constant(matrix[:, constant])
        dropped = list(compress(names, constant))
        dropped += [name for name in category_names(rows.X) if len(rows.X[name].array.unique()) == 1]
        self.dropped_ = dropped[: rows.X.shape[1] - 1]
        return derived(rows, self.apply(rows.X))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.drop(columns=self.dropped_) if self.dropped_ else X

    def describe(self) -> list[Block]:
        if not self.dropped_:
            return []
        names = listed(self.dropped_)
        return [Text(say("Left out, as constant in the training rows: {names}.", names=names))]
