"""Give the classes equal say in training."""

from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block, Table
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, number_names, numbers, reweighted, taken, with_numbers
from assay.data.steps.scale import z_scores
from assay.language import say

_NEIGHBOURS = 5
# Or one stray label would leave a single row of each class.
_LEAST_KEPT = 10


class Balance(Step):
    """By weights, by undersampling to the smallest class (or 10 rows), or by oversampling to the largest.

    `smote` puts each added row at a random point between a real row and one of its five nearest neighbours
    in the class, by z-scores. The added row keeps the real row's categories. It needs no gaps in numbers.

    Parameters
    ----------
    method
        "weights", "under", "over" or "smote".

    Attributes
    ----------
    sizes_
        The training rows of each class, by its label as text.
    """

    def __init__(self, method: Literal["weights", "under", "over", "smote"] = "weights") -> None:
        self.method = method

    def needs_target(self) -> bool:
        return True

    def changes_rows(self) -> bool:
        return True

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        codes, labels = pd.factorize(rows.y, sort=True)
        sizes = np.bincount(codes)
        self.sizes_ = dict(zip(map(str, labels), sizes.tolist(), strict=True))
        if self.method == "weights":
            return reweighted(rows, 1 / sizes[codes])
        members = [np.flatnonzero(codes == code) for code in range(len(sizes))]
        if self.method == "under":
            kept = [rng.permutation(places)[: max(sizes.min(), _LEAST_KEPT)] for places in members]
            return taken(rows, np.sort(np.concatenate(kept)))
        copied = [rng.integers(len(places), size=sizes.max() - len(places)) for places in members]
        added = [places[picks] for places, picks in zip(members, copied, strict=True)]
        grown = taken(rows, np.concatenate([np.arange(len(codes)), *added]))
        X, names = grown.X.reset_index(drop=True), number_names(rows.X)
        if self.method == "smote" and names:
            matrix = numbers(rows.X, names)
            scores = z_scores(matrix)
            made = [
                _between(matrix[places], scores[places], picks, rng)
                for places, picks in zip(members, copied, strict=True)
            ]
            X = with_numbers(X, names, np.vstack([matrix, *made]))
        return grown._replace(X=X)

    def _counted_as(self) -> np.ndarray:
        sizes = np.array(list(self.sizes_.values()))
        if self.method == "under":
            return np.minimum(sizes, max(sizes.min(), _LEAST_KEPT))
        return np.full(len(sizes), sizes.mean() if self.method == "weights" else sizes.max())

    def describe(self) -> list[Block]:
        sizes = pd.Series(self.sizes_).rename_axis(say("Class"))
        frame = pd.DataFrame({say("Rows"): sizes, say("Counted as"): self._counted_as()})
        return [Table(say("Balancing ({method})", method=self.method), frame)]


def _between(
    points: np.ndarray, scores: np.ndarray, picks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    from scipy.spatial import KDTree

    count = min(_NEIGHBOURS, len(points) - 1)
    if count == 0 or len(picks) == 0:
        return points[picks]
    origins, places = np.unique(picks, return_inverse=True)
    nearest = KDTree(scores).query(scores[origins], k=count + 1)[1]
    partners = nearest[places, rng.integers(1, count + 1, len(picks))]
    return points[picks] + rng.random((len(picks), 1)) * (points[partners] - points[picks])
