"""Mix the other candidates, with weights that are chosen on their out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from assay.analyses import analysis_for
from assay.analyses.adjustments import Decision, PlattScaling, Smearing
from assay.analyses.records import FoldScores, Validation
from assay.analyses.registry import BASELINE
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.blocks import Bars, Block
from assay.language import say
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.tasks.cross_validate import CrossValidated, describe_folds
from assay.tasks.split import Divided
from assay.tasks.stage import SCORING_SETTINGS, stage
from assay.tasks.train import Fitted
from assay.workspace.outputs import Stored


@dataclass
class Blended(Stored):
    """`Validation` describes the fields."""

    weights: dict[str, float]
    folds: list[FoldScores]
    predictions: np.ndarray | None
    calibration: PlattScaling | Smearing | None
    decision: Decision | None
    blocks: list[Block]

    @property
    def validation(self) -> Validation:
        return Validation(self.folds, self.predictions, None, self.calibration, self.decision, self.weights)

    def summary(self) -> str:
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in self.weights.items())
        return f"Weights: {weights}. {describe_folds(self.folds)}"


def _skip_reason(study: Study, division: Divided, **others: object) -> str | None:
    return None if division.split.folds.count else say("The table is too small for folds.")


@stage(SCORING_SETTINGS, is_candidate=True, skip=_skip_reason, may_fail=True)
def blend(
    study: Study,
    table: Acquired,
    division: Divided,
    fits: dict[str, Fitted],
    validations: dict[str, CrossValidated],
) -> Blended:
    fitting, split = analysis_for(study).fitting, division.split
    assert isinstance(fitting, SupervisedFitting)
    predictions = {
        name: each.predictions for name, each in validations.items() if each.predictions is not None
    }
    mix = fitting.blend(predictions, fits[BASELINE].model, table.take(study, split.training), split.folds)
    note = say(
        "The weights were chosen on predictions for rows that the members had not seen. On the leaderboard, "
        "each fold is scored with weights from the other folds."
    )
    weights = np.array(list(mix.weights.values()))
    figure = Bars(say("The blend's members"), say("Weight"), list(mix.weights), weights, note=note)
    return Blended(mix.weights, mix.folds, mix.predictions, mix.calibration, mix.decision, [figure])
