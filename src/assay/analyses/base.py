"""The record of one kind of study: a method for each stage, with what most kinds share as the default.

Every method is a pure function of its arguments and the study. None knows of Prefect, MLflow or paths.
A `Finding` among the blocks that a method returns is lifted to the top of the report.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, get_args

import numpy as np
import pandas as pd

from assay.analyses import checks, exploring, quality, tuning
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
from assay.analyses.registry import BASELINE, Plan, Settings, Shape, algorithms_for, find_algorithm
from assay.blocks import Block, Finding, Text
from assay.data.prepared import Form, TrainingRows
from assay.data.reading import Dataset, read_as, read_table
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split, split_rows
from assay.data.steps import Step
from assay.errors import InputError, unknown
from assay.expectations.check import Check
from assay.language import say
from assay.models.base import Estimator
from assay.models.threads import parallel_map
from assay.study import Kind, Study

TARGET_STEPS = ("select", "balance", "discretize=mdl", "extract=lda")

_PLANNING_ROWS, _PLANNING_CELLS = 20_000, 2_000_000
_LEAST_TUNING_ROWS, _TUNING_ROWS = 12, 40_000
_FOLD_SCORE_ROWS = 50_000


class Analysis:
    metrics: ClassVar[dict[str, bool]]
    """The scores that can pick the winner, the default first, and whether a higher one is better."""
    has_classes: ClassVar[bool] = False
    """Whether the target holds classes, whose shares every split then keeps."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @property
    def metric(self) -> str:
        return self.study.metric or next(iter(self.metrics))

    def merit(self, score: float) -> float:
        """The study's metric, turned so that higher is better. An undefined score is the worst."""
        return -np.inf if np.isnan(score) else score if self.metrics[self.metric] else -score

    def default_candidates(self) -> list[str]:
        return list(algorithms_for(str(self.study.kind)))

    def candidates(self) -> list[str]:
        """The baseline and the study's models, in the registry's order. Refuses unknown names."""
        study, kind = self.study, str(self.study.kind)
        if self.metric not in self.metrics:
            raise unknown(f"metric for kind {kind}:", self.metric, self.metrics)
        named = [*(study.candidates or self.default_candidates()), BASELINE]
        for name in [*named, *study.models, *study.search, *study.sample]:
            known = find_algorithm(kind, name).estimator().get_params()
            for parameter in [*study.models.get(name, {}), *study.search.get(name, {})]:
                if parameter not in known:
                    raise unknown(f"parameter of {name}:", parameter, known)
        return [name for name in algorithms_for(kind) if name in named]

    # acquire

    def read(self, source: str | pd.DataFrame) -> Dataset:
        study = self.study
        data = read_table(source, study.read, study.columns, keep=study.key_columns)
        for what, name in [
            ("target", study.target),
            ("group", study.split.group),
            ("time", study.split.time),
        ]:
            if name is not None and name not in data.frame:
                raise unknown(f"{what} column", name, data.frame.columns)
        return data

    def kind(self, data: Dataset) -> tuple[Kind, list[Finding]]:
        assert self.study.kind is not None
        return self.study.kind, []

    # validate

    def checks(self, data: Dataset) -> list[Check]:
        return checks.table_checks(Rows.all(data, self.study))

    # split

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        return split_rows(Rows.all(data, self.study), False, rng), []

    # visualize

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        """Figures and findings about the training rows."""
        return [*quality.column_findings(rows, rng), *exploring.figures(rows, rng)]

    # preprocess

    def steps(self, form: Form) -> list[Step]:
        if refused := self.study.prepare.chosen_among(*TARGET_STEPS):
            raise InputError(f"{refused[0]} learns from a target, which this kind of study lacks. Remove it.")
        return steps_for(form, self.study.prepare)

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        """Decide the steps. The blocks show what they learn from these rows, which no fit reuses."""
        recipe = Recipe({form: self.steps(form) for form in get_args(Form)}, {})
        sample = rows.sample(
            max(2_000, min(_PLANNING_ROWS, _PLANNING_CELLS // max(len(rows.features), 1))), rng
        )
        for form in recipe.steps:
            preparation, prepared = recipe.learn(form, sample, rng)
            recipe.widths[form] = prepared.X.shape[1]
        introduction = say(
            "Every fit, in every fold, learns these steps again from its own training rows. Shown here is "
            "what they learn from {rows:,} training rows. Unless a step needs otherwise, trees and naive "
            "Bayes take categories and missing values as they are.",
            rows=len(sample),
        )
        return recipe, [Text(introduction), *preparation.describe()]

    # train

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        return Shape(len(rows), candidate.recipe.widths.get(candidate.algorithm.takes, 0))

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        """The estimator's plan for these rows, under the user's choices."""
        name, plan = candidate.algorithm.name, candidate.algorithm.plan(self.shape(candidate, rows))
        return Plan(
            settings=plan.settings | self.study.models.get(name, {}),
            search=plan.search,
            max_rows=self.study.sample.get(name, plan.max_rows),
            skip=None if name in (self.study.candidates or ()) else plan.skip,
        )

    def estimator(self, candidate: Candidate, settings: Settings) -> Estimator:
        """Unfitted and seeded. The user's own parameters win over `settings`."""
        estimator = candidate.algorithm.estimator()
        seeded = {"random_state": candidate.seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | settings | self.study.models.get(candidate.algorithm.name, {}))

    def sample(self, candidate: Candidate, rows: Rows) -> Rows:
        return rows.sample(self.plan(candidate, rows).max_rows, np.random.default_rng(candidate.seed))

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """Learn the preparation and the estimator from these rows alone."""
        estimator, sample = self.estimator(candidate, settings), self.sample(candidate, rows)
        preparation, prepared = candidate.recipe.learn(
            candidate.algorithm.takes, sample, np.random.default_rng(candidate.seed)
        )
        estimator.fit(prepared.X, prepared.y)
        return Model(candidate.algorithm.name, preparation, estimator, len(sample)), prepared

    def choose_settings(self, candidate: Candidate, rows: Rows) -> tuple[Settings, list[Block]]:
        """Tune on these rows. The blocks show how."""
        plan, rng = self.plan(candidate, rows), np.random.default_rng(candidate.seed)
        space = tuning.search_space(plan.search, self.study, candidate.algorithm.name)
        untuned = plan.settings | (space[0] if space else {})
        if len(space) < 2:
            return untuned, []
        sample = self.sample(candidate, rows).sample(_TUNING_ROWS, rng)
        divider = self.study.split.group or self.study.split.time
        if len(sample) < _LEAST_TUNING_ROWS or (divider and sample.column(divider).nunique() < 2):
            return untuned, []
        score_each = partial(self.score_each, candidate, plan.settings)
        splits = tuning.inner_splits(sample, self.has_classes, rng)
        best, scores = tuning.race(space, splits, score_each, self.merit)
        return plan.settings | space[best], [tuning.race_table(space, best, scores, self.metric)]

    def score_each(
        self, candidate: Candidate, settings: Settings, changes: list[Settings], learned: Rows, scored: Rows
    ) -> list[float]:
        """The study's metric for each change to the settings."""
        models = (self.fit(candidate, settings | change, learned)[0] for change in changes)
        return [self.score(model, scored)[self.metric] for model in models]

    def train(self, candidate: Candidate, rows: Rows) -> Trained:
        settings, blocks = self.choose_settings(candidate, rows)
        model, prepared = self.fit(candidate, settings, rows)
        if model.rows < len(rows):
            message = say(
                "Fitted on a random {used:,} of {rows:,} training rows.", used=model.rows, rows=len(rows)
            )
            remedy = say("Set sample.{name} to use more.", name=model.name)
            blocks.insert(0, Finding("sampled", message, remedy, "note"))
        return Trained(model, settings, [*blocks, *candidate.algorithm.explain(model.estimator, prepared)])

    # cross-validate

    def score(self, model: Model, rows: Rows) -> Scores:
        raise NotImplementedError

    def scored_sample(self, rows: Rows) -> Rows:
        """Seeded by the study alone, so that every candidate is scored on the same rows."""
        return rows.sample(_FOLD_SCORE_ROWS, np.random.default_rng(self.study.seed))

    def score_fold(self, candidate: Candidate, trained: Trained, learned: Rows, scored: Rows) -> FoldScores:
        return FoldScores(self.score(self.fit(candidate, trained.settings, learned)[0], scored), {})

    def cross_validate(
        self, candidate: Candidate, trained: Trained, folds: list[tuple[Rows, Rows]]
    ) -> list[FoldScores]:
        return parallel_map(lambda fold: self.score_fold(candidate, trained, *fold), folds)

    def rank(self, standings: list[Standing]) -> list[Standing]:
        """Best first. They come simplest first, and the simpler wins a tie."""
        return sorted(
            standings, key=lambda standing: -float(f"{self.merit(standing.mean(self.metric)):.12g}")
        )

    def method_notes(self, training_rows: int) -> list[str]:
        """Sentences that a reader needs to interpret the leaderboard."""
        if training_rows <= _FOLD_SCORE_ROWS * self.study.folds:
            return []
        return [say("Each fold scored a random {rows:,} of its rows.", rows=_FOLD_SCORE_ROWS)]

    # evaluate

    def evaluate(self, evidence: Evidence) -> Evaluation:
        """Score the winner on the hold-out, once. The report adds the leaderboard and the explanations."""
        raise NotImplementedError

    # predict

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        """The id and feature columns of new rows, in batches."""
        return self.read_columns(saved, source, saved.model.preparation.features)

    def read_columns(
        self, saved: SavedModel, source: str | pd.DataFrame, names: list[str], optional: Sequence[str] = ()
    ) -> Iterator[Dataset]:
        """These columns and any ids, read as the training table's were."""
        ids = [column.name for column in saved.columns if column.role == "id"]
        wanted = [column for column in saved.columns if column.name in ids or column.name in names]
        return read_as(source, wanted, self.study.read, optional=[*ids, *optional])

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        """One row for each row of the frame. The caller puts the id columns in front."""
        raise NotImplementedError
