"""Least squares against NIST's certified values, R and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor
from tests.plain_rows import rows_of
from tests.shared_data import shared_json, shared_table

from assay.analyses.supervised.families.linear_regression import least_squares_tests
from assay.blocks import Finding
from assay.errors import InputError
from assay.models import LinearRegression, threads

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Longley", "Filip", *(f"Wampler{n}" for n in range(1, 6))]


def noisy_plane(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return X, X @ rng.normal(size=columns) + 3 + rng.normal(size=rows)


def finding_codes(X, y):
    X = pd.DataFrame(X).add_prefix("c")
    blocks = least_squares_tests(rows_of(X.assign(y=y)), {"fit_intercept": True}).blocks
    return {block.code for block in blocks if isinstance(block, Finding)}


@pytest.mark.parametrize("name", NIST)
def test_matches_nists_certified_values(name):
    certified = shared_json("nist/certified.json")["sets"][name]
    table = shared_table(f"nist/{certified['file']}").astype(float)
    X = pd.DataFrame(
        {term: table.eval(term.replace("^", "**")) for term in certified["terms"] if term != "1"}
    )
    summary = LinearRegression(fit_intercept=certified["intercept"]).fit(X, table["y"]).summary()
    rtol = 1e-7 if name == "Filip" else 1e-9
    assert_allclose(summary.coefficients["estimate"], certified["coefficients"], rtol=rtol)
    assert_allclose(summary.coefficients["std_error"], certified["standard_errors"], rtol=rtol)
    assert_allclose(summary.residual_sd, certified["residual_sd"], rtol=rtol)
    assert_allclose(summary.r_squared, certified["r_squared"], rtol=rtol)
    assert_allclose(summary.f_statistic, float(certified["f_statistic"]), rtol=rtol)
    squares = [certified["ss_regression"], certified["ss_residual"]]
    assert_allclose(summary.anova["sum_of_squares"][:2], squares, rtol=rtol)


@pytest.mark.parametrize("name", ["auto_mpg", "auto_mpg_all_numeric", "concrete", "diabetes"])
def test_matches_rs_tables(name):
    r = shared_json("expected/r_lm.json")["models"][name]
    X = shared_table(r["file"]).dropna()
    y = X.pop(r["call"].removeprefix("lm(").split()[0])
    if name == "auto_mpg":
        X = pd.get_dummies(X, columns=["origin"], drop_first=True)
    model = LinearRegression().fit(X, y)
    summary = model.summary(sources={"origin_2": "origin", "origin_3": "origin"})
    expected = pd.DataFrame(r["coefficients"])[["estimate", "std_error", "t", "p", "ci95_low", "ci95_high"]]
    assert_allclose(summary.coefficients, expected, rtol=1e-8)
    assert_allclose(summary.terms, pd.DataFrame(r["drop1_partial_f"])[["df", "f", "p"]], rtol=1e-8)
    ours = [summary.adjusted_r_squared, summary.f_p_value, summary.log_likelihood, summary.aic, summary.bic]
    assert_allclose(ours, [r[key] for key in ("adj_r_squared", "f_p", "log_likelihood", "aic", "bic")], 1e-8)
    assert_allclose(model.predict(X)[: len(r["first_fitted"])], r["first_fitted"], rtol=1e-10)


def test_weighted_tests_and_intervals_match_statsmodels():
    X, y = noisy_plane(60, 3)
    weights = np.random.default_rng(1).uniform(0.2, 3, 60)
    model, reference = LinearRegression().fit(X, y, weights), sm.WLS(y, sm.add_constant(X), weights).fit()
    assert_allclose(model.summary(0.9).coefficients[["low", "high"]], reference.conf_int(0.1))
    assert_allclose(model.summary().log_likelihood, reference.llf)
    frame = reference.get_prediction(sm.add_constant(X), weights=1).summary_frame()
    assert_allclose(model.predict_interval(X), frame[["mean", "obs_ci_lower", "obs_ci_upper"]])
    assert_allclose(model.predict_interval(X, kind="confidence")["low"], frame["mean_ci_lower"])


def test_inflation_and_correlation_tests_match_their_definitions():
    X, y = noisy_plane(40, 3)
    summary, design = LinearRegression().fit(X, y).summary(), sm.add_constant(X)
    assert_allclose(summary.vif, [variance_inflation_factor(design, column) for column in (1, 2, 3)])
    alone = [sm.OLS(y, design[:, [0, column]]).fit().pvalues[1] for column in (1, 2, 3)]
    assert_allclose(summary.correlations["p_value"], alone)
    assert_allclose(summary.correlations["correlation"], np.corrcoef(X.T, y)[-1, :-1])


@pytest.mark.parametrize("closeness", [1, 1e-6])
def test_later_redundant_columns_are_marked_and_the_rest_are_unchanged(closeness):
    X, y = noisy_plane(20_000, 8)
    X[:, 1] = X[:, 0] + closeness * X[:, 1]
    dummies = np.eye(3)[np.arange(len(X)) % 3]
    padded = np.column_stack([X[:, :2], 3 * X[:, 0], np.full(len(X), 0.1), dummies, X[:, 2:]])
    summary = LinearRegression().fit(padded, y).summary()
    assert summary.redundant == ["x2", "x3", "x6"]
    reference = sm.OLS(y, sm.add_constant(np.delete(padded, [2, 3, 6], axis=1))).fit(method="qr")
    assert_allclose(summary.coefficients["estimate"].dropna(), reference.params, rtol=1e-6)
    assert_allclose(summary.coefficients["std_error"].dropna(), reference.bse, rtol=1e-3)
    assert "redundant_terms" in finding_codes(padded, y)


def test_a_nearly_redundant_column_is_kept():
    X, y = noisy_plane(200, 2)
    near = np.column_stack([X[:, 0], X[:, 0] + 1e-8 * X[:, 1]])
    assert_allclose(LinearRegression().fit(near, y).score(near, y), LinearRegression().fit(X, y).score(X, y))


def test_more_columns_than_rows_interpolate_and_withhold_every_test():
    X, y = noisy_plane(10, 30)
    model = LinearRegression().fit(X, y)
    summary = model.summary()
    assert_allclose(model.predict(X), y, atol=1e-9)
    assert model.rank_ == 9
    assert summary.coefficients.drop(columns="estimate").isna().all(axis=None)
    assert np.isnan([summary.f_statistic, summary.f_p_value, *summary.terms["p_value"]]).all()
    assert finding_codes(X, y) == {"too_few_rows"}


@pytest.mark.parametrize("slope", [0, 2])
def test_an_exact_fit_is_named(slope):
    X, _ = noisy_plane(30, 2)
    assert finding_codes(X, slope * X[:, 0] + 7) == {"exact_fit"}


def test_a_column_far_from_zero_loses_no_digits():
    X, y = noisy_plane(500, 2)
    far = X * [1e-3, 1] + [1e9, 0]
    near = far - [1e9, 0]
    model, reference = LinearRegression().fit(far, y), sm.OLS(y, sm.add_constant(near)).fit()
    assert_allclose(model.coef_, reference.params[1:], rtol=1e-10)
    assert_allclose(model.summary().coefficients["std_error"][1:], reference.bse[1:], rtol=1e-10)
    assert_allclose(model.predict(far), reference.fittedvalues, atol=1e-10)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e300, 1), (1e-200, 1), (1e300, 1e300)])
def test_extreme_units_change_no_test(x_unit, y_unit):
    X, y = noisy_plane(50, 3)
    scaled = LinearRegression().fit(X * [x_unit, 1, 1], y * y_unit).summary()
    assert_allclose(scaled.coefficients["statistic"], sm.OLS(y, sm.add_constant(X)).fit().tvalues)


def test_many_blocks_give_one_answer_on_any_number_of_threads(monkeypatch):
    X, y = noisy_plane(30_000, 20)
    first = LinearRegression().fit(X, y)
    assert_allclose(first.coef_, np.linalg.lstsq(sm.add_constant(X), y)[0][1:])
    monkeypatch.setattr(threads, "THREADS", 1)
    assert (LinearRegression().fit(X, y).coef_ == first.coef_).all()


def test_a_level_outside_zero_to_one_is_refused():
    with pytest.raises(InputError, match="level is 95"):
        LinearRegression().fit(*noisy_plane(10, 1)).summary(95)
