"""The linear models and the perceptron in a study."""

import numpy as np

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.analyses.supervised.families.linear_budget import gram_rows
from assay.analyses.supervised.families.linear_discriminant import explain_discriminant, plan_discriminant
from assay.analyses.supervised.families.linear_logistic import explain_logistic, logistic_tests
from assay.analyses.supervised.families.linear_penalised import explain_lasso, explain_ridge
from assay.analyses.supervised.families.linear_regression import explain_least_squares, least_squares_tests
from assay.analyses.supervised.families.neural_perceptron import PERCEPTRON
from assay.models.linear.discriminant import LinearDiscriminantAnalysis
from assay.models.linear.lasso import Lasso
from assay.models.linear.least_squares import LinearRegression
from assay.models.linear.logistic import LogisticRegression
from assay.models.linear.ridge import Ridge


def plan_logistic(shape: Shape) -> Plan:
    work_per_row = (shape.columns + 50) * (shape.classes + 4) * np.log2(max(shape.classes, 2))
    # Each fit holds a standardised copy of its rows.
    most_rows = min(1e9 / work_per_row, 5e7 / max(shape.columns, 1))
    return Plan(
        settings={"standardize": True, "tol": 1e-3, "max_iter": 300},
        search=[{"C": C} for C in (1.0, 0.1, 0.01, 10.0 if shape.columns <= 200 else 0.001)],
        max_rows=max(5000, int(most_rows)),
    )


def plan_least_squares(shape: Shape) -> Plan:
    return Plan(max_rows=gram_rows(shape))


def plan_ridge(shape: Shape) -> Plan:
    # A standardised column's sum of squares is the row count, so useful penalties are shares of that.
    shares = [1e-5, 1e-3, 1e-2, 1e-1, 1.0, *([10.0] if 5 * shape.columns > shape.rows else [])]
    alphas = dict.fromkeys([1.0, *(float(f"{share * max(shape.rows, 1):.1g}") for share in shares)])
    return Plan({"standardize": True}, [{"alpha": alpha} for alpha in alphas], gram_rows(shape))


def plan_lasso(shape: Shape) -> Plan:
    # A column of pure noise has a correlation of about 1 / √rows with the target.
    chance = max(shape.rows, 1) ** -0.5
    multiples = [1, 2, 0.5, 0.2, 0.05] if shape.columns >= shape.rows else [0.2, 2, 1, 0.5, 0.05, 0.005]
    search = [{"alpha": float(f"{multiple * chance:.1g}")} for multiple in multiples]
    return Plan({"standardize": True} | search[0], search, gram_rows(shape))


ALGORITHMS = (
    Algorithm(
        "classify",
        "lda",
        "Linear discriminant analysis",
        LinearDiscriminantAnalysis,
        "scaled",
        plan_discriminant,
        explain_discriminant,
    ),
    Algorithm(
        "classify",
        "logistic",
        "Logistic regression",
        LogisticRegression,
        "design",
        plan_logistic,
        explain_logistic,
        logistic_tests,
    ),
    PERCEPTRON,
    Algorithm(
        "regress",
        "ols",
        "Least squares",
        LinearRegression,
        "design",
        plan_least_squares,
        explain_least_squares,
        least_squares_tests,
    ),
    Algorithm("regress", "ridge", "Ridge regression", Ridge, "design", plan_ridge, explain_ridge),
    Algorithm("regress", "lasso", "Lasso", Lasso, "design", plan_lasso, explain_lasso),
)
