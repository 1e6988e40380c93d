"""Least squares, ridge, lasso, logistic regression and discriminant analysis."""

from functools import cache, partial

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import datasets, discriminant_analysis, linear_model, metrics

from assay import models
from benchmarks.harness import Case
from benchmarks.peers import made_by, optional
from benchmarks.tables import labelled


@cache
def table(name, target, standardised=False):
    X, y = labelled(name, target)
    X, y = np.array(X, float, order="C"), y.to_numpy()
    return ((X - X.mean(axis=0)) / X.std(axis=0).clip(1e-9) if standardised else X), y


@cache
def regression(rows, columns):
    return datasets.make_regression(rows, columns, noise=20, random_state=0)


@cache
def tall_classes():
    return datasets.make_classification(500_000, 50, n_informative=20, n_redundant=0, random_state=0)


DIABETES = partial(table, "diabetes.csv", "progression")
TALL, WIDE = partial(regression, 500_000, 50), partial(regression, 200, 5000)
WDBC = partial(table, "wdbc.csv", "diagnosis", standardised=True)
LETTER = partial(table, "letter.csv", "class", standardised=True)
FASHION = partial(table, "fashion_mnist_train6000.csv.gz", "label", standardised=True)


def fitting(estimator, **settings):
    return lambda X, y: estimator(**settings).fit(X, y)


def intelex(module, name, **settings):
    return optional("intelex", "sklearnex", fitting(made_by(f"sklearnex.{module}", name), **settings))


def prediction_case(name, estimator, data, peer, method, check, **settings):
    def fitted():
        X, y = data()
        learned = slice(50_000)
        ours = getattr(models, estimator)(**settings)
        return X, ours.fit(X[learned], y[learned]), peer(**settings).fit(X[learned], y[learned])

    return Case(
        f"{estimator} {method}, {name}",
        estimator,
        fitted,
        lambda X, ours, _: getattr(ours, method)(X),
        {"scikit-learn": lambda X, _, theirs: getattr(theirs, method)(X)},
        check,
    )


def close(atol):
    return lambda ours, theirs, *_: assert_allclose(ours, theirs, atol=atol)


def with_tests(model):
    return lambda X, y: model().fit(X, y).summary().coefficients


def statsmodels_tests(model, **options):
    def fit(X, y):
        result = model(y, sm.add_constant(X)).fit(**options)
        return np.column_stack([result.params, result.bse, result.tvalues, result.pvalues, result.conf_int()])

    return fit


def same_table(ours, theirs, *_):
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def objective_is_no_higher(objective):
    def check(ours, theirs, X, y):
        assert objective(ours, X, y) <= objective(theirs, X, y) * (1 + 1e-7)

    return check


def squares(model, X, y):
    return np.sum((y - model.predict(X)) ** 2)


def log_loss(model, X, y):
    return metrics.log_loss(y, model.predict_proba(X), normalize=False)


def regression_cases():
    for name, data in {"small (diabetes)": DIABETES, "500k x 50": TALL}.items():
        peers = {"statsmodels": statsmodels_tests(sm.OLS)}
        ours = with_tests(models.LinearRegression)
        yield Case(f"LinearRegression with tests, {name}", "LinearRegression", data, ours, peers, same_table)

    objectives = {
        "LinearRegression": squares,
        "Ridge": lambda model, X, y: squares(model, X, y) + model.coef_ @ model.coef_,
        "Lasso": lambda model, X, y: squares(model, X, y) / 2 / len(y) + np.abs(model.coef_).sum(),
    }
    for estimator, objective in objectives.items():
        usual = getattr(linear_model, estimator)
        wide = {"200 x 5000": WIDE}
        if estimator == "LinearRegression":
            wide = {"5000 x 500": partial(regression, 5000, 500)}
        for name, data in ({"small (diabetes)": DIABETES, "500k x 50": TALL} | wide).items():
            peers = {"scikit-learn": fitting(usual)}
            if estimator != "Lasso":  # scikit-learn-intelex has none.
                peers |= intelex("linear_model", estimator)
            ours, check = fitting(getattr(models, estimator)), objective_is_no_higher(objective)
            yield Case(f"{estimator} fit, {name}", estimator, data, ours, peers, check)
            yield prediction_case(name, estimator, data, usual, "predict", close(0.5))


def logistic_cases():
    estimator, usual = "LogisticRegression", linear_model.LogisticRegression

    def few_columns():
        X, y = WDBC()
        return X[:, [0, 1, 4, 6]], y == "malignant"

    for name, data in {"small (wdbc, 4 columns)": few_columns, "500k x 50": tall_classes}.items():
        peers = {"statsmodels": statsmodels_tests(sm.Logit, disp=False)}
        ours = with_tests(partial(models.LogisticRegression, penalty=None))
        yield Case(f"{estimator} with tests, {name}", estimator, data, ours, peers, same_table)

    check = objective_is_no_higher(lambda model, X, y: log_loss(model, X, y) + np.sum(model.coef_**2) / 2)
    for name, data in {
        "small (wdbc)": WDBC,
        "500k x 50": tall_classes,
        "letter": LETTER,
        "fashion": FASHION,
    }.items():
        peers = {"scikit-learn": fitting(usual)}
        if name not in ("letter", "fashion"):  # With many classes it is by far the slowest.
            peers["scikit-learn Newton"] = fitting(usual, solver="newton-cholesky")
        peers |= intelex("linear_model", estimator)
        yield Case(
            f"{estimator} fit, {name}", estimator, data, fitting(models.LogisticRegression), peers, check
        )
    for name, data in {"small (wdbc)": WDBC, "500k x 50": tall_classes, "letter": LETTER}.items():
        yield prediction_case(name, estimator, data, usual, "predict_proba", close(0.1))


def discriminant_cases():
    estimator, usual = "LinearDiscriminantAnalysis", discriminant_analysis.LinearDiscriminantAnalysis

    def same_classes(ours, theirs, X, _):
        assert np.mean(ours.predict(X) == theirs.predict(X)) > 0.995

    ours = fitting(models.LinearDiscriminantAnalysis)
    peers = {"scikit-learn": fitting(usual), "scikit-learn lsqr": fitting(usual, solver="lsqr")}
    for name, data in {
        "small (wdbc)": WDBC,
        "500k x 50": tall_classes,
        "letter": LETTER,
        "fashion": FASHION,
    }.items():
        yield Case(f"{estimator} fit, {name}", estimator, data, ours, peers, same_classes)
    for name, data in {"small (wdbc)": WDBC, "500k x 50": tall_classes, "letter": LETTER}.items():
        yield prediction_case(name, estimator, data, usual, "predict_proba", close(0.01))


def cases():
    return [*regression_cases(), *logistic_cases(), *discriminant_cases()]
