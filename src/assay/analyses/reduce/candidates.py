"""The methods that a study of this kind compares, the simplest first."""

from assay.analyses.registry import Algorithm
from assay.models.linear.discriminant import LinearDiscriminantAnalysis
from assay.models.reduction.baseline import ColumnMeans
from assay.models.reduction.pca import PCA
from assay.models.reduction.svd import TruncatedSVD

ALGORITHMS = (
    Algorithm("reduce", "baseline", "The column means", ColumnMeans, "scaled", explain=ColumnMeans.explain),
    Algorithm("reduce", "pca", "Principal components", PCA, "scaled", plan=PCA.plan, explain=PCA.explain),
    Algorithm(
        "reduce",
        "svd",
        "Truncated SVD",
        TruncatedSVD,
        "scaled",
        plan=TruncatedSVD.plan,
        explain=TruncatedSVD.explain,
    ),
    Algorithm(
        "reduce",
        "lda",
        "Fisher's discriminants",
        LinearDiscriminantAnalysis,
        "scaled",
        plan=LinearDiscriminantAnalysis.plan,
        explain=LinearDiscriminantAnalysis.explain,
    ),
)
