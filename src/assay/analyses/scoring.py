"""How one kind of study scores a model on rows."""

from typing import ClassVar

import numpy as np

from assay.analyses.fitted import Model
from assay.analyses.records import (
    Scores,
)
from assay.data.rows import Rows
from assay.study import Study

VALIDATION_ROWS = 50_000


class Scoring:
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

    def score(self, model: Model, rows: Rows) -> Scores:
        raise NotImplementedError

    def validation_sample(self, rows: Rows) -> Rows:
        """Seeded by the study alone, so that every candidate is scored on the same rows."""
        return rows.sample(VALIDATION_ROWS, np.random.default_rng(self.study.seed))
