"""Several two-class machines over one set of support vectors, and how they combine into class scores."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from assay.models.svm.kernels import Kernel, Points, kernel_sums, map_tiles


class Machines(NamedTuple):
    """The vectors are sorted by class, with `sizes` of each.

    Unless `pairwise`, line m of `coefficients` is machine m. If pairwise they are laid out as in LIBSVM:
    machine (i, j), positive for i, has those of class i in line j - 1 and those of class j in line i.
    """

    kernel: Kernel
    vectors: Points
    coefficients: np.ndarray
    biases: np.ndarray
    sizes: np.ndarray
    pairwise: bool

    def combine(self, sums: Callable[[np.ndarray, Points], np.ndarray]) -> np.ndarray:
        """A line for each machine, from a function that sums over some vectors with their coefficients."""
        if not self.pairwise:
            return sums(self.coefficients, self.vectors)
        parts = starmap(slice, pairwise(accumulate(self.sizes.tolist(), initial=0)))
        by_class = np.array([sums(self.coefficients[:, part], self.vectors.take(part)) for part in parts])
        first, second = pairs(len(self.sizes))
        return by_class[first, second - 1] + by_class[second, first]

    def evaluate(self, points: Points, summarise: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A row for each point. Each block of machine values is summarised at once, to bound the memory."""

        def evaluate_block(block: slice) -> np.ndarray:
            some = points.take(block)
            values = self.combine(lambda weights, vectors: kernel_sums(self.kernel, weights, vectors, some))
            return summarise(values + self.biases[:, None]).T

        return np.concatenate(map_tiles(evaluate_block, len(points.X), len(self.vectors.X)))

    def margins(self, values: np.ndarray) -> np.ndarray:
        """Each class's value against its strongest rival: positive only if it beats every other class."""
        if self.pairwise:
            return self._class_against_class(values, np.inf).min(axis=1)
        return values if len(values) > 1 else np.concatenate([-values, values])

    def votes(self, values: np.ndarray) -> np.ndarray:
        """Each class's wins, plus less than a third of a vote that grows with the sum of its values."""
        table = self._class_against_class(values, 0.0)
        total = table.sum(axis=1)
        return (table > 0).sum(axis=1) + total / (3 * (np.abs(total) + 1))

    def _class_against_class(self, values: np.ndarray, against_itself: float) -> np.ndarray:
        classes = len(self.sizes)
        first, second = pairs(classes)
        table = np.full((classes, classes, *values.shape[1:]), against_itself)
        table[first, second], table[second, first] = values, -values
        return table


@cache
def pairs(classes: int) -> tuple[np.ndarray, ...]:
    """The first and the second class of each one-vs-one machine."""
    return np.triu_indices(classes, 1)
