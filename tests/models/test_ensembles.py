import numpy as np
import pandas as pd
import pytest
from shared_data import shared_table
from sklearn import ensemble as reference
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier as ReferenceTree
from threadpoolctl import threadpool_limits

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.ensembles import ALGORITHMS
from assay.analyses.supervised.families.ensembles_plans import boosting_plan
from assay.errors import InputError
from assay.models import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    threads,
)

FORESTS = [RandomForestClassifier, RandomForestRegressor]
BOOSTERS = [HistGradientBoostingClassifier, HistGradientBoostingRegressor]


@pytest.fixture(autouse=True, scope="module")
def one_openmp_thread():
    """scikit-learn's boosting spins for minutes when its threads share their cores."""
    with threadpool_limits(1, "openmp"):
        yield


def rows(classes, count=600, columns=8):
    """No classes means a measured target."""
    if not classes:
        return make_friedman1(count, columns, noise=1, random_state=0)
    return make_classification(count, columns, n_informative=5, n_classes=classes, flip_y=0.1, random_state=0)


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def uneven_weights(y):
    return np.random.default_rng(0).uniform(0.5, 2, len(y))


@pytest.mark.parametrize(("classes", "depth", "rate"), [(2, 1, 1.0), (4, 1, 1.0), (3, 2, 0.5)])
def test_adaboost_has_scikit_learns_errors_votes_and_probabilities(classes, depth, rate):
    X, y = rows(classes)
    settings = {"n_estimators": 15, "learning_rate": rate}
    ours = AdaBoostClassifier(max_depth=depth, **settings).fit(X, y, uneven_weights(y))
    theirs = reference.AdaBoostClassifier(ReferenceTree(max_depth=depth), random_state=0, **settings)
    theirs.fit(X, y, uneven_weights(y))
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


def test_adaboost_ends_at_a_perfect_tree_and_survives_a_useless_one():
    assert AdaBoostClassifier().fit([[0], [1], [2], [3]], list("aabb")).n_iter_ == 1
    xor = AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert xor.estimator_errors_.tolist() == [0.5]


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_forest_without_chance_is_scikit_learns(classes):
    X, y = rows(classes)
    kind = FORESTS[not classes]
    settings = {"bootstrap": False, "max_features": None, "max_depth": 3, "min_samples_leaf": 20}
    ours = kind(3, random_state=0, **settings).fit(X, y, uneven_weights(y))
    theirs = getattr(reference, kind.__name__)(3, random_state=0, **settings).fit(X, y, uneven_weights(y))
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(("classes", "digits"), [(0, 5), (2, 5), (0, 1), (4, 1)])
def test_a_forest_that_draws_few_columns_still_finds_the_best_thresholds(classes, digits):
    X, y = rows(classes, 4000)
    X = np.c_[X[:, 1].round(digits).astype(np.float32), np.zeros((4000, 5))]  # Only one column can be drawn.
    kind, settings = FORESTS[not classes], {"bootstrap": False, "max_depth": 5, "min_samples_leaf": 9}
    ours = kind(1, max_features=1, **settings).fit(X, y, uneven_weights(y))
    theirs = getattr(reference, kind.__name__)(1, max_features=None, **settings).fit(X, y, uneven_weights(y))
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", ["RandomForest", "ExtraTrees"])
def test_forests_score_and_rank_columns_as_scikit_learns_do(classes, name):
    X, y = rows(classes, 3000)
    settings = {"splitter": "random", "bootstrap": False} if name == "ExtraTrees" else {}
    ours = FORESTS[not classes](random_state=0, **settings).fit(X[:600], y[:600])
    theirs = getattr(reference, name + ("Classifier" if classes else "Regressor"))(random_state=0)
    theirs.fit(X[:600], y[:600])
    assert ours.score(X[600:], y[600:]) == pytest.approx(theirs.score(X[600:], y[600:]), abs=0.015)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize("classes", [0, 3])
def test_the_out_of_bag_score_estimates_the_score_on_new_rows(classes):
    X, y = rows(classes, 4000)
    forest = FORESTS[not classes](oob_score=True, random_state=0).fit(X[:1500], y[:1500])
    assert forest.oob_score_ == pytest.approx(forest.score(X[1500:], y[1500:]), abs=0.03)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("settings", [{}, {"l2_regularization": 2.0, "max_depth": 3}], ids=str)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_boosting_gives_scikit_learns_model_where_every_value_has_a_bin(classes, settings, missing):
    X, y = rows(classes, columns=11)
    weights = uneven_weights(y) if classes or settings else None
    X = np.where(np.random.default_rng(0).random(X.shape) < missing, np.nan, X.round(1))
    kind, settings = BOOSTERS[not classes], settings | {"max_iter": 8, "max_leaf_nodes": 6}
    ours = kind(**settings).fit(X, y, weights)
    theirs = getattr(reference, kind.__name__)(**settings).fit(X, y, weights)
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-5)


