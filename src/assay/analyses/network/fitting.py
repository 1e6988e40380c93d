"""How a network study fits and scores its candidates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from assay.analyses import tuning
from assay.analyses.fitted import Model
from assay.analyses.fitting import Fitting
from assay.analyses.records import Candidate, Scores
from assay.analyses.registry import BASELINE, Settings
from assay.analyses.scoring import Scoring
from assay.blocks import Block, Table
from assay.data.prepared import TrainingRows
from assay.data.rows import Rows
from assay.language import metric_title, say
from assay.study import Study

_PREPARING_ROWS = 200_000


class Trial(NamedTuple):
    score: float
    error: float
    """The standard error of the score on one set of validation rows."""
    parameters: float


def simplest_within_noise(trials: Sequence[Trial]) -> int:
    """The place of the smallest network whose score is within two standard errors of the best.

    >>> simplest_within_noise([Trial(-10.0, 0.1, 900), Trial(-10.1, 0.1, 400), Trial(-11.0, 0.1, 200)])
    1
    """
    best = max(trials, key=lambda trial: trial.score)
    near = [place for place, trial in enumerate(trials) if not trial.score < best.score - 2 * best.error]
    return min(near, key=lambda place: (trials[place].parameters, -trials[place].score))


class NetworkScoring(Scoring):
    metrics: ClassVar = {"log_likelihood": True}

    def states(self, model: Model, rows: Rows) -> pd.DataFrame:
        """The rows as the network sees them."""
        return model.prepare(_all_variables(rows))

    def score(self, model: Model, rows: Rows) -> Scores:
        score = model.estimator.score(self.states(model, self.validation_sample(rows)))
        return {self.metric: score, "parameters": float(model.estimator.n_parameters_)}


class NetworkFitting(Fitting[NetworkScoring]):
    explains_all_rows = True

    def compare_settings(
        self, candidate: Candidate, settings: Settings, space: list[Settings], splits: list[tuple[Rows, Rows]]
    ) -> tuple[int, Block]:
        trials = [self._trial(candidate, settings | change, splits) for change in space]
        chosen = simplest_within_noise(trials)
        frame = pd.DataFrame(trials).set_axis(
            [metric_title(self.scoring.metric), say("Standard error"), say("Free parameters")], axis=1
        )
        frame.insert(0, say("Settings"), list(map(tuning.describe_settings, space)))
        frame[say("Chosen")] = ["✓" if place == chosen else "" for place in range(len(space))]
        note = say(
            "By inner validation on training rows. Of the settings within two standard errors of the best, "
            "the one with the fewest parameters is chosen: false arcs cost a score next to nothing."
        )
        return chosen, Table(say("Tuning"), frame, note)

    def _trial(self, candidate: Candidate, settings: Settings, splits: list[tuple[Rows, Rows]]) -> Trial:
        rounds = []
        for train, validation in splits:
            model = self.fit(candidate, settings, train)[0]
            by_row = pd.Series(model.estimator.score_samples(self.scoring.states(model, validation)))
            error = by_row.sem() if np.isfinite(by_row).all() else 0.0
            rounds.append((by_row.mean(), error, model.estimator.n_parameters_))
        return Trial(*np.mean(rounds, axis=0))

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
