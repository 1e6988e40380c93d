"""Turn numbers into intervals."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import xlogy

from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, column_table, number_names, with_columns
from assay.language import say

# Bounds the table of class counts that the supervised search holds.
_MOST_CUTS = 4096


class Discretize(Step):
    """Equal-frequency, equal-width, or Fayyad and Irani's entropy cuts, stopped by description length.

    Intervals include their upper end. Under `quantile` and `width`, a column with no more distinct values
    than `bins` gets an interval for each.

    Parameters
    ----------
    method
        "quantile", "width" or "mdl". Only "mdl" needs the classes.
    bins
        The number of intervals, for "quantile" and "width".

    Attributes
    ----------
    cuts_
        The rising cut points of each numeric column.

    Examples
    --------
    >>> X, y = pd.DataFrame({"x": np.arange(20.0)}), np.arange(20) >= 8
    >>> Discretize("mdl").fit_transform(X, y)["x"].cat.categories.tolist()
    ['(-inf, 7.5]', '(7.5, inf)']
    """

    def __init__(self, method: Literal["mdl", "quantile", "width"] = "quantile", bins: int = 4) -> None:
        self.method = method
        self.bins = bins

    def needs_target(self) -> bool:
        return self.method == "mdl"

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        classes = pd.factorize(rows.y)[0] if self.method == "mdl" else None
        self.cuts_ = {}
        for name in number_names(rows.X):
            values = rows.X[name].to_numpy(np.float64)
            known = ~np.isnan(values)
            self.cuts_[name] = self.cuts_of(values[known], None if classes is None else classes[known])
        return rows._replace(X=self.apply(rows.X))

    def cuts_of(self, values: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
        """For one column without gaps. Only `mdl` needs the classes."""
        bins = _MOST_CUTS if self.method == "mdl" else self.bins
        if self.method == "width" and len(np.unique(values)) > bins:
            return np.linspace(values.min(), values.max(), bins + 1)[1:-1]
        cuts = quantile_cuts(values, bins)
        if classes is None or not len(cuts):
            return cuts
        counts = np.zeros((len(cuts) + 1, classes.max() + 1))
        np.add.at(counts, (cuts.searchsorted(values), classes), 1)
        return cuts[_accepted_cuts(counts)]

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        intervals = {}
        for name, cuts in self.cuts_.items():
            values = X[name].to_numpy(np.float64)
            codes = np.where(np.isnan(values), -1, cuts.searchsorted(values))
            intervals[name] = pd.Categorical.from_codes(
                codes, interval_names(cuts), ordered=True, validate=False
            )
        return with_columns(X, intervals)

    def describe(self) -> list[Block]:
        facts = {say("Intervals"): [" ".join(interval_names(cuts)) for cuts in self.cuts_.values()]}
        return column_table(say("Discretising ({method})", method=self.method), self.cuts_, facts)


def quantile_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """Cuts midway between distinct values, as near to equal counts as ties allow."""
    distinct, counts = np.unique(values, return_counts=True)
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= bins:
        return middles
    places = np.cumsum(counts).searchsorted(np.arange(1, bins) * len(values) / bins)
    return np.unique(middles[np.minimum(places, len(middles) - 1)])


def interval_names(cuts: np.ndarray) -> list[str]:
    """With six digits, or as many more as tell the cuts apart."""
    digits = next(n for n in range(6, 18) if len({f"{cut:.{n}g}" for cut in cuts}) == len(cuts))
    ends = ["-inf", *(f"{cut:.{digits}g}" for cut in cuts), "inf"]
    return [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(ends)]


def _bits(counts: np.ndarray) -> np.ndarray:
    """The number of rows times the entropy of their classes."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2)


def _accepted_cuts(counts: np.ndarray) -> list[int]:
    """`counts` has the class counts between neighbouring candidate cuts."""
    accepted, spans = [], [(0, len(counts))]
    while spans:
        start, stop = spans.pop()
        if stop - start < 2:
            continue
        whole, below = counts[start:stop].sum(axis=0), counts[start : stop - 1].cumsum(axis=0)
        best = int((_bits(below) + _bits(whole - below)).argmin())
        parts = np.array([whole, below[best], whole - below[best]])
        bits, present = _bits(parts), (parts > 0).sum(axis=1)
        signs = np.array([1, -1, -1])
        table_cost = math.log2(3 ** int(present[0]) - 2) - signs @ (present * bits / parts.sum(axis=1))
        if signs @ bits > math.log2(whole.sum() - 1) + table_cost:
            accepted.append(start + best)
            spans += [(start, start + best + 1), (start + best + 1, stop)]
    return sorted(accepted)
