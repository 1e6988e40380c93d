"""Distances, the neighbour search and the indices, against SciPy, scikit-learn and brute force."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

from assay.errors import InputError
from assay.models import cluster
from assay.models.cluster import pairs
from assay.models.cluster.neighbours import nearest

DISTANCES = [("manhattan", None), ("euclidean", None), ("chebyshev", None), ("minkowski", 3)]
each_distance = pytest.mark.parametrize(("metric", "p"), DISTANCES)


def scipy_distances(A, B, metric, p):
    return cdist(A, B, metric.replace("manhattan", "cityblock"), **({"p": p} if p else {}))


def labelled(rows=600, columns=5, clusters=7):
    rng = np.random.default_rng(rows)
    labels = rng.integers(clusters, size=rows)
    labels[0] = clusters  # A cluster of one.
    X = rng.normal(size=(rows, columns)) + labels[:, None] % 3
    X[5] = X[6]
    return X, labels


@each_distance
@pytest.mark.parametrize("columns", [1, 7, 30])
def test_distances_match_scipy_far_from_the_origin(metric, p, columns):
    X = labelled(300, columns)[0] * 1e-3 + 1e9
    expected = scipy_distances(X, X, metric, p)
    np.testing.assert_allclose(cluster.pairwise_distances(X, metric=metric, p=p), expected, rtol=1e-12)
    np.testing.assert_allclose(cluster.pairwise_distances(X[:9], X, metric, p=p), expected[:9], rtol=1e-12)


def test_a_high_minkowski_power_does_not_overflow():
    assert cluster.pairwise_distances([[0, 0]], [[1e9, 1]], "minkowski", p=200) == pytest.approx(1e9)


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0, np.inf])
@pytest.mark.parametrize(("rows", "columns"), [(5, 1), (700, 2), (9000, 3), (700, 12), (300, 50)])
def test_the_search_finds_the_nearest_rows_among_ties(rows, columns, p):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(rows, columns)).round(1), rng.normal(size=(40, columns))
    distances, found = nearest(X, queries, 5, p)
    expected = cdist(queries, X, "minkowski", p=p)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :5])
    np.testing.assert_allclose(distances, np.take_along_axis(expected, found, axis=1))


@pytest.mark.parametrize("apart", [0, 1e6, 1e25])
def test_the_wide_search_is_exact_beside_rows_that_swamp_single_precision(apart):
    X = np.random.default_rng(0).normal(size=(700, 40))
    X[:40] += apart * np.resize([1, -1], (40, 1))
    np.testing.assert_allclose(nearest(X, X, 4)[0], np.sort(cdist(X, X))[:, :4])


@each_distance
@pytest.mark.parametrize("most_totals", [pairs.MOST_TOTALS, 0])
def test_internal_indices_match_brute_force(metric, p, most_totals, monkeypatch):
    monkeypatch.setattr(pairs, "MOST_TOTALS", most_totals)
    X, labels = labelled()
    D, how = scipy_distances(X, X, metric, p), {"metric": metric, "p": p}
    members = [labels == label for label in np.unique(labels)]
    diameters = [D[inside][:, inside].max() for inside in members]
    outside = [D[inside][:, ~inside].min() for inside in members]
    within = [D[inside][:, inside].sum() / max(inside.sum() * (inside.sum() - 1), 1) for inside in members]
    centres = [X[inside].mean(axis=0) for inside in members]
    silhouettes = metrics.silhouette_samples(D, labels, metric="precomputed")
    np.testing.assert_allclose(cluster.silhouette_samples(X, labels, **how), silhouettes, atol=1e-12)
    np.testing.assert_allclose(cluster.cluster_diameters(X, labels, **how), diameters)
    np.testing.assert_allclose(cluster.nearest_cluster_distances(X, labels, **how), outside)
    np.testing.assert_allclose(cluster.mean_within_distances(X, labels, **how), within)
    apart = scipy_distances(centres, centres, metric, p)
    np.testing.assert_allclose(cluster.centre_distances(X, labels, **how), apart)
    assert cluster.dunn_score(X, labels, **how) == pytest.approx(min(outside) / max(diameters))


@pytest.mark.parametrize("apart", [0, 1e9])
def test_wide_silhouettes_survive_cancellation(apart):
    X, labels = labelled(700, 100)
    X += apart * (labels[:, None] % 2)
    expected = metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")
    np.testing.assert_allclose(cluster.silhouette_samples(X, labels), expected, atol=1e-10)


def test_scores_match_scikit_learn():
    X, labels = labelled()
    assert cluster.davies_bouldin_score(X, labels) == pytest.approx(metrics.davies_bouldin_score(X, labels))
    sample = {"sample_size": 100, "random_state": 3}
    expected = metrics.silhouette_score(X, labels, **sample)
    assert cluster.silhouette_score(X, labels.astype(str), **sample) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_external_indices_match_scikit_learn_and_counted_pairs(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-1, seed % 4, size=30), rng.integers(1 + seed % 5, size=30)
    for name in ("rand_score", "adjusted_rand_score", "fowlkes_mallows_score"):
        assert getattr(cluster, name)(a, b) == pytest.approx(getattr(metrics, name)(a, b))
    together = [{pair for pair in combinations(range(30), 2) if x[pair[0]] == x[pair[1]]} for x in (a, b)]
    expected = len(together[0] & together[1]) / len(together[0] | together[1])
    assert cluster.pair_jaccard_score(a, b) == pytest.approx(expected)


def test_pair_counts_of_many_rows_do_not_overflow():
    a, b = np.arange(400_000) % 2, np.arange(400_000) % 4
    assert cluster.adjusted_rand_score(a, b) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cluster.silhouette_score([[0], [1]], [0, 0]), "at least two"),
        (lambda: cluster.dunn_score([[0], [1]], [0, 1, 1]), "one label per row"),
        (lambda: cluster.rand_score([0, 1], [0, np.nan]), "missing"),
        (lambda: cluster.pairwise_distances([[0]], metric="euclidian"), "Did you mean 'euclidean'"),
        (lambda: cluster.pairwise_distances([[0]], metric="minkowski", p=0.5), "at least 1"),
        (lambda: cluster.pairwise_distances([[1e300]]), "Scale the columns"),
        (lambda: cluster.k_distances([[0]], 2), "Lower it"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()
