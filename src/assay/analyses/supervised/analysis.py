"""What classification and regression share: a target, tuning, and how the winner is judged."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from assay.analyses import checks, exploring, quality, tuning
from assay.analyses.base import TARGET_STEPS, Analysis
from assay.analyses.metrics import METRICS, Outcomes
from assay.analyses.records import (
    Candidate,
    Evaluation,
    Evidence,
    FoldScores,
    Model,
    SavedModel,
    Scores,
    Trained,
)
from assay.analyses.registry import Settings, Shape
from assay.analyses.supervised import leaks, series, targets, verdict
from assay.blocks import Block, Finding
from assay.data.columns import Column
from assay.data.prepared import Form, TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split, split_rows
from assay.data.steps import Step
from assay.errors import InputError
from assay.expectations.check import Check
from assay.language import counted, listed, say
from assay.study import KINDS, Kind

_TRAINING_SCORE_ROWS = 2_000


class Supervised(Analysis):
    fold_metrics: ClassVar[tuple[str, ...]]
    """The cheap scores that every fold reports beside the study's metric."""

    @property
    def target(self) -> str:
        if self.study.target is None:
            raise InputError(
                f"Name the column to predict with --target, or give --kind: {', '.join(KINDS[2:])}."
            )
        return self.study.target

    def target_column(self, columns: list[Column]) -> Column:
        return next(column for column in columns if column.name == self.target)

    def outcomes(self, model: Model, X: pd.DataFrame, y: np.ndarray) -> Outcomes:
        """The predictions for prepared rows, beside the truth."""
        raise NotImplementedError

    def diagnose(self, model: Model, outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> list[Block]:
        """Where the winner goes wrong on the hold-out."""
        raise NotImplementedError

    def read(self, source: str | pd.DataFrame) -> Dataset:
        target, data = self.target, super().read(source)
        if self.target_column(data.columns).type == "date":
            raise InputError(
                f"The target {target!r} holds dates. Predict a number of days, or set its type to category."
            )
        time = self.study.split.time
        if time and len(data.frame) and data.frame[time].dtype.kind not in "fiuM":
            raise InputError(
                f"split.time needs dates or numbers, and {time!r} holds words. Set its type, or correct it."
            )
        data = targets.with_measured_target(data, self.study)
        return series.windowed(data, self.study) if self.study.layout.window else data

    def kind(self, data: Dataset) -> tuple[Kind, list[Finding]]:
        return (self.study.kind, []) if self.study.kind else targets.inferred_kind(data.frame[self.target])

    def checks(self, data: Dataset) -> list[Check]:
        rows, general = len(data.frame), super().checks(data)
        if rows < checks.LEAST_ROWS:
            return general
        return [
            general[0],
            checks.target_is_known(self.target, rows),
            checks.target_varies(self.target),
            *general[1:],
        ]

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        rows = Rows(data, self.study, np.flatnonzero(data.frame[self.target].notna()))
        split = split_rows(rows, self.has_classes, rng)
        blocks: list[Block] = []
        if unlabelled := len(data.frame) - len(rows):
            message = say(
                "Left out for having no {column!r}: {rows}.",
                column=self.target,
                rows=counted(unlabelled, "row"),
            )
            blocks.append(
                Finding(
                    "missing_target",
                    message,
                    say("Fill it in, or score those rows with `assay predict`."),
                    "note",
                )
            )
        blocks += quality.few_rows(split)
        if (folds := split.folds.scored_in.max() + 1) < self.study.folds:
            message = say(
                "There are only enough rows, groups or times for {folds}, in place of {asked}.",
                folds=counted(folds, "fold"),
                asked=self.study.folds,
            )
            blocks.append(Finding("fewer_folds", message, say("Expect a noisy leaderboard."), "note"))
        if rows.data.frame[self.target].take(split.training).nunique() < 2:
            raise InputError(
                f"Once the hold-out is set aside, every training row has the same {self.target!r}. Add rows "
                "with other values, or change the settings under `split`."
            )
        return split, [*blocks, *leaks.duplicates(data, self.study, split, rng)]

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        measured = not self.has_classes
        return [
            *leaks.giveaways(rows, self.has_classes, rng),
            *quality.column_findings(rows, rng, measured),
            *exploring.figures(rows, rng, measured),
        ]

    def steps(self, form: Form) -> list[Step]:
        return steps_for(
            form, self.study.prepare, keep_constants=any(self.study.layout.model_dump().values())
        )

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        recipe, blocks = super().recipe(rows, rng)
        if settings := self.study.prepare.chosen_among(*TARGET_STEPS, "stable"):
            message = say(
                "The p-values and intervals of coefficients do not allow for {settings}, which reweight the "
                "rows or look at the target first.",
                settings=listed(settings),
            )
            remedy = say("The scores are sound. To test coefficients, run again without these settings.")
            blocks.append(Finding("tests_after_preparation", message, remedy, "note"))
        return recipe, blocks

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        shape, layout = super().shape(candidate, rows), self.study.layout
        classes = rows.column(self.target).nunique() if self.has_classes else 0
        if layout.image:
            return shape._replace(classes=classes, layout=(*layout.image, 1)[:3])
        steps = layout.sequence or layout.window
        return shape._replace(
            classes=classes, layout=(steps, max(1, shape.columns // steps)) if steps else None
        )

    def fit_each(
        self, candidate: Candidate, settings: Settings, space: list[Settings], rows: Rows
    ) -> Iterator[tuple[Model, TrainingRows]]:
        """A model for each change to the settings. They share one preparation, and what work they can."""
        estimator, sample = self.estimator(candidate, settings), self.sample(candidate, rows)
        rng = np.random.default_rng(candidate.seed)
        preparation, prepared = candidate.recipe.learn(candidate.algorithm.takes, sample, rng)
        X, y, weights = prepared.X, np.asarray(prepared.y), prepared.sample_weight
        options: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        if weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            drawn = rng.choice(len(X), len(X), p=weights / weights.sum())
            X, y, options = X.take(drawn), y[drawn], {}
        fits = estimator.fit_each(space, X, y, **options) if space else [estimator.fit(X, y, **options)]
        return (
            (Model(candidate.algorithm.name, preparation, fitted, len(sample)), prepared) for fitted in fits
        )

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        return next(self.fit_each(candidate, settings, [], rows))

    def score_each(
        self, candidate: Candidate, settings: Settings, changes: list[Settings], learned: Rows, scored: Rows
    ) -> list[float]:
        scores, X = [], None
        for model, _ in self.fit_each(candidate, settings, changes, learned):
            X = model.prepare(scored) if X is None else X
            scores.append(METRICS[self.metric](self.outcomes(model, X, scored.labels)))
        return scores

    def score(self, model: Model, rows: Rows, metrics: list[str] | None = None) -> Scores:
        names = metrics or [self.metric]
        outcomes = self.outcomes(model, model.prepare(rows), rows.labels)
        return {name: METRICS[name](outcomes) for name in names}

    def score_fold(self, candidate: Candidate, trained: Trained, learned: Rows, scored: Rows) -> FoldScores:
        nested = len(learned) + len(scored) <= tuning.NESTED_ROWS
        settings = self.choose_settings(candidate, learned)[0] if nested else trained.settings
        model = self.fit(candidate, settings, learned)[0]
        seen = self.sample(candidate, learned).sample(
            _TRAINING_SCORE_ROWS, np.random.default_rng(candidate.seed)
        )
        validation = self.score(model, self.scored_sample(scored), [self.metric, *self.fold_metrics])
        return FoldScores(validation, self.score(model, seen))

    def method_notes(self, training_rows: int) -> list[str]:
        tuned = tuning.notes(self.study, nested=training_rows <= tuning.NESTED_ROWS)
        return [*tuned, *super().method_notes(training_rows)]

    def evaluate(self, evidence: Evidence) -> Evaluation:
        return verdict.judge(self, evidence)

    def read_new(self, saved: SavedModel, source: str | pd.DataFrame) -> Iterator[Dataset]:
        if not self.study.layout.window:
            return super().read_new(saved, source)
        features, time = saved.model.preparation.features, self.study.split.time
        names = [column.name for column in saved.columns if series.lag_name(column.name, 1) in features]
        names.sort(key=lambda name: features.index(series.lag_name(name, 1)))
        batches = list(self.read_columns(saved, source, [*names, time] if time else names))
        frame = pd.concat([batch.frame for batch in batches], ignore_index=True)
        notes = [note for batch in batches for note in batch.notes]
        notes.append(
            say(
                "The earliest {rows} lack a whole window of history, so their predictions mean little.",
                rows=counted(min(self.study.layout.window, len(frame)), "row"),
            )
        )
        return iter([Dataset(series.with_lags(frame, names, self.study), batches[0].columns, notes)])
