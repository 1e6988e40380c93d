"""Support vector machines in a study."""

import math
from dataclasses import replace

from assay.analyses.registry import Algorithm, Plan, Settings, Shape
from assay.analyses.supervised.families.neural_budget import WORK
from assay.analyses.supervised.families.svm_explanation import explain_classifier, explain_regressor
from assay.language import say
from assay.models.svm.classifier import SVC
from assay.models.svm.regressor import SVR
from assay.models.svm.solver import DIRECT_ROWS

_MOST_CLASSES = 60
_GAUSSIAN_WIDTHS_AND_C = [(0.3, 3), (1.0, 10), (3.0, 3)]


def plan_classifier(shape: Shape) -> Plan:
    """The study calibrates the margins on its own folds, so the SVC fits no probabilities."""
    plan = _plan(shape, {"decision_function_shape": "margin"})
    if shape.classes <= _MOST_CLASSES:
        return plan
    reason = say("{classes:,} classes need too many machines, one for each pair.", classes=shape.classes)
    return replace(plan, skip=reason)


def plan_regressor(shape: Shape) -> Plan:
    return _plan(shape, {"scale_target": True})


def _plan(shape: Shape, settings: Settings) -> Plan:
    """A wide Laplacian kernel is rarely far from the best. A short table can afford to try Gaussian ones."""
    # No score notices a looser `tol`, and the cap stops a hopeless setting within seconds.
    shared = {"kernel": "laplacian", "gamma_factor": 0.3, "C": 10, "tol": 0.01, "max_iter": 1_000_000}
    gaussians = [{"kernel": "rbf", "gamma_factor": factor, "C": C} for factor, C in _GAUSSIAN_WIDTHS_AND_C]
    search: list[Settings] = []
    if shape.effort == "thorough":
        search = [{}, *gaussians]
    elif shape.effort == "standard" and shape.rows <= DIRECT_ROWS:
        search = [{}, gaussians[0]]
    # The work grows with the square of the rows, and more classes make more machines but smaller ones.
    # An exponential costs about as much as 35 columns.
    rows = 38_000 * math.sqrt(WORK[shape.effort] * max(shape.classes, 1) / (shape.columns + 35))
    return Plan(shared | settings, search, max_rows=min(max(int(round(rows, -3)), 1000), 20_000))


ALGORITHMS = (
    Algorithm(
        "classify", "svm", "Support vector machine", SVC, "ranked", plan_classifier, explain_classifier
    ),
    Algorithm(
        "regress", "svr", "Support vector regression", SVR, "ranked", plan_regressor, explain_regressor
    ),
)
