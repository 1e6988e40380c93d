"""The search for one column's best binary split of one node.

A gain is the fall in weight times impurity (for Φ, weight times Φ). It must pass `to_beat`, which stands a
little above the best gain so far, so that rounding cannot break a tie and the first candidate wins it.

A tally holds the weight of each class, then the weight and the number of its rows. Squared error, and Gini
on two classes, need only the sum of the weighted deviations from the node's mean: their tally has that one
"moment" in place of the classes.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel
from assay.models.trees.ranking import ROW_BITS, ROW_MASK, as_int, inlined_kernel

MOMENTS, GINI, ENTROPY, PHI = range(4)
MOST_LEVELS_FOR_ALL_SUBSETS = 8
INVALID = -2.0
NO_GAIN = -1.0

_WHOLE_NUMBERS = np.arange(1 << 16)
_X_LOG_X = _WHOLE_NUMBERS * np.log2(_WHOLE_NUMBERS.clip(1))

ROW_STATS = np.dtype([("weight", "f8"), ("value", "f8")])
"""What the search knows of a row: its weight, and its moment or its class."""


class NodeSearch(NamedTuple):
    """The node in hand, and what a split of it is judged by."""

    row_stats: np.ndarray
    total: np.ndarray
    left: np.ndarray
    """Room for the tally of a split's left side."""
    criterion: int
    width: int
    """The place of the weight in a tally."""
    min_rows: int
    min_weight: float
    tie: float


class LevelArrays(NamedTuple):
    """Working arrays, with an entry for each level of a category that is present at the node."""

    tallies: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray
    order: np.ndarray
    sides: np.ndarray


@inner_kernel
def uniform(state: np.ndarray) -> float:
    """The next number in [0, 1) of Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return as_int(state[0] >> np.uint64(11)) * 2.0**-53


@inner_kernel
def between(below: float, above: float) -> float:
    """A threshold that parts the two values."""
    middle = below / 2 + above / 2
    return middle if below <= middle < above or above == np.inf else below  # Adjacent floats round to either.


@inner_kernel
def x_log_x(x: float) -> float:
    """x log₂ x. Most weights are whole numbers, for which it is looked up."""
    whole = as_int(x)
    if whole == x and 0 <= whole < len(_X_LOG_X):
        return _X_LOG_X[whole]
    return x * np.log2(x) if x > 0 else 0.0


@inlined_kernel
def tally_gain(node: NodeSearch) -> float:
    """The gain of parting the node's `left` from the rest."""
    left, total, width = node.left, node.total, node.width
    weight, left_weight = total[width], left[width]
    right_weight = weight - left_weight
    if (
        min(left_weight, right_weight) < node.min_weight
        or min(left[width + 1], total[width + 1] - left[width + 1]) < node.min_rows
    ):
        return INVALID
    gain = 0.0
    if node.criterion == ENTROPY:
        for k in range(width):
            gain += x_log_x(left[k]) + x_log_x(total[k] - left[k]) - x_log_x(total[k])
        return gain + x_log_x(weight) - x_log_x(left_weight) - x_log_x(right_weight)
    share = left_weight / weight
    for k in range(width):
        excess = left[k] - share * total[k]
        gain += abs(excess) if node.criterion == PHI else excess * excess
    return 2 * gain if node.criterion == PHI else gain / (share * right_weight)


@inlined_kernel
def scan_moments(keys: np.ndarray, shift: int, node: NodeSearch, to_beat: float) -> tuple[float, int]:
    """Try every threshold, with the last `shift` keys (the missing values) on the left.

    Return the new `to_beat`, and the place of the last key on the left or -1 where no threshold passed.
    """
    best, moment, left, weight = -1, 0.0, 0.0, node.total[1]
    for place in range(len(keys) - shift, len(keys)):
        stats = node.row_stats[keys[place] & ROW_MASK]
        moment += stats.value
        left += stats.weight
    for place in range(len(keys) - shift - node.min_rows):
        stats = node.row_stats[keys[place] & ROW_MASK]
        moment += stats.value
        left += stats.weight
        if (
            moment * moment * weight > to_beat * (left * (weight - left))
            and (keys[place] ^ keys[place + 1]) >> ROW_BITS
            and place + shift + 1 >= node.min_rows
            and min(left, weight - left) >= node.min_weight
        ):
            best, to_beat = place, moment * moment * weight / (left * (weight - left)) + node.tie
    return to_beat, best


