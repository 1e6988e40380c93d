"""Lloyd's rounds on sparse rows, such as word counts. The kernels of `lloyd` would need them made dense."""

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from assay.models.cluster.lloyd import KMeansRun


def run_sparse_lloyd(
    X: sparse.csr_array, weights: np.ndarray, start: np.ndarray, max_iter: int, tol: float
) -> KMeansRun:
    """As `run_lloyd`. An empty cluster takes the row farthest from its centre."""
    centres, rounds, shift = start, 0, np.inf
    while rounds < max_iter and shift > tol:
        distances = euclidean_distances(X, centres, squared=True)
        labels = distances.argmin(axis=1)
        empty = np.flatnonzero(np.bincount(labels, weights, len(centres)) == 0)
        labels[np.argsort(-distances.min(axis=1) * (weights > 0), kind="stable")[: len(empty)]] = empty
        members = sparse.csc_array((weights, labels, np.arange(len(labels) + 1)), (len(centres), len(labels)))
        mass = members.sum(axis=1)[:, None]
        moved = np.divide((members @ X).toarray(), mass, out=centres.copy(), where=mass > 0)
        centres, rounds, shift = moved, rounds + 1, np.sum((moved - centres) ** 2)
    distances = euclidean_distances(X, centres, squared=True)
    return KMeansRun(centres, distances.argmin(axis=1), float(weights @ distances.min(axis=1)), rounds)
