"""Fit and cross-validate candidates that have a target, and keep their out-of-fold predictions."""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from assay import codec
from assay.analyses import tuning
from assay.analyses.adjustments import PositiveTarget, Trend, from_mixing_scale, to_mixing_scale
from assay.analyses.fitted import Blend, Model, estimator_input
from assay.analyses.fitting import Fitting
from assay.analyses.records import Candidate, Contest, Evidence, FoldScores, Trained, Validation
from assay.analyses.registry import BASELINE, BLEND, Plan, Settings, Shape, find_algorithm
from assay.analyses.supervised import blending, racing
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Finding
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.data.splitting import Folds, hold_out
from assay.errors import InputError
from assay.language import say
from assay.models.threads import THREADS, parallel_map, row_blocks
from assay.study.settings import LARGE_ROWS

_TRAINING_SCORE_ROWS = 2_000
_ADJUSTING_ROWS = 50_000
_BATCH_ROWS = 100_000
_TIME_SPANS = 20
MOST_KEPT_BYTES = 30_000_000
"""Larger fold models, such as a forest's, would fill the disk. They are fitted again if needed."""
_BLEND_FITS = {"quick": 1, "standard": 8, "thorough": 20}
"""The saved blend shares about this many fits among its members. Fits with other seeds average out luck."""
_LARGE_FIT_CELLS = 5_000_000
_LARGE_FITS = threading.BoundedSemaphore(THREADS)
"""Each holds several copies of its rows. Tasks and their folds would start more than there are cores."""

AnyModel = TypeVar("AnyModel", Model, Blend)


class _Fold(NamedTuple):
    model: Model
    estimates: np.ndarray
    seen: Rows
    """Some of the rows that it learned from."""
    seen_estimates: np.ndarray


