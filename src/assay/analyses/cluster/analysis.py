"""Clustering."""

import numpy as np
import pandas as pd

from assay.analyses.base import Analysis
from assay.analyses.cluster import dealing
from assay.analyses.cluster.fitting import ClusterFitting, ClusterScoring
from assay.analyses.cluster.verdict import ClusterJudging
from assay.analyses.records import (
    SavedModel,
)
from assay.blocks import Block, Text
from assay.data.reading import Dataset
from assay.data.recipe import Recipe, steps_for
from assay.data.rows import Rows
from assay.data.splitting import Split
from assay.language import say
from assay.study.preparing import Preparing


class ClusterAnalysis(Analysis):
    scoring_class = ClusterScoring
    fitting_class = ClusterFitting
    judging_class = ClusterJudging

    def split(self, data: Dataset, rng: np.random.Generator) -> tuple[Split, list[Block]]:
        (split, blocks), rows = super().split(data, rng), Rows.all(data, self.study)
        if len(rows) > dealing.MOST_ROWS or self.study.split.group or self.study.split.time:
            return split, blocks
        # The default steps, so that studies which prepare the rows differently still share their folds.
        prepared = Recipe({"scaled": steps_for("scaled", Preparing())}, {}).learn("scaled", rows, rng)[1]
        text = say(
            "Neighbouring rows were dealt to the hold-out and the folds in turn, so that leaving some out"
            " opens no false gap in a thin cluster."
        )
        return dealing.deal_evenly(np.array(prepared.X, np.float64, order="C"), split, rng), [
            *blocks,
            Text(text),
        ]

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        estimator, X = saved.model.estimator, saved.model.preparation.apply(frame)
        columns = {"prediction": estimator.predict(X)}
        if hasattr(estimator, "predict_proba"):
            columns |= {f"probability_{k}": shares for k, shares in enumerate(estimator.predict_proba(X).T)}
        return pd.DataFrame(columns)
