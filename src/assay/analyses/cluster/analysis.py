"""Clustering."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.base import Analysis
from assay.analyses.cluster import dealing, scoring, verdict
from assay.analyses.cluster.choice import COUNTS, Search
from assay.analyses.cluster.scoring import JUDGED_ROWS, STABLE
from assay.analyses.cluster.separation import LEAST_CLUSTER, Terrain
from assay.analyses.records import (
    Candidate,
    Evaluation,
    Evidence,
    FoldScores,
    Model,
    SavedModel,
    Scores,
    Standing,
    Trained,
)
from assay.analyses.registry import BASELINE, Plan, Settings
from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.language import say
from assay.models.base import Estimator
from assay.models.cluster import adjusted_rand_score
from assay.study.preparing import Preparing

_SWEEP_ROWS = 3_000
"""A method that is fitted afresh for every k tries them on this many rows."""
_FEW_BITS = 0.25
"""What it is worth to set one row in twenty-five apart."""
_CUTS = (*COUNTS, "distance_threshold", "eps")
"""The parameters that decide how finely a method cuts."""


class Cluster(Analysis):
    metrics: ClassVar = {
        "structure": True,
        "separation": True,
        "stability": True,
        "silhouette": True,
        "davies_bouldin": False,
        "dunn": True,
    }

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        (split, blocks), rows = super().split(data, rng), Rows.all(data, self.study)
        if len(rows) > dealing.MOST_ROWS or self.study.split.group or self.study.split.time:
            return split, blocks
        # The default steps, so that studies which prepare the rows differently still share their folds.
        prepared = Recipe({"scaled": steps_for("scaled", Preparing())}, {}).learn("scaled", rows, rng)[1]
        text = say(
            "Neighbouring rows were dealt to the hold-out and the folds in turn, so that leaving some out"
            " opens no false gap in a thin cluster."
        )
        return dealing.deal_evenly(_matrix(prepared.X), split, rng), [*blocks, Text(text)]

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
        if count and name not in (BASELINE, *(self.study.candidates or ())):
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
        if self.metric in ("structure", "separation", "stability"):
            terrain = Terrain(prepared.X.iloc[places], prepared.sources, rng)
            return "separation", lambda labels: terrain.separation(labels[places])
        X = _matrix(prepared.X.iloc[places])
        return self.metric, lambda labels: self.merit(scoring.internal_scores(X, labels[places])[self.metric])

    def score(self, model: Model, rows: Rows) -> Scores:
        """One model alone, so its stability is perfect."""
        return self.judge(model, model, replace(rows, positions=rows.positions[:0]), rows)

    def score_fold(self, candidate: Candidate, trained: Trained, learned: Rows, scored: Rows) -> FoldScores:
        model = self.fit(candidate, trained.settings, learned)[0]
        return FoldScores(self.judge(model, trained.model, learned, scored), {})

    def judge(self, model: Model, informed: Model, learned: Rows, scored: Rows) -> Scores:
        """Score a model on rows that it has not seen. `informed` has the same settings, and saw them."""
        rng = np.random.default_rng(self.study.seed)  # So that every candidate is scored on the same rows.
        scored = scored.sample(JUDGED_ROWS, rng)
        # A gap shows only among many rows, so training rows make up the number.
        filling = learned.positions[rng.permutation(len(learned))[: JUDGED_ROWS - len(scored)]]
        prepared = model.prepare(replace(scored, positions=np.concatenate([scored.positions, filling])))
        X, labels = _matrix(prepared), model.estimator.predict(prepared)
        held, count = labels[: len(scored)], scoring.cluster_count(labels)
        separation = (
            Terrain(prepared, model.preparation.sources, rng).separation(labels) if count > 1 else 0.0
        )
        stability = adjusted_rand_score(informed.estimator.predict(informed.prepare(scored)), held)
        scores = {
            "structure": separation * max(stability, 0) if separation > 0 else separation,
            "separation": separation,
            "stability": stability if count > 1 else math.nan,
            **scoring.internal_scores(X[: len(scored)], held),
            "clusters": float(count),
            "noise": float(np.mean(held < 0)),
        }
        target = self.study.target
        return scores | scoring.external_scores(scored.column(target), held) if target else scores

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Where nothing beats one cluster it wins, unless the user has asked for a cut or a method."""
        ranked = super().rank(standings)
        if self.metric not in ("structure", "separation"):
            return ranked
        names = [standing.model for standing in standings if standing.model != BASELINE]
        asked = [*filter(self.is_dictated, names), *(names if self.study.candidates else ())]
        gaining = [standing for standing in ranked if standing.mean(self.metric) > 0]
        found = [standing.model for standing in gaining if asked or not self._may_be_chance(standing)]
        winner = [*found, *asked, BASELINE][0]
        return sorted(ranked, key=lambda standing: standing.model != winner)

    def _may_be_chance(self, standing: Standing) -> bool:
        """Rows in a thin tail clump by chance. Such clusters are small, and change from fit to fit."""
        return standing.mean(self.metric) < _FEW_BITS and not standing.mean("stability") >= STABLE

    def is_dictated(self, name: str) -> bool:
        given = {*self.study.models.get(name, {}), *self.study.search.get(name, {})}
        return name != BASELINE and bool(self.study.cluster.n_clusters or given.intersection(_CUTS))

    def method_notes(self, training_rows: int) -> list[str]:
        return [
            say("Each method's number of clusters, or its ε, was chosen once, on the training rows."),
            say("Structure is separation times stability. One cluster scores 0, and arbitrary cuts less."),
            say("Clusters that are both tiny and unstable may be chance, and do not beat one cluster."),
        ]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return verdict.evaluate(self, evidence)

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        estimator, X = saved.model.estimator, saved.model.preparation.apply(frame)
        columns = {"prediction": estimator.predict(X)}
        if hasattr(estimator, "predict_proba"):
            columns |= {f"probability_{k}": shares for k, shares in enumerate(estimator.predict_proba(X).T)}
        return pd.DataFrame(columns)


def _count_parameter(candidate: Candidate) -> str | None:
    parameters = candidate.algorithm.estimator().get_params()
    return next((name for name in COUNTS if name in parameters), None)


def _matrix(prepared: pd.DataFrame) -> np.ndarray:
    return np.array(prepared, dtype=np.float64, order="C")
