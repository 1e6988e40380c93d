"""The one integer threshold: from the user's support, or chosen when there is none."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from assay.errors import InputError
from assay.models.checks import UNLIMITED
from assay.models.rules.associations import productive_rules, rule_counts
from assay.models.rules.fptree import mine_trees
from assay.models.rules.lattice import Lattice, TooManyItemsets, size

READABLE_RULES = 100
MOST_CHOSEN_ITEMSETS = 100_000


def least_count(min_support: Any, baskets: int) -> int:
    """The smallest count whose share of the baskets is at least `min_support`. An int is that count itself.

    >>> 0.28 * 25, least_count(0.28, 25)
    (7.000000000000001, 7)
    """
    if not isinstance(min_support, bool):
        if isinstance(min_support, Integral) and int(min_support) >= 1:
            return min(int(min_support), UNLIMITED)
        if isinstance(min_support, Real) and 0 < (share := float(str(min_support))) <= 1:
            nearest = round(share * baskets)
            return nearest if nearest / baskets >= share else nearest + 1
    raise InputError(
        f"min_support is {min_support!r}. Give a share above 0 and at most 1.0, or a whole number of baskets."
    )


def readable_count(
    matrix: sparse.csc_array, max_length: int, limit: int, min_confidence: float, min_improvement: float
) -> int:
    """The highest threshold that gives `READABLE_RULES` rules, or else the lowest that is worth mining."""
    baskets, limit = matrix.shape[0], min(limit, MOST_CHOSEN_ITEMSETS)
    floor = min(max(baskets // 50, 2), 10, baskets)
    too_low, enough = floor - 1, max(int(np.diff(matrix.indptr).max(initial=0)), floor)
    overflowed = False
    while enough - too_low > max(enough // 50, 1):
        trial = (too_low + enough) // 2 if overflowed else max(enough // 2, floor)
        lattice = _try(matrix, trial, max_length, limit)
        if lattice is None:
            too_low, overflowed = trial, True
            continue
        counts = rule_counts(productive_rules(lattice, min_confidence, min_improvement))[0]
        if len(counts) >= READABLE_RULES:
            return int(np.sort(counts)[-READABLE_RULES])
        enough = trial
    return enough


def too_many_itemsets(matrix: sparse.csc_array, min_count: int, max_length: int, limit: int) -> InputError:
    """The refusal of a threshold that is too low, with one that has been tried and works."""
    baskets = matrix.shape[0]
    cause = (
        f"More than {limit:,} itemsets (max_itemsets) are in at least {min_count:,} of the "
        f"{baskets:,} baskets."
    )
    highest = int(np.diff(matrix.indptr).max())
    too_low, enough, found = min_count, highest + 1, 0
    limit = max(limit // 2, 1)  # Leaves room for the folds of a study, which may hold more.
    while enough - too_low > max(enough // 20, 1) or (not found and enough - too_low > 1):
        trial = max(math.isqrt(too_low * enough), too_low + 1)
        lattice = _try(matrix, trial, max_length, limit)
        if lattice is None:
            too_low = trial
            continue
        enough, found = trial, size(lattice)
        if found > limit // 4:
            break
    if not found:
        return InputError(f"{cause} No support avoids that: set max_length, or remove the commonest items.")
    decimals = 2 - math.floor(math.log10(enough / baskets))
    share = -(-enough * 10**decimals // baskets) / 10**decimals
    return InputError(
        f"{cause} min_support={share} would work, with at most {found:,} itemsets. Or set max_length."
    )


def _try(matrix: sparse.csc_array, min_count: int, max_length: int, limit: int) -> Lattice | None:
    try:
        return mine_trees(matrix, min_count, max_length, limit)
    except TooManyItemsets:
        return None