@pytest.mark.parametrize("classes", [0, 3])
def test_boosting_scores_as_scikit_learns_does_on_many_distinct_values(classes):
    X, y = rows(classes, 9000)
    kind = BOOSTERS[not classes]
    ours, theirs = (
        make(max_iter=25).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        for make in (kind, getattr(reference, kind.__name__))
    )
    assert ours == pytest.approx(theirs, abs=0.01)


def test_one_boosted_split_parts_any_subset_of_levels():
    codes = np.arange(1200) % 30
    X, y = pd.DataFrame({"c": codes.astype(str)}), 1.0 * (codes % 3 == 0)
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=2, learning_rate=1).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    assert model.predict(pd.DataFrame({"c": ["new", None]})) == pytest.approx([0, 0])


def test_early_stopping_ends_soon_after_the_validation_loss_turns():
    X, y = rows(2)
    model = HistGradientBoostingClassifier(max_iter=500, early_stopping=True, random_state=0).fit(X, y)
    assert model.n_iter_ == model.validation_loss_.argmin() + model.n_iter_no_change < 500


@pytest.mark.parametrize("kind", [RandomForestRegressor, HistGradientBoostingRegressor])
@pytest.mark.parametrize("scale", [2.0**990, 2.0**-990])
def test_units_do_not_change_the_model(kind, scale):
    X, y = rows(0, 200)
    scaled = kind(random_state=0).fit(X * scale, y * scale).predict(X * scale)
    np.testing.assert_allclose(scaled / scale, kind(random_state=0).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (RandomForestClassifier(6), 3),
        (HistGradientBoostingClassifier(max_iter=3, subsample=0.7, max_features=0.5), 5),
        (HistGradientBoostingClassifier(max_iter=3, subsample=0.7, colsample_bytree=0.8), 2),
    ],
)
def test_threads_do_not_change_a_large_model(model, classes, monkeypatch):
    X, y = rows(classes, 10_000, 24)
    first = model.set_params(random_state=0).fit(X, y).predict_proba(X)
    monkeypatch.setattr(threads, "THREADS", 1)
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_proba(X), first)


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_planned_settings_learn_from_an_awkward_table(algorithm):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": 1e9 + rng.random(900) / 1e3, "empty": np.nan, "same": 1.0})
    X["many"] = rng.integers(400, size=900).astype(str)
    y = 1 * (X["x"] > 1e9 + 5e-4).to_numpy()
    is_classifier = algorithm.kind == "classify"
    y[0] += 2 * is_classifier  # A class of one row.
    plan = algorithm.plan(Shape(600, 4, 3 * is_classifier))
    fits = algorithm.estimator(random_state=0, **plan.settings).fit_each(
        plan.search or [{}], X[:600], y[:600]
    )
    assert max(fit.score(X[600:], y[600:]) for fit in fits) > 0.93


def test_planned_boosting_beats_scikit_learns_defaults_on_concrete():
    X = shared_table("tables/concrete.csv").sample(frac=1, random_state=0)
    y = X.pop("strength")
    planned = HistGradientBoostingRegressor(**boosting_plan(Shape(700, 8)).settings)
    ours, theirs = (
        1 - model.set_params(random_state=0).fit(X[:700], y[:700]).score(X[700:], y[700:])
        for model in (planned, reference.HistGradientBoostingRegressor())
    )
    assert ours < theirs


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (AdaBoostClassifier, {"learning_rate": 0}),
        (RandomForestClassifier, {"oob_score": True, "bootstrap": False}),
        (RandomForestClassifier, {"n_estimators": 0}),
        (HistGradientBoostingClassifier, {"max_bins": 256}),
        (HistGradientBoostingClassifier, {"subsample": 0}),
        (HistGradientBoostingClassifier, {"validation_fraction": 0.1, "early_stopping": True}),
    ],
)
def test_bad_settings_are_named(kind, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        kind(**settings).fit([[0], [1]], [0, 1])
