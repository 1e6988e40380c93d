"""What rules have to beat."""

from typing import Any, Self

from assay.models.docstrings import with_inherited_docs
from assay.models.rules.associations import RuleGroup, popularity_rules
from assay.models.rules.recommender import Recommender

LISTED_ITEMS = 10


@with_inherited_docs
class PopularItems(Recommender):
    """Recommend the commonest items that a basket lacks. Its rules have no condition, so their lift is 1.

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
