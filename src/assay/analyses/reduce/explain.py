"""What each reduction learned, for the report."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from assay.analyses.reduce import worked
from assay.analyses.reduce.figures import biplot, loadings
from assay.analyses.supervised.families.linear_discriminant import explain_discriminant
from assay.blocks import Block, Line, Lines, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, say
from assay.models.reduction.baseline import ColumnMeans
from assay.models.reduction.pca import PCA
from assay.models.reduction.svd import TruncatedSVD

_MOST_LISTED_AXES = 20


def explain_baseline(model: ColumnMeans, rows: TrainingRows) -> list[Block]:
    return [Text(say("Keeps nothing of a row, and rebuilds every row as the column means."))]


def explain_pca(model: PCA, rows: TrainingRows) -> list[Block]:
    text = say(
        "Each principal component is the direction of greatest variance at right angles to those before "
        "it. With {components}, {share:.1%} of the variance of {columns} is kept.",
        components=counted(model.n_components_, "component"),
        share=model.explained_variance_ratio_.sum(),
        columns=counted(model.n_features_in_, "column"),
    )
    return [Text(text), *_spectrum(model, rows), *worked.covariance_matrix(rows)]


def explain_svd(model: TruncatedSVD, rows: TrainingRows) -> list[Block]:
    text = say(
        "The truncated SVD keeps {components}, which hold {share:.1%} of the variance. It does not "
        "centre the columns, so it agrees with PCA only when their means are zero.",
        components=counted(model.n_components_, "component"),
        share=model.explained_variance_ratio_.sum(),
    )
    further = _with_more_axes(model, rows)
    squares, total = further.singular_values_**2, np.square(rows.X.to_numpy()).sum()
    table = pd.DataFrame(
        {
            say("Singular value"): further.singular_values_,
            say("Cumulative share of the sum of squares"): squares.cumsum() / (total or 1),
            say("Distance from the matrix"): np.sqrt((total - squares.cumsum()).clip(0)).round(6),
        },
        pd.Index(further.get_feature_names_out(), name=say("Component")),
    )
    note = say("The distance is ‖A − Ak‖, the least that any matrix of rank k can have.")
    values = Table(say("Singular values"), table.head(_MOST_LISTED_AXES), note)
    return [Text(text), values, *loadings(model, rows), *biplot(further, rows), *worked.svd_factors(rows)]


def explain_lda(model: Any, rows: TrainingRows) -> list[Block]:
    return [*explain_discriminant(model, rows), *worked.scatter_matrices(rows)]


def _with_more_axes(model: Any, rows: TrainingRows) -> Any:
    """To show what was left out."""
    kept = model.n_components_
    return clone(model).set_params(n_components=min(*rows.X.shape, max(kept + 10, kept * 3 // 2))).fit(rows.X)


def _spectrum(model: PCA, rows: TrainingRows) -> list[Block]:
    kept, further = model.n_components_, _with_more_axes(model, rows)
    shares = further.explained_variance_ratio_
    ranks = np.arange(1, len(shares) + 1)
    scree = Lines(
        say("Scree plot"),
        say("Component"),
        say("Share of the variance"),
        [Line(say("Each component"), ranks, shares), Line(say("Cumulative"), ranks, shares.cumsum())],
        mark_x=kept,
        note=say("The mark is at the last component kept."),
    )
    table = pd.DataFrame(
        {
            say("Eigenvalue"): further.explained_variance_,
            say("Standard deviation"): np.sqrt(further.explained_variance_),
            say("Share of the variance"): shares,
            say("Cumulative"): shares.cumsum(),
        },
        pd.Index(further.get_feature_names_out(), name=say("Component")),
    )
    variance = Table(say("Variance of the leading components"), table.head(min(kept + 2, _MOST_LISTED_AXES)))
    return [scree, variance, *loadings(model, rows), *biplot(further, rows)]
