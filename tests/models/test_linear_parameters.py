"""scikit-learn's parameters and inputs give scikit-learn's answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import discriminant_analysis, linear_model, naive_bayes
from sklearn.covariance import OAS

from assay import models
from assay.errors import InputError


def drawn(rows, columns, targets=()):
    rng = np.random.default_rng(0)
    X = rng.normal(1, size=(rows, columns)) * rng.uniform(0.5, 3, columns)
    return X, X @ rng.normal(size=(columns, *targets)) + rng.normal(size=(rows, *targets))


def classes_of(y, count):
    return np.digitize(y, np.quantile(y, [0.3, 0.8][: count - 1]))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(60, 200), (80, 5)])
@pytest.mark.parametrize("model", [models.LinearRegression(), models.Ridge(alpha=0)], ids=str)
def test_redundant_columns_get_the_solution_of_least_norm(model, shape, fit_intercept):
    X, y = drawn(*shape)
    X[:, 2], weights = 3 * X[:, 0], np.linspace(1, 2, len(X))
    reference = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    model.set_params(fit_intercept=fit_intercept).fit(X, y, weights)
    assert_allclose(model.coef_, reference.coef_, atol=1e-8)
    assert_allclose(model.intercept_, reference.intercept_, atol=1e-8)


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
def test_regressions_take_sparse_rows_several_targets_and_positive(name, positive, targets):
    X, y = drawn(50, 6, targets)
    reference = getattr(linear_model, name)(positive=positive, tol=1e-12).fit(X, y)
    model = getattr(models, name)(positive=positive).fit(sparse.csc_array(X), y)
    assert model.coef_.shape == reference.coef_.shape
    assert_allclose(model.coef_, reference.coef_, atol=1e-5)
    for rows in (X, sparse.csr_matrix(X)):
        assert_allclose(model.predict(rows), reference.predict(X), atol=1e-4, strict=True)


def test_singular_values_match_and_a_constrained_fit_has_no_tests():
    X, y = drawn(50, 4)
    reference = linear_model.LinearRegression().fit(X, y)
    assert_allclose(models.LinearRegression().fit(X, y).singular_, reference.singular_)
    with pytest.raises(InputError, match="positive=False"):
        models.LinearRegression(positive=True).fit(X, y).summary()


@pytest.mark.parametrize("as_rows", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (3, {"class_weight": "balanced"}),
        (3, {"solver": "saga", "l1_ratio": 0.5}),
        (2, {"solver": "saga", "l1_ratio": 1}),
        (2, {"solver": "liblinear", "l1_ratio": 1}),
        (2, {"solver": "liblinear", "intercept_scaling": 0.5}),
    ],
)
def test_logistic_regression_reaches_the_minimum_of_each_objective(classes, settings, as_rows):
    X, y = drawn(80, 6)
    y, settings = classes_of(y, classes), settings | {"C": 0.1, "random_state": 0}
    reference = linear_model.LogisticRegression(**settings, tol=1e-9, max_iter=100_000).fit(X, y)
    model = models.LogisticRegression(**settings).fit(as_rows(X), y)
    assert_allclose(model.predict_proba(as_rows(X)), reference.predict_proba(X), atol=1e-3)
    assert_allclose(model.intercept_, reference.intercept_, atol=1e-2)
    assert ((model.coef_ == 0) == (reference.coef_ == 0)).all()


@pytest.mark.parametrize("solver", ["lsqr", "eigen"])
@pytest.mark.parametrize(
    "settings", [{}, {"shrinkage": 0.3}, {"shrinkage": "auto"}, {"covariance_estimator": OAS()}]
)
def test_discriminant_analysis_has_scikit_learns_covariances(solver, settings):
    X, y = drawn(90, 4)
    y = classes_of(y, 3)
    reference = discriminant_analysis.LinearDiscriminantAnalysis(solver, **settings).fit(X, y)
    model = models.LinearDiscriminantAnalysis(solver, **settings).fit(X, y)
    assert_allclose(model.decision_function(X), reference.decision_function(X))
    if solver == "eigen":
        assert_allclose(np.abs(model.transform(X)), np.abs(reference.transform(X)))


def test_naive_bayes_takes_priors_and_sparse_rows():
    X, y = drawn(90, 4)
    y, settings = classes_of(y, 2), {"priors": [0.9, 0.1], "var_smoothing": 0}
    model = models.NaiveBayes(**settings).fit(sparse.csr_array(X), y)
    expected = naive_bayes.GaussianNB(**settings).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(sparse.csr_array(X)), expected)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_warm_start_goes_on_from_the_last_fit(l1_ratio):
    X, y = drawn(80, 6)
    y, model = classes_of(y, 3), models.LogisticRegression(l1_ratio=l1_ratio, warm_start=True)
    before = model.fit(X, y).predict_proba(X)
    assert model.n_iter_[0] > 1
    assert_allclose(model.fit(X, y).predict_proba(X), before, atol=1e-3)
    assert model.n_iter_[0] <= 1


def test_a_tree_reads_sparse_rows_as_dense_ones():
    X, y = drawn(50, 3)
    rows = sparse.csr_array(X)
    assert_allclose(models.DecisionTreeRegressor().fit(rows, y).predict(rows), y)
