"""Sum a node's gradients by bin, and find its best split from the sums.

A histogram is a flat array with four numbers for each bin of each column in use: the sums of the gradients
and of the Hessians, the number of rows, and a spare that fills one vector instruction. A split's gain is
G_L²/(H_L + λ) + G_R²/(H_R + λ) − G²/(H + λ).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types

from assay.models.threads import inner_kernel, lean_kernel
from assay.models.trees.ranking import as_int
from assay.models.trees.splitting import order_by, uniform

LANES = 4
COLUMNS_IN_STEP = 4
ROWS_IN_STEP = 2048
_SPARSE_NODE = 16  # With under one row in this many, reading row by row touches fewer cache lines.
_TIE = 1 + 1e-11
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


_intrinsic: Any = extending.intrinsic  # Its stubs count the typing context among the arguments.


@_intrinsic
def _add_to_bin(_: Any, histogram: Any, place: Any, gradient: Any, hessian: Any) -> Any:
    """histogram[place:place + 4] += (gradient, hessian, 1, 0), in one instruction. Numba would use three."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        addend = ir.Constant(vector, [0.0, 0.0, 1.0, 0.0])
        for lane, value in enumerate(arguments[2:]):
            addend = builder.insert_element(addend, value, ir.Constant(ir.IntType(32), lane))
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8, typ=vector), addend), address, align=8)

    return types.void(histogram, types.int64, types.float64, types.float64), generate


@lean_kernel
def build_histogram(
    cells: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    gathered: np.ndarray,
    packed: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """`slopes` holds each row's gradient and Hessian. Columns go in fours, whose bins fit the cache."""
    height = len(slopes)
    width = len(cells) // (2 * height)
    base, row_step, column_step = 0, 1, height
    if _SPARSE_NODE * len(rows) < height:
        base, row_step, column_step = height * width, width, 1
    for place in range(offsets[0], offsets[len(columns)]):
        histogram[np.uint64(place)] = 0.0
    for first in range(0, len(rows), ROWS_IN_STEP):
        some = rows[first : first + ROWS_IN_STEP]
        for place in range(len(some)):
            gathered[place, 0], gathered[place, 1] = slopes[some[place], 0], slopes[some[place], 1]
        for group in range(0, len(columns), COLUMNS_IN_STEP):
            cells_0, sums_0 = cells[base + columns[group] * column_step :], offsets[group]
            cells_1, sums_1 = cells[base + columns[group + 1] * column_step :], offsets[group + 1]
            cells_2, sums_2 = cells[base + columns[group + 2] * column_step :], offsets[group + 2]
            cells_3, sums_3 = cells[base + columns[group + 3] * column_step :], offsets[group + 3]
            for place in range(len(some)):
                cell = np.uint64(some[place] * row_step)
                packed[place] = cells_0[cell] | cells_1[cell] << 8 | cells_2[cell] << 16 | cells_3[cell] << 24
            # Bins are read two rows ahead, so that no addition waits to learn its address.
            following, after = as_int(packed[0]), as_int(packed[1])
            for place in range(len(some)):
                bins, following, after = following, after, as_int(packed[place + 2])
                gradient, hessian = gathered[place, 0], gathered[place, 1]
                _add_to_bin(histogram, sums_0 + LANES * (bins & 255), gradient, hessian)
                _add_to_bin(histogram, sums_1 + LANES * (bins >> 8 & 255), gradient, hessian)
                _add_to_bin(histogram, sums_2 + LANES * (bins >> 16 & 255), gradient, hessian)
                _add_to_bin(histogram, sums_3 + LANES * (bins >> 24), gradient, hessian)


@inner_kernel
def scan_bins(sums: np.ndarray, low: int, high: int, missing_left: bool, bud: Any, limits: Limits) -> int:
    """Try a cut after each bin from `low` up to `high`. If one beats the bud's score, note and return it."""
    gradient, hessian, count, best = 0.0, limits.l2, 0.0, -1
    if missing_left:
        gradient, hessian, count = sums[-LANES], sums[1 - LANES] + limits.l2, sums[2 - LANES]
    whole_gradient, whole_hessian, bar = bud.gradient, bud.hessian + 2 * limits.l2, bud.score
    fewest, most = np.float64(limits.min_rows), np.float64(bud.stop - bud.start - limits.min_rows)
    for cut in range(high):
        gradient += sums[LANES * cut]
        hessian += sums[LANES * cut + 1]
        count += sums[LANES * cut + 2]
        if count < fewest:
            continue
        if count > most:
            break
        right_gradient, right_hessian = whole_gradient - gradient, whole_hessian - hessian
        score = gradient * gradient * right_hessian + right_gradient * right_gradient * hessian
        if (
            score > bar * (hessian * right_hessian)
            and cut >= low
            and min(hessian, right_hessian) >= limits.min_hessian + limits.l2
        ):
            best, bar = cut, _TIE * score / (hessian * right_hessian)
            bud.score, bud.left_gradient, bud.left_hessian = bar, gradient, hessian - limits.l2
    return best


@inner_kernel
def search_numbers(sums: np.ndarray, bud: Any, limits: Limits, state: np.ndarray) -> bool:
    """Look for a better split than the bud's on a column of numbers."""
    bins, has_missing, improved = len(sums) // LANES - 1, sums[2 - LANES] > 0, False
    low, high = as_int(0), bins
    if limits.random_splits:
        while low < bins - 1 and sums[LANES * low + 2] == 0:
            low += 1
        while high > low + 1 and sums[LANES * high - 2] == 0:
            high -= 1
        low += as_int(uniform(state) * (high - low - 1 + has_missing))
        high = low + 1
    for turn in range(1 + has_missing):
        cut = scan_bins(sums, low, high, turn == 1, bud, limits)
        if cut >= 0:
            above = cut + 1
            while above < bins and sums[LANES * above + 2] == 0:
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
    bins, count = len(sums) // LANES - 1, as_int(0)
    smoothing = _LEVEL_SMOOTHING * bud.hessian / (bud.stop - bud.start)
    fewest, mean = min(_FEWEST_ROWS_OF_LEVEL, limits.min_rows), bud.gradient / bud.hessian
    for level in range(bins):
        if sums[LANES * level + 2] >= fewest:
            excess = sums[LANES * level] - mean * sums[LANES * level + 1]
            means[level], order[count] = excess / (sums[LANES * level + 1] + smoothing), level
            count += 1
    order_by(means, order, count)
    ordered = ordered[: LANES * (count + 1)]
    ordered[-LANES], ordered[1 - LANES], ordered[2 - LANES] = bud.gradient, bud.hessian, bud.stop - bud.start
    for place in range(count):
        for lane in range(3):
            ordered[LANES * place + lane] = sums[LANES * order[place] + lane]
            ordered[lane - LANES] -= ordered[LANES * place + lane]
    has_rest, improved = ordered[2 - LANES] > 0, False
    for turn in range(1 + has_rest):
        cut = scan_bins(ordered, as_int(0), count, turn == 1, bud, limits)
        if cut >= 0:
            bud.missing, improved = 1 - turn if has_rest else 2 * bud.left_hessian <= bud.hessian, True
            for level in range(bins + 1):
                sides[level] = bud.missing
            for place in range(count):
                sides[order[place]] = place > cut
    return improved
