"""Ridge and lasso against scikit-learn and their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from tests.shared_data import shared_table

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.linear import plan_lasso, plan_ridge
from assay.errors import InputError
from assay.models import Lasso, Ridge

SHAPES = [(200, 8), (31, 30), (25, 150)]


def sparse_plane(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) * rng.uniform(0.3, 5, columns) + 2
    return X, X[:, :4] @ [3, -2, 1, 0.5] + rng.normal(size=rows), rng.uniform(0.2, 3, rows)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [1e-7, 3.0])
def test_ridge_matches_scikit_learn(shape, intercept, alpha):
    X, y, weights = sparse_plane(*shape)
    model = Ridge(alpha, fit_intercept=intercept).fit(X, y, weights)
    reference = linear_model.Ridge(alpha, fit_intercept=intercept, solver="svd").fit(X, y, weights)
    assert_allclose([model.intercept_, *model.coef_], [reference.intercept_, *reference.coef_], atol=1e-7)


def test_ridge_shares_a_coefficient_between_copies_however_slight_the_penalty():
    X, y, _ = sparse_plane(100, 4)
    coef = Ridge(1e-6).fit(np.column_stack([X, X[:, 0]]), y).coef_
    assert_allclose(coef[[0, 4]], linear_model.LinearRegression().fit(X, y).coef_[0] / 2, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
def test_lasso_matches_scikit_learn(shape, intercept):
    X, y, weights = sparse_plane(*shape)
    model = Lasso(0.2, fit_intercept=intercept).fit(X, y, weights)
    reference = linear_model.Lasso(0.2, fit_intercept=intercept, tol=1e-13, max_iter=10**5).fit(X, y, weights)
    assert_allclose([model.intercept_, *model.coef_], [reference.intercept_, *reference.coef_], atol=1e-6)
    assert ((model.coef_ == 0) == (reference.coef_ == 0)).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.filterwarnings("error")
def test_lasso_is_optimal_with_copied_and_constant_columns(shape, seed):
    X, y, _ = sparse_plane(*shape, seed)
    X[:, 5], X[:, 6], X[:, 7] = X[:, 0], X[:, 1] - X[:, 2], 4
    alpha = 10.0**-seed
    model = Lasso(alpha).fit(X, y)
    pull, kept = X.T @ (y - model.predict(X)) / len(y), model.coef_ != 0
    assert_allclose(pull[kept], alpha * np.sign(model.coef_[kept]), atol=1e-5)
    assert np.abs(pull).max() <= alpha + 1e-5


@pytest.mark.filterwarnings("error")
def test_a_wide_lasso_with_a_negligible_penalty_passes_through_the_rows():
    X, y, _ = sparse_plane(6, 20)
    assert_allclose(Lasso().fit(X, y * 1e300).predict(X) / 1e300, y, rtol=1e-6)


def test_the_lasso_path_on_diabetes_is_that_of_least_angle_regression():
    X = shared_table("tables/diabetes.csv").astype(float)
    y = X.pop("progression")
    X = (X - X.mean()) / X.std()
    alphas, _, expected = linear_model.lars_path(X.to_numpy(), (y - y.mean()).to_numpy(), method="lasso")
    assert_allclose(Lasso().path(X, y, alphas), expected.T, atol=1e-4)
    default = Lasso().path(X, y)
    assert_allclose(default.index[0], alphas[0])
    assert default.columns.tolist() == X.columns.tolist()


def test_the_ridge_path_matches_separate_fits():
    X, y, _ = sparse_plane(25, 60)
    path = Ridge().path(X, y)
    assert_allclose(path, [linear_model.Ridge(alpha).fit(X, y).coef_ for alpha in path.index], atol=1e-8)


@pytest.mark.parametrize("estimator", [Ridge, Lasso])
@pytest.mark.parametrize("shape", SHAPES)
def test_in_a_study_the_units_of_columns_and_target_do_not_matter(estimator, shape):
    X, y, _ = sparse_plane(*shape)
    model = estimator(**{Ridge: plan_ridge, Lasso: plan_lasso}[estimator](Shape(*shape)).settings)
    expected = model.fit(X, y).predict(X)
    rescaled = X * np.geomspace(1e-200, 1e200, X.shape[1])
    assert_allclose(model.fit(rescaled, y * 1e6).predict(rescaled) / 1e6, expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [Ridge, Lasso])
def test_no_penalty_is_least_squares_and_a_negative_one_is_refused(estimator):
    X, y, _ = sparse_plane(50, 5)
    assert_allclose(estimator(0).fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_)
    with pytest.raises(InputError, match="alpha is -1"):
        estimator(-1).fit(X, y)
