"""Find a leaf's best split on one column, from that column's histogram.

A histogram has `lanes` numbers for each bin: the sums of the gradients and of the Hessians, the number of
rows, and a spare that fills one vector instruction. Where every Hessian is 1, the first two say it all.
Either way the number of rows is in lane `lanes // 2`.

A split's score is G_L²/(H_L + λ) + G_R²/(H_R + λ), and its gain is that less G²/(H + λ).
"""

from typing import Any, NamedTuple

import numpy as np

from assay.models.threads import inner_kernel
from assay.models.trees.ranking import as_int
from assay.models.trees.splitting import order_by

TIE = 1 + 1e-11
_FEWEST_ROWS_OF_LEVEL = 10
_LEVEL_SMOOTHING = 10

BUD = np.dtype(
    [(name, "i8") for name in ("start", "stop", "rest_start", "rest_stop", "depth", "slot")]
    + [(name, "i8") for name in ("column", "cut", "missing")]
    + [(name, "f8") for name in ("gradient", "hessian", "score", "gain", "left_gradient", "left_hessian")]
)
"""A leaf that may yet be split: its rows in and out of the sample, its histogram, and its best split."""


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_rows: int
    min_hessian: float
    l2: float
    learning_rate: float
    subsample: float
    tree_columns: int
    split_columns: int
    random_splits: bool
    lanes: int


@inner_kernel
def _scan_bins(sums: np.ndarray, low: int, high: int, missing_left: bool, bud: Any, limits: Limits) -> int:
    """Try a cut after each bin from `low` up to `high`. If one beats the bud's score, note and return it.

    With S = H + 2λ, the score is G²/S + S (G_L − G (H_L + λ)/S)² / ((H_L + λ)(H_R + λ)), in fewer steps.
    """
    lanes, counted = limits.lanes, limits.lanes // 2
    gradient, hessian, count, best = 0.0, limits.l2, 0.0, -1
    if missing_left:
        gradient, hessian, count = sums[-lanes], sums[1 - lanes] + limits.l2, sums[counted - lanes]
    whole = bud.hessian + 2 * limits.l2
    mean = bud.gradient / whole
    bar = bud.score / whole - mean * mean
    for cut in range(high):
        gradient += sums[np.uint64(lanes * cut)]
        hessian += sums[np.uint64(lanes * cut + 1)]
        count += sums[np.uint64(lanes * cut + counted)]
        excess, balance = gradient - mean * hessian, hessian * (whole - hessian)
        if excess * excess > bar * balance:
            if count > bud.stop - bud.start - limits.min_rows:
                break
            lighter = min(hessian, whole - hessian) - limits.l2
            if cut >= low and count >= limits.min_rows and lighter >= limits.min_hessian:
                bud.score = TIE * whole * (excess * excess / balance + mean * mean)
                bud.left_gradient, bud.left_hessian = gradient, hessian - limits.l2
                best, bar = cut, bud.score / whole - mean * mean
    return best


@inner_kernel
def search_numbers(sums: np.ndarray, bud: Any, limits: Limits, draw: float) -> bool:
    """Look for a better split than the bud's. `draw`, from 0 to 1, places the cut of a random split."""
    lanes, counts = limits.lanes, sums[limits.lanes // 2 :]
    bins = len(sums) // lanes - 1
    low, high, has_missing, improved = as_int(0), bins, counts[lanes * bins] > 0, False
    if limits.random_splits:
        while low < bins - 1 and counts[lanes * low] == 0:
            low += 1
        while high > low + 1 and counts[lanes * (high - 1)] == 0:
            high -= 1
        low += as_int(draw * (high - low - 1 + has_missing))
        high = low + 1
    for turn in range(1 + has_missing):
        cut = _scan_bins(sums, low, high, turn == 1, bud, limits)
        if cut >= 0:
            above = cut + 1
            while above < bins and counts[lanes * above] == 0:
                above += 1
            # Any cut in a run of empty bins fits equally well, and the middle one is safest for new rows.
            bud.cut = bins - 1 if above == bins else cut if limits.random_splits else (cut + above - 1) // 2
            bud.missing, improved = 1 - turn if has_missing else -1, True
    return improved


@inner_kernel
def search_levels(
    sums: np.ndarray,
    bud: Any,
    limits: Limits,
    means: np.ndarray,
    order: np.ndarray,
    ordered: np.ndarray,
    sides: np.ndarray,
) -> bool:
    """Look for a better split on a category, whose levels are ordered by their smoothed mean gradient.

    Levels with few rows here go with the missing values. `sides` gets each bin's branch.
    """
    lanes, counted = limits.lanes, limits.lanes // 2
    bins, count = len(sums) // lanes - 1, as_int(0)
    smoothing = _LEVEL_SMOOTHING * bud.hessian / (bud.stop - bud.start)
    fewest, mean = min(_FEWEST_ROWS_OF_LEVEL, limits.min_rows), bud.gradient / bud.hessian
    for level in range(bins):
        if sums[lanes * level + counted] >= fewest:
            excess = sums[lanes * level] - mean * sums[lanes * level + 1]
            means[level], order[count] = excess / (sums[lanes * level + 1] + smoothing), level
            count += 1
    order_by(means, order, count)
    ordered = ordered[: lanes * (count + 1)]
    ordered[-lanes], ordered[1 - lanes] = bud.gradient, bud.hessian
    ordered[counted - lanes] = bud.stop - bud.start
    for place in range(count):
        for lane in range(counted + 1):
            ordered[lanes * place + lane] = sums[lanes * order[place] + lane]
            ordered[lane - lanes] -= ordered[lanes * place + lane]
    has_rest, improved = ordered[counted - lanes] > 0, False
    for turn in range(1 + has_rest):
        cut = _scan_bins(ordered, as_int(0), count, turn == 1, bud, limits)
        if cut >= 0:
            bud.missing, improved = 1 - turn if has_rest else 2 * bud.left_hessian <= bud.hessian, True
            for level in range(bins + 1):
                sides[level] = bud.missing
            for place in range(count):
                sides[order[place]] = place > cut
    return improved
