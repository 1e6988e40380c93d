"""The methods that a study of this kind compares, the simplest first."""

from assay.analyses.registry import Algorithm
from assay.models.cluster.agglomerative import AgglomerativeClustering
from assay.models.cluster.baseline import SingleCluster
from assay.models.cluster.dbscan import DBSCAN
from assay.models.cluster.diana import DIANA
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.mixture import GaussianMixture
from assay.models.cluster.spectral import SpectralClustering

ALGORITHMS = (
    Algorithm(
        "cluster",
        "baseline",
        "All rows in one cluster",
        SingleCluster,
        "scaled",
        explain=SingleCluster.explain,
    ),
    Algorithm("cluster", "kmeans", "k-means", KMeans, "scaled", plan=KMeans.plan, explain=KMeans.explain),
    Algorithm(
        "cluster",
        "gmm",
        "Gaussian mixture",
        GaussianMixture,
        "scaled",
        plan=GaussianMixture.plan,
        explain=GaussianMixture.explain,
    ),
    Algorithm(
        "cluster",
        "agglomerative",
        "Agglomerative (AGNES)",
        AgglomerativeClustering,
        "scaled",
        plan=AgglomerativeClustering.plan,
        explain=AgglomerativeClustering.explain,
    ),
    Algorithm(
        "cluster", "diana", "Divisive (DIANA)", DIANA, "scaled", plan=DIANA.plan, explain=DIANA.explain
    ),
    Algorithm("cluster", "dbscan", "DBSCAN", DBSCAN, "scaled", plan=DBSCAN.plan, explain=DBSCAN.explain),
    Algorithm(
        "cluster",
        "spectral",
        "Spectral clustering",
        SpectralClustering,
        "scaled",
        plan=SpectralClustering.plan,
        explain=SpectralClustering.explain,
    ),
)
