import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import norm
from shared_data import shared_json, shared_table
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from assay.analyses.supervised.families.bayes import explain_naive_bayes
from assay.blocks import Bars, Section
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import NaiveBayes
from assay.models.bayes.risk import minimum_risk


def table(name, target):
    frame = shared_table(f"tables/{name}.csv")
    return frame.drop(columns=target), frame[target].to_numpy()


def two_groups(rows=200):
    y = np.arange(rows) % 2
    return np.random.default_rng(0).normal(size=(rows, 3)) + y[:, None], y


def test_the_tennis_day_matches_the_hand_calculation():
    X, y = table("play_tennis", "play")
    day = X.iloc[[0]]
    expected = []
    for label in np.unique(y):
        rows = X[y == label]
        factors = [
            ((rows[name] == day[name].item()).sum() + 1) / (len(rows) + X[name].nunique()) for name in X
        ]
        expected.append((len(rows) + 1) / 16 * np.prod(factors))
    assert NaiveBayes().fit(X, y).predict_proba(day)[0] == pytest.approx(expected / np.sum(expected))


@pytest.mark.parametrize(
    ("name", "tolerance"), [("vote", 1e-12), ("soybean", 1e-12), ("iris", 0.01), ("credit_g", 0.01)]
)
def test_accuracy_on_wekas_folds_matches_weka(name, tolerance):
    weka = shared_json("expected/weka_naive_bayes.json")["sets"][name]
    folds = np.array(shared_json("expected/weka_folds_seed1.json")["folds"][name])
    X, y = table(name, weka["target"])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    assert NaiveBayes().fit(X, y).score(X, y) == pytest.approx(weka["training_accuracy"], abs=tolerance)
    right = sum(
        (NaiveBayes().fit(X[folds != k], y[folds != k]).predict(X[folds == k]) == y[folds == k]).sum()
        for k in range(10)
    )
    # Weka also smooths over categories that only the test fold holds, which can move a row.
    assert right / len(y) == pytest.approx(weka["cv10_accuracy_seed1"], abs=max(tolerance, 0.002))


def test_numbers_match_scikit_learn_over_many_blocks():
    rng = np.random.default_rng(0)
    y, weights = np.sort(rng.integers(3, size=9000)), rng.random(9000)
    X = rng.normal(size=(9000, 70)) * (1 + y[:, None] / 10)
    ours = NaiveBayes(alpha=0, var_smoothing=0).fit(X, y, weights)
    theirs = GaussianNB(var_smoothing=0).fit(X, y, weights)
    np.testing.assert_allclose(ours.theta_, theirs.theta_, atol=1e-12)
    np.testing.assert_allclose(ours.var_, theirs.var_)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)


@given(st.integers(0, 999), st.floats(0.01, 5))
def test_categories_match_scikit_learn(seed, alpha):
    rng = np.random.default_rng(seed)
    codes, y = rng.permuted(np.tile(np.arange(40)[:, None] % 4, 3), axis=0), rng.integers(2, size=40)
    prior = (np.bincount(y) + alpha) / (40 + 2 * alpha)
    expected = CategoricalNB(alpha=alpha, class_prior=prior).fit(codes, y).predict_proba(codes)
    X = pd.DataFrame(codes).astype(str)
    np.testing.assert_allclose(NaiveBayes(alpha=alpha).fit(X, y).predict_proba(X), expected)


def test_missing_values_and_unseen_categories_are_left_out():
    X = pd.DataFrame({"size": [1, 3, np.nan, 4, 8, np.nan], "kind": ["a", "a", "b", "b", None, "b"]})
    model = NaiveBayes().fit(X, [0, 0, 0, 1, 1, 1])
    found = model.predict_proba(pd.DataFrame({"size": [3, np.nan, np.nan], "kind": ["new", "a", None]}))
    joint = np.array([norm.pdf(3, [2, 6], [1, 2]), [3 / 5, 1 / 4], [1, 1]])
    np.testing.assert_allclose(found, joint / joint.sum(axis=1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1e-3), (0, 1e300), (0, 1e-300)])
