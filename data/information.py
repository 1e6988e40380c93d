"""How much one column says about another, whatever their types."""

import numpy as np
import pandas as pd
from scipy.special import xlogy


def information_beyond_chance(
    X: pd.DataFrame, y: pd.Series, rng: np.random.Generator, shuffles: int = 5
) -> dict[str, float]:
    """Each column's mutual information with y, less that with a shuffled y.

    The subtraction stops a column from winning merely by having many values.
    """
    bins = int(np.clip(len(X) ** (1 / 3), 2, 16))
    target = coarse_codes(y, bins)
    shuffled = [rng.permutation(target) for _ in range(shuffles)]
    scores = {}
    for name, column in X.items():
        codes = coarse_codes(column, bins)
        chance = np.mean([mutual_information(codes, other) for other in shuffled])
        scores[name] = mutual_information(codes, target) - float(chance)
    return scores


def by_information(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> list[str]:
    """The columns, the most telling first, judged quickly on a share of the rows."""
    step = 1 + min(X.size // 200_000, len(X) // 1_000)
    scores = information_beyond_chance(X.iloc[::step], y.iloc[::step], rng, shuffles=1)
    return sorted(scores, key=lambda name: -scores[name])


def coarse_codes(column: pd.Series, bins: int) -> np.ndarray:
    """A code from 0 for each row: its category, or its equal-frequency interval. Missing is 0."""
    if column.dtype.kind not in "fiuM":
        return pd.factorize(column)[0] + 1
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds()
    values = column.to_numpy(np.float64, na_value=np.nan)
    missing = np.isnan(values)
    known = np.sort(values[~missing])
    ends = known[:-1][known[1:] > known[:-1]]
    if len(ends) >= bins:
        ends = np.unique(known[(np.arange(1, bins) * len(known) - 1) // bins])
    return np.where(missing, 0, 1 + ends.searchsorted(values))


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """In nats, between two arrays of codes.

    >>> round(mutual_information(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1])), 4)
    0.6931
    """
    return _entropy(first) + _entropy(second) - _entropy(first * (second.max() + 1) + second)


def _entropy(codes: np.ndarray) -> float:
    counts = np.bincount(codes) if codes.max() < 8 * len(codes) else np.unique(codes, return_counts=True)[1]
    shares = counts / len(codes)
    return float(-xlogy(shares, shares).sum())