@inner_kernel
def scan_classes(keys: np.ndarray, shift: int, node: NodeSearch, to_beat: float) -> tuple[float, int]:
    """Like `scan_moments`. Gini and entropy follow Σ f(class weight) on each side, in O(1) for each row."""
    left, total, width, weight = node.left, node.total, node.width, node.total[node.width]
    best, left_weight, left_sum, whole_sum = -1, 0.0, 0.0, 0.0
    for k in range(width):
        left[k] = 0.0
        whole_sum += x_log_x(total[k]) if node.criterion == ENTROPY else total[k] * total[k]
    right_sum = whole_sum
    parent = whole_sum - x_log_x(weight) if node.criterion == ENTROPY else whole_sum / weight
    for place in range(-shift, len(keys) - shift - node.min_rows):
        stats = node.row_stats[keys[place] & ROW_MASK]
        label, step = np.uint32(stats.value), stats.weight
        before, rest = left[label], total[label] - left[label]
        left[label] = before + step
        left_weight += step
        if node.criterion == ENTROPY:
            left_sum += x_log_x(before + step) - x_log_x(before)
            right_sum += x_log_x(rest - step) - x_log_x(rest)
        else:
            left_sum += step * (2 * before + step)
            right_sum -= step * (2 * rest - step)
        if not (keys[place] ^ keys[place + 1]) >> ROW_BITS:
            continue
        right_weight = weight - left_weight
        if node.criterion == GINI:
            gain = (left_sum * right_weight + right_sum * left_weight) / (left_weight * right_weight) - parent
        elif node.criterion == ENTROPY:
            gain = left_sum + right_sum - x_log_x(left_weight) - x_log_x(right_weight) - parent
        else:
            left[width], left[width + 1] = left_weight, place + shift + 1
            gain = tally_gain(node)
        if (
            gain > to_beat
            and place >= max(0, node.min_rows - shift - 1)
            and min(left_weight, right_weight) >= node.min_weight
        ):
            best, to_beat = place, gain + node.tie
    return to_beat, best


@inlined_kernel
def tally_below(
    keys: np.ndarray, values: np.ndarray, threshold: float, missing_rank: int, node: NodeSearch
) -> None:
    """Tally the rows whose value is at most `threshold`, and those of `missing_rank`, in any order."""
    left, weight, moment, count = node.left, 0.0, 0.0, 0
    for k in range(node.width):
        left[k] = 0.0
    for place in range(len(keys)):
        rank, stats = keys[place] >> ROW_BITS, node.row_stats[keys[place] & ROW_MASK]
        inside = (values[np.uint64(rank)] <= threshold) | (rank == missing_rank)
        weight += inside * stats.weight
        count += inside
        if node.criterion == MOMENTS:
            moment += inside * stats.value
        else:
            left[np.uint32(stats.value)] += inside * stats.weight
    left[0] += moment
    left[node.width], left[node.width + 1] = weight, count


@inner_kernel
def tally_levels(keys: np.ndarray, levels: LevelArrays, node: NodeSearch) -> int:
    """Tally each run of equal ranks and note its rank. Return the number of runs."""
    tallies, level, previous = levels.tallies, -1, -1
    for place in range(len(keys)):
        rank, stats = keys[place] >> ROW_BITS, node.row_stats[keys[place] & ROW_MASK]
        if rank != previous:
            level, previous = level + 1, rank
            levels.ranks[level] = rank
            for k in range(node.width + 2):
                tallies[level, k] = 0.0
        if node.criterion == MOMENTS:
            tallies[level, 0] += stats.value
        else:
            tallies[level, np.uint32(stats.value)] += stats.weight
        tallies[level, node.width] += stats.weight
        tallies[level, node.width + 1] += 1
    return level + 1


@inner_kernel
def order_by(scores: np.ndarray, order: np.ndarray, count: int) -> None:
    """Shell-sort the first `count` items of `order` by score. NumPy's sort takes seconds to compile."""
    gap = count
    while gap > 1:
        gap = (gap * 5 - 1) // 11 if gap > 4 else 1
        for end in range(gap, count):
            item, place = order[end], end
            while place >= gap and scores[order[place - gap]] > scores[item]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = item


@inner_kernel
def search_subsets(
    levels: LevelArrays, count: int, node: NodeSearch, to_beat: float, at_random: bool, state: np.ndarray
) -> float:
    """Part `count` levels in two. Return the new `to_beat`; if it rose, `levels.sides` has their branches.

    With one moment or two classes the best subset is a prefix of the levels ordered by their means (Fisher,
    1958). With more classes, a Gray code visits every subset of a few levels, and many levels are ordered by
    each class's share in turn. Levels without that class tie, so they join only to reach the least size.
    """
    width, tallies, scores, order = node.width, levels.tallies, levels.scores, levels.order
    every_subset = width > 2 and count <= MOST_LEVELS_FOR_ALL_SUBSETS and not at_random
    by_class = width > 2 and not (every_subset or at_random)
    for ordering in range(width if by_class else 1):
        if by_class and node.total[ordering] == 0:
            continue
        ranked = as_int(0)
        for level in range(count):
            share = tallies[level, ordering] / tallies[level, width]
            scores[level] = uniform(state) if at_random else -share if by_class else share
            is_ranked = share > 0 or not by_class
            order[ranked if is_ranked else count - 1 - (level - ranked)] = level
            ranked += is_ranked
        order_by(scores, order, ranked)
        steps = (1 << (count - 1)) - 1 if every_subset else count - 1
        if at_random:
            steps = 1 + as_int(uniform(state) * steps)
        for k in range(width + 2):
            node.left[k] = 0.0
        best = 0
        for step in range(1, steps + 1):
            moved, sign = step - 1, 1.0
            if every_subset:
                moved = 0
                while not (step >> moved) & 1:
                    moved += 1
                sign = -1.0 if (step >> (moved + 1)) & 1 else 1.0
            for k in range(width + 2):
                node.left[k] += sign * tallies[order[moved], k]
            if step == steps or not at_random:
                gain = tally_gain(node)
                if gain > to_beat:
                    best, to_beat = step, gain + node.tie
                if step >= ranked and by_class and gain != INVALID:
                    break
        for place in range(count if best else 0):
            goes_left = (best ^ (best >> 1)) >> place & 1 if every_subset else place < best
            levels.sides[order[place]] = not goes_left
    return to_beat
