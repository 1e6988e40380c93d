"""The scores of one partition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import entr

from assay.analyses.cluster.separation import LEAST_CLUSTER, DensityProfile
from assay.analyses.fitted import Model
from assay.analyses.records import Scores
from assay.analyses.scoring import Scoring
from assay.data.rows import Rows
from assay.models import cluster
from assay.models.cluster.external import label_codes
from assay.models.cluster.pairs import PairSummary, summarise_pairs

JUDGED_ROWS = 2_000
"""The search for gaps holds all pairs of rows, so it takes no more than this many."""
_READABLE_CLUSTERS = 8
_MAP_AXES = 10


@dataclass(frozen=True)
class Points:
    """Some rows, as the scores see them."""

    coordinates: pd.DataFrame
    seed: int
    sources: Mapping[str, str] | None = None
    distances: np.ndarray | None = None
    """Those of a matrix that was given. The coordinates then only approximate them."""

    @classmethod
    def of(cls, rows: Rows, prepared: pd.DataFrame, sources: Mapping[str, str] | None) -> Self:
        if not (pairs := rows.study.cluster.pairs):
            return cls(prepared, rows.study.seed, sources)
        given = rows.X.to_numpy(np.float64)[:, rows.positions]
        distances = given if pairs == "distance" else given.max() - given
        return cls(pd.DataFrame(_classical_scaling(distances)), rows.study.seed, None, distances)

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.array(self.coordinates, dtype=np.float64, order="C")

    @cached_property
    def density(self) -> DensityProfile:
        return DensityProfile(self.coordinates, self.sources, np.random.default_rng(self.seed))

    def take(self, places: np.ndarray) -> Self:
        distances = None if self.distances is None else self.distances[np.ix_(places, places)]
        return replace(self, coordinates=self.coordinates.iloc[places], distances=distances)

    def pairs(self, labels: np.ndarray) -> PairSummary:
        """Over the rows that are not noise."""
        kept = labels >= 0
        if self.distances is None:
            return summarise_pairs(self.matrix[kept], label_codes(labels[kept]), 2.0)
        return summarise_pairs(self.distances[np.ix_(kept, kept)], label_codes(labels[kept]), None)

    def silhouette(self, labels: np.ndarray) -> float:
        return float(self.pairs(labels).silhouettes.mean()) if cluster_count(labels) > 1 else math.nan

    def internal_scores(self, labels: np.ndarray) -> Scores:
        """Noise is left out. One cluster has no scores, and a given matrix no centres for Davies-Bouldin."""
        if cluster_count(labels) < 2:
            return {}
        pairs, kept = self.pairs(labels), labels >= 0
        scores = {"silhouette": float(pairs.silhouettes.mean())}
        if self.distances is None:
            scores["davies_bouldin"] = cluster.davies_bouldin_score(self.matrix[kept], labels[kept])
        return scores | {"dunn": pairs.dunn() if pairs.diameters.any() else math.nan}

    def scores(self, labels: np.ndarray, stability: float = 1.0) -> Scores:
        """Of a partition of at most `JUDGED_ROWS` points."""
        counts = clusters_and_noise(labels)
        if cluster_count(labels) < 2:
            return {"structure": 0.0, **counts}
        indices, separation = self.internal_scores(labels), self.density.separation(labels)
        firm_separation = self.density.beyond_chance(separation, entropy(np.bincount(labels[labels >= 0])))
        structure = structure_score(labels, firm_separation, indices["silhouette"]) * max(stability, 0)
        return {"structure": structure, **indices, "separation": separation, "stability": stability, **counts}


class ClusterScoring(Scoring):
    metrics: ClassVar = {
        "structure": True,
        "separation": True,
        "stability": True,
        "silhouette": True,
        "davies_bouldin": False,
        "dunn": True,
    }

    def score(self, model: Model, rows: Rows) -> Scores:
        """One model alone, so its stability is perfect."""
        return self.judge(model, model, rows.take(rows.positions[:0]), rows)

    def judge(self, model: Model, informed: Model, train: Rows, validation: Rows) -> Scores:
        """Score the partition that a model extends to rows that it has not seen, and `informed` has.

        The indices of a few rows say little of the whole, so training rows make up the number.
        """
        rng = np.random.default_rng(self.study.seed)  # So that every candidate is scored on the same rows.
        validation = validation.sample(JUDGED_ROWS, rng)
        rows = validation.joined(train.sample(JUDGED_ROWS - len(validation), rng))
        prepared = model.prepare(rows)
        labels = model.estimator.predict(prepared)
        stability = cluster.adjusted_rand_score(informed.estimator.predict(informed.prepare(rows)), labels)
        scores = Points.of(rows, prepared, model.preparation.sources).scores(labels, stability)
        return scores | external_scores(rows, labels)


def structure_score(labels: np.ndarray, separation: float, silhouette: float) -> float:
    """The bits that gaps divide, plus the silhouette, which decides where there are no gaps.

    The silhouette alone prefers a few outliers against the rest, and a cluster for each repeated row. So it
    counts in full only for at least one bit, in a number of clusters that can be read. Gaps add up to a
    quarter to it, and cuts through dense rows take as much off. Noise earns nothing, and clusters of a stray
    row or two take their share off the whole.

    >>> halves, outlier = np.arange(100) % 2, np.arange(100) // 99
    >>> round(structure_score(halves, -1.0, 0.4), 2), round(structure_score(outlier, 0.0, 0.9), 2)
    (0.3, 0.04)
    """
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    bits, clustered = entropy(sizes), sizes.sum() / len(labels)
    weight = min(bits, 1) * min(_READABLE_CLUSTERS / len(sizes), 1) * (1 + separation / bits / 4)
    sizeable = sizeable_clusters(labels).mean()
    return float((max(separation, 0) + max(silhouette, 0) * weight * clustered) * sizeable)


def sizeable_clusters(labels: np.ndarray) -> np.ndarray:
    """For each cluster, whether it is more than a stray row or two."""
    return np.unique(labels[labels >= 0], return_counts=True)[1] >= min(LEAST_CLUSTER, len(labels) / 20)


def entropy(sizes: np.ndarray) -> float:
    """In bits."""
    return float(entr(sizes / sizes.sum()).sum() / np.log(2))


def cluster_count(labels: np.ndarray) -> int:
    return len(np.unique(labels[labels >= 0]))


def clusters_and_noise(labels: np.ndarray) -> Scores:
    return {"clusters": float(cluster_count(labels)), "noise": float(np.mean(labels < 0))}


def external_scores(rows: Rows, labels: np.ndarray) -> Scores:
    """Over the rows that have a reference label. Noise counts as one more cluster."""
    if not rows.study.target:
        return {}
    codes = pd.factorize(rows.column(rows.study.target))[0]
    known = codes >= 0
    indices = {
        "adjusted_rand": cluster.adjusted_rand_score,
        "rand": cluster.rand_score,
        "jaccard": cluster.pair_jaccard_score,
        "fowlkes_mallows": cluster.fowlkes_mallows_score,
    }
    return {name: index(codes[known], labels[known]) for name, index in indices.items() if known.sum() > 1}


def _classical_scaling(distances: np.ndarray) -> np.ndarray:
    """Coordinates whose Euclidean distances come nearest to these, the widest axis first."""
    products = distances**2 / -2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    count = len(products)
    values, vectors = linalg.eigh(products, subset_by_index=(max(count - _MAP_AXES, 0), count - 1))
    return (vectors * np.sqrt(values.clip(0)))[:, ::-1]
