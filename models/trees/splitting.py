"""The search for one column's best binary split of one node.

A gain is the fall in weight times impurity (for Φ, weight times Φ). It must pass a `bar` that stands a
little above the best gain so far, so that rounding cannot break a tie and the first candidate wins it.

A tally holds the weight of each class, then the weight and the number of its rows. Squared error, and Gini
on two classes, need only the sum of the weighted deviations from the node's mean: their tally has that one
"moment" in place of the classes.
"""

from typing import NamedTuple

import numpy as np

from assay.models.threads import inner_kernel
from assay.models.trees.ranking import ROW_BITS, ROW_MASK, as_int, for_row, sort_keys

MOMENTS, GINI, ENTROPY, PHI = range(4)
MOST_LEVELS_FOR_ALL_SUBSETS = 8
INVALID = -2.0
NO_BAR = -1.0

MARK = np.dtype([("weight", "f8"), ("value", "f8")])
"""What the search knows of a row: its weight, and its moment or its class."""


class Terms(NamedTuple):
    """What a split of the node in hand is judged by."""

    criterion: int
    width: int
    """The place of the weight in a tally."""
    min_rows: int
    min_weight: float
    tie: float
    reach: float = 0.0
    """The largest deviation of a row from the node's mean."""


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
def x_log_x(x: float, table: np.ndarray) -> float:
    """x log₂ x. Most weights are whole numbers, which the table holds."""
    whole = as_int(x)
    if whole == x and 0 <= whole < len(table):
        return table[whole]
    return x * np.log2(x) if x > 0 else 0.0


@inner_kernel
def tally_gain(left: np.ndarray, total: np.ndarray, terms: Terms, logs: np.ndarray) -> float:
    """The gain of parting `left` from the rest of `total`."""
    width = terms.width
    weight, left_weight = total[width], left[width]
    right_weight = weight - left_weight
    if (
        min(left_weight, right_weight) < terms.min_weight
        or min(left[width + 1], total[width + 1] - left[width + 1]) < terms.min_rows
    ):
        return INVALID
    gain = 0.0
    if terms.criterion == ENTROPY:
        for k in range(width):
            gain += x_log_x(left[k], logs) + x_log_x(total[k] - left[k], logs) - x_log_x(total[k], logs)
        return gain + x_log_x(weight, logs) - x_log_x(left_weight, logs) - x_log_x(right_weight, logs)
    share = left_weight / weight
    for k in range(width):
        excess = left[k] - share * total[k]
        gain += abs(excess) if terms.criterion == PHI else excess * excess
    return 2 * gain if terms.criterion == PHI else gain / (share * right_weight)


@inner_kernel
def scan_moments(
    keys: np.ndarray, shift: int, marks: np.ndarray, weight: float, terms: Terms, bar: float
) -> tuple[float, int]:
    """Try every threshold, with the last `shift` keys (the missing values) on the left.

    Return the new bar and the place of the last key on the left, or -1 where nothing passed the bar.
    """
    best, moment, left = -1, 0.0, 0.0
    for place in range(len(keys) - shift, len(keys)):
        mark = marks[keys[place] & ROW_MASK]
        moment += mark.value
        left += mark.weight
    for place in range(len(keys) - shift - terms.min_rows):
        mark = for_row(marks, keys, place)
        moment += mark.value
        left += mark.weight
        if (
            _passes(moment, left, weight, bar)
            and (keys[place] ^ keys[place + 1]) >> ROW_BITS
            and place + shift + 1 >= terms.min_rows
            and min(left, weight - left) >= terms.min_weight
        ):
            best, bar = place, moment * moment * weight / (left * (weight - left)) + terms.tie
    return bar, best


@inner_kernel
def scan_classes(
    keys: np.ndarray,
    shift: int,
    marks: np.ndarray,
    left: np.ndarray,
    total: np.ndarray,
    terms: Terms,
    logs: np.ndarray,
    bar: float,
) -> tuple[float, int]:
    """Like `scan_moments`. Gini and entropy follow Σ f(class weight) on each side, in O(1) for each row."""
    width, weight = terms.width, total[terms.width]
    best, left_weight, left_sum, whole_sum = -1, 0.0, 0.0, 0.0
    for k in range(width):
        left[k] = 0.0
        whole_sum += x_log_x(total[k], logs) if terms.criterion == ENTROPY else total[k] * total[k]
    right_sum = whole_sum
    parent = whole_sum - x_log_x(weight, logs) if terms.criterion == ENTROPY else whole_sum / weight
    for place in range(-shift, len(keys) - shift - terms.min_rows):
        mark = for_row(marks, keys, place)
        label, step = np.uint32(mark.value), mark.weight
        before, rest = left[label], total[label] - left[label]
        left[label] = before + step
        left_weight += step
        if terms.criterion == ENTROPY:
            left_sum += x_log_x(before + step, logs) - x_log_x(before, logs)
            right_sum += x_log_x(rest - step, logs) - x_log_x(rest, logs)
        else:
            left_sum += step * (2 * before + step)
            right_sum -= step * (2 * rest - step)
        if not (keys[place] ^ keys[place + 1]) >> ROW_BITS:
            continue
        right_weight = weight - left_weight
        if terms.criterion == GINI:
            gain = (left_sum * right_weight + right_sum * left_weight) / (left_weight * right_weight) - parent
        elif terms.criterion == ENTROPY:
            gain = left_sum + right_sum - x_log_x(left_weight, logs) - x_log_x(right_weight, logs) - parent
        else:
            left[width], left[width + 1] = left_weight, place + shift + 1
            gain = tally_gain(left, total, terms, logs)
        if (
            gain > bar
            and place >= max(0, terms.min_rows - shift - 1)
            and min(left_weight, right_weight) >= terms.min_weight
        ):
            best, bar = place, gain + terms.tie
    return bar, best


