"""DBSCAN and spectral clustering, against scikit-learn and the shape sets."""

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist
from shared_data import shared_table
from sklearn import cluster
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from assay.errors import InputError
from assay.models import DBSCAN, SpectralClustering
from assay.models.cluster import k_distances
from assay.models.threads import one_blas_thread

DISTANCES = [("manhattan", None), ("euclidean", None), ("chebyshev", None), ("minkowski", 3)]


def assert_same_as_scikit_learn(X, weights=None, **settings):
    ours = DBSCAN(**settings).fit(X, sample_weight=weights)
    theirs = cluster.DBSCAN(algorithm="kd_tree", **settings).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize(("metric", "p"), DISTANCES)
@pytest.mark.parametrize(("rows", "columns"), [(20, 1), (900, 2), (9000, 3), (600, 10), (600, 45)])
def test_dbscan_gives_scikit_learns_labels(metric, p, rows, columns):
    X = make_blobs(rows, columns, centers=6, random_state=rows)[0] + 1e6
    for eps in np.quantile(k_distances(X, 5, metric=metric, p=p), [0.2, 0.8]) * 1.0001:
        assert_same_as_scikit_learn(X, eps=eps, metric=metric, p=p)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("padding", [0, 40])
def test_dbscan_counts_rows_at_exactly_eps_duplicates_and_weights(seed, padding):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(25, size=(500, 2)), rng.integers(3, size=500) if seed % 2 else None
    X = np.pad(X, [(0, 0), (0, padding)])
    assert_same_as_scikit_learn(X, weights, eps=1 + seed // 4, min_samples=1 + 2 * seed)


def test_a_new_row_takes_the_nearest_core_point_within_eps():
    X = make_blobs(400, random_state=0)[0]
    model, new = DBSCAN(0.3).fit(X[:300]), X[300:]
    distances = cdist(new, model.components_)
    nearest = model.labels_[model.core_sample_indices_][distances.argmin(axis=1)]
    np.testing.assert_array_equal(model.predict(new), np.where(distances.min(axis=1) <= 0.3, nearest, -1))
    assert set(DBSCAN(1e-6).fit(X).predict(new)) == {-1}


def test_the_suggested_eps_tells_groups_from_scattered_noise():
    X, y = make_blobs(600, centers=[[0, 0], [9, 9], [0, 9]], cluster_std=0.5, random_state=0)
    noise = np.random.default_rng(0).uniform(-20, 30, size=(30, 2))
    assert adjusted_rand_score(DBSCAN("auto").fit_predict(np.vstack([X, noise])), [*y, *[-1] * 30]) > 0.95


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("spiral", {"gamma": 1.0}),
        ("jain", {"gamma": 1.0}),
        ("fcps_chainlink", {"affinity": "nearest_neighbors"}),
        ("fcps_hepta", {"affinity": "nearest_neighbors", "metric": "manhattan"}),
        ("s1", {"affinity": "nearest_neighbors"}),
    ],
)
def test_spectral_recovers_the_shape_sets(name, settings):
    X = shared_table(f"clusters/{name}.csv")
    labels = X.pop("label")
    model = SpectralClustering(labels.nunique(), random_state=0, **settings).fit(X)
    assert adjusted_rand_score(model.labels_, labels) > 0.98
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
@pytest.mark.parametrize(("rows", "columns", "apart"), [(60, 2, 0), (500, 2, 0), (500, 12, 0), (500, 2, 99)])
@one_blas_thread()  # BLAS's threads spin while other tests hold the cores.
def test_eigenvalues_match_a_dense_solver(affinity, rows, columns, apart):
    X = np.random.default_rng(0).uniform(0, 2, size=(rows, columns)) + apart * (np.arange(rows)[:, None] % 2)
    near = kneighbors_graph(X, 9).toarray()
    W = np.exp(-cdist(X, X, "sqeuclidean")) - np.eye(rows) if affinity == "rbf" else (near + near.T) / 2
    D = np.diag(W.sum(axis=1))
    found = SpectralClustering(5, affinity=affinity, random_state=0).fit(X).eigenvalues_
    np.testing.assert_allclose(found, linalg.eigvalsh(D - W, D)[:5], atol=1e-7)


def test_stray_parts_of_the_graph_join_their_nearest_cluster():
    X, y = make_circles(300, factor=0.3, noise=0.02, random_state=0)
    model = SpectralClustering(2, gamma=3000).fit(np.vstack([X, [[5, 5]]]))
    assert adjusted_rand_score(model.labels_, [*y, 0]) == 1


def test_sharing_eigenvectors_gives_the_clusters_of_separate_fits():
    X = make_blobs(300, centers=4, cluster_std=2, random_state=1)[0]
    model = SpectralClustering(affinity="nearest_neighbors", random_state=0)
    for k, shared in enumerate(model.fit_each([{"n_clusters": k} for k in (2, 3, 4)], X), 2):
        theirs = cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0).fit(X)
        assert adjusted_rand_score(shared.labels_, theirs.labels_) > 0.98


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DBSCAN(0), "above 0"),
        (DBSCAN(min_samples=0), "at least 1"),
        (SpectralClustering(2, affinity="nearest_neighbours"), "Did you mean 'nearest_neighbors'"),
        (SpectralClustering(), "Ask for fewer"),
    ],
)
def test_bad_settings_are_refused_with_their_remedy(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [1], [3]])
