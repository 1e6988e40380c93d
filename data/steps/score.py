"""Sum up the text and the categories in the prediction of a linear model."""

import numpy as np
import pandas as pd

from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.steps.base import Step, derived, derived_names, with_matrix, wordy_names
from assay.data.steps.crossfitting import cross_folds, is_related, target_columns
from assay.language import listed, say
from assay.models.text.design import SparseFeatures, ridge

_FOLDS = 5
_MOST_NGRAMS = 50_000
# The model that comes after makes up for a fit that is stopped early.
_STEPS = 20


class AddLinearScore(Step):
    """Add a ridge regression's prediction of the target, less its mean, from n-grams and categories.

    Trees and networks cannot add up thousands of rare words, and this does it for them. It reads the free
    text and the categories of over 30 values, and adds nothing unless it predicts better than chance. The
    training rows are cross-fitted, as in `EncodeTargets`, so `fit_transform` differs from `fit` and then
    `transform`.

    Parameters
    ----------
    alpha
        The strength of the ridge penalty.

    Attributes
    ----------
    columns_
        The columns that are read.
    features_, coef_
        Their `SparseFeatures`, and the coefficients that all the training rows give.
    names_
        The added columns: one, or one for each of the commonest classes if there are over two.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def is_costly(self, X: pd.DataFrame) -> bool:
        return bool(wordy_names(X))

    def learn(self, rows: TrainingRows, rng: np.random.Generator) -> TrainingRows:
        self.columns_: list[str] = []
        self.names_: list[str] = []
        if rows.y is None or not (wordy := wordy_names(rows.X)):
            return rows
        (target, labels), folds = target_columns(rows), cross_folds(rows, _FOLDS, rng)
        self.columns_ = wordy
        columns = [rows.X[name] for name in self.columns_]
        self.features_ = SparseFeatures.learn(columns, _MOST_NGRAMS // min(len(labels), 3), len(labels))
        design, scores = self.features_.design(columns), np.zeros_like(target)
        for fold, sees in enumerate(folds.sees):
            own, weights = folds.of_row == fold, sees[folds.of_row]
            if own.any() and weights.any():
                scores[own] = design.times(ridge(design, target, weights, self.alpha, _STEPS)[0])[own]
        if not is_related(scores, target):
            del self.features_
            return rows
        self.coef_ = ridge(design, target, np.ones(len(target)), self.alpha, _STEPS)[0]
        parents = derived_names(rows.X, [(f"linear score ({label})", wordy[0]) for label in labels])
        self.names_ = list(parents)
        return derived(rows, with_matrix(rows.X, self.names_, scores), parents)

    def apply(self, X: pd.DataFrame) -> pd.DataFrame:
        if not self.names_:
            return X
        design = self.features_.design([X[name] for name in self.columns_])
        return with_matrix(X, self.names_, design.times(self.coef_))

    def describe(self) -> list[Block]:
        if not self.names_:
            return []
        text = say(
            "Forests, boosting, networks and kernels also get the linear score: a ridge regression's "
            "prediction from {names}, made for each training row from other rows alone.",
            names=listed(self.columns_),
        )
        return [Text(text)]
