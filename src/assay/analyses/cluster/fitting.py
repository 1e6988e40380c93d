"""How a clustering study scores partitions, and chooses each method's number of clusters."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.cluster import scoring
from assay.analyses.cluster.choice import COUNTS, Search
from assay.analyses.cluster.scoring import JUDGED_ROWS
from assay.analyses.cluster.separation import LEAST_CLUSTER, Terrain
from assay.analyses.fitted import Model
from assay.analyses.fitting import Fitting
from assay.analyses.records import (
    Candidate,
    FoldScores,
    Scores,
    Trained,
)
from assay.analyses.registry import BASELINE, Plan, Settings
from assay.analyses.scoring import Scoring
from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.language import say
from assay.models.base import Estimator
from assay.models.cluster import adjusted_rand_score

_SWEEP_ROWS = 3_000
"""A method that is fitted afresh for every k tries them on this many rows."""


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
        return self.judge(model, model, replace(rows, positions=rows.positions[:0]), rows)

    def judge(self, model: Model, informed: Model, train: Rows, validation: Rows) -> Scores:
        """Score a model on rows that it has not seen. `informed` has the same settings, and saw them."""
        rng = np.random.default_rng(self.study.seed)  # So that every candidate is scored on the same rows.
        validation = validation.sample(JUDGED_ROWS, rng)
        # A gap shows only among many rows, so training rows make up the number.
        filling = train.positions[rng.permutation(len(train))[: JUDGED_ROWS - len(validation)]]
        prepared = model.prepare(
            replace(validation, positions=np.concatenate([validation.positions, filling]))
        )
        X, labels = _matrix(prepared), model.estimator.predict(prepared)
        held, count = labels[: len(validation)], scoring.cluster_count(labels)
        separation = (
            Terrain(prepared, model.preparation.sources, rng).separation(labels) if count > 1 else 0.0
        )
        stability = adjusted_rand_score(informed.estimator.predict(informed.prepare(validation)), held)
        scores = {
            "structure": separation * max(stability, 0) if separation > 0 else separation,
            "separation": separation,
            "stability": stability if count > 1 else math.nan,
            **scoring.internal_scores(X[: len(validation)], held),
            "clusters": float(count),
            "noise": float(np.mean(held < 0)),
        }
        target = self.study.target
        return scores | scoring.external_scores(validation.column(target), held) if target else scores


class ClusterFitting(Fitting[ClusterScoring]):
    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan, name = super().plan(candidate, rows), candidate.algorithm.name
        fixed, count = self.study.models.get(name, {}), self.study.cluster.n_clusters
        parameter = _count_parameter(candidate)
        if fixed.get("metric", "euclidean") != "euclidean" and {"linkage": "ward"} in plan.search:
            plan = replace(plan, search=[each for each in plan.search if each != {"linkage": "ward"}])
        if parameter and fixed.get("distance_threshold") is not None:
            return replace(plan, settings=plan.settings | {parameter: None})
        if parameter and count:
            return replace(plan, settings={parameter: count} | plan.settings)
        if count and name != BASELINE:
            return replace(plan, skip=say("It cannot be asked for a number of clusters."))
        return plan

    def choose_settings(self, candidate: Candidate, rows: Rows) -> tuple[Settings, list[Block]]:
        """k and ε have no sensible default, so they are chosen even under `tune=false`."""
        plan, name = self.plan(candidate, rows), candidate.algorithm.name
        if name == BASELINE:
            return plan.settings, []
        estimator, rng = self.estimator(candidate, plan.settings), np.random.default_rng(candidate.seed)
        sample = self.sample(candidate, rows)
        if type(estimator).fit_each is Estimator.fit_each and _count_parameter(candidate):
            sample = sample.sample(_SWEEP_ROWS, rng)
        prepared = candidate.recipe.learn(candidate.algorithm.takes, sample, rng)[1]
        X, (metric, merit) = _matrix(prepared.X), self._tuning_merit(prepared, rng)
        search, parameter = Search(estimator, X, merit), _count_parameter(candidate)
        most = min(
            self.study.cluster.max_clusters, len(X) // (2 * LEAST_CLUSTER), len(prepared.X.drop_duplicates())
        )
        fixed = self.study.models.get(name, {})
        first = [{key: value for key, value in each.items() if key not in fixed} for each in plan.search[:1]]
        for settings in tuning.search_space(plan.search, self.study, name) or first or [{}]:
            given = plan.settings | settings
            if parameter and parameter not in given:
                search.try_counts(settings, parameter, max(most, 2))
            elif given.get("eps") == "auto" and "eps" not in fixed:
                search.try_radii(settings)
            else:
                search.try_settings(settings)
        chosen = search.best(needs_gain=metric == "separation")
        return plan.settings | chosen.settings, search.blocks(chosen, metric) if search.trials[1:] else []

    def _tuning_merit(
        self, prepared: TrainingRows, rng: np.random.Generator
    ) -> tuple[str, Callable[[np.ndarray], float]]:
        places = rng.permutation(len(prepared.X))[:JUDGED_ROWS]
        if self.scoring.metric in ("structure", "separation", "stability"):
            terrain = Terrain(prepared.X.iloc[places], prepared.sources, rng)
            return "separation", lambda labels: terrain.separation(labels[places])
        X = _matrix(prepared.X.iloc[places])
        return self.scoring.metric, lambda labels: self.scoring.merit(
            scoring.internal_scores(X, labels[places])[self.scoring.metric]
        )

    def score_fold(self, candidate: Candidate, trained: Trained, train: Rows, validation: Rows) -> FoldScores:
        model = self.fit(candidate, trained.settings, train)[0]
        return FoldScores(self.scoring.judge(model, trained.model, train, validation), {})


def _count_parameter(candidate: Candidate) -> str | None:
    parameters = candidate.algorithm.estimator().get_params()
    return next((name for name in COUNTS if name in parameters), None)


def _matrix(prepared: pd.DataFrame) -> np.ndarray:
    return np.array(prepared, dtype=np.float64, order="C")
