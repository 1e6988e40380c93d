"""The regressors that a study compares."""

from assay.analyses.supervised.candidates import simplest_first

ALGORITHMS = simplest_first("regress")
