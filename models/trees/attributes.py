"""How CLS, ID3 and C4.5 choose the attribute to test at a node.

A category has a branch for each level, and a number has two. The gain is measured on the rows whose value is
known and scaled by their share; the split information counts the others as one more branch.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel
from assay.models.trees.ranking import (
    ROW_BITS,
    ROW_MASK,
    RankedColumns,
    as_int,
    gather_keys,
    inlined_kernel,
    sort_keys,
)
from assay.models.trees.splitting import ENTROPY, NO_GAIN, NodeSearch, scan_classes, x_log_x
from assay.models.trees.structure import LEAF

CLS, ID3, C45 = range(3)
CELLS_FOR_A_ROW = 4
SLACK = 1e-6
"""Weights and scores that differ by less than this are equal."""


class InductionSettings(NamedTuple):
    """How to grow and prune. A split needs two branches of `min_weight`."""

    method: int
    min_weight: float
    max_depth: int
    min_gain: float = 0.0
    confidence: float = 0.0
    """Of C4.5's error estimates, or 0 for no pruning."""
    normal_deviate: float = 0.0
    raises: bool = False


SCORE = np.dtype(
    [(name, "f8") for name in ("gain", "split_information", "ratio")]
    + [("below", "i4"), ("above", "i4"), ("in_average", "i8")]
)
"""A column's best split at the node in hand; `below` and `above` are the ranks around a threshold."""


class ColumnScoring(NamedTuple):
    """The table, the settings and working arrays. `row_stats` and `total` describe the node in hand."""

    table: RankedColumns
    policy: InductionSettings
    row_stats: np.ndarray
    cells: np.ndarray
    """The stats of each rank and class, where a column has few values."""
    total: np.ndarray
    known: np.ndarray
    left: np.ndarray
    keys: np.ndarray
    spare: np.ndarray
    buckets: np.ndarray
    scores: np.ndarray


@inner_kernel
def choose_column(search: ColumnScoring, rows: np.ndarray, first: int) -> int:
    """Fill in `scores` and return the column to test, or LEAF. CLS tries the columns in turn from `first`."""
    scores, policy = search.scores, search.policy
    total_gain, averaged = 0.0, 0
    for turn in range(len(scores)):
        column = (first + turn) % len(scores)
        _score_column(search, column, rows)
        score = scores[column]
        if not np.isnan(score.gain):
            if policy.method == CLS:
                return column
            total_gain += score.in_average * score.gain
            averaged += score.in_average
    # A split that parts off a few rows has a high ratio for a trifling gain, so C4.5 asks for average gain.
    least_gain = total_gain / averaged - 1e-3 if policy.method == C45 else policy.min_gain - SLACK
    best, to_beat = LEAF, SLACK
    for column in range(len(scores)):
        merit = scores[column].ratio if policy.method == C45 else scores[column].gain
        if scores[column].gain >= least_gain and merit > to_beat:
            best, to_beat = column, merit + SLACK
    return best


