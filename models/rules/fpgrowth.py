"""FP-growth."""

from scipy import sparse

from assay.models.docstrings import with_inherited_docs
from assay.models.rules.fptree import mine_trees
from assay.models.rules.lattice import Lattice
from assay.models.rules.miner import ItemsetMiner


@with_inherited_docs
class FPGrowth(ItemsetMiner):
    """Find frequent itemsets without candidates.

    The baskets are merged into a prefix tree, commonest items first. The paths above one item's nodes form
    its conditional tree, whose frequent items each extend the itemset, and so on recursively.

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
