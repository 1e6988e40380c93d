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

LEAF_STATE = np.dtype(
    [(name, "i8") for name in ("start", "stop", "rest_start", "rest_stop", "depth", "slot", "is_split")]
    + [(name, "i8") for name in ("column", "cut", "missing")]
    + [(name, "f8") for name in ("gradient", "hessian", "score", "gain", "left_gradient", "left_hessian")]
)
"""A leaf that may yet be split: its rows in and out of the sample, its histogram's slot, its best split."""


class TreeSettings(NamedTuple):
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
    symmetric: bool
    category_penalty: float


class BinOrder(NamedTuple):
    """Working arrays for one column: each bin's mean gradient, the bins in order, and sums in that order."""

    means: np.ndarray
    bins: np.ndarray
    sums: np.ndarray


@inner_kernel
def _scan_bins(
    sums: np.ndarray, low: int, high: int, missing_left: bool, leaf: Any, settings: TreeSettings
) -> int:
    """Try a cut after each bin from `low` up to `high`. If one beats the leaf's score, note and return it.

    With S = H + 2λ, the score is G²/S + S (G_L − G (H_L + λ)/S)² / ((H_L + λ)(H_R + λ)), in fewer steps.
    """
    lanes, counted = settings.lanes, settings.lanes // 2
    gradient, hessian, count, best = 0.0, settings.l2, 0.0, -1
    if missing_left:
        gradient, hessian, count = sums[-lanes], sums[1 - lanes] + settings.l2, sums[counted - lanes]
    whole = leaf.hessian + 2 * settings.l2
    mean = leaf.gradient / whole
    to_beat = leaf.score / whole - mean * mean
    for cut in range(high):
        gradient += sums[np.uint64(lanes * cut)]
        hessian += sums[np.uint64(lanes * cut + 1)]
        count += sums[np.uint64(lanes * cut + counted)]
        if cut < low:
            continue
        excess, balance = gradient - mean * hessian, hessian * (whole - hessian)
        if excess * excess > to_beat * balance:
            if count > leaf.stop - leaf.start - settings.min_rows:
                break
            lighter = min(hessian, whole - hessian) - settings.l2
            if count >= settings.min_rows and lighter >= settings.min_hessian:
                leaf.score = TIE * whole * (excess * excess / balance + mean * mean)
                leaf.left_gradient, leaf.left_hessian = gradient, hessian - settings.l2
                best, to_beat = cut, leaf.score / whole - mean * mean
    return best


@inner_kernel
def search_numbers(sums: np.ndarray, leaf: Any, settings: TreeSettings, draw: float) -> bool:
    """Look for a better split than the leaf's. `draw`, from 0 to 1, places the cut of a random split."""
    lanes, counts = settings.lanes, sums[settings.lanes // 2 :]
    bins = len(sums) // lanes - 1
    low, high, has_missing, improved = as_int(0), bins, counts[lanes * bins] > 0, False
    if settings.random_splits:
        while low < bins - 1 and counts[lanes * low] == 0:
            low += 1
        while high > low + 1 and counts[lanes * (high - 1)] == 0:
            high -= 1
        low += as_int(draw * (high - low - 1 + has_missing))
        high = low + 1
    for turn in range(1 + has_missing):
        cut = _scan_bins(sums, low, high, turn == 1, leaf, settings)
        if cut >= 0:
            above = cut + 1
            while above < bins and counts[lanes * above] == 0:
                above += 1
            # Any cut in a run of empty bins fits equally well, and the middle one is safest for new rows.
            leaf.cut = (
                bins - 1 if above == bins else cut if settings.random_splits else (cut + above - 1) // 2
            )
            leaf.missing, improved = 1 - turn if has_missing else -1, True
    return improved


@inner_kernel
def search_levels(
    sums: np.ndarray, leaf: Any, settings: TreeSettings, order: BinOrder, sides: np.ndarray, noise: float
) -> bool:
    """Look for a better split on a category, whose levels are ordered by their smoothed mean gradient.

    Levels with few rows here go with the missing values. `sides` gets each bin's branch. Each level
    that is free to choose its side fits some `noise`, for which the split is charged.
    """
    lanes, counted = settings.lanes, settings.lanes // 2
    bins, count = len(sums) // lanes - 1, order_levels(sums, leaf, settings, order)
    ordered = order.sums[: lanes * (count + 1)]
    ordered[-lanes], ordered[1 - lanes] = leaf.gradient, leaf.hessian
    ordered[counted - lanes] = leaf.stop - leaf.start
    for place in range(count):
        for lane in range(counted + 1):
            ordered[lanes * place + lane] = sums[lanes * order.bins[place] + lane]
            ordered[lane - lanes] -= ordered[lanes * place + lane]
    has_rest, improved = ordered[counted - lanes] > 0, False
    score_before, cost = leaf.score, settings.category_penalty * noise * max(count - 2, 0)
    leaf.score += cost
    for turn in range(1 + has_rest):
        cut = _scan_bins(ordered, as_int(0), count, turn == 1, leaf, settings)
        if cut >= 0:
            leaf.missing, improved = 1 - turn if has_rest else 2 * leaf.left_hessian <= leaf.hessian, True
            for level in range(bins + 1):
                sides[level] = leaf.missing
            for place in range(count):
                sides[order.bins[place]] = place > cut
    leaf.score = leaf.score - cost if improved else score_before
    return improved


@inner_kernel
def order_levels(sums: np.ndarray, leaf: Any, settings: TreeSettings, order: BinOrder) -> int:
    """Put the levels that have enough rows in `order`, by their smoothed mean gradient. Count them."""
    lanes, count = settings.lanes, as_int(0)
    smoothing = _LEVEL_SMOOTHING * leaf.hessian / (leaf.stop - leaf.start)
    fewest, mean = min(_FEWEST_ROWS_OF_LEVEL, settings.min_rows), leaf.gradient / leaf.hessian
    for level in range(len(sums) // lanes - 1):
        if sums[lanes * level + lanes // 2] >= fewest:
            excess = sums[lanes * level] - mean * sums[lanes * level + 1]
            order.means[level], order.bins[count] = excess / (sums[lanes * level + 1] + smoothing), level
            count += 1
    order_by(order.means, order.bins, count)
    return count
