"""How each column's values are spread, and whether later rows are spread differently."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc, gammaln, logsumexp

from assay.blocks import Block, Finding, Heatmap
from assay.codec import storable
from assay.data.all_rows import AllRows, each_batch
from assay.data.columns import Column
from assay.language import listed, say

_BINS, _LEVELS = 10, 15
# For all columns together, so that one night in a thousand raises a false alarm.
_LEVEL = 0.001
_LEAST_SHIFT = 0.1
_LEAST_FAR, _FAR_FACTOR = 0.005, 3
_REMOTE_WIDTHS, _FAR_PER_REMOTE, _LEAST_REMOTE = 30, 10, 0.04
_LEAST_ROWS = 30
_CLASS_FACTOR = 2
_PLOTS = 6
_PROFILED_ROWS = 100_000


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
    spreads, thin_out = {}, partial(_every, 1 + len(frame) // _PROFILED_ROWS)
    for column in columns:
        if column.type not in ("number", "category"):
            continue
        values = pd.concat(each_batch(frame, thin_out, [column.name]))
        if column.type == "number":
            empty = _intervals(values.dropna())
        else:
            empty = Spread(None, values.dropna().astype(str).value_counts().index[:_LEVELS].tolist(), [])
        spreads[column.name] = replace(empty, counts=empty.count(values).tolist())
    return spreads


def _every(step: int, batch: pd.DataFrame) -> pd.Series:
    """The cells of its one column whose positions are multiples of the step."""
    return batch.iloc[:, 0][batch.index % step == 0] if step > 1 else batch.iloc[:, 0]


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


def drifted_shares(reference: dict[str, Spread], counts: dict[str, np.ndarray]) -> dict[str, float]:
    """The columns whose change is beyond chance and large, each with the share of rows that have moved.

    It is large when a tenth of the rows have moved, or when fewer have moved far outside the usual values.
    """
    shifts = {}
    for name, now in counts.items():
        table = np.array([reference[name].counts, now], np.float64)
        if table.sum(axis=1).min() < _LEAST_ROWS:
            continue
        shares = table / table.sum(axis=1, keepdims=True)
        shift = np.abs(shares[0] - shares[1]).sum() / 2
        level = _LEVEL / len(counts)
        if not (shift >= _LEAST_SHIFT and _homogeneity(table) < level):
            fences = reference[name].fenced + reference[name].fenced_twice
            shift = _moved_far(table, fences, level) or _moved_remote(table, fences, level)
        if shift:
            shifts[name] = float(shift)
    return shifts


def drift(reference: dict[str, Spread], counts: dict[str, np.ndarray]) -> list[Block]:
    if not (shifts := drifted_shares(reference, counts)):
        return []
    names = sorted(shifts, key=lambda name: -shifts[name])
    message = say(
        "The distribution has drifted in {columns}. In {first!r}, {share:.0%} of the rows have moved.",
        columns=listed(names),
        first=names[0],
        share=shifts[names[0]],
    )
    remedy = say("Look for a fault upstream. If the change is real, `assay accept` a run on the new rows.")
    figures = [_shares_figure(name, reference[name], counts[name]) for name in names[:_PLOTS]]
    return [Finding("drift", message, remedy), *figures]


def _shares_figure(name: str, spread: Spread, counts: np.ndarray) -> Heatmap:
    table = np.array([spread.counts, counts], np.float64)
    shares = pd.DataFrame(
        table / table.sum(axis=1, keepdims=True), [say("Before"), say("Now")], spread.labels()
    )
    return Heatmap(say("Shares of rows in {column}", column=name), shares.loc[:, table.any(axis=0)])


def target_has_shifted(reference: Spread, target: pd.Series) -> bool:
    """Whether it has drifted, or the share of a class has doubled or halved beyond chance.

    Rows without a target are not learned from, so they do not count.
    """
    if (reference.cuts is not None) != (target.dtype.kind in "fiu"):
        return True
    table = np.array([reference.counts, reference.count(target)], np.float64)
    table[:, -1] = 0
    rows = table.sum(axis=1)
    if rows.min() < _LEAST_ROWS:
        return False
    if drifted_shares({"": replace(reference, counts=table[0].tolist())}, {"": table[1]}):
        return True
    shares = table / rows[:, None]
    far_apart = (shares.max(axis=0) >= _CLASS_FACTOR * shares.min(axis=0)) & (shares[0] > 0)
    far_apart &= np.ptp(shares, axis=0) >= _LEAST_FAR
    return any(
        _homogeneity(np.column_stack([counts, rows - counts])) < _LEVEL / table.shape[1]
        for counts in table.T[far_apart]
    )


def _beyond(table: np.ndarray, fences: int) -> np.ndarray:
    """The rows in this many outer intervals on each side. The last column holds the missing cells."""
    return table[:, :fences].sum(axis=1) + table[:, -1 - fences : -1].sum(axis=1)


def _moved_remote(table: np.ndarray, fences: int, level: float) -> float:
    """The share of rows beyond the second fences, if that is more than a heavy tail explains, or else 0.

    A small reference may lack a tenth of the values by chance. But even a Cauchy tail has over ten far values
    for each remote one, so the reference's far values count as those of a sample ten times its size.
    """
    if fences < 2:
        return 0
    far_before, remote_now, rows = _beyond(table, 2)[0], _beyond(table, 1)[1], table.sum(axis=1)
    values, commonest = table[:, :-1].sum(axis=1), table[0, :-1].argmax()
    varied_now = values[1] - (table[1, commonest] if table[0, commonest] > values[0] / 2 else 0)
    if not remote_now or remote_now < _LEAST_REMOTE * varied_now:
        return 0
    chance = rows[1] / (rows[1] + _FAR_PER_REMOTE * rows[0])
    p_value = bdtrc(remote_now - 1, int(remote_now + far_before), chance)
    return remote_now / rows[1] if p_value < level else 0


def _moved_far(table: np.ndarray, fences: int, level: float) -> float:
    """The further share of rows beyond the fences, if Fisher's exact test finds it real, or else 0."""
    far, rows = _beyond(table, fences), table.sum(axis=1)
    before, now = far / rows
    if now - before < _LEAST_FAR or now < _FAR_FACTOR * before:
        return 0
    as_many = np.arange(far[1], min(far.sum(), rows[1]) + 1)
    ways = _log_choose(rows[1], as_many) + _log_choose(rows[0], far.sum() - as_many)
    return now - before if logsumexp(ways) - _log_choose(rows.sum(), far.sum()) < np.log(level) else 0


def _log_choose(total: float, chosen: np.ndarray | float) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def _homogeneity(table: np.ndarray) -> float:
    """The larger p-value of Pearson's test and the G-test, each of which errs on some small samples.

    Thin cells are pooled, so that the approximation holds.
    """
    thin = table.sum(axis=0) * table.sum(axis=1).min() / table.sum() < 3
    pooled = table[:, ~thin]
    if pooled.shape[1] < 2:
        pooled = table[:, table.any(axis=0)]
    elif table[:, thin].sum() * table.sum(axis=1).min() / table.sum() >= 1:
        pooled = np.column_stack([pooled, table[:, thin].sum(axis=1)])
    pooled = pooled + 1e-9
    expected = np.outer(pooled.sum(axis=1), pooled.sum(axis=0)) / pooled.sum()
    pearson, g = ((pooled - expected) ** 2 / expected).sum(), 2 * (pooled * np.log(pooled / expected)).sum()
    return float(chdtrc(pooled.shape[1] - 1, min(pearson, g)))
