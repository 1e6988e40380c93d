"""Naive Bayes in a study."""

from assay.analyses.registry import Algorithm
from assay.models.bayes.naive import NaiveBayes

ALGORITHMS = (
    Algorithm(
        "classify",
        "naive_bayes",
        "Naive Bayes",
        NaiveBayes,
        "table",
        plan=NaiveBayes.plan,
        explain=NaiveBayes.explain,
    ),
)
