"""k-means and Gaussian mixtures, against scikit-learn from the same start."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from shared_data import shared_table
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from assay.errors import InputError
from assay.models import GaussianMixture, KMeans

COVARIANCES = ["full", "tied", "diag", "spherical"]


def blobs(rows=500, columns=4, seed=0):
    return make_blobs(rows, columns, centers=5, cluster_std=3, random_state=seed)[0]


@pytest.mark.parametrize(("rows", "columns", "k"), [(60, 1, 4), (500, 4, 1), (9000, 16, 30), (300, 700, 30)])
@pytest.mark.parametrize("max_iter", [3, 300])
def test_kmeans_matches_scikit_learn_from_the_same_start(rows, columns, k, max_iter):
    X, weights = blobs(rows, columns), np.random.default_rng(0).uniform(size=rows)
    settings = {"init": X[:k], "max_iter": max_iter}
    ours = KMeans(k, **settings).fit(X, sample_weight=weights)
    theirs = cluster.KMeans(k, **settings).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.predict(X + 1), theirs.predict(X + 1))
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_))
    assert ours.score(X + 1) == pytest.approx(theirs.score(X + 1))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_one_seed_gives_scikit_learns_restarts(init):
    X, settings = blobs(), {"init": init, "n_init": 4, "random_state": 1}
    expected = cluster.KMeans(7, **settings).fit(X).labels_
    np.testing.assert_array_equal(KMeans(7, **settings).fit(X).labels_, expected)


@pytest.mark.parametrize("estimator", [KMeans, GaussianMixture])
def test_a_generator_is_a_seed_and_a_bad_seed_is_named(estimator):
    first, second = (estimator(7, random_state=np.random.default_rng(1)).fit(blobs()) for _ in range(2))
    np.testing.assert_array_equal(first.labels_, second.labels_)
    with pytest.raises(InputError, match="random_state is -1"):
        estimator(2, random_state=-1).fit(blobs())


def test_kmeans_separates_tiny_groups_that_lie_far_apart():
    group = np.arange(400) % 4
    X = (1e9 * (group // 2) + 1e-2 * (group % 2) + np.random.default_rng(0).normal(0, 1e-3, 400))[:, None]
    model = KMeans(4, init=X[:4], tol=0).fit(X)
    np.testing.assert_array_equal(model.labels_, group)
    far = np.array([[1e60], [-1e60], [4e8]])
    np.testing.assert_array_equal(model.predict(far), cdist(far, model.cluster_centers_).argmin(axis=1))


def test_an_empty_cluster_takes_the_farthest_row():
    X = blobs()
    start = np.vstack([X[:3], np.full(4, 1e3)])
    expected = cluster.KMeans(4, init=start).fit(X).labels_
    np.testing.assert_array_equal(KMeans(4, init=start).fit(X).labels_, expected)


def test_more_clusters_than_distinct_rows_is_said():
    X = np.repeat([[0.1, 0.7], [0.3, 0.2]], 20, axis=0)
    with pytest.warns(ConvergenceWarning, match="2 distinct clusters"):
        model = KMeans(5, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(0)
    assert model.n_iter_ < 5


@pytest.mark.parametrize("covariance_type", COVARIANCES)
@pytest.mark.parametrize("columns", [1, 5])
def test_mixture_matches_scikit_learn_from_the_same_start(covariance_type, columns):
    X, settings = blobs(700, columns), {"covariance_type": covariance_type, "random_state": 0, "tol": 1e-4}
    ours, theirs = GaussianMixture(4, **settings).fit(X), mixture.GaussianMixture(4, **settings).fit(X)
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "lower_bounds_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    for method in ("predict", "predict_proba", "score_samples", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)
    settings |= {"weights_init": [0.25] * 4, "means_init": X[:4], "precisions_init": theirs.precisions_}
    ours, theirs = GaussianMixture(4, **settings).fit(X), mixture.GaussianMixture(4, **settings).fit(X)
    np.testing.assert_allclose(ours.means_, theirs.means_, atol=1e-8)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("reg_covar", [1e-6, 0.05])
@pytest.mark.filterwarnings("ignore:EM did not converge")
def test_the_likelihood_never_falls(start, reg_covar):
    X = shared_table("tables/iris.csv").iloc[:, :4]
    model = GaussianMixture(6, tol=0, reg_covar=reg_covar, init_params=start, random_state=0).fit(X)
    assert (np.diff(model.lower_bounds_) >= 0).all()


@pytest.mark.parametrize("unit", [1, 1e-18])
def test_a_weight_counts_as_repeated_rows(unit):
    X, counts = blobs(200), np.arange(200) % 3
    start = {"weights_init": [0.5, 0.5], "means_init": X[:2], "precisions_init": [np.eye(4)] * 2}
    expected = mixture.GaussianMixture(2, **start).fit(np.repeat(X, counts, axis=0)).covariances_
    np.testing.assert_allclose(
        GaussianMixture(2, **start).fit(X, sample_weight=counts * unit).covariances_, expected
    )


def test_a_mixture_far_from_the_origin_keeps_its_covariances():
    X = blobs()
    near, far = (GaussianMixture(3, random_state=0).fit(X + offset) for offset in (0, 1e9))
    np.testing.assert_allclose(far.covariances_, near.covariances_, atol=1e-4)


@pytest.mark.parametrize("covariance_type", COVARIANCES)
def test_collapsed_and_collinear_components_stay_finite(covariance_type):
    line = np.random.default_rng(0).normal(size=(60, 1)) * [1e7, 1e7]
    X = np.vstack([line, np.full((30, 2), 1e9)])
    model = GaussianMixture(2, covariance_type=covariance_type, random_state=0).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert adjusted_rand_score(np.arange(90) < 60, model.labels_) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KMeans(5), "Ask for fewer"),
        (KMeans(2.5), "whole number"),
        (KMeans(2, init=[[0, 0]]), r"shape \(2, 1\)"),
        (KMeans(2, init="kmeans++"), r"Did you mean 'k-means\+\+'"),
        (GaussianMixture(2, reg_covar=0, random_state=0), "Raise reg_covar"),
        (GaussianMixture(2, weights_init=[1, 1]), "summing to 1"),
        (GaussianMixture(1, precisions_init=[[[-1]]]), "positive definite"),
    ],
)
def test_bad_settings_are_refused_with_their_remedy(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [0], [1], [1]])
