"""How one kind of study scores a model on rows."""

from typing import ClassVar

import numpy as np

from assay.analyses.fitted import Model
from assay.analyses.records import (
    Scores,
)
from assay.data.rows import Rows
from assay.errors import unknown
from assay.extensions import specs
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
        return specs.name_of(self.study.metric) if self.study.metric else next(iter(self.metrics))

    @property
    def higher_is_better(self) -> bool:
        if self.metric not in self.metrics:
            raise unknown(f"metric for kind {self.study.kind}:", self.metric, self.metrics)
        return self.metrics[self.metric]

    def merit(self, score: float) -> float:
        """The study's metric, turned so that higher is better. An undefined score is the worst."""
        return -np.inf if np.isnan(score) else score if self.higher_is_better else -score

    def score(self, model: Model, rows: Rows) -> Scores:
        raise NotImplementedError

    def validation_sample(self, rows: Rows) -> Rows:
        """Seeded by the study alone, so that every candidate is scored on the same rows."""
        return rows.sample(VALIDATION_ROWS, np.random.default_rng(self.study.seed))
