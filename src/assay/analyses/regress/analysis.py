"""Regression."""

import pandas as pd

from assay.analyses.records import SavedModel
from assay.analyses.regress.fitting import RegressFitting, RegressScoring
from assay.analyses.regress.log_scale import choose_log_forms
from assay.analyses.regress.verdict import RegressJudging
from assay.analyses.supervised.analysis import SupervisedAnalysis
from assay.blocks import Block
from assay.data.prepared import Form
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.steps import Step
from assay.errors import InputError


class RegressAnalysis(SupervisedAnalysis):
    scoring_class = RegressScoring
    fitting_class = RegressFitting
    judging_class = RegressJudging
    fitting: RegressFitting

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