@inner_kernel
def search_buckets(
    keys: np.ndarray,
    low: int,
    high: int,
    bits: int,
    marks: np.ndarray,
    in_order: np.ndarray,
    total: np.ndarray,
    terms: Terms,
    logs: np.ndarray,
    bar: float,
    tallies: np.ndarray,
    spare: np.ndarray,
    digits: np.ndarray,
) -> tuple[float, int, int]:
    """Find what a scan would, from unsorted keys. Return the bar and the ranks beside the cut, or -1.

    The keys are tallied in buckets of ranks, and only buckets that could hold the best cut are sorted.
    `in_order` has the mark of each key in turn.
    """
    width, step = terms.width, terms.width + 3  # The last cell of a bucket sums its moments' sizes.
    tallies = tallies[: step * ((high - low >> bits) + 1)]
    for cell in range(len(tallies)):
        tallies[cell] = 0.0
    for place in range(len(keys)):
        value, weight = in_order[place].value, in_order[place].weight
        cell = step * ((keys[place] >> ROW_BITS) - low >> bits) & ROW_MASK
        if terms.criterion == MOMENTS:
            tallies[cell] += value
            tallies[cell + 3] += abs(value)
        else:
            tallies[cell + np.uint32(value)] += weight
        tallies[np.uint64(cell + width)] += weight
        tallies[np.uint64(cell + width + 1)] += 1
    cut, above, previous = -1, -1, low
    if not bits:
        for cell in range(step, len(tallies), step):  # Each tally is added to the first.
            if tallies[cell + width + 1]:
                gain, rank = tally_gain(tallies, total, terms, logs), low + cell // step
                if gain > bar:
                    bar, cut, above = gain + terms.tie, previous, rank
                previous = rank
                for k in range(width + 2):
                    tallies[k] += tallies[np.uint64(cell + k)]
        return bar, cut, above

    floor, count = _shortlist(tallies, total, terms, bar, digits), 0
    if floor == np.inf:
        return bar, cut, above
    for first in range(0, len(keys), 64):
        some, listed = keys[first : first + 64], 0
        for place in range(len(some)):
            listed |= digits[(some[place] >> ROW_BITS) - low >> bits & ROW_MASK] << place
        for place in range(len(some) if listed else 0):
            keys[np.uint64(count)] = some[place]
            count += listed >> place & 1
    keys = spare[:count] if sort_keys(keys[:count], low, high, spare, digits) else keys[:count]
    for place in range(count - 1):
        rank, next_rank = keys[place] >> ROW_BITS, keys[place + 1] >> ROW_BITS
        mark, tally = marks[keys[place] & ROW_MASK], tallies[4 * (rank - low >> bits) :]
        tally[0], tally[1], tally[2] = tally[0] + mark.value, tally[1] + mark.weight, tally[2] + 1
        if _passes(tally[0], tally[1], total[1], floor) and rank != next_rank:
            gain = tally_gain(tally, total, terms, logs)
            if gain > floor:
                floor, cut, above = gain + terms.tie, rank, next_rank
    return floor if cut >= 0 else bar, cut, above


@inner_kernel
def _passes(moment: float, left: float, weight: float, bar: float) -> bool:
    """Whether a left side of this moment and weight gains more than the bar, without a division."""
    return moment * moment * weight > bar * (left * (weight - left))


