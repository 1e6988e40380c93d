"""How each column's values are spread: the reference that later rows are compared with."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from assay.codec import storable
from assay.data.all_rows import AllRows, each_batch
from assay.data.columns import Column
from assay.language import say

_BINS, _LEVELS = 10, 15
_REMOTE_WIDTHS = 30
_PROFILED_ROWS, _COLUMNS_IN_A_PASS = 100_000, 200


@storable
@dataclass(frozen=True)
class Spread:
    """Counts by interval or by common category; then of the other categories; last, of missing cells."""

    cuts: list[float] | None
    levels: list[str]
    counts: list[int]
    fenced: bool = False
    """Whether the first and the last cut lie far outside the usual values."""
    fenced_twice: bool = False
    """Whether they lie remote from them, and the next cuts far."""

    def count(self, column: pd.Series) -> np.ndarray:
        if self.cuts is None:
            codes, distinct = pd.factorize(column)
            places = pd.Index(self.levels, dtype=str).get_indexer(distinct.astype(str))
            places = np.append(np.where(places < 0, len(self.levels), places), 0)[codes]
            size = len(self.levels) + 1
        else:
            places, size = np.searchsorted(self.cuts, column.to_numpy(np.float64)), len(self.cuts) + 1
        return np.bincount(np.where(column.isna(), size, places), minlength=size + 1)

    def labels(self) -> list[str]:
        if self.cuts is None:
            return [*self.levels, say("(other)"), say("(missing)")]
        return [*(f"≤ {cut:.4g}" for cut in self.cuts), say("higher"), say("(missing)")]


def profile(frame: pd.DataFrame | AllRows, columns: Iterable[Column]) -> dict[str, Spread]:
    """Dates move on by nature, so they have no spread."""
    profiled = [column for column in columns if column.type in ("number", "category")]
    thin_out = partial(_every, 1 + len(frame) // _PROFILED_ROWS)
    spreads: dict[str, Spread] = {}
    for start in range(0, len(profiled), _COLUMNS_IN_A_PASS):
        some = profiled[start : start + _COLUMNS_IN_A_PASS]
        thinned = pd.concat(each_batch(frame, thin_out, [column.name for column in some]))
        spreads |= {column.name: _spread(thinned[column.name], column.type) for column in some}
    return spreads


def _every(step: int, batch: pd.DataFrame) -> pd.DataFrame:
    """The rows whose positions are multiples of the step."""
    return batch[batch.index % step == 0] if step > 1 else batch


def _spread(values: pd.Series, column_type: str) -> Spread:
    if column_type == "number":
        empty = _intervals(values.dropna())
    else:
        empty = Spread(None, values.dropna().astype(str).value_counts().index[:_LEVELS].tolist(), [])
    return replace(empty, counts=empty.count(values).tolist())


def count_rows(reference: dict[str, Spread], table: pd.DataFrame | AllRows) -> dict[str, np.ndarray]:
    """For each column of the reference, how many rows fall in each of its intervals or categories."""
    totals = {name: np.zeros(len(spread.counts), np.int64) for name, spread in reference.items()}
    for counts in each_batch(table, partial(_count_batch, reference), list(reference)) if reference else ():
        totals = {name: total + counts[name] for name, total in totals.items()}
    return totals


def _count_batch(reference: dict[str, Spread], batch: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: spread.count(batch[name]) for name, spread in reference.items()}


def _intervals(values: pd.Series) -> Spread:
    """Between the deciles, and beyond one or two fences on each side. It has no counts yet."""
    sizes = values.value_counts().sort_index()
    if len(sizes) <= _BINS:  # Deciles would hide a rare lowest value, such as the class 0.
        cuts = sizes.index.astype(float).tolist()
    else:
        cuts = values.quantile(np.arange(1, _BINS) / _BINS, "lower").astype(float).unique().tolist()
    if not cuts:
        return Spread([], [], [])
    # In a column of mostly zeros, it is the other values that show how large a value can be.
    is_mostly_one_value = len(sizes) > _BINS and sizes.max() > len(values) / 2
    varied = values[values != sizes.idxmax()] if is_mostly_one_value else values
    low, high = float(varied.quantile(0.01, "lower")), float(varied.quantile(0.99, "higher"))
    if is_mostly_one_value:
        low, high = min(low, cuts[0]), max(high, cuts[-1])
    width = high - low or abs(high) or 1.0
    # Positive values are far at a tenth of the least.
    far = max(low - width, low / 10) if low > 0 else low - width, high + width
    remote = low - _REMOTE_WIDTHS * width, high + _REMOTE_WIDTHS * width
    if not (np.isfinite(remote).all() and far[0] < cuts[0] and cuts[-1] < far[1]):
        return Spread(cuts, [], [])
    if len(sizes) <= _BINS:  # So few values say nothing of a tail.
        return Spread([far[0], *cuts, far[1]], [], [], fenced=True)
    return Spread([remote[0], far[0], *cuts, far[1], remote[1]], [], [], fenced=True, fenced_twice=True)
