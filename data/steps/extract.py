"""Replace the features with their leading components."""

from typing import Literal

import numpy as np
import pandas as pd

from assay import models
from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step
from assay.language import say

_VARIANCE_KEPT = 0.95
_PROJECTIONS = {"pca": "PCA", "svd": "TruncatedSVD", "lda": "LinearDiscriminantAnalysis"}


class Extract(Step):
    """By PCA, truncated SVD or Fisher's LDA, with no more components than the rows allow. Needs numbers.

    Parameters
    ----------
    method
        "pca", "svd" or "lda". Only "lda" needs the classes.
    components
        How many to keep. None keeps 95% of the variance, or all discriminants.

    Attributes
    ----------
    projection_
        The fitted estimator.
    count_, share_
        The components kept, and their share of the variance.
    """

    takes_gaps = False

    def __init__(self, method: Literal["pca", "svd", "lda"] = "pca", components: int | None = None) -> None:
        self.method = method
        self.components = components

    def needs_target(self) -> bool:
        return self.method == "lda"

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        matrix = rows.X.to_numpy(np.float64)
        most = min(matrix.shape)
        if self.method == "lda":
            most = min(most, pd.Series(rows.y).nunique() - 1)
        projection = getattr(models, _PROJECTIONS[self.method])
        self.projection_ = projection(n_components=min(self.components or most, most)).fit(matrix, rows.y)
        shares = np.cumsum(self.projection_.explained_variance_ratio_)
        if self.components is None and self.method != "lda":
            shares = shares[: shares.searchsorted(_VARIANCE_KEPT) + 1]
        self.count_, self.share_ = len(shares), float(shares[-1])
        return rows._replace(X=self.apply(rows.X), sources=None)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        scores = self.projection_.transform(X.to_numpy(np.float64))[:, : self.count_]
        names = [f"{self.method.upper()}{place + 1}" for place in range(scores.shape[1])]
        return pd.DataFrame(scores, X.index, names)

    def describe(self) -> list[Block]:
        text = say(
            "The features were replaced by {count} components from {method}, holding {share:.1%} of the "
            "variance (for LDA, of the variance between classes).",
            count=self.count_,
            method=self.method.upper(),
            share=self.share_,
        )
        return [Text(text)]
