"""What passes between the stages of an analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.adjustments import Decision, PlattScaling, Smearing
from assay.analyses.fitted import Model
from assay.analyses.ranges import Ranges
from assay.analyses.registry import Algorithm, Settings
from assay.blocks import Block, Section
from assay.codec import storable
from assay.data.columns import Column
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import Folds

if TYPE_CHECKING:
    from assay.analyses.forecast.past import Past

Scores = dict[str, float]


class Candidate(NamedTuple):
    algorithm: Algorithm
    recipe: Recipe
    seed: int
    log_target: bool = False
    """Whether it learns the logarithm of the target."""
    most_rows: int | None = None
    """The sample on which it fell behind in a large table's race. It gets no more rows than that."""


@storable
@dataclass
class Trained:
    model: Model
    settings: Settings
    """What `train` chose. The folds and a refit use them again."""
    blocks: list[Block]
    """How they were chosen, and what the model learned."""


@storable
class FoldScores(NamedTuple):
    validation: Scores
    training: Scores
    """On the rows that the fold learned from. May be empty."""


@dataclass
class Validation:
    """What cross-validation leaves. Only classification and regression have more than the scores."""

    folds: list[FoldScores]
    predictions: np.ndarray | None = None
    """For each training row, the estimate of the fold that did not learn from it. NaN if there is none."""
    models: list[Model] | None = None
    """Each fold's model, unless they are too large to keep."""
    calibration: PlattScaling | Smearing | None = None
    decision: Decision | None = None
    weights: dict[str, float] = field(default_factory=dict)
    """A blend's, by candidate."""
    blocks: list[Block] = field(default_factory=list)


@dataclass
class Standing:
    """A line of the leaderboard."""

    model: str
    status: str
    """ok, skipped, failed or stale."""
    reason: str = ""
    folds: list[FoldScores] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for fold in self.folds for metric in fold.validation))

    def scores(self, metric: str) -> np.ndarray:
        return np.array([fold.validation.get(metric, np.nan) for fold in self.folds])

    def mean(self, metric: str) -> float:
        """Over the folds where the metric is defined."""
        return float(pd.Series(self.scores(metric), dtype=float).mean())

    def deviation(self, metric: str) -> float:
        return float(pd.Series(self.scores(metric), dtype=float).std())


@dataclass
class Contest:
    """The candidates as the earlier stages left them. Each function takes a candidate's name."""

    training: Rows
    holdout: Rows
    """Empty under `split.holdout=0`."""
    folds: Folds
    standings: list[Standing]
    """Those that were scored, best first."""
    candidate: Callable[[str], Candidate]
    trained: Callable[[str], Trained]
    validation: Callable[[str], Validation]
    rng: np.random.Generator

    @property
    def winner(self) -> Candidate:
        return self.candidate(self.standings[0].model)

    @property
    def all_rows(self) -> Rows:
        return self.training.joined(self.holdout)

    @property
    def refits(self) -> bool:
        return self.training.study.refit and len(self.holdout) > 0


@dataclass
class Evidence(Contest):
    """What `evaluate` has before it."""

    tested: Any
    """The winner, a `Model` or a `Blend`, as the hold-out scores it: fitted on the training rows alone."""
    final: Any
    """The model that is saved: the winner fitted on all rows or, under `refit=false`, the tested one."""
    fold_models: list[Any]
    """The winner of a classification or a regression, as each fold fitted it."""


@dataclass
class Evaluation:
    holdout: Scores
    verdict: list[Block]
    """Plain sentences and findings. They open the report."""
    sections: list[Section]
    files: dict[str, pd.DataFrame | str] = field(default_factory=dict)
    """Put beside the report and in MLflow: a table under NAME.csv or NAME.parquet, or text under any name."""
    predictions: np.ndarray | None = None
    """The winner's estimate for each row of the table, by a model that never saw it. NaN if there is none."""
    additions: dict[str, Any] = field(default_factory=dict)
    """Further fields of the `SavedModel`."""


@storable
@dataclass
class SavedModel:
    """All that prediction needs."""

    model: Any
    """A `Model`, or a `Blend`."""
    columns: list[Column]
    """As the reader learned them."""
    settings: dict[str, Any]
    """Those of the study's settings that bear on reading and predicting."""
    levels: dict[str, np.ndarray] = field(default_factory=dict)
    """The categories that each feature had in training."""
    ranges: Ranges | None = None
    past: "Past | None" = None
    """A forecast's series, which it continues."""
    background: pd.DataFrame | None = None
    """The features of a few training rows, which a row's reasons are measured against."""
