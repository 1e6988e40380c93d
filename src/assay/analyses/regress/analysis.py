"""Regression."""

import pandas as pd

from assay.analyses import checks
from assay.analyses.records import SavedModel
from assay.analyses.regress.fitting import RegressFitting, RegressScoring
from assay.analyses.regress.log_scale import choose_log_forms
from assay.analyses.regress.verdict import RegressJudging
from assay.analyses.supervised.analysis import SupervisedAnalysis
from assay.blocks import Block
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.steps import Step
from assay.errors import InputError
from assay.expectations.check import Check


class RegressAnalysis(SupervisedAnalysis):
    scoring_class = RegressScoring
    fitting_class = RegressFitting
    judging_class = RegressJudging
    fitting: RegressFitting

    def checks(self, data: Dataset) -> list[Check]:
        found = super().checks(data)
        if len(data.frame) < checks.least_rows(self.study):
            return found
        is_number = self.target_column(data.columns).type == "number"
        return [*found, checks.target_is_a_number(self.target, is_number)]

    def steps(self, form: Form) -> list[Step]:
        refused = self.study.prepare.chosen_among("balance", "discretize=mdl", "extract=lda")
        if refused := refused + ["loss"] * bool(self.study.loss):
            raise InputError(
                f"{refused[0]} needs classes, and this is a regression. Remove it, or give --kind classify."
            )
        if self.study.decide.positive is not None:
            raise InputError(
                "decide needs classes, and this is a regression. Remove it, or give --kind classify."
            )
        return super().steps(form)

    def log_target_forms(self, recipe: Recipe, rows: Rows) -> tuple[list[Form], list[Block]]:
        return choose_log_forms(self.fitting, recipe, rows)

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {"prediction": saved.model.estimate(frame)}
        if saved.ranges is not None:
            columns["lower"], columns["upper"] = saved.ranges.around(columns["prediction"], frame)
        return pd.DataFrame(columns)
