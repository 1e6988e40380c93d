"""scikit-learn's parameters and inputs, for clustering and reduction: each works as there, or is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster, decomposition, metrics, mixture
from sklearn.datasets import make_blobs

from assay import models
from assay.errors import InputError
from assay.models import (
    DBSCAN,
    DIANA,
    PCA,
    AgglomerativeClustering,
    GaussianMixture,
    KMeans,
    SpectralClustering,
    TruncatedSVD,
    threads,
)
from assay.models.cluster import dunn_score, silhouette_samples

X, GROUPS = make_blobs(300, 4, centers=3, cluster_std=1.5, random_state=3)
THEIRS = [
    cluster.KMeans,
    cluster.DBSCAN,
    cluster.AgglomerativeClustering,
    cluster.SpectralClustering,
    mixture.GaussianMixture,
    decomposition.PCA,
    decomposition.TruncatedSVD,
]


@pytest.mark.parametrize("theirs", THEIRS)
def test_every_parameter_is_accepted_with_its_default(theirs):
    defaults = theirs().get_params()
    ours = getattr(models, theirs.__name__)
    assert defaults.items() <= ours().get_params().items()
    assert ours(**defaults).fit(X[:40]).n_features_in_ == 4


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KMeans(algorithm="full"), "Unknown algorithm"),
        (DBSCAN(n_jobs=0), "n_jobs is 0"),
        (DBSCAN(metric_params={"w": [1, 2, 1, 1]}), "only 'p'"),
        (DBSCAN(metric="cosin"), "Did you mean 'cosine'"),
        (AgglomerativeClustering(connectivity=np.eye(300)), "connectivity"),
        (SpectralClustering(assign_labels="discretize"), "assign_labels"),
        (SpectralClustering(affinity="poly"), "affinity"),
        (DIANA(metric="precomputed"), "square"),
        (PCA(svd_solver="lapack"), "svd_solver"),
        (TruncatedSVD(n_iter=-1), "n_iter"),
    ],
)
def test_what_cannot_be_done_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X)


@pytest.mark.parametrize("init", ["k-means++", "random", lambda rows, k, random_state: rows[:k].toarray()])
def test_kmeans_of_sparse_rows_matches_scikit_learn(init):
    rows = sparse.csr_array(X * (X > 0))
    settings = {"init": init, "n_init": 2, "random_state": 0}
    ours, theirs = KMeans(4, **settings).fit(rows), cluster.KMeans(4, **settings).fit(rows)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.predict(rows), theirs.labels_)
    assert (ours.inertia_, ours.score(rows)) == pytest.approx((theirs.inertia_, -theirs.inertia_))


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_merges_under_any_metric_match_scipy(linkage, metric):
    rows = cdist(X, X, "cosine") if metric == "precomputed" else X
    model = AgglomerativeClustering(3, metric=metric, linkage=linkage).fit(rows)
    assert_allclose(model.merges_, hierarchy.linkage(pdist(X, "cosine"), linkage), atol=1e-12)
    assert_array_equal(model.predict(rows[:50]), model.labels_[:50])


@pytest.mark.parametrize(("metric", "eps"), [("cosine", 0.01), ("precomputed", 1.6)])
def test_dbscan_under_any_metric_matches_scikit_learn(metric, eps):
    rows = cdist(X, X) if metric == "precomputed" else X
    ours, theirs = DBSCAN(eps, metric=metric).fit(rows), cluster.DBSCAN(eps, metric=metric).fit(rows)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(rows) < 0, theirs.labels_ < 0)


def test_a_matrix_of_distances_gives_what_its_rows_give():
    distances = cdist(X, X)
    assert_allclose(DIANA(metric="precomputed").fit(distances).merges_, DIANA().fit(X).merges_)
    assert_allclose(
        silhouette_samples(distances, GROUPS, metric="precomputed"), metrics.silhouette_samples(X, GROUPS)
    )
    assert dunn_score(distances, GROUPS, metric="precomputed") == pytest.approx(dunn_score(X, GROUPS))
    with pytest.raises(InputError, match="symmetric"):
        DIANA(metric="precomputed").fit(np.triu(distances))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_spectral_clustering_of_given_similarities_matches_scikit_learn(form):
    theirs = cluster.SpectralClustering(3, gamma=0.1, random_state=0).fit(X)
    assert_allclose(SpectralClustering(3, gamma=0.1).fit(X).affinity_matrix_, theirs.affinity_matrix_)
    ours = SpectralClustering(3, affinity="precomputed", random_state=0).fit(form(theirs.affinity_matrix_))
    assert metrics.adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_array_equal(ours.predict(theirs.affinity_matrix_), ours.labels_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_warm_mixture_goes_on_and_samples_as_scikit_learns():
    settings = {"warm_start": True, "max_iter": 2, "random_state": 0}
    ours, theirs = (kind(5, **settings).fit(X).fit(X) for kind in (GaussianMixture, mixture.GaussianMixture))
    assert_allclose(ours.means_, theirs.means_)
    assert_allclose(ours.sample(20)[0], theirs.sample(20)[0])


@pytest.mark.parametrize("kind", [KMeans, GaussianMixture])
def test_the_start_that_was_kept_repeats_the_fit(kind):
    first = kind(6, n_init=4, random_state=0).fit(X)
    assert kind(6, **first.start_).fit(X).score(X) == pytest.approx(first.score(X))


def test_pcas_likelihood_matches_scikit_learn():
    ours, theirs = PCA(2).fit(X), decomposition.PCA(2).fit(X)
    assert_allclose(ours.get_covariance(), theirs.get_covariance())
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))


@pytest.mark.parametrize(
    ("model", "shape", "learned"),
    [
        (KMeans(12, random_state=0), (20_000, 8), "cluster_centers_"),
        (GaussianMixture(6, random_state=0), (20_000, 8), "covariances_"),
        (DBSCAN(0.2), (9_000, 3), "labels_"),
        (AgglomerativeClustering(), (900, 30), "merges_"),
        (SpectralClustering(4, affinity="nearest_neighbors", random_state=0), (1_200, 50), "labels_"),
        (PCA(5), (60_000, 30), "components_"),
    ],
)
def test_work_that_threads_share_gives_one_answer(model, shape, learned, monkeypatch):
    rows, pool, answers = make_blobs(*shape, random_state=0)[0], threads._pool, []
    for count in (1, 3):
        uses = []
        monkeypatch.setattr(threads, "THREADS", count)
        monkeypatch.setattr(threads, "_pool", lambda uses=uses: uses.append(1) or pool())
        answers.append(getattr(model.fit(rows), learned))
    assert uses
    assert_array_equal(*answers)
