"""The scores of one partition."""

import math

import numpy as np
import pandas as pd

from assay.analyses.records import Scores
from assay.models import cluster
from assay.models.cluster.external import label_codes
from assay.models.cluster.pairs import summarise_pairs

JUDGED_ROWS = 2_000
"""The scores compare all pairs of rows, so they are taken on no more than this many."""
STABLE = 0.75
"""The least stability at which a partition counts as repeatable."""


def internal_scores(X: np.ndarray, labels: np.ndarray) -> Scores:
    """Over the rows that are not noise. They are undefined for fewer than two clusters."""
    rows, codes = X[labels >= 0], label_codes(labels[labels >= 0])
    if not codes.any():
        return dict.fromkeys(["silhouette", "davies_bouldin", "dunn"], math.nan)
    pairs = summarise_pairs(rows, codes, 2.0)
    return {
        "silhouette": float(pairs.silhouettes.mean()),
        "davies_bouldin": cluster.davies_bouldin_score(rows, codes),
        "dunn": pairs.dunn() if pairs.diameters.any() else math.nan,
    }


def mean_silhouette(X: np.ndarray, labels: np.ndarray) -> float:
    return cluster.silhouette_score(X, labels) if np.ptp(labels) else math.nan


def external_scores(reference: pd.Series, labels: np.ndarray) -> Scores:
    """Over the rows that have a reference label. Noise counts as one more cluster."""
    codes = pd.factorize(reference)[0]
    known = codes >= 0
    indices = {
        "adjusted_rand": cluster.adjusted_rand_score,
        "rand": cluster.rand_score,
        "jaccard": cluster.pair_jaccard_score,
        "fowlkes_mallows": cluster.fowlkes_mallows_score,
    }
    return {name: index(codes[known], labels[known]) for name, index in indices.items() if known.sum() > 1}


def cluster_count(labels: np.ndarray) -> int:
    return len(np.unique(labels[labels >= 0]))
