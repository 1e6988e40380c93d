"""What Apriori and FP-growth share: everything but the search."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from assay.models.checks import check_limit, check_number
from assay.models.rules.associations import RuleGroup, all_rules, best_first, productive_rules, rule_table
from assay.models.rules.baskets import item_lists
from assay.models.rules.lattice import Lattice, TooManyItemsets, flattened, largest_superset_counts
from assay.models.rules.recommender import Recommender
from assay.models.rules.support import least_count, readable_count, too_many_itemsets


@dataclass(eq=False, repr=False)
class ItemsetMiner(Recommender):
    """Finds every itemset that is in at least `min_count_` baskets.

    Parameters
    ----------
    min_support
        A share of the baskets (float), a count (int), or None for about a hundred rules.
    min_confidence
        Of the rules that `predict` uses, and the default of `rules`.
    min_improvement
        How much more confident than every simpler rule a rule must be, not to be redundant.
    max_length, max_itemsets
        The most items in an itemset, and the most itemsets: a support that gives more is refused.

    Attributes
    ----------
    itemsets_, closed_itemsets_, maximal_itemsets_
        Tables of `items`, `count` and `support`.
    min_count_, lattice_
        The support as a count, and the itemsets by size, as arrays.
    """

    min_support: float | None = None
    _: KW_ONLY
    min_confidence: float = 0.5
    min_improvement: float = 0.0
    max_length: int | None = None
    max_itemsets: int = 2_000_000

    def fit(self, baskets: Any, y: None = None) -> Self:
        confidence = check_number("min_confidence", self.min_confidence, most=1)
        improvement = check_number("min_improvement", self.min_improvement, most=1)
        limit = check_limit("max_itemsets", self.max_itemsets)
        matrix = self._learn_items(baskets)
        longest = len(self.items_) if self.max_length is None else check_limit("max_length", self.max_length)
        if self.min_support is None:
            self.min_count_ = readable_count(matrix, longest, limit, confidence, improvement)
        else:
            self.min_count_ = least_count(self.min_support, self.n_baskets_)
        try:
            self.lattice_ = self._mine(matrix, longest, limit)
        except TooManyItemsets:
            raise too_many_itemsets(matrix, self.min_count_, longest, limit) from None
        self.__dict__.pop("_productive", None)
        return self

    @property
    def itemsets_(self) -> pd.DataFrame:
        """`items`, `count` and `support` of every frequent itemset, the shortest first."""
        check_is_fitted(self)
        counts = np.concatenate([level.counts for level in self.lattice_])[1:]
        items = item_lists(*flattened([level.members for level in self.lattice_[1:]]), self._names())
        return pd.DataFrame({"items": items, "count": counts, "support": counts / self.n_baskets_})

    @property
    def maximal_itemsets_(self) -> pd.DataFrame:
        """Those with no frequent superset."""
        return self.marked_itemsets().query("maximal").iloc[:, :3].reset_index(drop=True)

    @property
    def closed_itemsets_(self) -> pd.DataFrame:
        """Those with no superset in as many baskets."""
        return self.marked_itemsets().query("closed").iloc[:, :3].reset_index(drop=True)

    def marked_itemsets(self) -> pd.DataFrame:
        """`itemsets_` with the columns `closed` and `maximal`."""
        itemsets, largest = self.itemsets_, largest_superset_counts(self.lattice_)
        return itemsets.assign(closed=largest < itemsets["count"], maximal=largest == 0)

    def rules(self, min_confidence: float | None = None, *, redundant: bool = True) -> pd.DataFrame:
        """Every rule that is confident enough, the most confident first.

        With `redundant=False`: only rules for one item that improve on every rule with fewer conditions.
        """
        check_is_fitted(self)
        confidence = check_number(
            "min_confidence", self.min_confidence if min_confidence is None else min_confidence, most=1
        )
        if redundant:
            groups = all_rules(self.lattice_, confidence, self.max_itemsets)
        else:
            groups = productive_rules(self.lattice_, confidence, self.min_improvement)
        return rule_table(groups, self._names(), self.n_baskets_, best_first(groups))

    @cached_property
    def _productive(self) -> list[RuleGroup]:
        """Found on first use, so that those who want only itemsets do not pay for rules."""
        return productive_rules(self.lattice_, self.min_confidence, self.min_improvement)

    def _rules_in_use(self) -> list[RuleGroup]:
        return self._productive

    def _mine(self, matrix: sparse.csc_array, max_length: int, limit: int) -> Lattice:
        raise NotImplementedError
