"""The methods that a study of this kind compares, the simplest first."""

import numpy as np

from assay.analyses.cluster.explain import (
    explain_baseline,
    explain_dbscan,
    explain_hierarchy,
    explain_kmeans,
    explain_mixture,
    explain_spectral,
)
from assay.analyses.registry import Algorithm, Plan, Settings, Shape
from assay.models.cluster.agglomerative import LINKAGES, AgglomerativeClustering
from assay.models.cluster.baseline import SingleCluster
from assay.models.cluster.dbscan import DBSCAN
from assay.models.cluster.diana import DIANA
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.mixture import GaussianMixture
from assay.models.cluster.spectral import SpectralClustering

_TREE_ROWS = 4_000


def plan_kmeans(shape: Shape) -> Plan:
    return Plan({"n_init": 10}, max_rows=int(np.clip(2_000_000 // shape.columns, 2_000, 100_000)))


def plan_mixture(shape: Shape) -> Plan:
    full = shape.columns <= min(40, shape.rows / 10)
    # A 0/1 column is constant within many components; a higher floor keeps that from ruling the fit.
    settings = {"covariance_type": "full" if full else "diag", "reg_covar": 1e-3, "n_init": 3}
    return Plan(settings, max_rows=int(np.clip(400_000 // shape.columns, 2_000, 50_000)))


def plan_agglomerative(shape: Shape) -> Plan:
    return Plan(search=[{"linkage": linkage} for linkage in LINKAGES], max_rows=_TREE_ROWS)


def plan_diana(shape: Shape) -> Plan:
    return Plan(max_rows=_TREE_ROWS)


def plan_dbscan(shape: Shape) -> Plan:
    max_rows = 50_000 if shape.columns <= 4 else 5_000
    # Twice the dimension is the usual advice; more rows need more neighbours to keep chance gaps closed.
    usual = max(2 * min(shape.columns, 10), round(np.log2(min(shape.rows, max_rows))) - 4)
    return Plan({"eps": "auto", "min_samples": max(min(usual, shape.rows // 10), 2)}, max_rows=max_rows)


def plan_spectral(shape: Shape) -> Plan:
    search: list[Settings] = [{"n_neighbors": count} for count in (10, 5)]
    if shape.rows <= 600 and shape.columns <= 3:
        # Among few rows, a sparse cluster's neighbours reach across gaps. These weights fade instead.
        search += [{"affinity": "rbf", "gamma": gamma} for gamma in (10.0, 40.0)]
    return Plan({"affinity": "nearest_neighbors", "n_init": 4}, search, max_rows=5_000)


ALGORITHMS = (
    Algorithm("cluster", "baseline", "All rows in one cluster", SingleCluster, explain=explain_baseline),
    Algorithm("cluster", "kmeans", "k-means", KMeans, plan=plan_kmeans, explain=explain_kmeans),
    Algorithm(
        "cluster", "gmm", "Gaussian mixture", GaussianMixture, plan=plan_mixture, explain=explain_mixture
    ),
    Algorithm(
        "cluster",
        "agglomerative",
        "Agglomerative hierarchy (AGNES)",
        AgglomerativeClustering,
        plan=plan_agglomerative,
        explain=explain_hierarchy,
    ),
    Algorithm("cluster", "diana", "Divisive (DIANA)", DIANA, plan=plan_diana, explain=explain_hierarchy),
    Algorithm("cluster", "dbscan", "DBSCAN", DBSCAN, plan=plan_dbscan, explain=explain_dbscan),
    Algorithm(
        "cluster",
        "spectral",
        "Spectral clustering",
        SpectralClustering,
        plan=plan_spectral,
        explain=explain_spectral,
    ),
)
