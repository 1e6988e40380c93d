"""FP-growth."""

from scipy import sparse

from assay.models.rules.fptree import mine_trees
from assay.models.rules.lattice import Lattice
from assay.models.rules.miner import ItemsetMiner


class FPGrowth(ItemsetMiner):
    """Find frequent itemsets without candidates.

    The baskets are merged into a prefix tree, commonest items first. The paths above one item's nodes form
    its conditional tree, whose frequent items each extend the itemset, and so on recursively.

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
    items_, item_counts_, n_baskets_
        The items from the commonest down, the baskets that hold each, and all the baskets.
    item_kinds_
        A number for each item, shared by the values of one column.

    Examples
    --------
    >>> model = FPGrowth(min_support=2).fit([["tea", "jam"], ["tea", "jam", "egg"], ["tea"]])
    >>> model.itemsets_["items"].tolist(), model.itemsets_["count"].tolist()
    ([['tea'], ['jam'], ['jam', 'tea']], [3, 2, 2])
    >>> model.rules(min_confidence=0.9).loc[0, ["antecedent", "consequent"]].tolist()
    [['jam'], ['tea']]
    """

    def _mine(self, matrix: sparse.csc_array, max_length: int, limit: int) -> Lattice:
        return mine_trees(matrix, self.min_count_, max_length, limit)
