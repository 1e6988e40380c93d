"""What every model of baskets can do with its rules: list them, measure them again, and recommend."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_count
from assay.models.rules.associations import (
    RuleGroup,
    best_first,
    matching_rules,
    popularity_rules,
    rule_counts,
    rule_table,
)
from assay.models.rules.baskets import as_baskets, item_lists
from assay.models.rules.counting import SupportCounter
from assay.models.rules.lattice import flattened


class Recommender(Estimator):
    """A model of baskets that recommends by its rules.

    Attributes
    ----------
    items_, item_counts_, n_baskets_
        The items from the commonest down, the baskets that hold each, and all the baskets.
    item_kinds_
        A number for each item, shared by the values of one column.
    """

    def measure(self, baskets: Any = None) -> pd.DataFrame:
        """The rules that the model uses, most confident first, counted in other baskets if any are given."""
        check_is_fitted(self)
        groups, total = self._rules_in_use(), self.n_baskets_
        order = best_first(groups)
        if baskets is not None:
            counter = SupportCounter(self._aligned(baskets))
            groups, total = [group.recounted(counter) for group in groups], counter.matrix.shape[0]
        return rule_table(groups, self._names(), total, order)

    def recommend(self, baskets: Any, n: int = 3) -> pd.DataFrame:
        """Up to `n` items for each basket, by the most confident rules that apply and add something to it.

        An item's share of all baskets counts as a rule with no condition. The columns are `basket` (its
        position), `rank`, `item`, `confidence` and `because` (the rule's antecedent).
        """
        check_is_fitted(self)
        return self._recommend(self._aligned(baskets), check_count("n", n))

    def predict(self, baskets: Any) -> np.ndarray:
        """The first recommendation for each basket, or None if there is nothing to add."""
        check_is_fitted(self)
        matrix = self._aligned(baskets)
        first, items = self._recommend(matrix, 1), np.full(matrix.shape[0], None)
        items[first["basket"]] = first["item"].to_numpy(object)
        return items

    def _recommend(self, matrix: sparse.csc_array, most: int) -> pd.DataFrame:
        conditional = [group for group in self._rules_in_use() if group.antecedents.shape[1]]
        groups = [popularity_rules(self.item_counts_, self.n_baskets_), *conditional]
        chosen = matching_rules(groups, self.item_kinds_, matrix, min(most, len(self.items_)))
        basket, rank = np.nonzero(chosen >= 0)
        rules = chosen[basket, rank]
        both, antecedent, _ = rule_counts(groups)[:, rules]
        conditions = item_lists(*flattened([group.antecedents for group in groups]), self._names())
        return pd.DataFrame(
            {
                "basket": basket,
                "rank": rank + 1,
                "item": self.items_[flattened([group.consequents for group in groups])[1][rules]],
                "confidence": both / antecedent,
                "because": conditions[rules],
            }
        )

    def _learn_items(self, baskets: Any) -> sparse.csc_array:
        ranked = as_baskets(baskets).ranked()
        if not len(ranked.items):
            raise InputError("The baskets hold no items. Pass a list of lists of items.")
        self.n_baskets_ = ranked.matrix.shape[0]
        self.items_ = ranked.items.to_numpy(zero_copy_only=False)
        self.item_counts_ = ranked.counts.astype(np.int64)
        self.item_kinds_ = _kinds(ranked.matrix, self.items_)
        return ranked.matrix

    def _aligned(self, baskets: Any) -> sparse.csc_array:
        return as_baskets(baskets, self.items_).aligned(self.items_)

    def _names(self) -> pa.Array:
        return pa.array(self.items_)

    def _rules_in_use(self) -> list[RuleGroup]:
        raise NotImplementedError


def _kinds(matrix: sparse.csc_array, items: np.ndarray) -> np.ndarray:
    """Items `column=value` that never share a basket are one kind: a basket with one is offered no other."""
    kinds = np.arange(len(items))
    columns: dict[str, list[int]] = {}
    for place, item in enumerate(items.tolist()):
        if isinstance(item, str) and "=" in item:
            columns.setdefault(item.partition("=")[0], []).append(place)
    for places in columns.values():
        if np.bincount(matrix[:, places].indices).max() == 1:
            kinds[places] = places[0]
    return kinds
