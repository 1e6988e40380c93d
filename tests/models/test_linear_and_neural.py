"""What the linear models, naive Bayes, the SVMs and the networks all promise."""

import re

import numpy as np
import pytest
from sklearn.base import is_classifier

import assay.models
from assay.models import threads

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Rows, columns and settings at which the work is cut into pieces for the threads.
THREADED = {
    "LinearRegression": (20_000, 20, {}),
    "Ridge": (20_000, 20, {}),
    "Lasso": (20_000, 20, {"alpha": 0.01}),
    "LogisticRegression": (20_000, 20, {}),
    "LinearDiscriminantAnalysis": (20_000, 20, {}),
    "NaiveBayes": (20_000, 20, {}),
    "SVC": (2600, 4, {"probability": True, "random_state": 0}),
    "SVR": (2600, 4, {}),
    "MLPClassifier": (20_000, 20, {"max_iter": 1, "random_state": 0}),
    "MLPRegressor": (20_000, 20, {"max_iter": 1, "random_state": 0}),
}


def fitted(name, rows, columns, settings):
    model, X = getattr(assay.models, name)(**settings), np.random.default_rng(0).normal(size=(rows, columns))
    y = X[:, 0] + X[:, 1] ** 2
    return model.fit(X, np.digitize(y, [0, 2]) if is_classifier(model) else y), X


@pytest.mark.parametrize("name", THREADED)
def test_threads_change_no_digit_at_sizes_that_use_them(name, monkeypatch):
    pool, helpers, answers = threads._pool, [], []
    monkeypatch.setattr(threads, "_pool", lambda: helpers.append(1) or pool())
    for count in (1, 3):
        monkeypatch.setattr(threads, "THREADS", count)
        model, X = fitted(name, *THREADED[name])
        answers.append(model.predict_proba(X) if is_classifier(model) else model.predict(X))
    assert helpers
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("name", [*THREADED, "Perceptron", "CNNClassifier", "RNNClassifier", "RNNRegressor"])
def test_every_parameter_and_learned_attribute_is_documented(name):
    model, _ = fitted(name, 30, 4, {})
    learned = {key for key in dir(model) if key.endswith("_") and not key.startswith("_")}
    assert {*model.get_params(), *learned} - set(re.findall(r"\w+", model.__doc__)) == set()