@inlined_kernel
def _score_column(search: ColumnScoring, column: int, rows: np.ndarray) -> None:
    """The scores are NaN where the column offers no admissible split."""
    table, policy = search.table, search.policy
    score, row_stats, known = search.scores[column], search.row_stats, search.known
    score.gain = score.ratio = np.nan
    keys, classes = search.keys[: len(rows)], len(known) - 2
    cells = (table.starts[column + 1] - table.starts[column]) * classes
    if cells <= CELLS_FOR_A_ROW * len(rows):
        count = _merge_equal_rows(search, table.ranks[column], rows, search.cells[:cells])
        keys, row_stats = keys[:count], search.cells
    else:
        low, high = gather_keys(table.ranks[column], rows, keys)
        if low < high and sort_keys(keys, low, high, search.spare, search.buckets):
            keys = search.spare[: len(rows)]
    high = keys[-1] >> ROW_BITS
    if keys[0] >> ROW_BITS == high:
        return
    for k in range(classes + 1):
        known[k] = search.total[k]
    count, missing = len(keys), 0.0
    if table.values[table.starts[column] + high] == np.inf:
        while keys[count - 1] >> ROW_BITS == high:
            count -= 1
            stats = row_stats[keys[count] & ROW_MASK]
            known[np.uint32(stats.value)] -= stats.weight
            missing += stats.weight
        known[classes] -= missing
    keys, weight = keys[:count], search.total[classes]

    if table.is_category[column]:
        gain, branch_logs = _split_by_level(search, keys, row_stats)
    else:
        least = policy.min_weight
        if policy.method == C45:
            least = max(least, min(0.1 * known[classes] / classes, 25.0))
        node = NodeSearch(row_stats, known, search.left, ENTROPY, classes, 1, least - SLACK, SLACK * weight)
        to_beat, last = scan_classes(keys, as_int(0), node, NO_GAIN + 0.0)
        if last < 0:
            return
        thresholds, left, left_at_last = 0, 0.0, 0.0
        for place in range(count - 1):
            left += row_stats[keys[place] & ROW_MASK].weight
            is_step = (keys[place] ^ keys[place + 1]) >> ROW_BITS != 0
            thresholds += is_step & (min(left, known[classes] - left) >= node.min_weight)
            left_at_last = left if place == last else left_at_last
        gain = to_beat - node.tie
        if policy.method == C45:  # Naming one of many thresholds costs bits (Quinlan, 1996).
            gain -= np.log2(thresholds)
            if gain < SLACK * weight:
                return
        score.below, score.above = keys[last] >> ROW_BITS, keys[last + 1] >> ROW_BITS
        branch_logs = x_log_x(left_at_last) + x_log_x(known[classes] - left_at_last)
    gain = 0.0 if gain < 0 else gain
    score.gain = gain / weight
    information = x_log_x(weight) - branch_logs - x_log_x(missing)
    score.split_information, score.ratio = information / weight, gain / information


@inlined_kernel
def _merge_equal_rows(search: ColumnScoring, ranks: np.ndarray, rows: np.ndarray, cells: np.ndarray) -> int:
    """Let one cell stand for the rows of each rank and class, in place of a sort. Count the keys.

    On 20,000 rows of small whole numbers, this makes C4.5 twice as fast.
    """
    keys, row_stats, classes = search.keys, search.row_stats, len(search.total) - 2
    for cell in range(len(cells)):
        cells[cell].weight = 0.0
    for place in range(len(rows)):
        row = rows[place] & ROW_MASK
        keys[place] = ranks[row] * classes + as_int(row_stats[row].value)
    for place in range(len(rows)):  # Apart, so that no load waits for the address of a store.
        cells[np.uint64(keys[place])].weight += row_stats[rows[place] & ROW_MASK].weight
    count = 0
    for rank in range(len(cells) // classes):
        for cell in range(rank * classes, (rank + 1) * classes):
            if cells[cell].weight > 0:
                keys[count] = rank << ROW_BITS | cell
                count += 1
    return count


@inlined_kernel
def _split_by_level(search: ColumnScoring, keys: np.ndarray, row_stats: np.ndarray) -> tuple[float, float]:
    """The fall in weight times entropy (NaN without two heavy branches), and Σ w log₂ w over the branches."""
    known, tally, classes = search.known, search.left, len(search.known) - 2
    gain, branch_logs, weight, heavy = x_log_x(known[classes]), 0.0, 0.0, 0
    for k in range(classes):
        gain -= x_log_x(known[k])
        tally[k] = 0.0
    for place in range(len(keys)):
        stats = row_stats[keys[place] & ROW_MASK]
        tally[np.uint32(stats.value)] += stats.weight
        weight += stats.weight
        if place == len(keys) - 1 or (keys[place] ^ keys[place + 1]) >> ROW_BITS:
            for k in range(classes):
                gain += x_log_x(tally[k])
                tally[k] = 0.0
            branch_logs += x_log_x(weight)
            heavy += weight >= search.policy.min_weight - SLACK
            weight = 0.0
    return gain - branch_logs if heavy >= 2 else np.nan, branch_logs
