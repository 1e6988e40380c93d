import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neural_examples import CORNERS, XOR, noisy
from sklearn import linear_model

from assay.analyses.supervised.families.neural_perceptron import explain_perceptron
from assay.data.prepared import TrainingRows
from assay.models import Perceptron

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_the_perceptron_learns_and_but_not_xor():
    separable, tangled = (
        Perceptron(tol=None).fit(CORNERS, [0, 0, 0, 1]),
        Perceptron(tol=None).fit(CORNERS, XOR),
    )
    assert separable.score(CORNERS, [0, 0, 0, 1]) == 1
    assert separable.n_iter_ < 50
    assert min(tangled.loss_curve_) > 0
    assert tangled.n_iter_ == 1000


@given(st.integers(0, 99), st.integers(2, 4), st.sampled_from([None, "l2"]), st.booleans())
def test_the_perceptron_makes_scikit_learns_updates(seed, classes, penalty, biased):
    X, y = noisy(61, 3, classes, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 61)
    settings = {"penalty": penalty, "fit_intercept": biased, "eta0": 0.3, "alpha": 0.01, "tol": None}
    settings["class_weight"] = [None, "balanced", {0: 3}][seed % 3]
    ours, theirs = (
        library(shuffle=False, max_iter=5, **settings).fit(X, y, sample_weight=weights)
        for library in (Perceptron, linear_model.Perceptron)
    )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)


def test_the_perceptrons_worked_steps_are_those_of_the_three_point_example():
    X, y = pd.DataFrame([[3, 3], [4, 3], [1, 1]], ["p", "q", "r"], ["u", "v"]), np.array([1, 1, -1])
    steps = explain_perceptron(Perceptron(shuffle=False).fit(X, y), TrainingRows(X, y))[2].frame
    assert "".join(steps["Row"]) == "prrrprr"
    assert steps["w(u)"].tolist() == [3, 2, 1, 0, 3, 2, 1]
    assert steps["b"].tolist() == [1, 0, -1, -2, -1, -2, -3]


def test_the_listed_updates_end_at_the_fitted_weights():
    X, y = noisy(20, 2, 3)
    model = Perceptron(random_state=4).fit(X, y)
    last = {update.unit: update.parameters for update in model.updates(X, y)}
    np.testing.assert_array_equal([last[unit] for unit in range(3)], np.c_[model.coef_, model.intercept_])


def test_early_stopping_never_holds_out_a_whole_class():
    X, y = np.eye(9), [0, 0, 0, 0, 0, 0, 1, 2, 3]
    model = Perceptron(early_stopping=True, validation_fraction=0.9, shuffle=False, max_iter=1).fit(X, y)
    assert (np.diag(model.coef_[1:, 6:]) > 0).all()
