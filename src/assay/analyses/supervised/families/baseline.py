"""The baselines in a study."""

from assay.analyses.registry import Algorithm
from assay.models.baseline import BaselineClassifier, BaselineRegressor

ALGORITHMS = (
    Algorithm(
        "classify",
        "baseline",
        "The commonest class",
        BaselineClassifier,
        "table",
        explain=BaselineClassifier.explain,
    ),
    Algorithm(
        "regress", "baseline", "The mean", BaselineRegressor, "table", explain=BaselineRegressor.explain
    ),
)
