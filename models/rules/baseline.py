"""What rules have to beat."""

from typing import Any, Self

from assay.models.rules.associations import RuleGroup, popularity_rules
from assay.models.rules.recommender import Recommender

LISTED_ITEMS = 10


class PopularItems(Recommender):
    """Recommend the commonest items that a basket lacks. Its rules have no condition, so their lift is 1.

    Attributes
    ----------
    items_, item_counts_, n_baskets_
        The items from the commonest down, the baskets that hold each, and all the baskets.
    item_kinds_
        A number for each item, shared by the values of one column.

    Examples
    --------
    >>> PopularItems().fit([["tea"], ["tea", "jam"]]).predict([[], ["tea"]]).tolist()
    ['tea', 'jam']
    """

    def fit(self, baskets: Any, y: None = None) -> Self:
        self._learn_items(baskets)
        return self

    def _rules_in_use(self) -> list[RuleGroup]:
        return [popularity_rules(self.item_counts_[:LISTED_ITEMS], self.n_baskets_)]
