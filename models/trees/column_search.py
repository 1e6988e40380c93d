"""The three ways to split a node on one column: every threshold, a random threshold, or a subset of levels.

Each takes the keys of the node's rows and the column's distinct `values`. If it finds a split that beats
`work.best`, it writes that there and returns true.
"""

from typing import NamedTuple

import numpy as np

from assay.models.trees.ranking import ROW_BITS, as_int, inlined_kernel
from assay.models.trees.splitting import (
    MOMENTS,
    LevelArrays,
    NodeSearch,
    between,
    scan_classes,
    scan_moments,
    search_subsets,
    tally_below,
    tally_gain,
    tally_levels,
    uniform,
)

SPLIT = np.dtype([("to_beat", "f8"), ("threshold", "f8"), ("column", "i8"), ("cut", "i8"), ("missing", "i8")])
"""`cut` is the last rank on the left. `missing` is the missing values' branch, or -1 if the node has none."""


class GrowthBuffers(NamedTuple):
    """Working arrays. Kernels allocate nothing."""

    rows: np.ndarray
    keys: np.ndarray
    gathered: np.ndarray
    spare: np.ndarray
    buckets: np.ndarray
    row_stats: np.ndarray
    goes_right: np.ndarray
    pending: np.ndarray
    columns: np.ndarray
    left: np.ndarray
    total: np.ndarray
    levels: LevelArrays
    rank_sides: np.ndarray
    state: np.ndarray
    best: np.ndarray


@inlined_kernel
def search_thresholds(keys: np.ndarray, values: np.ndarray, node: NodeSearch, work: GrowthBuffers) -> bool:
    """Try every midpoint, with the missing values on the right and then on the left."""
    best, missing, improved = work.best[0], _count_missing(keys, values), False
    for turn in range(2 if missing else 1):
        if node.criterion == MOMENTS:
            to_beat, place = scan_moments(keys, turn * missing, node, best.to_beat)
        else:
            to_beat, place = scan_classes(keys, turn * missing, node, best.to_beat)
        if place >= 0:
            best.to_beat, best.cut, improved = to_beat, keys[place] >> ROW_BITS, True
            best.threshold = between(values[best.cut], values[keys[place + 1] >> ROW_BITS])
            best.missing = 1 - turn if missing else -1
    return improved


@inlined_kernel
def draw_threshold(
    keys: np.ndarray, values: np.ndarray, node: NodeSearch, work: GrowthBuffers, low: int, high: int
) -> bool:
    """Try one threshold between the ranks `low` and `high`. Only keys with missing values need be sorted."""
    best, has_missing = work.best[0], values[high] == np.inf
    top = keys[-1 - _count_missing(keys, values)] >> ROW_BITS if has_missing else high
    share = uniform(work.state)
    threshold = max(values[low], (1 - share) * values[low] + share * values[top])
    if threshold >= values[top]:
        threshold = values[low]
    side = as_int(low == top or uniform(work.state) < 0.5) if has_missing else -1
    tally_below(keys, values, threshold, high if side == 0 else -1, node)
    gain = tally_gain(node)
    if gain <= best.to_beat:
        return False
    cut, span = low, top - low
    while span > 1:
        cut += (span >> 1) * (values[cut + (span >> 1)] <= threshold)
        span -= span >> 1
    best.to_beat, best.cut, best.missing = gain + node.tie, cut, side
    best.threshold = threshold if low < top else np.inf
    return True


@inlined_kernel
def search_category(
    keys: np.ndarray,
    values: np.ndarray,
    node: NodeSearch,
    work: GrowthBuffers,
    at_random: bool,
    route: np.ndarray,
) -> bool:
    """Part the levels in two. Their branches go in `route`, for the tree, and by rank in `rank_sides`."""
    best, levels = work.best[0], work.levels
    count = tally_levels(keys, levels, node)
    to_beat = search_subsets(levels, count, node, best.to_beat, at_random, work.state)
    if to_beat <= best.to_beat:
        return False
    best.to_beat, best.threshold, best.missing = to_beat, np.nan, -1
    listed = route[0] = count - (values[levels.ranks[count - 1]] == np.inf)
    for level in range(count):
        rank = levels.ranks[level]
        side = work.rank_sides[rank] = levels.sides[level] ^ levels.sides[0]
        if level < listed:
            route[1 + level], route[1 + listed + level] = values[rank], side
        else:
            best.missing = side
    return True


@inlined_kernel
def _count_missing(sorted_keys: np.ndarray, values: np.ndarray) -> int:
    count = 0
    while values[-1] == np.inf and sorted_keys[-1 - count] >> ROW_BITS == len(values) - 1:
        count += 1
    return count
