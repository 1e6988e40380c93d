"""Rules from frequent itemsets: X → Y has confidence count(X ∪ Y) / count(X)."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from assay.codec import storable
from assay.errors import InputError
from assay.models.rules.baskets import compressed, item_lists
from assay.models.rules.counting import SupportCounter
from assay.models.rules.lattice import Lattice, flattened, subset_tables
from assay.models.threads import kernel


@storable
class RuleGroup(NamedTuple):
    """Rules of one shape, a row each, with the baskets that hold both sides and each side."""

    antecedents: np.ndarray
    consequents: np.ndarray
    counts: np.ndarray
    antecedent_counts: np.ndarray
    consequent_counts: np.ndarray

    def recounted(self, counter: SupportCounter) -> Self:
        def count(members: np.ndarray) -> np.ndarray:
            order = np.lexsort(members.T[::-1]) if members.shape[1] else np.arange(len(members))
            return counter.count(members[order])[np.argsort(order)]

        return self._replace(
            counts=count(np.sort(np.hstack([self.antecedents, self.consequents]))[:, ::-1]),
            antecedent_counts=count(self.antecedents),
            consequent_counts=count(self.consequents),
        )


def all_rules(lattice: Lattice, min_confidence: float, limit: int) -> list[RuleGroup]:
    """Items move to the consequent one at a time, in order. A move never raises the confidence."""
    subsets = [np.empty((1, 0), np.int64), *subset_tables(lattice)]
    groups, total = [], 0
    for length, level in enumerate(lattice):
        whole = left = np.arange(len(level.counts))
        right, last_moved = np.zeros_like(whole), np.full_like(whole, -1)
        for moved in range(1, length):
            antecedents, consequents, found = lattice[length - moved], lattice[moved], []
            for place in range(moved - 1, length):
                rules = np.flatnonzero(last_moved < place)
                rest = subsets[length - moved + 1][left[rules], place - moved + 1]
                confident = level.counts[whole[rules]] / antecedents.counts[rest] >= min_confidence
                rules, rest = rules[confident], rest[confident]
                grown = consequents.find(right[rules], level.members[whole[rules], place])
                found.append(np.stack([whole[rules], rest, grown, np.full_like(rest, place)]))
                total += len(rules)
                if total > limit:
                    raise InputError(
                        f"There are more than {limit:,} rules (max_itemsets). Raise min_confidence or "
                        "min_support, or pass redundant=False."
                    )
            whole, left, right, last_moved = np.hstack(found)
            sides = antecedents.members[left], consequents.members[right]
            groups.append(
                RuleGroup(*sides, level.counts[whole], antecedents.counts[left], consequents.counts[right])
            )
    return groups


def productive_rules(lattice: Lattice, min_confidence: float, min_improvement: float) -> list[RuleGroup]:
    """Rules X → y more confident than X' → y for every proper subset X' of X, the empty set included."""
    groups = []
    best = np.empty((0, 1))  # [j, itemset]: the best confidence in its j-th item from any of the others.
    for below, level, subsets in zip(lattice, lattice[1:], subset_tables(lattice), strict=False):
        confidence = level.counts / below.counts[subsets.T]
        simpler = np.zeros(confidence.shape)
        for dropped, rows in enumerate(subsets.T):
            others = np.arange(len(simpler)) != dropped
            simpler[others] = np.maximum(simpler[others], best[:, rows])
        best = np.maximum(confidence, simpler)
        if len(best) > 1:
            gain = confidence - simpler
            places, whole = np.nonzero(
                (confidence >= min_confidence) & (gain > 0) & (gain >= min_improvement - 1e-12)
            )
            left, right = subsets[whole, places], level.members[whole, places]
            counts = level.counts[whole], below.counts[left], lattice[1].counts[right]
            groups.append(RuleGroup(below.members[left], right[:, None], *counts))
    return groups


def popularity_rules(item_counts: np.ndarray, baskets: int) -> RuleGroup:
    """For each item, the rule with no condition."""
    items = np.arange(len(item_counts), dtype=np.int32)[:, None]
    return RuleGroup(items[:, :0], items, item_counts, np.full(len(items), baskets), item_counts)


def rule_counts(groups: list[RuleGroup]) -> np.ndarray:
    """Three rows: the baskets that hold both sides, the antecedent and the consequent."""
    return np.hstack([np.empty((3, 0), np.int64), *(np.stack(group[2:]) for group in groups)])


def best_first(groups: list[RuleGroup]) -> np.ndarray:
    """By confidence, then count."""
    both, antecedent, _ = rule_counts(groups)
    return np.lexsort([-both, -both / antecedent])


def rule_table(groups: list[RuleGroup], items: pa.Array, baskets: int, order: np.ndarray) -> pd.DataFrame:
    """Confidence and lift are NaN where a side is in no basket."""
    both, antecedent, consequent = rule_counts(groups)[:, order]
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {
                "antecedent": item_lists(*flattened([group.antecedents for group in groups]), items)[order],
                "consequent": item_lists(*flattened([group.consequents for group in groups]), items)[order],
                "count": both,
                "support": both / baskets,
                "confidence": both / antecedent,
                "lift": both * baskets / (antecedent * consequent),
                "antecedent_count": antecedent,
                "consequent_count": consequent,
            }
        )


def matching_rules(
    groups: list[RuleGroup], kinds: np.ndarray, matrix: sparse.csc_array, most: int
) -> np.ndarray:
    """For each basket, the best rules that apply and each add a new kind of item; -1 when they run out."""
    bounds, conditions = flattened([group.antecedents for group in groups])
    adds = kinds[flattened([group.consequents for group in groups])[1]]
    chosen = np.full((matrix.shape[0], most), -1)
    _match(*compressed(matrix.tocsr()), best_first(groups), bounds, conditions, adds, kinds, chosen)
    return chosen


@kernel
def _match(
    basket_bounds: np.ndarray,
    items: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    conditions: np.ndarray,
    adds: np.ndarray,
    kinds: np.ndarray,
    chosen: np.ndarray,
) -> None:
    last_with_item, last_with_kind = np.full(len(kinds), -1), np.full(len(kinds), -1)
    for basket in range(len(chosen)):
        for entry in range(basket_bounds[basket], basket_bounds[basket + 1]):
            last_with_item[items[entry]] = last_with_kind[kinds[items[entry]]] = basket
        taken = 0
        for rule in order:
            place = bounds[rule]
            while place < bounds[rule + 1] and last_with_item[conditions[place]] == basket:
                place += 1
            if place == bounds[rule + 1] and last_with_kind[adds[rule]] != basket:
                chosen[basket, taken], last_with_kind[adds[rule]] = rule, basket
                taken += 1
                if taken == chosen.shape[1]:
                    break
