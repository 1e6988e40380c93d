"""Clustering and its indices. R, faiss, `dbscan` and scikit-learn-intelex are timed where installed."""

import atexit
import shutil
import subprocess
import tempfile
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy
from sklearn import cluster, metrics, mixture
from sklearn.datasets import make_blobs

from assay import models
from assay.models import cluster as indices
from benchmarks.harness import Case
from benchmarks.peers import made_by, optional
from benchmarks.tables import labelled


@cache
def blobs(rows, columns, centres=16, spread=1.0):
    return make_blobs(rows, columns, centers=centres, cluster_std=spread, random_state=0)


def table(name, target):
    X, y = labelled(name, target)
    return np.ascontiguousarray(X, dtype=float), y.factorize()[0]


IRIS, DIGITS = partial(table, "iris", "species"), partial(table, "digits", "digit")
FASHION = partial(table, "fashion_mnist_test2000.csv.gz", "label")


def close(ours, theirs, *_):
    np.testing.assert_allclose(ours, theirs, rtol=1e-7)


def same_partition(ours, theirs, *_):
    assert metrics.adjusted_rand_score(ours, theirs) > 0.99


def kmeans_case(name, data, k, rounds=None):
    """With `rounds`, exactly that many from the first rows; without, the defaults."""

    def fit(estimator, X, _):
        fixed = {"init": X[:k], "n_init": 1, "max_iter": rounds, "tol": 0} if rounds else {}
        return estimator(k, random_state=0, **fixed).fit(X).cluster_centers_

    def faiss(X, _):
        model = import_module("faiss").Kmeans(X.shape[1], k, niter=rounds, max_points_per_centroid=len(X))
        model.train(X.astype(np.float32), init_centroids=X[:k].astype(np.float32))
        return model.centroids.astype(float)

    def check(ours, theirs, X, _):
        our_sum, their_sum = (
            (metrics.pairwise_distances_argmin_min(X, c)[1] ** 2).sum() for c in (ours, theirs)
        )
        assert our_sum <= their_sum * 1.01

    peers = {"scikit-learn": partial(fit, cluster.KMeans)}
    if rounds:
        peers |= optional("faiss", "faiss", faiss)
        peers |= optional("intelex", "sklearnex", partial(fit, made_by("sklearnex.cluster", "KMeans")))
    return Case(f"k-means, {name}, k={k}", "KMeans", data, partial(fit, models.KMeans), peers, check)


def mixture_case(name, data, k, **settings):
    def fit(estimator, X, _):
        return estimator(k, random_state=0, **settings).fit(X).lower_bound_

    def check(ours, theirs, *_):
        assert ours >= theirs - 1e-6 * abs(theirs)

    peers = {"scikit-learn": partial(fit, mixture.GaussianMixture)}
    ours = partial(fit, models.GaussianMixture)
    return Case(f"Gaussian mixture, {name}, k={k}", "GaussianMixture", data, ours, peers, check)


def predict_case(name, estimator, theirs, data, k, **settings):
    def fitted():
        X = data()[0]
        both = getattr(models, estimator), theirs
        return X, *(each(k, random_state=0, **settings).fit(X[:5000]) for each in both)

    peers = {"scikit-learn": lambda X, _, model: model.predict(X)}
    return Case(name, estimator, fitted, lambda X, model, _: model.predict(X), peers, same_partition)


def nearest_case(name, estimator, data, **settings):
    """No peer predicts, so the comparison is with the same rule on scikit-learn's neighbour search."""

    def fitted():
        X = data()[0]
        return X, getattr(models, estimator)(**settings).fit(X[:1000])

    def theirs(X, model):
        search = import_module("sklearn.neighbors").NearestNeighbors(n_neighbors=1, n_jobs=-1)
        if estimator != "DBSCAN":
            return model.labels_[search.fit(model.rows_).kneighbors(X)[1][:, 0]]
        distances, cores = search.fit(model.components_).kneighbors(X)
        return np.where(distances <= model.eps, model.labels_[model.core_sample_indices_[cores]], -1)[:, 0]

    return Case(name, estimator, fitted, lambda X, model: model.predict(X), {"scikit-learn": theirs}, close)


def linkage_case(name, data, linkage):
    def fastcluster(X, _):
        module = import_module("fastcluster")
        return (module.linkage_vector if linkage == "single" else module.linkage)(X, linkage)[:, 2]

    def ours(X, _):
        return models.AgglomerativeClustering(linkage=linkage).fit(X).distances_

    def usual(X, _):
        return cluster.AgglomerativeClustering(linkage=linkage, compute_distances=True).fit(X).distances_

    peers = {"scikit-learn": usual}
    if data is not IRIS:
        peers = {"SciPy": lambda X, _: hierarchy.linkage(X, linkage)[:, 2]}
        peers |= optional("fastcluster", "fastcluster", fastcluster)
    return Case(
        f"{linkage.capitalize()} linkage, {name}", "AgglomerativeClustering", data, ours, peers, close
    )


def dbscan_case(name, data, eps, min_samples=5, fastest=True):
    def fit(estimator, X, _):
        return estimator(eps, min_samples=min_samples).fit(X).labels_

    def check(ours, theirs, *_):
        assert ours.max() == theirs.max()
        assert np.mean((ours < 0) != (theirs < 0)) < 1e-4  # The `dbscan` package misses a few border rows.
        same_partition(ours, theirs)

    peers = {"scikit-learn": partial(fit, partial(cluster.DBSCAN, n_jobs=-1))}
    if fastest:
        peers |= optional(
            "dbscan", "dbscan", lambda X, _: import_module("dbscan").DBSCAN(X, eps, min_samples)[0]
        )
    return Case(f"DBSCAN, {name}", "DBSCAN", data, partial(fit, models.DBSCAN), peers, check)


