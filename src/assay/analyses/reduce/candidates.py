"""The methods that a study of this kind compares, the simplest first."""

from assay.analyses.reduce.explain import explain_baseline, explain_lda, explain_pca, explain_svd
from assay.analyses.registry import Algorithm, Plan, Shape
from assay.analyses.supervised.families.linear_discriminant import plan_discriminant
from assay.models.linear.discriminant import LinearDiscriminantAnalysis
from assay.models.reduction.baseline import ColumnMeans
from assay.models.reduction.pca import PCA
from assay.models.reduction.svd import TruncatedSVD


def plan_projection(shape: Shape) -> Plan:
    """The rows whose products take a few seconds of one core, and never fewer than five for each column."""
    return Plan(max_rows=max(5 * shape.columns, int(5e10 / max(shape.columns, 50) ** 2)))


ALGORITHMS = (
    Algorithm("reduce", "baseline", "The column means", ColumnMeans, explain=explain_baseline),
    Algorithm("reduce", "pca", "Principal components", PCA, plan=plan_projection, explain=explain_pca),
    Algorithm("reduce", "svd", "Truncated SVD", TruncatedSVD, plan=plan_projection, explain=explain_svd),
    Algorithm(
        "reduce",
        "lda",
        "Fisher's discriminants",
        LinearDiscriminantAnalysis,
        plan=plan_discriminant,
        explain=explain_lda,
    ),
)
