"""The matrices that a student computes by hand for PCA, the SVD and LDA, on a small table."""

from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.worked import row_names, steps_in_model_units
from assay.blocks import Block, Table
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.reduction.svd import svd

_MOST_ROWS, _MOST_COLUMNS, _MOST_CLASSES = 50, 10, 10


def covariance_matrix(rows: TrainingRows) -> list[Block]:
    if not _is_small(rows.X):
        return []
    note = say("The principal components are its eigenvectors, and their variances its eigenvalues.")
    return steps_in_model_units(Table(say("Covariance matrix"), _square(rows.X.cov(), rows.X.columns), note))


def svd_factors(rows: TrainingRows) -> list[Block]:
    X = rows.X
    if not _is_small(X) or not X.to_numpy().any():
        return []
    U, values, Vt = svd(X)
    axes = pd.Index([f"SV{place}" for place in range(1, len(values) + 1)])
    left = pd.DataFrame(U, row_names(X), axes)
    diagonal = pd.DataFrame(np.diag(values), axes.rename(say("Component")), axes)
    right = pd.DataFrame(Vt.T, X.columns.rename(say("Column")), axes)
    return steps_in_model_units(
        Table(say("The matrix A = U Σ Vᵀ"), X.set_axis(row_names(X))),
        Table(say("U: the left singular vectors"), left.round(10)),
        Table(say("Σ: the singular values"), diagonal),
        Table(say("V: the right singular vectors"), right.round(10)),
    )


def scatter_matrices(rows: TrainingRows) -> list[Block]:
    """They are small however many rows there are."""
    X, labels = rows.X, np.asarray(rows.y)
    classes = X.groupby(labels)
    if X.shape[1] > _MOST_COLUMNS or classes.ngroups > _MOST_CLASSES:
        return []
    own_means = classes.transform("mean")
    within, between = (X - own_means).to_numpy(), (own_means - X.mean()).to_numpy()
    return steps_in_model_units(
        Table(say("Mean of each class"), classes.mean().rename(index=str).rename_axis(rows.target)),
        Table(
            say("Scatter within the classes, Sw"),
            _square(within.T @ within, X.columns),
            say("The sum over the rows of (x − μk)(x − μk)ᵀ, where μk is the mean of the row's class."),
        ),
        Table(
            say("Scatter between the classes, Sb"),
            _square(between.T @ between, X.columns),
            say(
                "The sum over the classes of nk (μk − μ)(μk − μ)ᵀ. The discriminants are the eigenvectors of "
                "Sw⁻¹ Sb. For two classes it is a multiple of (μ0 − μ1)(μ0 − μ1)ᵀ, and w = Sw⁻¹ (μ0 − μ1)."
            ),
        ),
    )


def _is_small(X: pd.DataFrame) -> bool:
    return len(X) <= _MOST_ROWS and X.shape[1] <= _MOST_COLUMNS


def _square(matrix: Any, columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(np.asarray(matrix), columns.rename(say("Column")), columns)
