"""Tell from one fold that a costly candidate is out of the race, so that its other folds can be cheap."""

from assay import models
from assay.analyses.records import Candidate
from assay.analyses.registry import Algorithm, Settings
from assay.study import Study

LEAST_ROWS = 5_000
SHARE_OF_ROWS = 0.2
"""What the other folds of such a candidate learn from."""
PACER_ROWS = 20_000
PACER_SETTINGS: Settings = {"max_iter": 60, "learning_rate": 0.15, "early_stopping": False}

_COSTLY = ("svm", "svr", "forest", "extra_trees", "mlp", "deep_mlp")
_LOSS_RATIO, _LOST_GAIN = 1.3, 0.3


def may_drop_out(study: Study, name: str) -> bool:
    return name in _COSTLY and study.effort != "thorough" and name not in study.sample


def pacer(candidate: Candidate) -> Candidate:
    """A small booster, which sets a pace that any finalist keeps."""
    kind = candidate.algorithm.kind
    booster = (
        models.HistGradientBoostingClassifier if kind == "classify" else models.HistGradientBoostingRegressor
    )
    return candidate._replace(algorithm=Algorithm(kind, "pacer", "", booster, "encoded"))


def is_far_behind(loss: float, pace: float, baseline: float) -> bool:
    """The losses are log losses or squared errors."""
    return loss > _LOSS_RATIO * pace or loss - pace > _LOST_GAIN * (baseline - pace) > 0.01 * baseline
