"""Find the whole numbers that name things, such as postcodes, and copy them as categories."""

from itertools import compress

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, derived_names, number_names, numbers, taken, with_columns
from assay.data.steps.crossfitting import target_columns
from assay.language import listed, say
from assay.models.text.values import MANY_VALUES

_FIRST_ROWS = 200
_ENOUGH_CELLS = 1_000_000
_LEAST_ROWS_PER_VALUE = 4
_LEAST_Z = 6.0


class FindCodes(Step):
    """Copy a column of over 30 whole numbers as a category, if its order says little about the target.

    That is so when the target differs between neighbouring values far beyond chance, and at least half as
    much as between any two values. A measurement's neighbouring values have much the same target.

    Attributes
    ----------
    codes_
        Each added category, and the numeric column that it copies.
    """

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.codes_: dict[str, str] = {}
        names = number_names(rows.X)
        first = np.nan_to_num(numbers(rows.X.iloc[:_FIRST_ROWS], names))
        whole = [name for name, column in zip(names, first.T, strict=True) if not (column % 1).any()]
        if rows.y is None or not whole:
            return rows
        step = 1 + len(rows.X) * len(whole) // _ENOUGH_CELLS
        some = rows if step == 1 else taken(rows, np.arange(0, len(rows.X), step))
        # Ranks, since one extreme target would make its value differ from both neighbours.
        target = pd.DataFrame(target_columns(some)[0]).rank().to_numpy()
        codes = compress(whole, (_is_code(values, target) for values in numbers(some.X, whole).T))
        self.codes_ = derived_names(rows.X, [(f"{name} (code)", name) for name in codes])
        return derived(rows, self.apply(rows.X), self.codes_) if self.codes_ else rows

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        return with_columns(X, {child: pd.Categorical(X[parent]) for child, parent in self.codes_.items()})

    def describe(self) -> list[Block]:
        if not self.codes_:
            return []
        text = say(
            "The numbers in {names} behave as codes, so they are also encoded as categories.",
            names=listed(self.codes_.values()),
        )
        return [Text(text)]


def _is_code(values: np.ndarray, target: np.ndarray) -> bool:
    known = ~np.isnan(values)
    codes, distinct = pd.factorize(values[known], sort=True)
    if not MANY_VALUES < len(distinct) <= len(codes) / _LEAST_ROWS_PER_VALUE:
        return False
    target, counts = target[known], np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) / counts for column in target.T])
    noise = ((target - means[codes]) ** 2).sum() / (len(codes) - len(counts))

    def mean_square(lag: int) -> float:
        """Of the differences between values this far apart in order. Chance alone makes it `noise`."""
        squares = ((means[lag:] - means[:-lag]) ** 2).sum(axis=1)
        return float((squares / (1 / counts[lag:] + 1 / counts[:-lag])).mean())

    near, far = mean_square(1) - noise, mean_square(len(counts) // 3) - noise
    return near > max(_LEAST_Z * noise * np.sqrt(3 / len(counts)), far / 2)
