"""How a reduction study chooses the rank, and scores what the components rebuild."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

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
from assay.errors import InputError
from assay.language import say
from assay.models.reduction.pca import PCA

FOLD_ROWS = 100_000
BATCH_CELLS = 4_000_000
_SUPERVISED = "lda"
_MOST_NUMBERED_CLASSES = 30


class ReduceScoring(Scoring):
    metrics: ClassVar = {"reconstruction_error": False, "explained_variance": True}

    def score(self, model: Model, rows: Rows) -> Scores:
        validation = scored_sample(model, rows)
        return reconstruction_scores(model, model.prepare(validation))


class ReduceFitting(Fitting[ReduceScoring]):
    explains_all_rows = True

    def default_candidates(self) -> list[str]:
        names = [name for name in super().default_candidates() if name != _SUPERVISED or self.study.target]
        # More components always rebuild rows better, so a rank of the user's own must not meet a larger one.
        return [name for name in names if "n_components" in self.study.models.get(name, {})] or names

    def candidates(self) -> list[str]:
        names = super().candidates()
        if _SUPERVISED in names and not self.study.target:
            raise InputError("lda separates classes. Name their column with --target, or use pca.")
        return names

    def plan(self, candidate: Candidate, rows: Rows) -> Plan:
        plan = super().plan(candidate, rows)
        target = str(self.study.target)
        if candidate.algorithm.name != _SUPERVISED or _holds_classes(rows.column(target)):
            return plan
        return replace(plan, skip=say("{column!r} does not hold classes to separate.", column=target))

    def choose_settings(self, candidate: Candidate, rows: Rows) -> tuple[Settings, list[Block]]:
        settings, components = self.plan(candidate, rows).settings, self.study.reduce.components
        if candidate.algorithm.name == BASELINE or not components:
            return settings, []
        return {"n_components": components} | settings, []

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """Unless the rank is given, every method gets PCA's, so that their errors can be compared.

        It is lowered to what these rows allow. LDA learns from the rows that have a label.
        """
        name, target = candidate.algorithm.name, self.study.target
        sample = self.sample(candidate, rows)
        preparation, prepared = self.prepare(candidate, sample)
        if name != BASELINE and "n_components" not in settings:
            rank = PCA(self.study.reduce.variance).fit(prepared.X).n_components_
            settings = settings | {"n_components": rank}
        most = min(prepared.X.shape)
        if target:
            labels = rows.data.frame[target].take(prepared.X.index)
            if name == _SUPERVISED:
                known = labels.notna().to_numpy()
                prepared, labels = prepared._replace(X=prepared.X[known]), labels[known]
                most = min(most, labels.nunique() - 1)
                if most < 1:
                    raise InputError(f"{target!r} has fewer than two classes. Choose another target for lda.")
            measured = name != _SUPERVISED and labels.dtype.kind in "fiu" and not _holds_classes(labels)
            prepared = prepared._replace(
                y=labels.to_numpy(float) if measured else _as_text(labels), target=target
            )
        if "n_components" in settings:
            settings = settings | {"n_components": min(settings["n_components"] or most, most)}
        estimator = self.estimator(candidate, settings).fit(prepared.X, prepared.y)
        return Model(name, preparation, estimator, len(sample)), prepared

    def score_fold(self, candidate: Candidate, trained: Trained, train: Rows, validation: Rows) -> FoldScores:
        """Folds run side by side, each with its own copies of the rows. More would barely move the axes."""
        few = train.sample(FOLD_ROWS, np.random.default_rng(self.study.seed))
        return super().score_fold(candidate, trained, few, validation)


def scored_sample(model: Model, rows: Rows) -> Rows:
    """Seeded by the study alone, so that every candidate is scored on the same rows."""
    most = max(2000, BATCH_CELLS // len(model.preparation.features))
    return rows.sample(most, np.random.default_rng(rows.study.seed))


def reconstruction_scores(model: Model, prepared: pd.DataFrame) -> Scores:
    lost = np.sum(residuals_of(model, prepared) ** 2)
    total = prepared.to_numpy(np.float64).var(axis=0).sum() * len(prepared)
    # At full rank only rounding is left, and that must not pick the winner.
    error = 0.0 if lost < 1e-20 * total else float(lost)
    return {
        "reconstruction_error": error / prepared.size,
        "explained_variance": float(1 - error / total) if total else np.nan,
    }


def residuals_of(model: Model, prepared: pd.DataFrame) -> np.ndarray:
    rebuilt = model.estimator.inverse_transform(model.estimator.transform(prepared))
    return prepared.to_numpy(np.float64) - rebuilt


def _holds_classes(labels: pd.Series) -> bool:
    """Whether there are at least two values, which repeat, and are few if they are numbers."""
    distinct = labels.nunique()
    few = labels.dtype.kind not in "fiuM" or distinct <= _MOST_NUMBERED_CLASSES
    return few and 2 <= distinct <= labels.count() / 2


def _as_text(labels: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(labels)
    names = [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]
    return np.array([*names, say("(missing)")], object)[codes]
