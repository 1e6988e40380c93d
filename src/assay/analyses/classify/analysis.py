"""Classification."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from assay.analyses import checks
from assay.analyses.metrics import Outcomes, roc_curves
from assay.analyses.records import Candidate, Model, SavedModel
from assay.analyses.registry import Plan, Settings
from assay.analyses.supervised.analysis import Supervised
from assay.blocks import Block, Finding, Heatmap, Line, Lines, Table
from assay.data.prepared import TrainingRows
from assay.data.reading import Dataset
from assay.data.recipe import Preparation
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.errors import InputError, unknown
from assay.expectations.check import Check
from assay.language import counted, say
from assay.models.base import Estimator
from assay.models.baseline import BaselineClassifier
from assay.models.bayes.risk import minimum_risk

_IMBALANCE = 10
_NAMED = 5
_MATRIX_CLASSES = 40
_CURVES, _CURVE_POINTS = 6, 200


class Classify(Supervised):
    has_classes = True
    fold_metrics = ("accuracy", "error_rate", "balanced_accuracy", "log_loss")
    metrics: ClassVar = {
        "accuracy": True,
        "error_rate": False,
        "balanced_accuracy": True,
        "f1_macro": True,
        "roc_auc": True,
        "log_loss": False,
        "expected_cost": False,
    }

    @property
    def metric(self) -> str:
        if self.study.metric == "expected_cost" and not self.study.loss:
            raise InputError("The metric expected_cost needs a loss matrix. Set loss.TRUE.PREDICTED=COST.")
        return self.study.metric or ("expected_cost" if self.study.loss else "accuracy")

    def checks(self, data: Dataset) -> list[Check]:
        found = super().checks(data)
        return (
            [*found, checks.classes_repeat(self.target, int(data.frame[self.target].count()))]
            if found[1:]
            else found
        )

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        split, blocks = super().split(data, rng)
        labels = Rows(data, self.study, np.append(split.training, split.holdout)).labels
        codes, classes = pd.factorize(labels)
        sizes = pd.Series(np.bincount(codes), classes).rename(str).sort_values(ascending=False, kind="stable")
        for true, costs in (self.study.loss or {}).items():
            for label in (true, *costs):
                if label not in sizes.index:
                    raise unknown("class in the loss matrix:", label, sizes.index)
        return split, [*blocks, *_rare_classes(sizes, split), *_imbalance(sizes)]

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan = super().plan(candidate, rows)
        if (
            self._lacks_probabilities(super().estimator(candidate, plan.settings))
            and not self.study.candidates
        ):
            return replace(plan, skip=say("It gives no probabilities, which this study needs."))
        return plan

    def estimator(self, candidate: Candidate, settings: Settings) -> Estimator:
        estimator = super().estimator(candidate, settings)
        if self._lacks_probabilities(estimator):
            raise InputError(
                f"It gives no probabilities, which {'loss' if self.study.loss else self.metric} needs."
            )
        return estimator

    def _lacks_probabilities(self, estimator: Estimator) -> bool:
        needed = bool(self.study.loss) or self.metric in ("roc_auc", "log_loss")
        return needed and not hasattr(estimator, "predict_proba")

    def sample(self, candidate: Candidate, rows: Rows) -> Rows:
        """With a row of every class, so that the model knows them all."""
        sample = super().sample(candidate, rows)
        if len(sample) == len(rows):
            return rows
        classes = rows.column(self.target).drop_duplicates()
        lacking = classes.index[~classes.isin(sample.column(self.target).unique())]
        return replace(sample, positions=np.sort(np.append(sample.positions, lacking)))

    def fit_each(
        self, candidate: Candidate, settings: Settings, space: list[Settings], rows: Rows
    ) -> Iterator[tuple[Model, TrainingRows]]:
        if rows.column(self.target).nunique() > 1:
            return super().fit_each(candidate, settings, space, rows)
        # An early fold in time, or a few groups, may hold one class. Every method then predicts that class.
        X = rows.X
        estimator = BaselineClassifier().fit(X, rows.labels)
        model = Model(candidate.algorithm.name, Preparation(X.columns.tolist(), []), estimator, len(rows))
        return iter([(model, TrainingRows(X, rows.labels))] * max(len(space), 1))

    def _loss(self, classes: list[object]) -> np.ndarray:
        labels, given = [str(label) for label in classes], self.study.loss or {}
        return np.array(
            [[given.get(true, {}).get(said, float(true != said)) for said in labels] for true in labels]
        )

    def _decide(self, estimator: Estimator, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's place among the estimator's classes, and its probabilities. The two always agree."""
        if not hasattr(estimator, "predict_proba"):
            return pd.Index(estimator.classes_).get_indexer(estimator.predict(X)), None
        shares = estimator.predict_proba(X)
        if self.study.loss:
            return minimum_risk(shares, self._loss(estimator.classes_.tolist())), shares
        return shares.argmax(axis=1), shares

    def _classes(self, model: Model, y: np.ndarray) -> tuple[list[object], np.ndarray]:
        """Those that the model knows, then those that it never saw; and each row's place among them."""
        codes, present = pd.factorize(y)
        known = model.estimator.classes_.tolist()
        classes = known + sorted(set(present.tolist()) - set(known))
        places = {label: place for place, label in enumerate(classes)}
        return classes, np.array([places[label] for label in present.tolist()])[codes]

    def outcomes(self, model: Model, X: pd.DataFrame, y: np.ndarray) -> Outcomes:
        (classes, truth), (predicted, shares) = self._classes(model, y), self._decide(model.estimator, X)
        if shares is not None and shares.shape[1] < len(classes):
            shares = np.pad(shares, [(0, 0), (0, len(classes) - shares.shape[1])])
        return Outcomes(
            truth, predicted, shares, self._loss(classes)[truth, predicted] if self.study.loss else None
        )

    def diagnose(self, model: Model, outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> list[Block]:
        labels = pd.Index([str(label) for label in self._classes(model, rows.labels)[0]])
        counts = np.zeros((len(labels), len(labels)), np.int64)
        np.add.at(counts, (outcomes.truth, outcomes.predicted), 1)
        matrix = pd.DataFrame(counts, labels.rename(say("True class")), labels.rename(say("Predicted class")))
        right, true, said = np.diag(counts), matrix.sum(axis=1), matrix.sum(axis=0).to_numpy()
        by_class = pd.DataFrame(
            {
                say("Rows"): true,
                say("Precision"): pd.Series(right, true.index) / said,
                say("Recall"): right / true,
                "F1": 2 * right / (true + said),
            }
        )
        shown = np.sort(np.argsort(-true.to_numpy(), kind="stable")[:_MATRIX_CLASSES])
        note = say("The {count} commonest classes.", count=len(shown)) if len(shown) < len(labels) else ""
        return [
            Heatmap(say("Confusion matrix"), matrix.iloc[shown, shown], note=note),
            *_roc(outcomes, labels),
            Table(say("Scores by class"), by_class),
        ]

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        estimator = saved.model.estimator
        places, shares = self._decide(estimator, saved.model.preparation.apply(frame))
        truths = any(column.boolean for column in saved.columns if column.name == self.target)
        columns = {"prediction": (estimator.classes_ == "True" if truths else estimator.classes_)[places]}
        if shares is not None:
            columns |= {
                f"probability_{label}": share
                for label, share in zip(estimator.classes_.tolist(), shares.T, strict=True)
            }
        return pd.DataFrame(columns)


def _rare_classes(sizes: pd.Series, split: Split) -> list[Finding]:
    rare = sizes[sizes <= split.folds.scored_in.max() + 1].iloc[::-1]
    if not len(rare):
        return []
    names = say(", ").join(
        say("{name!r} ({rows})", name=name, rows=counted(size, "row"))
        for name, size in rare.iloc[:_NAMED].items()
    )
    if len(rare) > _NAMED:
        names = say("{names} and {rest:,} more", names=names, rest=len(rare) - _NAMED)
    message = say(
        "Too rare to be in the hold-out and every fold: {classes}. Each row is still scored at most once. "
        "A class's only row is learned from, and in a random split never scored.",
        classes=names,
    )
    return [Finding("rare_class", message, say("Collect more such rows, or merge them with another class."))]


def _imbalance(sizes: pd.Series) -> list[Finding]:
    share = sizes.iloc[0] / sizes.sum()
    if share <= 0.85 and (share < 0.5 or sizes.iloc[0] < _IMBALANCE * sizes.iloc[1:].median()):
        return []
    message = say(
        "The classes are imbalanced: {label!r} has {share:.1%} of the rows, so accuracy flatters any model.",
        label=sizes.index[0],
        share=share,
    )
    remedy = say("Consider metric=f1_macro, prepare.balance=weights or a loss matrix.")
    return [Finding("imbalance", message, remedy)]


def _roc(outcomes: Outcomes, labels: pd.Index) -> list[Block]:
    curves = []
    for place, false, true in roc_curves(outcomes):
        kept = np.unique(np.linspace(0, len(false) - 1, _CURVE_POINTS).astype(np.intp))
        area = float(np.trapezoid(true, false))
        curves.append((area, Line(f"{labels[place]} (AUC {area:.3f})", false[kept], true[kept])))
    if not curves:
        return []
    lines = [line for _, line in sorted(curves, key=lambda curve: curve[0])[:_CURVES]]
    note = (
        say("Each class against the rest; the {count} weakest are drawn.", count=_CURVES)
        if curves[_CURVES:]
        else ""
    )
    return [
        Lines(
            say("ROC curve"),
            say("False positive rate"),
            say("True positive rate"),
            lines,
            diagonal=True,
            note=note,
        )
    ]
