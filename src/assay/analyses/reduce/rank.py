"""How many components stand above noise, by Horn's parallel analysis."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

_SHUFFLES = 19
"""Beating the largest of so many is a test at 5%."""
_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 1_000_000, 200


class ParallelAnalysis(NamedTuple):
    variances: np.ndarray
    """Of the principal components, the largest first."""
    by_chance: np.ndarray
    """The most that each had among the shuffled tables."""

    @property
    def rank(self) -> int:
        return int(np.argmin(np.append(self.variances > self.by_chance * (1 + 1e-9), False)))


def rows_for(columns: int) -> int:
    return int(np.clip(_MOST_CELLS // columns, _LEAST_ROWS, _MOST_ROWS))


def parallel_analysis(
    X: pd.DataFrame, sources: Mapping[str, str] | None, rng: np.random.Generator
) -> ParallelAnalysis:
    """Shuffling each column breaks its correlations. The 0/1 columns of one category move together."""
    centred = (X - X.mean()).to_numpy(np.float64)
    origins, names = pd.Index([(sources or {}).get(name, name) for name in X.columns]).factorize()
    unshuffled = np.tile(np.arange(len(X))[:, None], len(names))
    shuffled = (
        np.take_along_axis(centred, rng.permuted(unshuffled, axis=0)[:, origins], 0) for _ in range(_SHUFFLES)
    )
    return ParallelAnalysis(_variances(centred), np.max([_variances(table) for table in shuffled], axis=0))


def _variances(centred: np.ndarray) -> np.ndarray:
    rows, columns = centred.shape
    products = centred.T @ centred if rows >= columns else centred @ centred.T
    return np.linalg.eigvalsh(products)[::-1][: rows - 1].clip(0) / (rows - 1)
