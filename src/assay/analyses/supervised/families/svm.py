"""Support vector machines in a study."""

from assay.analyses.registry import Algorithm
from assay.models.svm.classifier import SVC
from assay.models.svm.regressor import SVR

ALGORITHMS = (
    Algorithm("classify", "svm", "Support vector machine", SVC, "scaled", plan=SVC.plan, explain=SVC.explain),
    Algorithm(
        "regress", "svr", "Support vector regression", SVR, "scaled", plan=SVR.plan, explain=SVR.explain
    ),
)
