"""How a classification scores, calibrates and fits its candidates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from assay.analyses.adjustments import Decision, PlattScaling
from assay.analyses.classify.calibration import fit_calibration
from assay.analyses.classify.decisions import threshold_for
from assay.analyses.fitted import Blend, Model
from assay.analyses.metrics import Outcomes
from assay.analyses.records import Candidate, Contest, Evidence, Validation
from assay.analyses.registry import BASELINE, Settings
from assay.analyses.supervised.fitting import AnyModel, SupervisedFitting
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.data.prepared import TrainingRows
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.errors import InputError
from assay.models.baseline import BaselineClassifier
from assay.models.bayes.risk import minimum_risk
from assay.study.deciding import Deciding

RARE_SHARE = 0.15
_LEAST_POSITIVES = 8
_FLAGGING_METRICS = ("f1", "f1_macro", "precision", "recall")


class ClassifyScoring(SupervisedScoring):
    has_classes = True
    fold_metrics = ("log_loss", "accuracy", "roc_auc", "error_rate", "balanced_accuracy")
    metrics: ClassVar = {
        "log_loss": False,
        "accuracy": True,
        "error_rate": False,
        "balanced_accuracy": True,
        "roc_auc": True,
        "average_precision": True,
        "brier": False,
        "precision": True,
        "recall": True,
        "f1": True,
        "f1_macro": True,
        "expected_cost": False,
    }

    @property
    def metric(self) -> str:
        if self.study.metric == "expected_cost" and not self.study.loss:
            raise InputError("The metric expected_cost needs a loss matrix. Set loss.TRUE.PREDICTED=COST.")
        return "expected_cost" if self.study.loss and not self.study.metric else super().metric

    def positive(self, classes: list[object]) -> int | None:
        return place_of_label(self.study.decide.positive, classes)

    def classes_with(self, model: Model | Blend, y: np.ndarray) -> tuple[list[object], np.ndarray]:
        """Those that the model knows, then those that it never saw; and each row's place among them."""
        codes, present = pd.factorize(y)
        known = model.classes.tolist()
        classes = known + sorted(set(present.tolist()) - set(known))
        places = {label: place for place, label in enumerate(classes)}
        return classes, np.array([places[label] for label in present.tolist()], np.intp)[codes]

    def predicted(self, model: Model | Blend, probabilities: np.ndarray) -> np.ndarray:
        """Each row's place among the model's classes."""
        if model.decision:
            return model.decision.apply(probabilities)
        if self.study.loss:
            return minimum_risk(probabilities, self._loss(model.classes.tolist()))
        return probabilities.argmax(axis=1)

    def outcomes(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
    ) -> Outcomes:
        (classes, truth), predicted = self.classes_with(model, y), self.predicted(model, estimates)
        if unseen := len(classes) - estimates.shape[1]:
            estimates = np.pad(estimates, [(0, 0), (0, unseen)])
        costs = self._loss(classes)[truth, predicted] if self.study.loss else None
        return Outcomes(truth, predicted, estimates, costs, self.positive(classes), classes, weights)

    def calibrate(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> PlattScaling | None:
        """Balancing inflates the probabilities of rare classes, so it always calls for calibration."""
        truth = self.classes_with(model, y)[1]
        known = truth < estimates.shape[1]
        if not known.any():
            return None
        always = isinstance(model, Model) and (
            self.study.prepare.balance != "none" or not hasattr(model.estimator, "predict_proba")
        )
        return fit_calibration(
            estimates[known], truth[known], always, None if weights is None else weights[known]
        )

    def decide(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Decision | None:
        if self.study.loss or model.name == BASELINE:
            return None
        truth, positive = self.classes_with(model, y)[1], self.positive(model.classes.tolist())
        if self.study.prepare.balance != "none" or self.metric == "balanced_accuracy":
            sizes = np.bincount(truth, weights, len(model.classes))[: len(model.classes)]
            return Decision(weights=1 / np.maximum(sizes, 1))
        if positive is None or self.metric in ("accuracy", "error_rate"):
            return None
        is_positive = truth == positive
        wanted = self.metric in _FLAGGING_METRICS or np.average(is_positive, weights=weights) < RARE_SHARE
        if not wanted or is_positive.sum() < _LEAST_POSITIVES:
            return None
        threshold = threshold_for(estimates[:, positive], is_positive, weights, Deciding())[0]
        return Decision(None, positive, threshold)

    def _loss(self, classes: list[object]) -> np.ndarray:
        labels, given = [str(label) for label in classes], self.study.loss or {}
        return np.array(
            [[given.get(true, {}).get(chosen, float(true != chosen)) for chosen in labels] for true in labels]
        )


class ClassifyFitting(SupervisedFitting):
    scoring: ClassifyScoring

    def sample(self, candidate: Candidate, rows: Rows) -> Rows:
        """With a row of every class, so that the model knows them all."""
        sample, target = super().sample(candidate, rows), str(self.study.target)
        if len(sample) == len(rows):
            return rows
        classes = rows.column(target).drop_duplicates()
        lacking = classes.index[~classes.isin(sample.column(target).unique())]
        return replace(sample, positions=np.sort(np.append(sample.positions, lacking)))

    def fit_each(
        self, candidate: Candidate, settings: Settings, space: list[Settings], rows: Rows
    ) -> Iterator[tuple[Model, TrainingRows]]:
        if rows.column(str(self.study.target)).nunique() > 1:
            return super().fit_each(candidate, settings, space, rows)
        # An early fold in time, or a few groups, may hold one class. Every method then predicts that class.
        X = rows.X
        estimator = BaselineClassifier().fit(X, rows.labels)
        model = Model(candidate.algorithm.name, Preparation(X.columns.tolist(), []), estimator, len(rows))
        return iter([(model, TrainingRows(X, rows.labels))] * max(len(space), 1))

    def widened(self, model: Model, rows: Rows) -> Model:
        return replace(model, all_classes=np.sort(pd.unique(rows.labels)))

    def finish(self, contest: Contest) -> Evidence:
        """The user's wish replaces the default rule only now, so that changing it refits no fold."""
        evidence, wish = super().finish(contest), self.study.decide
        if wish.sets_threshold:
            positive = self.scoring.positive(evidence.tested.classes.tolist())
            if positive is None:
                raise InputError(
                    "A threshold needs the class to act on, among those of training. Set decide.positive."
                )
            threshold = threshold_for(*out_of_fold_scores(self.scoring, evidence, positive), wish)[0]
            for model in (evidence.tested, *evidence.fold_models):
                model.decision = Decision(None, positive, threshold)
            final_place = self.scoring.positive(evidence.final.classes.tolist())
            evidence.final.decision = Decision(None, final_place, threshold)
        return evidence

    def carried_over(self, model: AnyModel, validation: Validation, rows: Rows) -> AnyModel:
        """A class that only the hold-out has is new to the refitted model, and gets no adjustment."""
        model = super().carried_over(model, validation, rows)
        places = pd.Index(pd.unique(rows.labels)).sort_values().get_indexer(model.classes)
        if (places >= 0).all():
            return model
        calibration, decision = model.calibration, model.decision
        if isinstance(calibration, PlattScaling):
            offsets = np.where(places < 0, calibration.offsets.mean(), calibration.offsets[places])
            calibration = replace(calibration, offsets=offsets)
        if decision and decision.weights is not None:
            decision = Decision(np.where(places < 0, decision.weights.max(), decision.weights[places]))
        elif decision:
            decision = replace(decision, positive=self.scoring.positive(model.classes.tolist()))
        return replace(model, calibration=calibration, decision=decision)


def out_of_fold_scores(
    scoring: ClassifyScoring, evidence: Evidence, positive: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The winner's probabilities of the positive class, which rows are of it, and the rows' weights."""
    predictions, validated = evidence.validation(evidence.tested.name).predictions, evidence.folds.validated
    if predictions is None:
        raise InputError(
            "A threshold is set by cross-validation, and this table is too small for it. Add rows."
        )
    labels, weights = evidence.training.truth(validated)
    truth = scoring.classes_with(evidence.tested, labels)[1]
    return predictions[validated, positive], truth == positive, weights


def place_of_label(label: str | None, classes: list[object]) -> int | None:
    """`true` names the class True, as the reader takes such spellings for one value.

    >>> place_of_label("true", ["False", "True"]), place_of_label("1", [0, 1])
    (1, 1)
    """
    names = [str(each) for each in classes]
    if label in names:
        return names.index(label)
    folded = [name.casefold() for name in names]
    return folded.index(label.casefold()) if label is not None and label.casefold() in folded else None
