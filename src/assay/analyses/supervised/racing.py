"""Tell early that a costly candidate is out of the race, so that its other fits can be cheap.

On a large table it races on growing samples before it is trained. On any table, one fold can put it out.
"""

from assay import models
from assay.analyses.records import Candidate, Trained
from assay.analyses.registry import Algorithm, Settings
from assay.study import Study
from assay.study.settings import LARGE_ROWS

LEAST_ROWS = 5_000
SHARE_OF_ROWS = 0.2
"""What the other folds of such a candidate learn from."""
PACER_ROWS = 20_000
PACER_SETTINGS: Settings = {"max_iter": 60, "learning_rate": 0.15, "early_stopping": False}
HEAT_ROWS = (25_000, 100_000)
HEAT_PACER_SETTINGS: Settings = PACER_SETTINGS | {"max_iter": 200, "learning_rate": 0.08, "max_features": 0.5}

_COSTLY = ("svm", "svr", "forest", "extra_trees", "mlp", "deep_mlp")
_COSTLY_WHEN_LARGE = ("linear_text",)
"""The plans of the other costly ones stop their work from growing with the table."""
_LOSS_RATIO, _LOST_GAIN = 1.3, 0.3


def may_drop_out(study: Study, name: str) -> bool:
    return name in _COSTLY and study.effort != "thorough" and name not in study.sample


def runs_heats(study: Study, name: str) -> bool:
    return name in _COSTLY_WHEN_LARGE and study.effort != "thorough" and name not in study.sample


def as_trained(candidate: Candidate, trained: Trained, training_rows: int) -> Candidate:
    """Held to the rows that its heats left it."""
    ran_heats = training_rows >= LARGE_ROWS and candidate.algorithm.name in _COSTLY_WHEN_LARGE
    is_held = ran_heats and trained.model.rows < training_rows
    return candidate._replace(most_rows=trained.model.rows) if is_held else candidate


def pacer(candidate: Candidate) -> Candidate:
    """A small booster, which sets a pace that any finalist keeps."""
    kind = candidate.algorithm.kind
    booster = (
        models.HistGradientBoostingClassifier if kind == "classify" else models.HistGradientBoostingRegressor
    )
    return candidate._replace(algorithm=Algorithm(kind, "pacer", "", booster, "encoded"), most_rows=None)


def is_far_behind(loss: float, pace: float, baseline: float) -> bool:
    """The losses are log losses or squared errors."""
    return loss > _LOSS_RATIO * pace or loss - pace > _LOST_GAIN * (baseline - pace) > 0.01 * baseline
