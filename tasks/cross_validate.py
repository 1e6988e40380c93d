"""Score one candidate on the study's folds, and keep what each fold predicted."""

from dataclasses import dataclass

import numpy as np

from assay.analyses import analysis_for
from assay.analyses.adjustments import Decision, PlattScaling, Smearing
from assay.analyses.fitted import Model
from assay.analyses.records import FoldScores, Standing, Validation
from assay.analyses.supervised import racing
from assay.blocks import Block
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.preprocess import Preprocessed
from assay.tasks.split import Divided
from assay.tasks.stage import FITTING_SETTINGS, candidate_stage
from assay.tasks.train import Fitted
from assay.workspace.outputs import Stored


@dataclass
class CrossValidated(Stored):
    """`Validation` describes the fields."""

    folds: list[FoldScores]
    predictions: np.ndarray | None
    models: list[Model] | None
    calibration: PlattScaling | Smearing | None
    decision: Decision | None
    blocks: list[Block]

    @property
    def validation(self) -> Validation:
        return Validation(self.folds, self.predictions, self.models, self.calibration, self.decision)

    def summary(self) -> str:
        return describe_folds(self.folds)


def describe_folds(folds: list[FoldScores]) -> str:
    standing = Standing("", "ok", folds=folds)
    means = [f"{metric} {standing.mean(metric):.4g}" for metric in standing.metrics]
    return f"Means over {len(folds)} folds: {', '.join(means)}." if folds else "The table has no folds."


def _also_reads(study: Study, candidate: str) -> list[str]:
    """A candidate that the user names never drops out of the race."""
    return ["candidates"] if racing.may_drop_out(study, candidate) else []


@candidate_stage(FITTING_SETTINGS, also_reads=_also_reads)
def cross_validate(
    study: Study, table: Acquired, division: Divided, preparation: Preprocessed, fit: Fitted, candidate: str
) -> CrossValidated:
    rows = table.take(study, division.split.training)
    validation = analysis_for(study).fitting.cross_validate(
        preparation.candidate(study, candidate), fit.trained, rows, division.split.folds
    )
    return CrossValidated(
        validation.folds,
        validation.predictions,
        validation.models,
        validation.calibration,
        validation.decision,
        validation.blocks,
    )
