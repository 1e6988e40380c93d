"""Clustering. The estimators are exported by `assay.models`; the distances and indices are exported here."""

from assay.models.cluster.distances import pairwise_distances
from assay.models.cluster.external import (
    adjusted_rand_score,
    fowlkes_mallows_score,
    pair_counts,
    pair_jaccard_score,
    rand_score,
)
from assay.models.cluster.internal import (
    centre_distances,
    cluster_diameters,
    davies_bouldin_score,
    dunn_score,
    mean_within_distances,
    nearest_cluster_distances,
    silhouette_samples,
    silhouette_score,
)
from assay.models.cluster.selection import elbow, k_distances, suggest_eps

__all__ = [
    "adjusted_rand_score",
    "centre_distances",
    "cluster_diameters",
    "davies_bouldin_score",
    "dunn_score",
    "elbow",
    "fowlkes_mallows_score",
    "k_distances",
    "mean_within_distances",
    "nearest_cluster_distances",
    "pair_counts",
    "pair_jaccard_score",
    "pairwise_distances",
    "rand_score",
    "silhouette_samples",
    "silhouette_score",
    "suggest_eps",
]
