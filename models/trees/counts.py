"""A grown tree that also knows how many training rows reached each node."""

from typing import Any, Self

import numpy as np

from assay.codec import storable
from assay.models.trees.structure import Tree


@storable
class CountedTree(Tree):
    """The counts are no field of the tuple, since the kernels that fill a `Tree` have no use for them."""

    n_node_samples: np.ndarray

    def __new__(cls, *arrays: Any, n_node_samples: Any = None, **named: Any) -> Self:
        tree = super().__new__(cls, *arrays, **named)
        tree.n_node_samples = n_node_samples
        return tree

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | vars(self)

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.weight


def row_counts(tree: Tree, matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How many of the rows that grew a binary tree reach each node. Rows without weight took no part."""
    if (weights == 1).all():
        return tree.weight.astype(np.int64)
    counts = np.bincount(tree.apply(matrix)[weights > 0], minlength=tree.node_count)
    for generation in reversed(list(tree.generations())):
        splits = generation[tree.branches[generation] > 0]
        left = tree.nodes["child"][splits]
        counts[splits] = counts[left] + counts[left + 1]
    return counts
