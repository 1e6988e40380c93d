"""The distinct values of a column, and of several columns together."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import pandas as pd

from assay.codec import storable

MANY_VALUES = 30
"""A category with more values than this is many-valued."""

Distinct = tuple[np.ndarray, list[str]]
"""Each row's place among some texts, and those texts. A missing value is the empty text."""

Group = tuple[int, ...]
"""The places of some columns."""


def distinct_values(column: pd.Series) -> Distinct:
    """The values that occur, in the order in which they first do.

    >>> distinct_values(pd.Series(["b", None, "b", "a"], dtype="category"))
    (array([0, 1, 0, 2]), ['b', '', 'a'])
    """
    values = column.array
    if len(values) == 1:  # A served row. Factorising would take ten times as long.
        return np.zeros(1, np.intp), [_text(values[0])]
    codes, labels = pd.factorize(values, use_na_sentinel=False)
    return codes, [_text(label) for label in np.asarray(labels, object).tolist()]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    # One missing value turns a column of integers into floats, so 2 and 2.0 are one category.
    return "" if pd.isna(value) else str(value).removesuffix(".0")


def is_text(dtype: Any) -> bool:
    """In a study, free text has pandas' `str` type, and categories are `Categorical`."""
    return isinstance(dtype, pd.StringDtype)


def find(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each key's place among the sorted known ones, or -1."""
    if not len(known):
        return np.full(keys.shape, -1)
    places = np.minimum(known.searchsorted(keys), len(known) - 1)
    return np.where(known[places] == keys, places, -1)


def _hashes(texts: Sequence[str]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def value_hashes(columns: Sequence[Distinct]) -> np.ndarray:
    """A 64-bit hash for each row and column."""
    return np.column_stack([_hashes(texts)[codes] for codes, texts in columns])


def multipliers(groups: Sequence[Group], width: int) -> np.ndarray:
    """`value_hashes @ multipliers` is a key for each row and group. No two groups share a key."""
    matrix = np.zeros((width, len(groups)), np.uint64)
    for place, group in enumerate(groups):
        matrix[list(group), place] = _hashes([f"{group} {column}" for column in group]) | 1
    return matrix


@storable
@dataclass(frozen=True)
class Combinations:
    """Numbers the combinations of values that some groups of columns had in training."""

    multipliers: np.ndarray
    keys: np.ndarray

    @classmethod
    def learn(cls, hashes: np.ndarray, groups: Sequence[Group], least_rows: int = 1) -> Self:
        matrix = multipliers(groups, hashes.shape[1])
        keys, counts = np.unique(hashes @ matrix, return_counts=True)
        return cls(matrix, keys[counts >= least_rows])

    def codes(self, hashes: np.ndarray) -> np.ndarray:
        """For each row and group, the number of its combination, or -1 for a new one."""
        keys = hashes @ self.multipliers
        if len(keys) == 1:
            return find(keys, self.keys)
        codes, distinct = pd.factorize(keys.ravel())
        return find(distinct, self.keys)[codes].reshape(keys.shape)
