import numpy as np
import pandas as pd
import pytest
from shared_data import shared_table
from sklearn import ensemble as reference
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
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
    ours, theirs = (
        kind(ReferenceTree(max_depth=depth), n_estimators=15, learning_rate=rate, random_state=0).fit(
            X, y, uneven_weights(y)
        )
        for kind in (AdaBoostClassifier, reference.AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    np.testing.assert_allclose(list(ours.staged_predict_proba(X)), list(theirs.staged_predict_proba(X)))
    np.testing.assert_array_equal(ours.estimators_[-1].predict(X), theirs.estimators_[-1].predict(X))


def test_adaboost_ends_at_a_perfect_tree_and_survives_a_useless_one():
    assert AdaBoostClassifier().fit([[0], [1], [2], [3]], list("aabb")).n_iter_ == 1
    xor = AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert xor.estimator_errors_.tolist() == [0.5]


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("limit", [{}, {"max_leaf_nodes": 5}, {"ccp_alpha": 0.02}], ids=str)
def test_a_forest_without_chance_is_scikit_learns(classes, limit):
    X, y = rows(classes)
    kind = FORESTS[not classes]
    settings = {"bootstrap": False, "max_features": None, "max_depth": 3, "min_samples_leaf": 20} | limit
    ours = kind(3, random_state=0, **settings).fit(X, y, uneven_weights(y))
    theirs = getattr(reference, kind.__name__)(3, random_state=0, **settings).fit(X, y, uneven_weights(y))
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert ours.estimators_[2].tree_.value[0] == pytest.approx(theirs.estimators_[2].tree_.value[0, 0])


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


@pytest.mark.parametrize("classes", [0, 3])
def test_a_forest_is_the_mean_of_its_estimators_and_a_warm_start_adds_to_them(classes):
    X, y = rows(classes)
    forest = FORESTS[not classes](4, warm_start=True, n_jobs=-1, verbose=0, random_state=0).fit(X, y)
    leaves = forest.apply(X)
    forest.set_params(n_estimators=7).fit(X, y)
    np.testing.assert_array_equal(forest.apply(X)[:, :4], leaves)
    assert np.unique(forest.apply(X), axis=1).shape == (600, 7)
    np.testing.assert_allclose(
        np.mean([outputs(tree, X) for tree in forest.estimators_], 0), outputs(forest, X)
    )
    importances = [tree.feature_importances_ for tree in forest.estimators_]
    np.testing.assert_allclose(np.mean(importances, axis=0), forest.feature_importances_)


def test_each_tree_draws_its_rows_by_weight_or_without_replacement():
    X, y = np.zeros((1000, 1)), np.arange(1000) < 100
    balanced = RandomForestClassifier(20, class_weight="balanced", random_state=0).fit(X, y)
    assert balanced.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5], abs=0.02)
    X = np.arange(1000.0)[:, None]
    tree = RandomForestRegressor(1, bootstrap=False, max_samples=300).fit(X, X[:, 0]).estimators_[0]
    assert tree.get_n_leaves() == 300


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


@pytest.mark.parametrize("policy", ["leafwise", "symmetric"])
def test_one_boosted_split_parts_any_subset_of_levels(policy):
    codes = np.arange(1200) % 30
    X, y = pd.DataFrame({"c": codes.astype(str)}), 1.0 * (codes % 3 == 0)
    model = HistGradientBoostingRegressor(
        max_iter=1, max_leaf_nodes=2, learning_rate=1, grow_policy=policy
    ).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    assert model.predict(pd.DataFrame({"c": ["new", None]})) == pytest.approx([0, 0])
    model.set_params(categorical_features=[0]).fit(codes[:, None], y)
    np.testing.assert_allclose(model.predict(codes[:, None]), y, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_symmetric_tree_takes_the_test_that_gains_most_over_all_its_leaves(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(6, size=(400, 4)).astype(float)
    y = X[:, 0] * X[:, 1] + rng.normal(size=400) * 8
    X[rng.random(X.shape) < 0.1] = np.nan
    tests = [test for column in X.T for cut in range(6) for test in (column <= cut, column > cut)]

    def means(cells):
        return pd.Series(y).groupby(cells).transform("mean").to_numpy()

    cells = np.zeros(400, int)
    for _ in range(3):
        cells = min((2 * cells + test for test in tests), key=lambda split: np.sum((y - means(split)) ** 2))
    model = HistGradientBoostingRegressor(
        grow_policy="symmetric", max_iter=1, max_depth=3, learning_rate=1, min_samples_leaf=1
    )
    np.testing.assert_allclose(model.fit(X, y).predict(X), means(cells), atol=1e-9)


def test_a_boosted_leaf_takes_its_value_from_all_its_rows_and_its_weight_from_the_sample():
    X, y = rows(0)
    model = HistGradientBoostingRegressor(max_iter=1, learning_rate=1, subsample=0.5, random_state=0).fit(
        X, y
    )
    tree = model.members_.tree(0)
    np.testing.assert_allclose(model.predict(X), pd.Series(y).groupby(tree.apply(X)).transform("mean"))
    assert tree.weight[tree.branches == 0].sum() == tree.weight[0] == pytest.approx(300, abs=40)


def test_a_category_penalty_keeps_many_levels_of_noise_from_outbidding_a_weak_number():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000), "noise": rng.integers(150, size=3000).astype(str)})
    y = 0.13 * X["x"] + rng.normal(size=3000)
    stumps = [
        HistGradientBoostingRegressor(max_iter=1, max_depth=1, category_penalty=cost) for cost in (0, 1)
    ]
    assert [stump.fit(X, y).feature_importances_.argmax() for stump in stumps] == [1, 0]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_loss_of_validation_folds_estimates_the_loss_on_new_rows(classes):
    X, y = rows(classes, 6000)
    settings = {"early_stopping": True, "validation_folds": 4, "max_iter": 10, "max_leaf_nodes": 4}
    model = BOOSTERS[not classes](random_state=0, **settings).fit(X[:3000], y[:3000])
    loss = (log_loss if classes else root_mean_squared_error)(y[3000:], outputs(model, X[3000:]))
    assert model.validation_loss_[-1] == pytest.approx(loss, rel=0.05)


