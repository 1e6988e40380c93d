"""Contributions to the scores of linear models and of trees, which need no sampling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.adjustments import aligned
from assay.analyses.explaining.columns import Families
from assay.analyses.explaining.links import Elementwise, Link, Matrix, Softmax, calibration_links
from assay.analyses.fitted import Model
from assay.data import steps
from assay.data.recipe import Preparation
from assay.models.ensembles.adaboost import AdaBoostClassifier
from assay.models.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from assay.models.ensembles.rounds import Booster
from assay.models.linear.classifier import LinearClassifier
from assay.models.linear.regressor import LinearRegressor
from assay.models.trees.base import TreeEstimator
from assay.models.trees.shapley import TreeShapley

_LINEAR = (LinearClassifier, LinearRegressor)
_FORESTS = (RandomForestClassifier, RandomForestRegressor)


class Scored(NamedTuple):
    """Some rows, as one part of a model sees them."""

    scores: np.ndarray
    """(rows, width)."""
    contributions: Callable[[np.ndarray], np.ndarray]
    """From slopes (rows, background rows, width) to each column's weighted share, as (rows, columns)."""


def additive(scores: np.ndarray, terms: np.ndarray, background_terms: np.ndarray) -> Scored:
    """For scores that are a constant plus a term for each column. Terms are (rows, columns, width)."""

    def contributions(slopes: np.ndarray) -> np.ndarray:
        ours = np.einsum("rck,rk->rc", terms, slopes.sum(axis=1))
        return ours - np.einsum("rbk,bck->rc", slopes, background_terms)

    return Scored(scores, contributions)


def is_exact(model: Model) -> bool:
    """A subclass of the user's may predict in another way, so it is sampled."""
    estimator = model.estimator
    return (
        isinstance(estimator, (*_LINEAR, *_FORESTS, Booster, TreeEstimator))
        and type(estimator).__module__.startswith("assay.models.")
        and not _mixes_columns(model.preparation)
    )


def _mixes_columns(preparation: Preparation) -> bool:
    """Whether some prepared column may depend on several features."""
    return any(
        isinstance(step, steps.Extract | steps.UserStep)
        or (isinstance(step, steps.AddLinearScore) and bool(step.names_) and len(step.columns_) > 1)
        or (isinstance(step, steps.EncodeTargets) and any(len(group) > 1 for group in step.groups_))
        for step in preparation.steps
    )


class ExactPart:
    """One model. `prepared` is the `background` after the model's preparation."""

    def __init__(
        self, model: Model, prepared: pd.DataFrame, background: pd.DataFrame, families: Families
    ) -> None:
        self.estimator, self.trend, self.columns = model.estimator, model.trend, len(families)
        self.places = {name: place for place, family in enumerate(families.values()) for name in family}
        sources = model.preparation.sources or {}
        self.owners = np.array([self.places[sources.get(name, name)] for name in prepared.columns], np.int64)
        if isinstance(self.estimator, _LINEAR):
            self.centre = prepared.to_numpy(np.float64).mean(axis=0)
            self.background_terms = self._terms(prepared)
        else:
            trees = getattr(self.estimator, "tree_", None) or self.estimator.members_
            self.trees = TreeShapley.of(trees, self.owners, self.estimator._code_table(prepared))
        self.background_trend = self.trend.at(background) if self.trend else None
        self.background_scores = self.score(prepared, background).scores
        self.links = [*_estimator_links(model, self.background_scores), *calibration_links(model.calibration)]

    def score(self, prepared: pd.DataFrame, rows: pd.DataFrame) -> Scored:
        own = self._estimator_score(prepared)
        if self.trend is None:
            return own
        line, place = self.trend.at(rows)[:, None], self.places[self.trend.column]

        def contributions(slopes: np.ndarray) -> np.ndarray:
            result = own.contributions(slopes)
            result[:, place] += (slopes[:, :, 0] * (line - self.background_trend)).sum(axis=1)
            return result

        return Scored(own.scores + line, contributions)

    def _estimator_score(self, prepared: pd.DataFrame) -> Scored:
        estimator = self.estimator
        if isinstance(estimator, _LINEAR):
            linear = estimator.decision_function if hasattr(estimator, "classes_") else estimator.predict
            scores = linear(prepared).reshape(len(prepared), -1)
            return additive(scores, self._terms(prepared), self.background_terms)
        matrix = estimator._code_table(prepared)
        scores = _tree_scores(estimator, matrix)
        share = 1 / len(estimator.members_.roots) if isinstance(estimator, _FORESTS) else 1.0
        return Scored(
            share * scores, lambda slopes: self.trees.contributions(matrix, share * slopes, self.columns)
        )

    def _terms(self, prepared: pd.DataFrame) -> np.ndarray:
        coef = np.atleast_2d(self.estimator.coef_)
        terms = np.zeros((self.columns, len(prepared), len(coef)))
        centred = prepared.to_numpy(np.float64) - self.centre
        for owner, cells, weights in zip(self.owners, centred.T, coef.T, strict=True):
            terms[owner] += np.outer(cells, weights)
        return terms.transpose(1, 0, 2)


def _tree_scores(estimator: Any, matrix: np.ndarray) -> np.ndarray:
    """The sum of the trees' values."""
    if isinstance(estimator, TreeEstimator):
        return estimator.tree_.predict(matrix)
    start = getattr(estimator, "initial_scores_", np.zeros(estimator.members_.values.shape[1]))
    return estimator.members_.add_to(np.tile(start, (len(matrix), 1)), matrix)


def _estimator_links(model: Model, scores: np.ndarray) -> list[Link]:
    """From the scores to what `Model.estimate` calibrates."""
    estimator, links = model.estimator, list[Link]()
    if not hasattr(estimator, "classes_"):
        return [Elementwise(model.target_scale.back)] if model.target_scale else []
    classes = len(estimator.classes_)
    if isinstance(estimator, AdaBoostClassifier):  # Every row has the same total of votes.
        links += [Matrix(np.eye(classes) * classes / max(classes - 1, 1) ** 2 / scores[0].sum()), Softmax()]
    elif isinstance(estimator, Booster | LinearClassifier):
        links += [Matrix(np.eye(classes)[-scores.shape[1] :]), Softmax()]  # One score is the second class's.
    return [*links, Matrix(aligned(np.eye(classes), estimator.classes_, model.classes))]
