"""Internal indices: how tight and how far apart the clusters are. None holds a matrix of all pairs.

Every label is a cluster, -1 included, so leave noise out first. Results per cluster follow the sorted labels.
The indices that need no centres take the matrix of distances as X, with `metric="precomputed"`.
"""

from typing import Any

import numpy as np
from scipy import sparse

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, scikit_learn_draws
from assay.models.cluster.checks import check_pairwise, plain_rows
from assay.models.cluster.distances import (
    PRECOMPUTED,
    TILE,
    as_columns,
    distance_matrix,
    norm_order,
    reduced_distances,
)
from assay.models.cluster.external import label_codes
from assay.models.cluster.lloyd import squared_errors
from assay.models.cluster.pairs import PairSummary, summarise_pairs
from assay.models.threads import row_blocks


def silhouette_samples(X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None) -> Any:
    """(b − a) / max(a, b): a is a row's mean distance within its cluster, b that to the nearest other.

    A row alone in its cluster scores 0.

    >>> silhouette_samples([[0], [2], [10]], [0, 0, 1]).tolist()
    [0.8, 0.75, 0.0]
    """
    return _summary(X, labels, metric, p, 2).silhouettes


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    sample_size: int | None = None,
    random_state: Any = None,
) -> float:
    """The mean silhouette, from -1 to 1, of all rows or within a random sample. Higher is better."""
    if sample_size is not None:
        check_count("sample_size", sample_size, 2)
        rows, codes = _partition(X, labels, 2)
        sample = scikit_learn_draws(random_state).permutation(len(rows))[:sample_size]
        X = rows[np.ix_(sample, sample)] if metric == PRECOMPUTED else rows[sample]
        labels = codes[sample]
    return float(silhouette_samples(X, labels, metric=metric, p=p).mean())


def dunn_score(X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None) -> float:
    """The smallest distance between two clusters over the largest diameter. Higher is better.

    >>> dunn_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    4.0
    """
    return _summary(X, labels, metric, p, 2).dunn()


def davies_bouldin_score(
    X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None, scatter: str = "centre"
) -> float:
    """The mean over clusters i of maxⱼ (sᵢ + sⱼ) / d(centre i, centre j). Lower is better.

    s is the mean distance to the centre; `scatter="pairwise"` takes the mean distance between members.

    >>> X, labels = [[0], [2], [10], [12]], [0, 0, 1, 1]
    >>> davies_bouldin_score(X, labels), davies_bouldin_score(X, labels, scatter="pairwise")
    (0.2, 0.4)
    """
    check_choice("scatter", scatter, ["centre", "pairwise"])
    (rows, codes), order = _partition(X, labels, 2), norm_order(metric, p)
    centred, centres = _centres(rows, codes)
    if scatter == "pairwise":
        spreads = summarise_pairs(rows, codes, order).mean_within
    elif order == 2:
        spreads = np.bincount(codes, np.sqrt(squared_errors(centred, centres, codes))) / np.bincount(codes)
    else:
        centred -= centres[codes]
        lengths = reduced_distances(np.zeros((1, rows.shape[1])), as_columns(centred), order)[0]
        spreads = np.bincount(codes, lengths) / np.bincount(codes)
    worst = np.empty(len(centres))
    for block in row_blocks(len(centres), TILE):
        apart = distance_matrix(centres[block], centres, order)
        apart[apart == 0] = np.inf  # A cluster is not compared with itself, nor with one on the same centre.
        worst[block] = ((spreads[block, None] + spreads) / apart).max(axis=1)
    return float(worst.mean())


def cluster_diameters(X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None) -> Any:
    """The largest distance within each cluster."""
    return _summary(X, labels, metric, p).diameters


def mean_within_distances(X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None) -> Any:
    """The mean distance between two members of each cluster; 0 for a cluster of one."""
    return _summary(X, labels, metric, p).mean_within


def nearest_cluster_distances(
    X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None
) -> Any:
    """The smallest distance from a member of each cluster to a row outside it."""
    return _summary(X, labels, metric, p, 2).nearest_outside


def centre_distances(X: Any, labels: Any, *, metric: str = "euclidean", p: float | None = None) -> Any:
    """The distance between the means of each two clusters."""
    _, centres = _centres(*_partition(X, labels))
    return distance_matrix(centres, centres, norm_order(metric, p))


def cluster_means(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean row of each cluster. `codes` numbers the clusters from 0, without gaps."""
    members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    return members @ rows / np.bincount(codes)[:, None]


def _centres(rows: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their clusters' means, measured from the first row to keep their digits."""
    centred = rows - rows[0]
    return centred, cluster_means(centred, codes)


def _summary(X: Any, labels: Any, metric: str, p: float | None, least: int = 1) -> PairSummary:
    rows, codes = _partition(X, labels, least)
    if metric == PRECOMPUTED:
        check_pairwise(rows)
        return summarise_pairs(rows, codes, None)
    return summarise_pairs(rows, codes, norm_order(metric, p))


def _partition(X: Any, labels: Any, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rows, codes = plain_rows(X), label_codes(labels)
    if len(codes) != len(rows):
        raise InputError(f"X has {len(rows)} rows and there are {len(codes)} labels. Give one label per row.")
    if codes.max() + 1 < least:
        raise InputError("All rows have one label, and this index compares clusters. Give at least two.")
    return rows, codes
