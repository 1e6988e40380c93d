"""Whether later rows are spread differently from the reference."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import binom, chi2, hypergeom

from assay.blocks import Block, Finding, Heatmap
from assay.expectations.profile import Spread
from assay.language import listed, say

_SIGNIFICANCE = 0.001
"""For all columns together, so that one night in a thousand raises a false alarm."""
_LEAST_MOVED_SHARE = 0.1
_LEAST_FAR_SHARE, _FAR_FACTOR = 0.005, 3
_LEAST_REMOTE_SHARE, _FAR_PER_REMOTE = 0.04, 10
_LEAST_ROWS = 30
_CLASS_FACTOR = 2
_MOST_PLOTS = 6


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
        level = _SIGNIFICANCE / len(counts)
        if not (shift >= _LEAST_MOVED_SHARE and _homogeneity(table) < level):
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
    figures = [_shares_figure(name, reference[name], counts[name]) for name in names[:_MOST_PLOTS]]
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
    far_apart &= np.ptp(shares, axis=0) >= _LEAST_FAR_SHARE
    return any(
        _homogeneity(np.column_stack([counts, rows - counts])) < _SIGNIFICANCE / table.shape[1]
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
    if not remote_now or remote_now < _LEAST_REMOTE_SHARE * varied_now:
        return 0
    chance = rows[1] / (rows[1] + _FAR_PER_REMOTE * rows[0])
    p_value = binom.sf(remote_now - 1, remote_now + far_before, chance)
    return remote_now / rows[1] if p_value < level else 0


def _moved_far(table: np.ndarray, fences: int, level: float) -> float:
    """The further share of rows beyond the fences, if Fisher's exact test finds it real, or else 0."""
    far, rows = _beyond(table, fences), table.sum(axis=1)
    before, now = far / rows
    if now - before < _LEAST_FAR_SHARE or now < _FAR_FACTOR * before:
        return 0
    p_value = hypergeom.sf(far[1] - 1, rows.sum(), far.sum(), rows[1])
    return now - before if p_value < level else 0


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
    return float(chi2.sf(min(pearson, g), pooled.shape[1] - 1))