def test_the_answer_does_not_depend_on_a_columns_units(origin, unit):
    X, y = two_groups()
    moved = X * [unit, 1, 1] + [origin, 0, 0]
    expected = GaussianNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(NaiveBayes().fit(moved, y).predict_proba(moved), expected, atol=1e-3)


def test_constant_and_empty_columns_change_nothing():
    X, y = two_groups()
    model = NaiveBayes().fit(np.c_[X, np.full(200, 0.1), np.full(200, np.nan)], y)
    expected = GaussianNB().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(np.c_[X, X[:, :2]]), expected, atol=1e-6)


def test_a_class_of_one_row_takes_the_columns_variance():
    X, y = two_groups()
    X[0], y[0] = 9, 2
    model = NaiveBayes().fit(X, y)
    np.testing.assert_allclose(model.var_[2], X.var(axis=0))
    assert model.predict([[8.5, 9.5, 9]]).tolist() == [2]


def test_a_row_far_outside_the_training_rows_gets_probabilities():
    assert NaiveBayes().fit(*two_groups()).predict_proba([[1e308, -1e308, 0]]).sum() == pytest.approx(1)


@pytest.mark.parametrize("setting", [{"alpha": -1}, {"alpha": "one"}, {"var_smoothing": np.nan}])
def test_bad_smoothing_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        NaiveBayes(**setting).fit(*two_groups())


def test_the_explanation_ranks_columns_by_mutual_information():
    X, y = table("mushroom", "class")
    X = X.dropna(axis=1).assign(apart=100.0 * (y == y[0]) + np.arange(len(y)) % 2)
    blocks = explain_naive_bayes(NaiveBayes(alpha=0).fit(X, y), TrainingRows(X, y))
    bars, tables = (next(block for block in blocks if isinstance(block, kind)) for kind in (Bars, Section))
    assert bars.labels[:2] == ["apart", "odor"]
    expected = [mutual_info_score(y, y), mutual_info_score(X["odor"], y)]
    np.testing.assert_allclose(bars.values[:2] * np.log(2), expected, rtol=1e-6)
    assert len(tables.blocks) == 12


@given(st.integers(0, 999), st.integers(2, 5))
def test_minimum_risk_matches_enumeration(seed, classes):
    rng = np.random.default_rng(seed)
    shares, loss = rng.dirichlet(np.ones(classes), 20), rng.random((classes, classes))
    expected = [min(range(classes), key=lambda choice: sum(row * loss[:, choice])) for row in shares]
    assert minimum_risk(shares, loss).tolist() == expected
    assert minimum_risk(shares, 1 - np.eye(classes)).tolist() == shares.argmax(axis=1).tolist()


@pytest.mark.parametrize("loss", [[[0, 1]], [[0, 1], [1]], [[0, np.nan], [1, 0]], [[0, "a"], [1, 0]]])
def test_a_bad_loss_matrix_is_refused(loss):
    with pytest.raises(InputError, match="2 x 2"):
        minimum_risk([[0.5, 0.5]], loss)


def test_the_worked_product_has_the_factors_of_a_hand_calculation():
    X = pd.DataFrame({"sky": ["sun", "sun", "rain", "sun"], "heat": [1.0, 3, 2, 6]}, list("abcd"))
    y = np.array(["play", "play", "stay", "stay"])
    blocks = explain_naive_bayes(NaiveBayes().fit(X, y), TrainingRows(X, y))
    (table,) = (block for block in blocks if getattr(block, "title", "") == "The product for row a")
    factors = np.array([[1 / 2, 1 / 2], [3 / 4, 2 / 4], stats.norm.pdf(1, [2, 4], [1, 2])])
    product = factors.prod(axis=0)
    np.testing.assert_allclose(table.frame, [*factors, product, product / product.sum()], rtol=1e-6)