def spectral_case(name, data, k, **settings):
    def fit(estimator, X, _):
        return estimator(k, random_state=0, **settings).fit(X).labels_

    def check(ours, theirs, _, labels):
        assert metrics.adjusted_rand_score(ours, labels) >= metrics.adjusted_rand_score(theirs, labels) - 0.02

    peers, ours = (
        {"scikit-learn": partial(fit, partial(cluster.SpectralClustering, n_jobs=-1))},
        partial(fit, models.SpectralClustering),
    )
    return Case(f"Spectral, {name}", "SpectralClustering", data, ours, peers, check)


def index_case(name, data, function):
    jobs = {"n_jobs": -1} if function == "silhouette_score" else {}
    peers = {"scikit-learn": partial(getattr(metrics, function), **jobs)}
    return Case(name, function, data, getattr(indices, function), peers, close)


def r_has_diana():
    command = ["Rscript", "-e", "library(cluster)"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0


def diana_case(name, data):
    def with_r():
        X = data()[0]
        return X, start_r(X)

    def ours(X, _):
        return models.DIANA().fit(X).distances_

    def theirs(_, process):
        print(file=process.stdin, flush=True)
        return np.array(process.stdout.readline().split(), dtype=float)

    return Case(f"DIANA, {name}", "DIANA", with_r, ours, {"R": theirs}, close)


def start_r(X):
    """An R process that has read the rows, and prints DIANA's heights for each line that it is sent."""
    program = (
        "library(cluster); rows <- as.matrix(read.table(commandArgs(TRUE))); requests <- file('stdin', 'r');"
        "cat('ready', fill=TRUE); while (length(readLines(requests, 1))) {"
        "writeLines(paste(sprintf('%.15g', sort(diana(rows)$height)), collapse=' ')); flush(stdout())}"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "rows.txt", X)
        process = subprocess.Popen(
            ["Rscript", "-e", program, Path(folder) / "rows.txt"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        atexit.register(process.communicate)
        process.stdout.readline()
    return process


def cases():
    tall = partial(blobs, 300_000, 16)
    yield kmeans_case("small, iris", IRIS, 3)
    yield kmeans_case("300k x 16, 50 rounds", tall, 32, rounds=50)
    yield kmeans_case("300k x 16, from k-means++", tall, 32)
    yield kmeans_case("Fashion-MNIST 2k x 784", FASHION, 10)

    yield mixture_case("small, iris", IRIS, 3)
    yield mixture_case("100k x 16, 20 rounds", partial(blobs, 100_000, 16, 4, 6.0), 8, max_iter=20, tol=0)
    yield mixture_case("digits 1,797 x 64", DIGITS, 10, reg_covar=1e-3)

    for shape, data, k in [("small, iris", IRIS, 3), ("300k x 16", tall, 8), ("digits", DIGITS, 10)]:
        yield predict_case(f"k-means predict, {shape}", "KMeans", cluster.KMeans, data, k)
        name, theirs = f"Gaussian mixture predict, {shape}", mixture.GaussianMixture
        yield predict_case(name, "GaussianMixture", theirs, data, k, reg_covar=1e-3)

    yield linkage_case("small, iris", IRIS, "ward")
    yield linkage_case("10k x 16", partial(blobs, 10_000, 16), "average")
    for linkage in ("ward", "single"):
        yield linkage_case("5k x 16", partial(blobs, 5_000, 16), linkage)
    yield linkage_case("Fashion-MNIST 2k x 784", FASHION, "complete")
    if r_has_diana():
        yield diana_case("2k x 16", partial(blobs, 2_000, 16))
        yield diana_case("800 x 200", partial(blobs, 800, 200))

    yield dbscan_case("small, iris", IRIS, 0.45, fastest=False)
    yield dbscan_case("200k x 3", partial(blobs, 200_000, 3), 0.3, 10)
    yield dbscan_case("20k x 16", partial(blobs, 20_000, 16), 3.5, fastest=False)
    yield dbscan_case("digits 1,797 x 64", DIGITS, 20.5, fastest=False)

    yield spectral_case("small, iris", IRIS, 3)
    graph = {"affinity": "nearest_neighbors"}
    yield spectral_case("5k x 16, neighbours", partial(blobs, 5_000, 16, 8, 4.0), 8, **graph)
    yield spectral_case("20k x 2, neighbours", partial(blobs, 20_000, 2, 5), 5, **graph)
    yield spectral_case("3k x 16, Gaussian", partial(blobs, 3_000, 16, 8, 4.0), 8, gamma=0.005)

    # These four predict with one neighbour search, so they share the shapes among them.
    yield nearest_case("DIANA predict, small, iris", "DIANA", IRIS)
    yield nearest_case("Linkage predict, 100k x 16", "AgglomerativeClustering", partial(blobs, 100_000, 16))
    yield nearest_case("DBSCAN predict, 200k x 3", "DBSCAN", partial(blobs, 200_000, 3), eps=1.2)
    yield nearest_case(
        "Spectral predict, 2k x 300", "SpectralClustering", partial(blobs, 2_000, 300), **graph
    )

    yield index_case("Silhouette, small, iris", IRIS, "silhouette_score")
    yield index_case("Silhouette, 20k x 16", partial(blobs, 20_000, 16), "silhouette_score")
    yield index_case("Silhouette, Fashion-MNIST 2k x 784", FASHION, "silhouette_score")
    yield index_case("Davies-Bouldin, 300k x 16", tall, "davies_bouldin_score")
