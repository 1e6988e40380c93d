"""The candidates of classification and regression, gathered from their families."""

from assay.analyses.registry import Algorithm
from assay.analyses.supervised.families import (
    baseline,
    bayes,
    ensembles,
    linear,
    neural,
    smoothing,
    svm,
    text,
    trees,
)

_FAMILIES = (baseline, smoothing, bayes, linear, trees, text, svm, ensembles, neural)


def simplest_first(kind: str) -> tuple[Algorithm, ...]:
    """The simpler of two models wins a tie. Within a family, the entries are in that order already."""
    return tuple(entry for family in _FAMILIES for entry in family.ALGORITHMS if entry.kind == kind)
