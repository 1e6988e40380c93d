"""Prepare a table that is a matrix of distances or similarities."""

import math
from typing import Literal

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step
from assay.language import say

Pairs = Literal["distance", "similarity"]


class KeepTrainingPairs(Step):
    """Keep the columns that stand for the training rows, which an estimator takes as "precomputed".

    A row's index is the place of its own column. A similarity s becomes the distance `scale_` − s, and a
    distance d the similarity exp(−(d / `scale_`)²).

    Parameters
    ----------
    given, wanted
        What the table holds, and what the estimator takes: "distance" or "similarity".

    Attributes
    ----------
    names_
        The columns that are kept.
    scale_
        The largest similarity, or the median distance to a row's (log₂ n)-th neighbour.
    """

    def __init__(self, given: Pairs = "distance", wanted: Pairs = "distance") -> None:
        self.given = given
        self.wanted = wanted

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.names_ = rows.X.columns[rows.X.index].tolist()
        matrix = rows.X[self.names_].to_numpy(np.float64)
        if self.given == "similarity":
            self.scale_ = float(matrix.max())
        else:
            reach = np.sort(matrix, axis=1)[:, int(math.log2(len(matrix)))]
            self.scale_ = float(np.median(reach) or matrix.max() or 1.0)
        return rows._replace(X=self.apply(rows.X))

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        kept = X[self.names_].astype(np.float64)
        if self.given == self.wanted:
            return kept
        if self.given == "similarity":
            return (self.scale_ - kept).clip(lower=0)
        return pd.DataFrame(np.exp(-((kept / self.scale_) ** 2)))

    def describe(self) -> list[Block]:
        if self.given == self.wanted:
            return []
        if self.given == "similarity":
            return [Text(say("A similarity s becomes the distance {top:.4g} − s.", top=self.scale_))]
        return [Text(say("A distance d becomes the similarity exp(−(d / {scale:.4g})²).", scale=self.scale_))]