@inner_kernel
def _shortlist(tallies: np.ndarray, total: np.ndarray, terms: Terms, bar: float, listed: np.ndarray) -> float:
    """Give each bucket the tally of those before it, and list it if a cut within it might be the best.

    Return a gain that the best cut passes, or infinity where none can pass the bar. The gain is convex in the
    left side's moment and weight. In any order of a bucket's rows those stay within a hexagon, since a unit
    of weight adds at most `reach` to the moment. So its corners bound the gain.
    """
    buckets, weight, best = len(tallies) // 4, total[1], 0.0
    moment, left, count = 0.0, 0.0, 0.0
    for bucket in range(buckets):
        at = 4 * bucket & ROW_MASK
        moment, left, count = moment + tallies[at], left + tallies[at + 1], count + tallies[at + 2]
        if min(count, total[2] - count) >= terms.min_rows and min(left, weight - left) >= terms.min_weight:
            best = max(best, moment * moment * weight / (left * (weight - left)))
    floor, has_any = max(bar, 0.999 * best - 2 * terms.tie), False  # The margin outlasts any rounding.
    moment, left, count = 0.0, 0.0, 0.0
    for bucket in range(buckets):
        at = 4 * bucket & ROW_MASK
        own, sizes, end = tallies[at], tallies[at + 3], left + tallies[at + 1]
        rise, fall = (sizes + own) / 2, (sizes - own) / 2
        rising, falling, passes = rise * (1 / terms.reach), fall * (1 / terms.reach), False
        for corner, side in (
            (moment, left), (moment + rise, left + rising), (moment + rise, end - falling),
            (moment + own, end), (moment - fall, end - rising), (moment - fall, left + falling),
        ):  # fmt: skip
            passes |= _passes(corner, side, weight, floor - terms.tie)
        tallies[at], moment = moment, moment + own
        tallies[at + 1], left = left, end
        tallies[at + 2], count = count, count + tallies[at + 2]
        listed[bucket] = passes
        has_any |= passes
    return floor if has_any else np.inf


@inner_kernel
def tally_below(
    keys: np.ndarray, cut: int, missing_rank: int, marks: np.ndarray, left: np.ndarray, terms: Terms
) -> None:
    """Tally the rows of rank at most `cut` or equal to `missing_rank`. The keys may be in any order."""
    weight, moment, count = 0.0, 0.0, 0
    for k in range(terms.width):
        left[k] = 0.0
    for place in range(len(keys)):
        rank, mark = keys[place] >> ROW_BITS, marks[keys[place] & ROW_MASK]
        inside = (rank <= cut) | (rank == missing_rank)
        weight += inside * mark.weight
        count += inside
        if terms.criterion == MOMENTS:
            moment += inside * mark.value
        else:
            left[np.uint32(mark.value)] += inside * mark.weight
    left[0] += moment
    left[terms.width], left[terms.width + 1] = weight, count


@inner_kernel
def tally_levels(
    keys: np.ndarray, marks: np.ndarray, tallies: np.ndarray, ranks: np.ndarray, terms: Terms
) -> int:
    """Tally each run of equal ranks and note its rank. Return the number of runs."""
    level, previous = -1, -1
    for place in range(len(keys)):
        rank, mark = keys[place] >> ROW_BITS, marks[keys[place] & ROW_MASK]
        if rank != previous:
            level, previous = level + 1, rank
            ranks[level] = rank
            for k in range(terms.width + 2):
                tallies[level, k] = 0.0
        if terms.criterion == MOMENTS:
            tallies[level, 0] += mark.value
        else:
            tallies[level, np.uint32(mark.value)] += mark.weight
        tallies[level, terms.width] += mark.weight
        tallies[level, terms.width + 1] += 1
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
    tallies: np.ndarray,
    count: int,
    left: np.ndarray,
    total: np.ndarray,
    terms: Terms,
    logs: np.ndarray,
    bar: float,
    at_random: bool,
    state: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    sides: np.ndarray,
) -> float:
    """Part `count` levels in two. Return the new bar; if it rose, `sides` holds each level's branch.

    With one moment or two classes the best subset is a prefix of the levels ordered by their means (Fisher,
    1958). With more classes, a Gray code visits every subset of a few levels, and many levels are ordered by
    each class's share in turn. Levels without that class tie, so they join only to reach the least size.
    """
    width = terms.width
    every_subset = width > 2 and count <= MOST_LEVELS_FOR_ALL_SUBSETS and not at_random
    by_class = width > 2 and not (every_subset or at_random)
    for ordering in range(width if by_class else 1):
        if by_class and total[ordering] == 0:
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
            left[k] = 0.0
        best = 0
        for step in range(1, steps + 1):
            moved, sign = step - 1, 1.0
            if every_subset:
                moved = 0
                while not (step >> moved) & 1:
                    moved += 1
                sign = -1.0 if (step >> (moved + 1)) & 1 else 1.0
            for k in range(width + 2):
                left[k] += sign * tallies[order[moved], k]
            if step == steps or not at_random:
                gain = tally_gain(left, total, terms, logs)
                if gain > bar:
                    best, bar = step, gain + terms.tie
                if step >= ranked and by_class and gain != INVALID:
                    break
        for place in range(count if best else 0):
            sides[order[place]] = not ((best ^ (best >> 1)) >> place) & 1 if every_subset else place >= best
    return bar
