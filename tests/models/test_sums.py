"""A fit from the sums of batches equals scikit-learn's on all the rows, and mini-batches improve a fit."""

from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import cluster, decomposition, discriminant_analysis, linear_model, naive_bayes
from sklearn.preprocessing import StandardScaler

from assay import models
from assay.errors import InputError

ROWS, SAMPLE = 3_000, 300


def table(classes=0, seed=0):
    """Correlated columns of unlike sizes, a flag that drifts, a target and weights."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(ROWS, 5)) @ (np.eye(5) + 0.3)
    Z[:, 4] = rng.random(ROWS) < np.linspace(0.1, 0.6, ROWS)
    scores = Z @ rng.normal(size=(5, classes or 1)) + 2 * rng.gumbel(size=(ROWS, classes or 1))
    y = np.array(list("abcd"))[scores.argmax(axis=1)] if classes else scores[:, 0]
    return Z * [1, 30, 0.1, 1, 1] + [0, 100, 0, -5, 0], y, rng.uniform(0.5, 3, ROWS)


def from_sums(model, X, y=None, weights=None):
    """The batches are uneven, and sorted so that some lack a class."""
    model.fit(X[:SAMPLE], None if y is None else y[:SAMPLE])
    batches = np.split(np.arange(ROWS) if y is None else np.argsort(y), [1, 4, 700, 2_100])
    parts = [
        [None if each is None else each.take(rows, axis=0) for each in (X, y, weights)] for rows in batches
    ]
    while not model.fit_sums(reduce(add, (model.sums(*part) for part in parts))):
        pass
    return model


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LinearRegression", {}),
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": 500}),
        ("Lasso", {"alpha": 0.2, "tol": 1e-12, "max_iter": 100_000}),
    ],
)
def test_linear_regressions(name, settings, intercept):
    X, y, weights = table()
    settings = settings | {"fit_intercept": intercept}
    expected = getattr(linear_model, name)(**settings).fit(X, y, weights)
    model = from_sums(getattr(models, name)(**settings), X, y, weights)
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-7)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1e-6)


def test_least_squares_keeps_its_tests():
    X, y, _ = table()
    errors = from_sums(models.LinearRegression(), X, y).summary().coefficients["std_error"]
    assert errors.to_numpy() == pytest.approx(sm.OLS(y, sm.add_constant(X)).fit().bse)


def test_least_squares_tells_a_redundant_column_from_a_nearly_redundant_one():
    X, y, _ = table()
    gap = np.random.default_rng(1).normal(size=ROWS)
    X = np.column_stack([X, X[:, 0] + X[:, 3], X[:, 0] + 1e-7 * gap, np.full(ROWS, 0.1)])
    y, centred = y + gap, X - X.mean(axis=0)
    expected = centred @ np.linalg.lstsq(centred, y, rcond=1e-12)[0] + y.mean()
    model = from_sums(models.LinearRegression(), X, y)
    assert model.rank_ == 6 and model.predict(X) == pytest.approx(expected, abs=1e-5)
    assert models.LinearRegression().fit(X, y).predict(X) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{"C": 0.01}, {"C": np.inf}, {"C": 0.1, "fit_intercept": False}])
def test_logistic_regression(classes, settings):
    X, y, weights = table(classes)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10, **settings)
    model = from_sums(models.LogisticRegression(**settings), X, y, weights)
    assert model.predict_proba(X) == pytest.approx(peer.fit(X, y, weights).predict_proba(X), abs=1e-6)
    assert model.n_iter_[0] <= 6


def test_a_standardised_penalty_takes_the_spreads_of_all_rows_however_far_from_zero():
    X, y, _ = table(2)
    X[:, 0] += 1e8
    Z = StandardScaler().fit_transform(X)
    peer = linear_model.LogisticRegression(C=0.01, solver="newton-cholesky", tol=1e-10).fit(Z, y)
    model = from_sums(models.LogisticRegression(C=0.01, standardize=True), X, y)
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(Z), abs=1e-6)


def test_logistic_regression_recovers_from_a_flag_that_separates_the_sample():
    X, y, _ = table(2)
    X[:SAMPLE, 4] *= y[:SAMPLE] == "a"
    peer = linear_model.LogisticRegression(C=1e4, solver="newton-cholesky", tol=1e-10).fit(X, y)
    model = from_sums(models.LogisticRegression(C=1e4), X, y)
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-6)


def test_discriminant_analysis():
    X, y, _ = table(4)
    model = from_sums(models.LinearDiscriminantAnalysis(), X, y)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    slopes = np.linalg.solve(peer.covariance_ * ROWS / (ROWS - 4), (peer.means_ - peer.xbar_).T).T
    assert model.coef_ == pytest.approx(slopes) and model.priors_ == pytest.approx(peer.priors_)
    assert model.means_ == pytest.approx(peer.means_)


def test_naive_bayes():
    X, y, weights = table(4)
    frame = pd.DataFrame(X).astype({4: int}).astype({4: "category"}).rename(columns=str)
    model = from_sums(models.NaiveBayes(var_smoothing=0), frame, y, weights)
    normal = naive_bayes.GaussianNB(var_smoothing=0).fit(X[:, :4], y, weights)
    counted = naive_bayes.CategoricalNB().fit(X[:, 4:], y, weights)
    assert model.theta_ == pytest.approx(normal.theta_) and model.var_ == pytest.approx(normal.var_)
    assert pytest.approx(np.exp(counted.feature_log_prob_[0])) == model.conditionals_[4].T
    assert model.class_count_ == pytest.approx(normal.class_count_)


def test_principal_components():
    X = table()[0]
    model, peer = from_sums(models.PCA(3, whiten=True), X), decomposition.PCA(3, whiten=True).fit(X)
    signs = np.sign((models.PCA(3).fit(X[:SAMPLE]).components_ * peer.components_).sum(axis=1))
    assert model.transform(X) == pytest.approx(signs * peer.transform(X), abs=1e-6)
    for name in ("explained_variance_", "explained_variance_ratio_", "singular_values_", "noise_variance_"):
        assert getattr(model, name) == pytest.approx(getattr(peer, name))


def test_an_axis_keeps_its_direction_although_another_entry_becomes_its_largest():
    along, across = np.random.default_rng(0).normal(size=(2, ROWS, 1))
    X = along * [1, -1.1] + across / 10
    X[:SAMPLE] *= [1.2, 1]
    model = from_sums(models.PCA(), X)
    assert model.components_[0] == pytest.approx(-decomposition.PCA().fit(X).components_[0])
    assert model.inverse_transform(model.transform(X)) == pytest.approx(X)


def test_a_class_that_the_first_fit_lacked_is_refused():
    X, y, _ = table(2)
    with pytest.raises(InputError, match="Unknown class 'z'"):
        models.NaiveBayes().fit(X, y).sums(X[:2], ["a", "z"])


def test_mini_batches_bring_the_centres_near_those_of_all_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2)) + 4 * np.eye(3, 2)[rng.integers(3, size=30_000)]
    model = models.KMeans(3, n_init=5, random_state=0).fit(X[:100])
    best = cluster.KMeans(3, init=model.cluster_centers_, tol=0).fit(X).cluster_centers_
    before = np.abs(model.cluster_centers_ - best).max()
    assert model.fit_batches(np.array_split(X[100:], 20)) == 29_900
    assert np.abs(model.cluster_centers_ - best).max() < before / 10


def test_a_network_keeps_what_further_batches_teach_only_if_that_helps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 2))
    y = 100 * np.sin(2 * X[:, 0]) * X[:, 1]
    settings = {"learning_rate": "cosine", "learning_rate_init": 0.01, "batch_size": 32, "max_iter": 20}
    model = models.MLPRegressor((32,), n_members=2, random_state=0, **settings).fit(X[:200], y[:200])
    batches, before = list(zip(np.split(X, 8), np.split(y, 8), strict=True)), 1 - model.score(X, y)
    assert model.fit_batches(batches, 8) == len(X) and 1 - model.score(X, y) < before / 3
    predictions = model.predict(X)
    assert model.fit_batches([batches[0], (X, -y)], 2) == 0 and (model.predict(X) == predictions).all()
