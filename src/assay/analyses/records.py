"""What passes between the stages of an analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from assay.analyses.registry import Algorithm, Settings
from assay.blocks import Block, Section
from assay.codec import storable
from assay.data.columns import Column
from assay.data.recipe import Preparation, Recipe
from assay.data.rows import Rows
from assay.data.splitting import Folds

Scores = dict[str, float]


class Candidate(NamedTuple):
    algorithm: Algorithm
    recipe: Recipe
    seed: int


@storable
@dataclass
class Model:
    """A fitted estimator, behind the preparation that was learned from the same rows."""

    name: str
    preparation: Preparation
    estimator: Any
    rows: int
    """How many rows it learned from."""

    def prepare(self, rows: Rows) -> pd.DataFrame:
        return self.preparation.apply(rows.X)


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


@storable
@dataclass
class Standing:
    """A line of the leaderboard."""

    model: str
    status: str
    """ok, skipped, failed or stale."""
    reason: str = ""
    folds: list[FoldScores] = field(default_factory=list)
    seconds: float = 0.0

    def scores(self, metric: str) -> np.ndarray:
        return np.array([fold.validation.get(metric, np.nan) for fold in self.folds])

    def mean(self, metric: str) -> float:
        """Over the folds where the metric is defined."""
        return float(pd.Series(self.scores(metric), dtype=float).mean())

    def deviation(self, metric: str) -> float:
        return float(pd.Series(self.scores(metric), dtype=float).std())


@dataclass
class Evidence:
    """What `evaluate` has before it."""

    training: Rows
    holdout: Rows
    folds: Folds
    standings: list[Standing]
    """Those that were scored, best first."""
    winner: Candidate
    trained: Callable[[str], Trained]
    """Loads a candidate as `train` left it."""
    final: Model
    """The model that is saved: the winner as trained or, under `refit`, fitted again on all rows."""
    rng: np.random.Generator


@storable
@dataclass
class Evaluation:
    holdout: Scores
    verdict: list[Block]
    """Plain sentences and findings. They open the report."""
    sections: list[Section]
    files: dict[str, pd.DataFrame | str] = field(default_factory=dict)
    """Put beside the report and in MLflow: a table under NAME.csv or NAME.parquet, or text under any name."""


@storable
@dataclass
class SavedModel:
    """All that prediction needs."""

    model: Model
    columns: list[Column]
    """As the reader learned them."""
    settings: dict[str, Any]
    """Those of the study's settings that bear on reading and predicting."""
    levels: dict[str, np.ndarray] = field(default_factory=dict)
    """The categories that each feature had in training."""
