"""Support vector machines in a study."""

import math
from dataclasses import replace

from assay.analyses.registry import Algorithm, Plan, Settings, Shape
from assay.analyses.supervised.families.svm_explanation import explain_classifier, explain_regressor
from assay.language import say
from assay.models.svm.classifier import SVC
from assay.models.svm.regressor import SVR
from assay.models.svm.solver import DIRECT_ROWS

_MOST_CLASSES = 60


def plan_classifier(shape: Shape) -> Plan:
    plan = _plan(shape, {"probability": True})
    if shape.classes <= _MOST_CLASSES:
        return plan
    reason = say("{classes:,} classes need too many machines, one for each pair.", classes=shape.classes)
    return replace(plan, skip=reason)


def plan_regressor(shape: Shape) -> Plan:
    return _plan(shape, {"scale_target": True})


def _plan(shape: Shape, settings: Settings) -> Plan:
    """A wide Laplacian kernel is rarely far from the best; Gaussian ones of three widths cover the rest."""
    paths = [("laplacian", 0.2, [30, 3]), ("rbf", 0.3, [3, 50]), ("rbf", 1.0, [3]), ("rbf", 3.0, [10])]
    if shape.rows > DIRECT_ROWS:  # Here time matters, so a tie goes to the kernel with the fewest vectors.
        paths.insert(0, paths.pop(2))
    search = [
        {"kernel": kernel, "gamma_factor": factor, "C": C} for kernel, factor, values in paths for C in values
    ]
    # The work grows with the square of the rows, and more classes make more machines but smaller ones.
    # An exponential costs about as much as 35 columns.
    rows = 42_000 * math.sqrt(max(shape.classes, 1) / (shape.columns + 35))
    # No score notices a looser `tol`, and the cap stops a hopeless setting within seconds.
    shared = {"C": 3, "tol": 0.01, "max_iter": 1_000_000, "cache_size": 300}
    return Plan(shared | settings, search, max_rows=min(max(int(round(rows, -3)), 1000), 20_000))


ALGORITHMS = (
    Algorithm(
        "classify", "svm", "Support vector machine", SVC, "scaled", plan_classifier, explain_classifier
    ),
    Algorithm(
        "regress", "svr", "Support vector regression", SVR, "scaled", plan_regressor, explain_regressor
    ),
)
