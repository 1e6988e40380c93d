"""Regression."""

from typing import ClassVar

import numpy as np
import pandas as pd

from assay.analyses import checks
from assay.analyses.metrics import METRICS, Outcomes, shown
from assay.analyses.records import Model, SavedModel
from assay.analyses.supervised import series
from assay.analyses.supervised.analysis import Supervised
from assay.blocks import Block, Scatter, Text
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.data.steps import Step
from assay.errors import InputError
from assay.expectations.check import Check
from assay.language import say

_DOTS = 1_000


class Regress(Supervised):
    fold_metrics = ("rmse", "mae", "r2")
    metrics: ClassVar = {"rmse": False, "mae": False, "r2": True}

    def checks(self, data: Dataset) -> list[Check]:
        found = super().checks(data)
        is_number = self.target_column(data.columns).type == "number"
        return [*found, checks.target_is_a_number(self.target, is_number)] if found[1:] else found

    def steps(self, form: Form) -> list[Step]:
        refused = self.study.prepare.chosen_among("balance", "discretize=mdl", "extract=lda")
        if refused := refused + ["loss"] * bool(self.study.loss):
            raise InputError(
                f"{refused[0]} needs classes, and this is a regression. Remove it, or give --kind classify."
            )
        return super().steps(form)

    def outcomes(self, model: Model, X: pd.DataFrame, y: np.ndarray) -> Outcomes:
        return Outcomes(y, model.estimator.predict(X))

    def diagnose(self, model: Model, outcomes: Outcomes, rows: Rows, rng: np.random.Generator) -> list[Block]:
        true, predicted, *_ = outcomes.take(rng.permutation(len(rows))[:_DOTS])
        note = say("{count:,} rows, drawn at random.", count=_DOTS) if len(rows) > _DOTS else ""
        label = say("Predicted {target}", target=self.target)
        return [
            *self._last_value(outcomes, rows),
            Scatter(
                say("Actual against predicted"), label, self.target, predicted, true, diagonal=True, note=note
            ),
            Scatter(
                say("Residuals"),
                label,
                say("Actual minus predicted"),
                predicted,
                true - predicted,
                mark_y=0.0,
                note=note,
            ),
        ]

    def _last_value(self, outcomes: Outcomes, rows: Rows) -> list[Block]:
        if not self.study.layout.window:
            return []
        last = rows.column(series.lag_name(self.target, 1)).to_numpy(np.float64)
        known, score = np.flatnonzero(~np.isnan(last)), METRICS[self.metric]
        text = say(
            "Repeating the last value scores {naive} in {metric}, where the winner scores {score}.",
            naive=shown(score(Outcomes(outcomes.truth, last).take(known))),
            metric=self.metric,
            score=shown(score(outcomes.take(known))),
        )
        return [Text(text)]

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {"prediction": saved.model.estimator.predict(saved.model.preparation.apply(frame))}
        )
