"""Apriori."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from assay.models.checks import UNLIMITED, check_choice, check_count, check_limit, check_share, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.rules.lattice import Lattice, TooManyItemsets
from assay.models.rules.levelwise import LevelwiseSearch
from assay.models.rules.miner import ItemsetMiner

VARIANTS = ("plain", "hashing", "reduction", "partition", "sampling")
SAMPLE_SLACK = 0.9


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class Apriori(ItemsetMiner):
    """Find frequent itemsets size by size, counting only candidates whose subsets are all frequent.

    Parameters
    ----------
    variant
        "plain", "hashing", "reduction", "partition" or "sampling". All give the same itemsets.
    n_buckets, n_partitions, sample_share, random_state
        The buckets of hashing, the parts of partition, and the size and seed of the sample.

    Attributes
    ----------
    passes_, variant_
        The baskets scanned and candidates counted for each size, and the variant that ran.

    Examples
    --------
    >>> baskets = [["tea", "jam"], ["tea", "jam"], ["tea", "egg"], ["egg"]]
    >>> Apriori(2).fit(baskets).passes_["candidates"].tolist()
    [3, 3]
    >>> Apriori(2, variant="hashing").fit(baskets).passes_["candidates"].tolist()
    [3, 1]
    """

    variant: str = "plain"
    n_buckets: int = 1 << 18
    n_partitions: int = 4
    sample_share: float = 0.25
    random_state: Any = 0

    def _mine(self, matrix: sparse.csc_array, max_length: int, limit: int) -> Lattice:
        items = int(np.count_nonzero(self.item_counts_ >= self.min_count_))
        search = LevelwiseSearch(matrix, items, self.min_count_, max_length, limit)
        self.variant_ = self.variant
        try:
            lattice = self._run_variant(search)
        except TooManyItemsets:
            if search.counted:
                raise
            # Only a part or the sample overflowed, as their lower thresholds allow. The whole may not.
            self.variant_, lattice = "plain", search.plain()
        sizes = [size for size, counted in sorted(search.counted.items()) if counted]
        frequent = {size: len(level.counts) for size, level in enumerate(lattice)}
        work = [(search.scanned[size], search.counted[size], frequent.get(size, 0)) for size in sizes]
        self.passes_ = pd.DataFrame(work, pd.Index(sizes, name="size"), ["baskets", "candidates", "frequent"])
        return lattice

    def _run_variant(self, search: LevelwiseSearch) -> Lattice:
        check_choice("variant", self.variant, VARIANTS)
        buckets = check_count("n_buckets", self.n_buckets, most=UNLIMITED)
        parts = check_limit("n_partitions", self.n_partitions)
        sampled = math.ceil(check_share("sample_share", self.sample_share) * self.n_baskets_)
        if self.variant == "hashing":
            return search.hashing(buckets)
        if self.variant == "reduction":
            return search.reduction()
        if self.variant == "partition":
            return search.partition(parts)
        if self.variant == "sampling":
            rows = generator(self.random_state).permutation(self.n_baskets_)[:sampled]
            return search.sampling(np.sort(rows), SAMPLE_SLACK)
        return search.plain()
