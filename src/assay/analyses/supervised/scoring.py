"""Scores of a model that has a target."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from assay.analyses.adjustments import Decision, PlattScaling, Smearing
from assay.analyses.fitted import Blend, Model
from assay.analyses.metrics import METRICS, Metric, Outcomes, thinned
from assay.analyses.own_metric import OwnMetric, own_metric
from assay.analyses.records import Scores
from assay.analyses.scoring import Scoring
from assay.data.rows import Rows


class SupervisedScoring(Scoring):
    fold_metrics: ClassVar[tuple[str, ...]]
    """The scores that every fold reports beside the study's metric."""

    @cached_property
    def _own_metric(self) -> OwnMetric | None:
        setting, positive = self.study.metric, self.study.decide.positive
        if setting is None or (isinstance(setting, str) and setting in METRICS):
            return None
        labels: list[list[object]] = [[0, 1], ["", positive or "other"]]
        return own_metric(setting, labels if self.has_classes else [])

    @property
    def higher_is_better(self) -> bool:
        return self._own_metric.higher_is_better if self._own_metric else super().higher_is_better

    def function(self, name: str) -> Metric:
        return self._own_metric.function if self._own_metric and name == self.metric else METRICS[name]

    def positive(self, classes: list[object]) -> int | None:
        """The place of the class to act on."""
        return None

    def outcomes(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
    ) -> Outcomes:
        """The model's estimates and decisions, beside the truth. Only classes have `weights`."""
        raise NotImplementedError

    def thinned(
        self, y: np.ndarray, weights: np.ndarray | None, most: int
    ) -> tuple[slice | np.ndarray, np.ndarray | None]:
        """The places of about `most` rows that stand for all, and their weights."""
        if self.has_classes:
            return thinned(y, weights, most)
        return slice(None, None, 1 + len(y) // most), None

    def calibrate(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> PlattScaling | Smearing | None:
        """From the model's estimates for rows that it did not see. None where nothing would be gained."""
        return None

    def decide(
        self, model: Model | Blend, estimates: np.ndarray, y: np.ndarray, weights: np.ndarray | None
    ) -> Decision | None:
        """The default rule for choosing a class, learned from such estimates too."""
        return None

    def scores(self, outcomes: Outcomes, metrics: list[str] | None = None) -> Scores:
        return {name: self.function(name)(outcomes) for name in metrics or [self.metric]}

    def score(self, model: Model | Blend, rows: Rows, metrics: list[str] | None = None) -> Scores:
        return self.scores(self.outcomes(model, model.estimate(rows.X), rows.labels, rows.weights), metrics)
