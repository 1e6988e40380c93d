"""The linear models in a study."""

from assay.analyses.registry import Algorithm
from assay.models.linear.discriminant import LinearDiscriminantAnalysis
from assay.models.linear.lasso import Lasso
from assay.models.linear.least_squares import LinearRegression
from assay.models.linear.logistic import LogisticRegression
from assay.models.linear.ridge import Ridge

ALGORITHMS = (
    Algorithm(
        "classify",
        "lda",
        "Linear discriminant analysis",
        LinearDiscriminantAnalysis,
        "scaled",
        plan=LinearDiscriminantAnalysis.plan,
        explain=LinearDiscriminantAnalysis.explain,
    ),
    Algorithm(
        "classify",
        "logistic",
        "Logistic regression",
        LogisticRegression,
        "design",
        plan=LogisticRegression.plan,
        explain=LogisticRegression.explain,
    ),
    Algorithm(
        "regress",
        "ols",
        "Least squares",
        LinearRegression,
        "design",
        plan=LinearRegression.plan,
        explain=LinearRegression.explain,
    ),
    Algorithm(
        "regress", "ridge", "Ridge regression", Ridge, "design", plan=Ridge.plan, explain=Ridge.explain
    ),
    Algorithm("regress", "lasso", "Lasso", Lasso, "design", plan=Lasso.plan, explain=Lasso.explain),
)