class SupervisedFitting(Fitting[SupervisedScoring]):
    def candidates(self) -> list[str]:
        """The blend is a default candidate. Named alone, it mixes the other defaults."""
        named = self.study.candidates
        others = tuple(name for name in named or () if name != BLEND) or None
        models = {name: parameters for name, parameters in self.study.models.items() if name != BLEND}
        if self.study.models.get(BLEND):
            raise InputError("The blend has no parameters. Choose its members with --models.")
        without_blend = self.study.model_copy(update={"candidates": others, "models": models})
        single = Fitting(type(self.scoring)(without_blend)).candidates()
        return [*single, BLEND] if named is None or BLEND in named else single

    def shape(self, candidate: Candidate, rows: Rows) -> Shape:
        shape, layout = super().shape(candidate, rows), self.study.layout
        classes = rows.column(str(self.study.target)).nunique() if self.scoring.has_classes else 0
        if layout.image:
            return shape._replace(classes=classes, layout=(*layout.image, 1)[:3])
        steps = layout.sequence or layout.window
        return shape._replace(
            classes=classes, layout=(steps, max(1, shape.columns // steps)) if steps else None
        )

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan, most = super().plan(candidate, rows), candidate.most_rows
        return replace(plan, max_rows=most) if most else plan

    def train(self, candidate: Candidate, rows: Rows) -> Trained:
        name = candidate.algorithm.name
        races = len(rows) >= LARGE_ROWS and racing.runs_heats(self.study, name)
        if (
            not races
            or name in (self.study.candidates or ())
            or not (size := self._lost_heat(candidate, rows))
        ):
            return super().train(candidate, rows)
        trained = super().train(candidate._replace(most_rows=size), rows)
        message = say("Far behind a small booster on {rows:,} rows, so it was given no more.", rows=size)
        trained.blocks[0] = Finding(
            "sampled", message, say("Name it in --models to give it every row."), "note"
        )
        return trained

    def _lost_heat(self, candidate: Candidate, rows: Rows) -> int | None:
        """The first of the growing samples on which it is far behind."""
        rng, planned = np.random.default_rng(self.study.seed), len(self.sample(candidate, rows))
        train, validation = hold_out(rows, racing.SHARE_OF_ROWS, self.scoring.has_classes, rng)
        for size in racing.HEAT_ROWS:
            if 2 * size > planned:
                break
            sample = train.sample(size, rng)
            model = self.fit(candidate, self.choose_settings(candidate, sample)[0], sample)[0]
            if self._is_far_behind(candidate, model, racing.HEAT_PACER_SETTINGS, sample, validation):
                return size
        return None

    def target_scale(self, candidate: Candidate, rows: Rows) -> PositiveTarget | None:
        return None

    def trend(self, candidate: Candidate, rows: Rows) -> Trend | None:
        return None

    def fit_each(
        self, candidate: Candidate, settings: Settings, space: list[Settings], rows: Rows
    ) -> Iterator[tuple[Model, TrainingRows]]:
        """A model for each change to the settings. They share one preparation, and what work they can."""
        estimator, sample = self.estimator(candidate, settings), self.sample(candidate, rows)
        preparation, prepared = self.prepare(candidate, sample)
        if scale := self.target_scale(candidate, rows):
            prepared = prepared._replace(y=scale.forward(np.asarray(prepared.y)))
        if trend := self.trend(candidate, sample):
            prepared = prepared._replace(y=prepared.y - trend.at(rows.data.frame)[prepared.X.index])
        X, y, weights = estimator_input(estimator, prepared.X), np.asarray(prepared.y), prepared.sample_weight
        options: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        if weights is not None and not has_fit_parameter(estimator, "sample_weight"):
            drawn = np.random.default_rng(candidate.seed).choice(len(y), len(y), p=weights / weights.sum())
            X, y, options = X.take(drawn), y[drawn], {}
        elif has_fit_parameter(estimator, "groups"):
            options["groups"] = _stopping_groups(prepared)
        if space and hasattr(estimator, "fit_each"):
            fits = estimator.fit_each(space, X, y, **options)
        else:
            fits = (clone(estimator).set_params(**each).fit(X, y, **options) for each in space or [{}])
        name = candidate.algorithm.name
        model = Model(name, preparation, None, len(sample), target_scale=scale, trend=trend)
        return ((replace(model, estimator=fit), prepared) for fit in fits)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        is_large = len(rows) * len(rows.features) > _LARGE_FIT_CELLS
        with _LARGE_FITS if is_large else nullcontext():
            return next(self.fit_each(candidate, settings, [], rows))

    def score_each(
        self, candidate: Candidate, settings: Settings, changes: list[Settings], train: Rows, validation: Rows
    ) -> list[float]:
        scores, X, frame, y, weights = [], None, validation.X, validation.labels, validation.weights
        for model, _ in self.fit_each(candidate, settings, changes, train):
            X = model.preparation.apply(frame) if X is None else X
            # As the folds will, or a method would be tuned for a fault that calibration mends.
            model, estimates = self.adjusted(model, model.estimate_prepared(X, frame), y, weights)
            outcomes = self.scoring.outcomes(model, estimates, y, weights)
            scores.append(self.scoring.scores(outcomes)[self.scoring.metric])
        return scores

    def adjusted(
        self, model: AnyModel, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> tuple[AnyModel, np.ndarray]:
        """The model with the calibration and the decision that these estimates teach; and its new ones."""
        some, weights = self.scoring.thinned(y, weights, _ADJUSTING_ROWS)
        calibration = self.scoring.calibrate(model, estimates[some], y[some], weights)
        calibrated = calibration.apply(estimates) if calibration else estimates
        decision = self.scoring.decide(model, calibrated[some], y[some], weights)
        return replace(model, calibration=calibration, decision=decision), calibrated

    def widened(self, model: Model, rows: Rows) -> Model:
        """Giving a probability for each class of these rows, although it may have seen fewer."""
        return model

    def fit_folds(self, candidate: Candidate, trained: Trained, rows: Rows, folds: Folds) -> list[Model]:
        candidate = racing.as_trained(candidate, trained, len(rows))

        def fit(train: Rows) -> Model:
            nested = len(rows) <= tuning.NESTED_ROWS
            settings = self.choose_settings(candidate, train)[0] if nested else trained.settings
            return self.widened(self.fit(candidate, settings, train)[0], rows)

        if not folds.count:
            return []
        *others, (train, validation) = folds.pairs(rows)
        name, trains = candidate.algorithm.name, [each for each, _ in others]
        races = len(rows) >= racing.LEAST_ROWS and racing.may_drop_out(self.study, name)
        if not races or name in (self.study.candidates or ()):
            return parallel_map(fit, [*trains, train])
        last, rng = fit(train), np.random.default_rng(self.study.seed)
        paced = train.sample(racing.PACER_ROWS, np.random.default_rng(self.study.seed))
        if self._is_far_behind(candidate, last, racing.PACER_SETTINGS, paced, validation):
            trains = [each.sample(round(racing.SHARE_OF_ROWS * last.rows), rng) for each in trains]
        return [*parallel_map(fit, trains), last]

    def _is_far_behind(
        self, candidate: Candidate, model: Model, pace: Settings, train: Rows, validation: Rows
    ) -> bool:
        """`pace` is the settings of a booster that learns from `train`."""
        metric = "log_loss" if self.scoring.has_classes else "rmse"
        validation = validation.sample(racing.PACER_ROWS, np.random.default_rng(self.study.seed))
        baseline = candidate._replace(algorithm=find_algorithm(str(self.study.kind), BASELINE))
        truth = validation.truth()

        def loss(fitted: Model) -> float:
            fitted, estimates = self.adjusted(fitted, fitted.estimate(validation.X), *truth)
            score = self.scoring.function(metric)(self.scoring.outcomes(fitted, estimates, *truth))
            return score if self.scoring.has_classes else score**2

        pacer = self.fit(racing.pacer(candidate), pace, train)[0]
        return racing.is_far_behind(loss(model), loss(pacer), loss(self.fit(baseline, {}, train)[0]))

    def cross_validate(self, candidate: Candidate, trained: Trained, rows: Rows, folds: Folds) -> Validation:
        if not folds.count:
            return Validation([])
        candidate = racing.as_trained(candidate, trained, len(rows))
        models, pairs = self.fit_folds(candidate, trained, rows, folds), folds.pairs(rows)

        def predict(fold: int) -> _Fold:
            model, (train, validation) = models[fold], pairs[fold]
            rng = np.random.default_rng(self.study.seed)
            seen = self.sample(candidate, train).sample(_TRAINING_SCORE_ROWS, rng)
            return _Fold(model, estimate_rows(model, validation), seen, model.estimate(seen.X))

        results = parallel_map(predict, range(folds.count))
        estimates = folds.gather([result.estimates for result in results])
        validation, adjusted = self.validate(models[0], [estimates] * folds.count, rows, folds)
        for scores, model, result in zip(validation.folds, adjusted, results, strict=True):
            seen = (
                model.calibration.apply(result.seen_estimates) if model.calibration else result.seen_estimates
            )
            outcomes = self.scoring.outcomes(model, seen, *result.seen.truth())
            scores.training.update(self.scoring.scores(outcomes))
        whole, _ = self.adjusted(models[0], estimates[folds.validated], *rows.truth(folds.validated))
        kept = models if codec.size(models) <= MOST_KEPT_BYTES else None
        if models[0].rows < len(self.sample(candidate, pairs[0][0])) / 2:
            message = say(
                "Far behind after one fold, so its other folds learned from {share:.0%} of the rows.",
                share=racing.SHARE_OF_ROWS,
            )
            remedy = say("Name it in --models to give it every row.")
            validation.blocks.append(Finding("sampled", message, remedy, "note"))
        return replace(validation, models=kept, calibration=whole.calibration, decision=whole.decision)

    def validate(
        self, model: AnyModel, estimates: list[np.ndarray], rows: Rows, folds: Folds
    ) -> tuple[Validation, list[AnyModel]]:
        """Score each fold after adjustments that were learned from the other folds alone.

        `estimates` holds, for each fold, the out-of-fold estimates of all the rows.
        """
        metrics = list(dict.fromkeys([self.scoring.metric, *self.scoring.fold_metrics]))
        scores, predictions, adjusted = [], [], []
        for fold, values in enumerate(estimates):
            own = folds.fold_of_row == fold
            others = folds.validated & ~own
            fitted = self.adjusted(model, values[others], *rows.truth(others))[0] if others.any() else model
            predictions.append(fitted.calibration.apply(values[own]) if fitted.calibration else values[own])
            outcomes = self.scoring.outcomes(fitted, predictions[-1], *rows.truth(own))
            scores.append(FoldScores(self.scoring.scores(outcomes, metrics), {}))
            adjusted.append(fitted)
        return Validation(scores, folds.gather(predictions)), adjusted

    def blend(
        self, predictions: dict[str, np.ndarray], baseline: Model, rows: Rows, folds: Folds
    ) -> Validation:
        """Each fold is scored with weights that were chosen on the other folds, so they flatter no score."""
        model = Blend.of([(1.0, self.widened(baseline, rows))], len(rows))
        members = {name: values for name, values in predictions.items() if name != BASELINE} or predictions

        def weights_on(chosen: np.ndarray) -> dict[str, float]:
            some, row_weights = self.scoring.thinned(*rows.truth(chosen), _ADJUSTING_ROWS)
            places = np.flatnonzero(chosen)[some]
            outcomes = {
                name: self.scoring.outcomes(model, values[places], rows.labels[places], row_weights)
                for name, values in members.items()
            }
            return blending.choose_weights(
                outcomes, self.scoring.metric, np.random.default_rng(self.study.seed)
            )

        def mixed(weights: dict[str, float]) -> np.ndarray:
            parts = (weight * to_mixing_scale(members[name]) for name, weight in weights.items())
            return from_mixing_scale(reduce(np.add, parts))

        others = [folds.validated & (folds.fold_of_row != fold) for fold in range(folds.count)]
        choices = [chosen if chosen.any() else folds.validated for chosen in [*others, folds.validated]]
        *by_fold, weights = parallel_map(weights_on, choices)
        validation, _ = self.validate(model, [mixed(each) for each in by_fold], rows, folds)
        whole, _ = self.adjusted(model, mixed(weights)[folds.validated], *rows.truth(folds.validated))
        return replace(validation, weights=weights, calibration=whole.calibration, decision=whole.decision)

    def finish(self, contest: Contest) -> Evidence:
        name, rows = contest.standings[0].model, contest.all_rows if contest.refits else contest.training
        validation = contest.validation(name)
        tested: Model | Blend
        final: Model | Blend
        fold_models: list[Any]
        if name == BLEND:
            tested, final, fold_models = self._finish_blend(contest, validation)
        else:
            tested = final = self.carried_over(contest.trained(name).model, validation, contest.training)
            fold_models = self._fold_models(contest, name)
            if contest.refits:
                final = self._refitted(contest, name, 0, rows)
        return Evidence(**vars(contest), tested=tested, final=final, fold_models=fold_models)

    def _finish_blend(self, contest: Contest, validation: Validation) -> tuple[Blend, Blend, list[Blend]]:
        def blend(models: dict[str, list[Model]], rows: Rows) -> Blend:
            members = [
                (weight / len(models[name]), model)
                for name, weight in validation.weights.items()
                for model in models[name]
            ]
            return self.carried_over(Blend.of(members, len(rows)), validation, contest.training)

        by_member = {name: self._fold_models(contest, name) for name in validation.weights}
        fold_models = [
            blend({name: [models[fold]] for name, models in by_member.items()}, train)
            for fold, (train, _) in enumerate(contest.folds.pairs(contest.training))
        ]
        if contest.folds.in_time_order:  # The early folds are out of date, and none has seen the latest rows.
            by_member = {
                name: [
                    self.carried_over(contest.trained(name).model, contest.validation(name), contest.training)
                ]
                for name in by_member
            }
        tested = blend(by_member, contest.training)
        if not contest.refits:
            return tested, tested, fold_models
        rows = contest.all_rows
        # So many rows leave little luck to average out.
        fits = 1 if len(contest.training) >= LARGE_ROWS else _BLEND_FITS[self.study.effort]
        jobs = [
            (name, copy)
            for name, weight in validation.weights.items()
            for copy in range(max(1, round(weight * fits)) if self._is_random(contest, name) else 1)
        ]
        refitted: dict[str, list[Model]] = {name: [] for name in validation.weights}
        for model in parallel_map(lambda job: self._refitted(contest, *job, rows), jobs):
            refitted[model.name].append(model)
        return tested, blend(refitted, rows), fold_models

    def _is_random(self, contest: Contest, name: str) -> bool:
        return self.plan(contest.candidate(name), contest.training).varies_with_seed

    def _refitted(self, contest: Contest, name: str, copy: int, rows: Rows) -> Model:
        trained = contest.trained(name)
        candidate = racing.as_trained(contest.candidate(name), trained, len(contest.training))
        model = self.fit(candidate._replace(seed=candidate.seed + copy), trained.settings, rows)[0]
        return self.carried_over(model, contest.validation(name), contest.training)

    def _fold_models(self, contest: Contest, name: str) -> list[Model]:
        validation = contest.validation(name)
        models = validation.models or self.fit_folds(
            contest.candidate(name), contest.trained(name), contest.training, contest.folds
        )
        return [self.carried_over(model, validation, contest.training) for model in models]

    def carried_over(self, model: AnyModel, validation: Validation, rows: Rows) -> AnyModel:
        """With the adjustments that cross-validation learned on these rows."""
        return replace(model, calibration=validation.calibration, decision=validation.decision)


def _stopping_groups(prepared: TrainingRows) -> np.ndarray | None:
    """Early stopping holds out whole groups, or spans of time. It would otherwise reward memorising them."""
    if prepared.times is None:
        return prepared.groups
    return prepared.times * _TIME_SPANS // (prepared.times.max() + 1)


def estimate_rows(model: Model | Blend, rows: Rows) -> np.ndarray:
    """A batch at a time, since prepared rows can be far larger than the table."""
    batches = (rows.take(np.arange(len(rows))[block]) for block in row_blocks(len(rows), _BATCH_ROWS))
    return np.concatenate([model.estimate(batch.X) for batch in batches])
