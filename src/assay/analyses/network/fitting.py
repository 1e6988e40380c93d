"""How a network study fits and scores its candidates."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from assay.analyses.fitted import Model
from assay.analyses.fitting import Fitting
from assay.analyses.records import Candidate, Scores
from assay.analyses.registry import BASELINE, Settings
from assay.analyses.scoring import Scoring
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.study import Study

_PREPARING_ROWS = 200_000


class NetworkScoring(Scoring):
    metrics: ClassVar = {"log_likelihood": True}

    def states(self, model: Model, rows: Rows) -> pd.DataFrame:
        """The rows as the network sees them."""
        return model.prepare(_all_variables(rows))

    def score(self, model: Model, rows: Rows) -> Scores:
        return {self.metric: model.estimator.score(self.states(model, self.validation_sample(rows)))}


class NetworkFitting(Fitting[NetworkScoring]):
    def estimator(self, candidate: Candidate, settings: Settings) -> Any:
        known = {} if candidate.algorithm.name == BASELINE else known_arcs(self.study)
        return super().estimator(candidate, known | settings)

    def fit(self, candidate: Candidate, settings: Settings, rows: Rows) -> tuple[Model, TrainingRows]:
        """Likelihoods compare only over the same states, so all candidates learn those from one sample."""
        rng = np.random.default_rng(self.study.seed)
        preparing, sample = preparing_rows(rows), _all_variables(self.sample(candidate, rows))
        preparation, prepared = candidate.recipe.learn("table", preparing, rng)
        if len(preparing) < len(rows) or len(sample) < len(rows):
            prepared = TrainingRows(preparation.apply(sample.X))
        estimator = self.estimator(candidate, settings).fit(prepared.X)
        return Model(candidate.algorithm.name, preparation, estimator, len(sample)), prepared


def known_arcs(study: Study) -> Settings:
    """What the user said of the graph, as the estimator's parameters."""
    return {name: value for name, value in study.network.model_dump(mode="json").items() if value}


def preparing_rows(rows: Rows) -> Rows:
    return _all_variables(rows).sample(_PREPARING_ROWS, np.random.default_rng(rows.study.seed))


def _all_variables(rows: Rows) -> Rows:
    return replace(rows, study=rows.study.model_copy(update={"target": None}))
