"""Dimensionality reduction. A target is never a feature: it colours the plots and gives LDA its classes."""

import pandas as pd

from assay.analyses.base import Analysis
from assay.analyses.records import SavedModel
from assay.analyses.reduce.fitting import ReduceFitting, ReduceScoring
from assay.analyses.reduce.verdict import ReduceJudging, project_rows
from assay.data.reading.sampling import Sampling


class ReduceAnalysis(Analysis):
    scoring_class = ReduceScoring
    fitting_class = ReduceFitting
    judging_class = ReduceJudging
    forms = ("scaled",)

    def sampling(self) -> Sampling | None:
        return Sampling(None, self.study.split.group)

    def predict(self, saved: SavedModel, frame: pd.DataFrame) -> pd.DataFrame:
        return project_rows(saved.model, frame)
