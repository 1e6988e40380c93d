"""Clustering: of a table's rows, of its columns, or from a matrix that is given."""

import math
from typing import Any

import numpy as np
import pandas as pd

from assay.analyses.base import Analysis
from assay.analyses.cluster import dealing, matrix
from assay.analyses.cluster.fitting import ClusterFitting
from assay.analyses.cluster.scoring import ClusterScoring
from assay.analyses.cluster.verdict import ClusterJudging
from assay.analyses.records import SavedModel
from assay.blocks import Block, Finding, Text
from assay.data.prepared import Form
from assay.data.reading import Dataset
from assay.data.reading.sampling import Sampling
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.data.steps import KeepTrainingPairs, Scale, Step
from assay.errors import InputError
from assay.language import say
from assay.study.preparing import Preparing


class ClusterAnalysis(Analysis):
    scoring_class = ClusterScoring
    fitting_class = ClusterFitting
    judging_class = ClusterJudging
    forms = ("scaled",)

    def sampling(self) -> Sampling | None:
        return None if self.study.cluster.pairs else Sampling(None, self.study.split.group)

    def read(self, source: str | pd.DataFrame) -> Dataset:
        study = self.study
        if study.cluster.matrix:
            padded = study.read.model_copy(update={"broken_rows": "pad"})  # A triangle's lines are short.
            return matrix.given_matrix(
                Analysis(study.model_copy(update={"read": padded})).read(source), study
            )
        data = super().read(source)
        return matrix.correlation_matrix(data, study) if study.cluster.variables else data

    def infer_settings(self, data: Dataset) -> tuple[dict[str, Any], list[Finding]]:
        """The things in a matrix are seldom a sample of others, so none is held out."""
        inferred, findings = super().infer_settings(data)
        return inferred | ({"split.holdout": 0} if self.study.cluster.pairs else {}), findings

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        (split, blocks), rows = super().split(data, rng), Rows.all(data, self.study)
        if (
            len(rows) > dealing.MOST_ROWS
            or self.study.split.group
            or self.study.split.time
            or not split.folds.count
        ):
            return split, blocks
        # The default steps, so that studies which prepare the rows differently still share their folds.
        prepared = Recipe({"scaled": steps_for("scaled", Preparing())}, {}).learn("scaled", rows, rng)[1]
        text = say(
            "Neighbouring rows were dealt to the hold-out and the folds in turn, so that leaving some out"
            " opens no false gap in a thin cluster."
        )
        dealt = dealing.deal_evenly(np.array(prepared.X, np.float64, order="C"), split, rng)
        return dealt, [*blocks, Text(text)]

    def explore(self, rows: Rows, rng: np.random.Generator) -> list[Block]:
        if self.study.cluster.matrix or self.study.cluster.variables:
            return [Text(say("The table is a matrix of pairs, and is shown with the clusters."))]
        return super().explore(rows, rng)

    def steps(self, form: Form) -> list[Step]:
        """A 0/1 number weighs as a category does. As a z-score, a rare flag would outweigh all else."""
        return [
            Scale(step.method, math.sqrt(2)) if isinstance(step, Scale) and step.method == "zscore" else step
            for step in super().steps(form)
        ]

    def recipe(self, rows: Rows, rng: np.random.Generator) -> tuple[Recipe, list[Block]]:
        if not (pairs := self.study.cluster.pairs):
            return super().recipe(rows, rng)
        if unused := sorted(self.study.prepare.model_dump(exclude_defaults=True)):
            raise InputError(f"prepare.{unused[0]} does not apply to a matrix. Leave it out.")
        recipe = Recipe(
            {
                "scaled": [KeepTrainingPairs(pairs, "distance")],
                "table": [KeepTrainingPairs(pairs, "similarity")],
            },
            {"scaled": len(rows)},
        )
        return recipe, [
            block for form in recipe.steps for block in recipe.learn(form, rows, rng)[0].describe()
        ]

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        if self.study.cluster.variables:
            raise InputError("This run clustered columns, and no rows. See its clusters.csv.")
        if self.study.cluster.matrix and frame[saved.model.features].isna().any(axis=None):
            raise InputError(
                f"A new row needs its {self.study.cluster.matrix} to every row. Fill in the blanks."
            )
        estimator, X = saved.model.estimator, saved.model.preparation.apply(frame)
        columns = {"prediction": estimator.predict(X)}
        if hasattr(estimator, "predict_proba"):
            columns |= {f"probability_{k}": shares for k, shares in enumerate(estimator.predict_proba(X).T)}
        return pd.DataFrame(columns)
