"""How a clustering study chooses each method's number of clusters, and checks it on the folds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from assay.analyses import tuning
from assay.analyses.cluster.choice import COUNTS, CutSearch
from assay.analyses.cluster.scoring import JUDGED_ROWS, ClusterScoring, Points, sizeable_clusters
from assay.analyses.cluster.separation import LEAST_CLUSTER
from assay.analyses.fitted import Model
from assay.analyses.fitting import Fitting
from assay.analyses.records import Candidate, FoldScores, Trained
from assay.analyses.registry import BASELINE, Plan, Settings
from assay.blocks import Block
from assay.data.prepared import TrainingRows
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.errors import InputError
from assay.language import say
from assay.models.base import Estimator

_SWEEP_ROWS = 3_000
"""A method that is fitted afresh for every k tries them on this many rows."""
_CUTS = (*COUNTS, "distance_threshold", "eps", "init", "means_init")
"""The parameters that can decide how finely a method cuts."""
_TRIED_ON_FEW_ROWS = 6
_ON_A_MATRIX: dict[str, Settings] = {
    BASELINE: {},
    "agglomerative": {"metric": "precomputed"},
    "diana": {"metric": "precomputed"},
    "spectral": {"affinity": "precomputed"},
}


class ClusterFitting(Fitting[ClusterScoring]):
    explains_all_rows = True

    def default_candidates(self) -> list[str]:
        """A cut that the user has set for a method must not lose to another method's own."""
        names = [
            name
            for name in super().default_candidates()
            if name in _ON_A_MATRIX or not self.study.cluster.pairs
        ]
        return [name for name in names if self._has_own_cut(name)] or names

    def candidates(self) -> list[str]:
        names = super().candidates()
        if self.study.cluster.pairs and (others := [name for name in names if name not in _ON_A_MATRIX]):
            raise InputError(
                f"{others[0]} needs rows of features. For a matrix, choose agglomerative, diana or spectral."
            )
        return names

    def is_dictated(self, name: str) -> bool:
        return bool(self.study.cluster.n_clusters) or self._has_own_cut(name)

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan, name = super().plan(candidate, rows), candidate.algorithm.name
        if self.study.cluster.pairs:
            search = plan.search if name == "agglomerative" else ()
            plan = replace(plan, settings=plan.settings | _ON_A_MATRIX[name], search=search)
        if plan.settings.get("metric", "euclidean") != "euclidean":
            plan = replace(plan, search=[each for each in plan.search if each != {"linkage": "ward"}])
        centres = plan.settings.get("init", plan.settings.get("means_init"))
        count = len(centres) if isinstance(centres, list) else self.study.cluster.n_clusters
        parameter = _count_parameter(candidate)
        if parameter and plan.settings.get("distance_threshold") is not None:
            return replace(plan, settings=plan.settings | {parameter: None})
        if parameter and count:
            return replace(plan, settings={parameter: count} | plan.settings)
        if count and name != BASELINE:
            return replace(plan, skip=say("It cannot be asked for a number of clusters."))
        return plan

    def prepare(self, candidate: Candidate, rows: Rows) -> tuple[Preparation, TrainingRows]:
        """Of a given matrix, the form `table` holds similarities and `scaled` distances."""
        if self.study.cluster.pairs and candidate.algorithm.name == "spectral":
            return candidate.recipe.learn("table", rows, self.study.seed)
        return super().prepare(candidate, rows)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """A cut that was chosen without the held-out rows is chosen again if, with them, it collapses.

        One more outlier can take a cluster of its own, and a few more rows can bridge a gap.
        """
        model, prepared = super().fit(candidate, settings, rows)
        name, labels = candidate.algorithm.name, model.estimator.labels_
        if len(rows) < len(rows.data.frame) or name == BASELINE or self.is_dictated(name):
            return model, prepared
        wanted = settings.get(_count_parameter(candidate) or "", 2)
        if np.count_nonzero(sizeable_clusters(labels)) >= wanted:
            return model, prepared
        return super().fit(candidate, self.choose_settings(candidate, rows)[0], rows)

    def choose_settings(self, candidate: Candidate, rows: Rows) -> tuple[Settings, list[Block]]:
        """k and ε have no sensible default, so they are chosen even under `tune=false`."""
        plan, name = self.plan(candidate, rows), candidate.algorithm.name
        if name == BASELINE:
            return plan.settings, []
        estimator, rng = self.estimator(candidate, plan.settings), np.random.default_rng(self.study.seed)
        sample, parameter = self.sample(candidate, rows), _count_parameter(candidate)
        if type(estimator).fit_each is Estimator.fit_each and parameter:
            sample = sample.sample(_SWEEP_ROWS, rng)
        prepared = self.prepare(candidate, sample)[1]
        X = np.array(prepared.X, np.float64, order="C")
        points = Points.of(sample, prepared.X, prepared.sources)
        metric = "structure" if self.scoring.metric == "stability" else self.scoring.metric
        search = CutSearch(estimator, X, points, self._merit(points, metric, rng))
        room = max(len(X) // (2 * LEAST_CLUSTER), min(len(X) // 2, _TRIED_ON_FEW_ROWS))
        most = min(self.study.cluster.max_clusters, room, len(prepared.X.drop_duplicates()))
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
        chosen = search.best()
        blocks = search.blocks(chosen, metric) if len(search.trials) > 1 else []
        return plan.settings | chosen.settings, blocks

    def score_fold(self, candidate: Candidate, trained: Trained, train: Rows, validation: Rows) -> FoldScores:
        if (trained.settings.get(_count_parameter(candidate) or "") or 0) > len(train):
            return FoldScores({}, {})  # The table has room for so many clusters, and this part has not.
        model = self.fit(candidate, trained.settings, train)[0]
        return FoldScores(self.scoring.judge(model, trained.model, train, validation), {})

    def _has_own_cut(self, name: str) -> bool:
        given = self.study.search.get(name, {}) | self.study.models.get(name, {})
        return any(not isinstance(given.get(parameter), str | None) for parameter in _CUTS)

    def _merit(self, points: Points, metric: str, rng: np.random.Generator) -> Callable[[np.ndarray], float]:
        """Of the labels of all the points. Higher is better."""
        places = rng.permutation(len(points.coordinates))[:JUDGED_ROWS]
        judged = points.take(places)
        return lambda labels: self.scoring.merit(judged.scores(labels[places]).get(metric, np.nan))


def _count_parameter(candidate: Candidate) -> str | None:
    parameters = candidate.algorithm.estimator().get_params()
    return next((name for name in COUNTS if name in parameters), None)
