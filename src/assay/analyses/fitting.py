"""How one kind of study tunes, fits and cross-validates its candidates."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from assay.analyses import tuning
from assay.analyses.fitted import Model
from assay.analyses.own_estimator import algorithm_in
from assay.analyses.records import (
    Candidate,
    Contest,
    Evidence,
    FoldScores,
    Trained,
    Validation,
)
from assay.analyses.registry import BASELINE, Plan, Settings, Shape, algorithms_for
from assay.analyses.scoring import Scoring
from assay.blocks import Block, Finding
from assay.data.prepared import TrainingRows
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.data.splitting import Folds
from assay.errors import unknown
from assay.extensions import specs
from assay.language import say
from assay.models.threads import parallel_map

_LEAST_TUNING_ROWS, _TUNING_ROWS = 12, 40_000
_NAMED_ROWS = 200

KindOfScoring = TypeVar("KindOfScoring", bound=Scoring)


class Fitting(Generic[KindOfScoring]):
    explains_all_rows: ClassVar[bool] = False
    """Whether a method is explained as it fits the whole table, held-out rows included."""

    def __init__(self, scoring: KindOfScoring) -> None:
        self.scoring = scoring
        self.study = scoring.study

    def default_candidates(self) -> list[str]:
        return [*algorithms_for(str(self.study.kind)), *self._own_estimators()]

    def _own_estimators(self) -> list[str]:
        return [name for name, spec in self.study.models.items() if specs.is_spec(spec)]

    def _fixed_parameters(self, name: str) -> Settings:
        """The user's own estimator is built with its parameters."""
        return {} if name in self._own_estimators() else self.study.models.get(name, {})

    def candidates(self) -> list[str]:
        """The baseline and the study's models, in the registry's order. Refuses unknown names."""
        study, kind = self.study, str(self.study.kind)
        self.scoring.merit(0.0)  # Refuses an unknown metric.
        named = [*(study.candidates or self.default_candidates()), BASELINE]
        for name in [*named, *study.models, *study.search, *study.sample]:
            known = algorithm_in(study, name).estimator().get_params()
            for parameter in [*self._fixed_parameters(name), *study.search.get(name, {})]:
                if parameter not in known:
                    raise unknown(f"parameter of {name}:", parameter, known)
        return [name for name in (*algorithms_for(kind), *self._own_estimators()) if name in named]

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        columns = candidate.recipe.widths.get(candidate.algorithm.takes, 0)
        return Shape(len(rows), columns, effort=self.study.effort)

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        """The estimator's plan for these rows, under the user's choices."""
        name, plan = candidate.algorithm.name, candidate.algorithm.plan(self.shape(candidate, rows))
        settings = plan.settings | self._fixed_parameters(name)
        return replace(plan, settings=settings, max_rows=self.study.sample.get(name, plan.max_rows))

    def skip_reason(self, candidate: Candidate, rows: Rows) -> str | None:
        """A candidate that the user names is never left out."""
        named = candidate.algorithm.name in (self.study.candidates or ())
        return None if named else self.plan(candidate, rows).skip

    def estimator(self, candidate: Candidate, settings: Settings) -> Any:
        """Unfitted and seeded. The user's own parameters win over `settings`."""
        estimator = candidate.algorithm.estimator()
        seeded = {
            name: candidate.seed
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return estimator.set_params(**seeded | settings | self._fixed_parameters(candidate.algorithm.name))

    def sample(self, candidate: Candidate, rows: Rows) -> Rows:
        return rows.sample(self.plan(candidate, rows).max_rows, np.random.default_rng(self.study.seed))

    def prepare(self, candidate: Candidate, rows: Rows) -> tuple[Preparation, TrainingRows]:
        """Seeded by the study alone, so that candidates which take one form share their preparation."""
        return candidate.recipe.learn(candidate.algorithm.takes, rows, self.study.seed)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """Learn the preparation and the estimator from these rows alone."""
        estimator, sample = self.estimator(candidate, settings), self.sample(candidate, rows)
        preparation, prepared = self.prepare(candidate, sample)
        estimator.fit(prepared.X, prepared.y)
        return Model(candidate.algorithm.name, preparation, estimator, len(sample)), prepared

    def choose_settings(self, candidate: Candidate, rows: Rows) -> tuple[Settings, list[Block]]:
        """Tune on these rows. The blocks show how."""
        plan, rng = self.plan(candidate, rows), np.random.default_rng(self.study.seed)
        space = tuning.search_space(plan.search, self.study, candidate.algorithm.name)
        untuned = plan.settings | (space[0] if space else {})
        if len(space) < 2:
            return untuned, []
        sample = self.sample(candidate, rows).sample(_TUNING_ROWS, rng)
        divider = self.study.split.group or self.study.split.time
        if len(sample) < _LEAST_TUNING_ROWS or (divider and sample.column(divider).nunique() < 2):
            return untuned, []
        splits = tuning.inner_splits(sample, self.scoring.has_classes, rng)
        best, table = self.compare_settings(candidate, plan.settings, space, splits)
        return plan.settings | space[best], [table]

    def compare_settings(
        self, candidate: Candidate, settings: Settings, space: list[Settings], splits: list[tuple[Rows, Rows]]
    ) -> tuple[int, Block]:
        """The place of the best change to the settings, and the table that shows why."""
        score_each = partial(self.score_each, candidate, settings)
        best, scores = tuning.race(space, splits, score_each, self.scoring.merit)
        return best, tuning.race_table(space, best, scores, self.scoring.metric)

    def score_each(
        self, candidate: Candidate, settings: Settings, changes: list[Settings], train: Rows, validation: Rows
    ) -> list[float]:
        """The study's metric for each change to the settings."""
        models = (self.fit(candidate, settings | change, train)[0] for change in changes)
        return [self.scoring.score(model, validation)[self.scoring.metric] for model in models]

    def train(self, candidate: Candidate, rows: Rows) -> Trained:
        settings, blocks = self.choose_settings(candidate, rows)
        model, prepared = self.fit(candidate, settings, rows)
        if model.rows < len(rows):
            message = say(
                "Fitted on a random {used:,} of {rows:,} training rows.", used=model.rows, rows=len(rows)
            )
            remedy = say("Set sample.{name} to use more.", name=model.name)
            blocks.insert(0, Finding("sampled", message, remedy, "note"))
        explained = model
        if self.explains_all_rows and self.study.refit and len(rows) < len(rows.data.frame):
            rows = Rows.all(rows.data, self.study)
            explained, prepared = self.fit(candidate, settings, rows)
        explanation = candidate.algorithm.explain(explained.estimator, _named_by_id(prepared, rows))
        return Trained(model, settings, [*blocks, *explanation])

    def score_fold(self, candidate: Candidate, trained: Trained, train: Rows, validation: Rows) -> FoldScores:
        return FoldScores(self.scoring.score(self.fit(candidate, trained.settings, train)[0], validation), {})

    def cross_validate(self, candidate: Candidate, trained: Trained, rows: Rows, folds: Folds) -> Validation:
        return Validation(
            parallel_map(lambda fold: self.score_fold(candidate, trained, *fold), folds.pairs(rows))
        )

    def finish(self, contest: Contest) -> Evidence:
        """Make the winner ready to be scored and saved."""
        trained = contest.trained(contest.standings[0].model)
        final = (
            self.fit(contest.winner, trained.settings, contest.all_rows)[0]
            if contest.refits
            else trained.model
        )
        return Evidence(**vars(contest), tested=trained.model, final=final, fold_models=[])


def _named_by_id(prepared: TrainingRows, rows: Rows) -> TrainingRows:
    """A small table's worked steps name each row by its id, or else by its number in the table."""
    if len(rows) > _NAMED_ROWS or not np.array_equal(prepared.X.index, rows.positions):
        return prepared
    return prepared._replace(X=prepared.X.set_axis(rows.names))