@pytest.mark.parametrize("folds", [1, 4])
def test_early_stopping_on_groups_does_not_reward_learning_them_by_heart(folds):
    rng = np.random.default_rng(0)
    groups = np.arange(2000) // 20
    X, y = rng.normal(size=(100, 5))[groups], rng.normal(size=100)[groups]
    model = HistGradientBoostingRegressor(early_stopping=True, validation_folds=folds, random_state=0)
    assert model.fit(X, y, groups=groups).n_iter_ < 30
    assert model.fit(X, y).n_iter_ > 60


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
        (
            HistGradientBoostingClassifier(
                max_iter=3, early_stopping=True, validation_folds=3, colsample_bytree=0.8
            ),
            2,
        ),
        (HistGradientBoostingClassifier(max_iter=3, grow_policy="symmetric", splitter="random"), 3),
    ],
)
def test_threads_do_not_change_a_large_model(model, classes, monkeypatch):
    X, y = rows(classes, 10_000, 24)
    monkeypatch.setattr(threads, "THREADS", 3)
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


@pytest.mark.parametrize("kind", [AdaBoostClassifier, *FORESTS, *BOOSTERS])
def test_takes_and_documents_scikit_learns_parameters_with_its_defaults(kind):
    ours = kind().get_params()
    assert getattr(reference, kind.__name__)().get_params().items() <= ours.items()
    assert [name for name in ours if name not in kind.__doc__] == []


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (AdaBoostClassifier, {"learning_rate": 0}),
        (RandomForestClassifier, {"oob_score": True, "bootstrap": False}),
        (RandomForestClassifier, {"n_estimators": 0}),
        (RandomForestClassifier, {"n_jobs": 0}),
        (RandomForestClassifier, {"monotonic_cst": [1]}),
        (RandomForestRegressor, {"criterion": "poisson"}),
        (AdaBoostClassifier, {"estimator": reference.BaggingClassifier()}),
        (AdaBoostClassifier, {"estimator": ReferenceTree(), "max_depth": 2}),
        (HistGradientBoostingRegressor, {"loss": "poisson"}),
        (HistGradientBoostingRegressor, {"categorical_features": ["absent"]}),
        (HistGradientBoostingClassifier, {"warm_start": True}),
        (HistGradientBoostingClassifier, {"scoring": "accuracy"}),
        (HistGradientBoostingClassifier, {"interaction_cst": "pairwise"}),
        (HistGradientBoostingClassifier, {"max_bins": 256}),
        (HistGradientBoostingClassifier, {"subsample": 0}),
        (HistGradientBoostingClassifier, {"validation_fraction": 0.1, "early_stopping": True}),
    ],
)
def test_bad_settings_are_named(kind, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        kind(**settings).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("seed", range(40))
def test_boosting_routes_new_rows_as_it_parted_the_training_rows(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([2, 9, 300]))
    X = pd.DataFrame(rng.integers(rng.integers(1, 40, 11), size=(count, 11))).add_prefix("x")
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.3, 1], 11))
    X = X.astype(dict.fromkeys(X.columns[::3], "category"))
    y = rng.normal(size=count)
    model = HistGradientBoostingRegressor(
        max_iter=1,
        learning_rate=1,
        min_samples_leaf=int(rng.choice([1, 15])),
        subsample=rng.choice([0.3, 1]),
        colsample_bytree=rng.choice([0.5, 1]),
        splitter=["best", "random"][seed % 2],
        grow_policy=["leafwise", "symmetric"][seed // 2 % 2],
        random_state=seed,
    )
    predicted = model.fit(X, y).predict(X)
    np.testing.assert_allclose(predicted, pd.Series(y).groupby(predicted).transform("mean"), atol=1e-9)
