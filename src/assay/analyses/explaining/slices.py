"""The categories and intervals in which the winner misses more often than chance would explain."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import hypergeom

from assay.analyses.comparing import LEVEL
from assay.analyses.explaining.columns import written
from assay.data.information import coarse_codes
from assay.data.steps.base import text_names
from assay.language import say

_INTERVALS = 5
_LEAST_ROWS, _LEAST_SHARE = 20, 0.01
_LEAST_RATIO = 1.25
"""In a large table, a slice may be surely worse by too little to matter."""
_SHOWN = 5


def worst_slices(X: pd.DataFrame, missed: np.ndarray, units: np.ndarray) -> tuple[pd.DataFrame, int]:
    """At most one slice of each column, the worst first; and how many were searched.

    A slice must pass Fisher's exact test and, if rows share `units`, a test that keeps each unit together.
    Bonferroni's correction then holds the chance of showing any slice wrongly to 5%.
    """
    found, searched, rate = [], 0, missed.mean()
    for name, codes in _codes(X):
        sizes, misses = np.bincount(codes), np.bincount(codes, missed)
        large = (sizes >= max(_LEAST_ROWS, _LEAST_SHARE * len(X))) & (sizes < len(X))
        searched += int(large.sum())
        for code in np.flatnonzero(large & (misses > _LEAST_RATIO * rate * sizes)):
            found.append((name, codes == code, sizes[code], misses[code]))
    lines = []
    counts = np.array([line[2:] for line in found]).reshape(-1, 2)
    exact = hypergeom.sf(counts[:, 1] - 1, len(X), missed.sum(), counts[:, 0])
    for (name, inside, size, count), p_value in zip(found, exact, strict=True):
        if p_value * searched <= LEVEL:
            corrected = searched * max(p_value, _clustered_p_value(inside, missed, units))
            lines.append(
                (name, _described(X[name][inside]), size, count / size, missed[~inside].mean(), corrected)
            )
    table = pd.DataFrame(lines, columns=["column", "slice", "rows", "inside", "outside", "p_value"])
    table = table[table["p_value"] <= LEVEL].sort_values("inside", ascending=False, kind="stable")
    return table.drop_duplicates("column").head(_SHOWN), searched


def _codes(X: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    texts = text_names(X)
    return ((name, coarse_codes(cells, _INTERVALS)) for name, cells in X.items() if name not in texts)


def _clustered_p_value(inside: np.ndarray, missed: np.ndarray, units: np.ndarray) -> float:
    """A one-sided score test, whose variance comes from the units' totals."""
    sizes = np.bincount(units)
    if sizes.max() == 1:
        return 0.0
    totals = np.bincount(units, (inside - inside.mean()) * (missed - missed.mean()))
    return float(stdtr(np.count_nonzero(sizes) - 1, -totals.sum() / np.linalg.norm(totals)))


def _described(cells: pd.Series) -> str:
    if cells.isna().all():
        return say("(missing)")
    if cells.nunique() == 1:
        return written(cells.iloc[0])
    return say("{low} to {high}", low=written(cells.min()), high=written(cells.max()))
