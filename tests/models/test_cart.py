from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from shared_data import shared_table
from sklearn import tree as reference
from sklearn.datasets import make_classification, make_friedman1

from assay.analyses.registry import Shape
from assay.analyses.supervised.families.trees import cart_plan, explain_cart
from assay.analyses.tuning import race
from assay.blocks import Lines, Listing, Table, TreeDiagram
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import DecisionTreeClassifier, DecisionTreeRegressor

# Without a floor on the leaves, several columns part a small node equally well, and libraries differ in ties.
UNTIED = {"min_samples_leaf": 12, "max_depth": 5}


def rows(classes, seed=0, count=500):
    """In single precision, to which scikit-learn rounds its columns. No classes means a measured target."""
    if classes:
        X, y = make_classification(
            count, 6, n_informative=4, n_classes=classes, flip_y=0.2, random_state=seed
        )
    else:
        X, y = make_friedman1(count, 6, noise=1, random_state=seed)
    return X.astype(np.float32).astype(float), y


def pair(classes, **settings):
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    ours = DecisionTreeClassifier if classes else DecisionTreeRegressor
    return ours(**settings), getattr(reference, name)(random_state=0, **settings)


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def uneven_weights(y):
    return np.random.default_rng(0).uniform(0.5, 2, len(y))


def block(model, X, y, kind):
    return next(
        found for found in explain_cart(model, TrainingRows(X, y, target="y")) if isinstance(found, kind)
    )


def cost(y, criterion):
    """Rows times impurity, from the definitions."""
    if criterion == "squared_error":
        return len(y) * np.var(y)
    p = np.unique(y, return_counts=True)[1] / len(y)
    return len(y) * (1 - p @ p if criterion == "gini" else -p @ np.log2(p))


def merit(y, left, criterion):
    if criterion != "phi":
        return -cost(y[left], criterion) - cost(y[~left], criterion)
    gaps = [abs(np.mean(y[left] == label) - np.mean(y[~left] == label)) for label in set(y)]
    return 2 * left.mean() * (~left).mean() * sum(gaps)


def stump_of(criterion):
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, max_depth=1)


def merit_of_stump(X, y, criterion):
    leaves = stump_of(criterion).fit(X, y).apply(X)
    return merit(y, leaves == leaves[0], criterion)


CRITERIA = [(2, "gini"), (4, "gini"), (2, "entropy"), (4, "entropy"), (0, "squared_error")]


@pytest.mark.parametrize(("classes", "criterion"), CRITERIA)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_split": 60},
        {"min_weight_fraction_leaf": 0.06},
        {"max_leaf_nodes": 7},
        {"min_impurity_decrease": 0.012},
        {"ccp_alpha": 0.012},
    ],
    ids=str,
)
def test_grows_scikit_learns_tree_from_weighted_rows(classes, criterion, settings):
    (X, y), (X_new, _) = rows(classes), rows(classes, seed=1)
    models = pair(classes, criterion=criterion, **UNTIED | settings)
    ours, theirs = (model.fit(X, y, uneven_weights(y)) for model in models)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(outputs(ours, X_new), outputs(theirs, X_new), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
def test_has_scikit_learns_parameters_nodes_and_paths(classes):
    X, y = rows(classes)
    ours, theirs = (model.fit(X, y) for model in pair(classes, max_depth=2))
    assert type(theirs)().get_params().items() <= type(ours)().get_params().items()
    order = [0, 1, 4, 2, 3, 5, 6]  # Our siblings are adjacent.
    np.testing.assert_array_equal(
        ours.decision_path(X).toarray(), theirs.decision_path(X).toarray()[:, order]
    )
    np.testing.assert_array_equal(ours.tree_.feature, theirs.tree_.feature[order])
    np.testing.assert_allclose(ours.tree_.threshold, theirs.tree_.threshold[order])
    np.testing.assert_array_equal(np.take(order, ours.tree_.children_right[:3]), [4, 3, 6])


def test_balanced_class_weights_match_scikit_learn():
    X, y = rows(4)
    y = np.minimum(y, 1)
    ours, theirs = (model.fit(X, y) for model in pair(2, class_weight="balanced", max_depth=3))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


def test_balanced_classes_weigh_the_same_whatever_the_rows_weights():
    model = DecisionTreeClassifier(class_weight="balanced").fit([[0]] * 3, list("aab"), [5, 1, 2])
    assert model.predict_proba([[0]])[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_missing_numbers_take_scikit_learns_branches(classes):
    X, y = rows(classes)
    X[np.random.default_rng(0).random(X.shape) < 0.1 + 0.1 * (y > np.median(y))[:, None]] = np.nan
    ours, theirs = (model.fit(X, y, uneven_weights(y)) for model in pair(classes, max_depth=3))
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-9)


def test_being_missing_can_be_the_split():
    X = pd.DataFrame({"dose": [1, 2, 3, np.nan, np.nan]})
    assert DecisionTreeClassifier().fit(X, list("aaabb")).rules() == [
        "IF dose is not missing THEN y = a  (100% of 3 rows)",
        "IF dose is missing THEN y = b  (100% of 2 rows)",
    ]


def test_an_unseen_level_or_a_first_missing_value_takes_the_heavier_branch():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"c": list("xxxy")}), list("aaab"))
    assert model.predict(pd.DataFrame({"c": ["new", None, "y"]})).tolist() == ["a", "a", "b"]


def test_the_notes_entropy_example_has_gains_that_tie_at_two_and_eight():
    X, y = np.array([[1], [3], [5], [7], [9]]), np.array([0, 1, 0, 1, 0])
    stump = stump_of("entropy").fit(X, y)
    assert stump.tree_.nodes["threshold"][0] == 2
    assert block(stump, X, y, Table).frame["x0"].iloc[0] == pytest.approx(0.170951, abs=1e-6)
    stump.set_params(min_samples_leaf=2).fit(X, y)
    assert stump.tree_.nodes["threshold"][0] == 4
    assert block(stump, X, y, Table).frame["x0"].iloc[0] == pytest.approx(0.019973, abs=1e-6)


def test_phi_divides_by_the_childs_size():
    X, y = np.array([[0], [0], [1], [1], [1]]), np.array([0, 0, 0, 1, 1])
    assert block(stump_of("phi").fit(X, y), X, y, Table).frame["x0"].iloc[0] == pytest.approx(0.64)


def test_the_earlier_of_two_copied_columns_wins():
    X, y = rows(2)
    assert DecisionTreeClassifier().fit(np.hstack([X, X]), y).feature_importances_[6:].sum() == 0


@pytest.mark.parametrize(("classes", "criterion"), [*CRITERIA, (2, "phi"), (4, "phi")])
@pytest.mark.parametrize("seed", range(3))
def test_a_stump_finds_the_best_subset_and_the_best_threshold_by_brute_force(classes, criterion, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(7, size=80)
    y = rng.integers(classes, size=80) if classes else rng.normal(size=80)
    subsets = [chosen for size in range(1, 4) for chosen in combinations(range(7), size)]
    best = max(merit(y, np.isin(codes, chosen), criterion) for chosen in subsets)
    levels = pd.DataFrame({"c": np.array([*"uvwxyz", None], object)[codes]})
    assert merit_of_stump(levels, y, criterion) == pytest.approx(best)
    best = max(merit(y, codes <= cut, criterion) for cut in range(6))
    assert merit_of_stump(codes[:, None], y, criterion) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(3))
def test_many_levels_are_parted_as_well_as_by_any_one_classes_share(seed):
    rng = np.random.default_rng(seed)
    levels, y = pd.Series(rng.integers(30, size=120).astype(str)), rng.integers(9, size=120)
    shares = pd.crosstab(levels, y, normalize="index").loc[levels].to_numpy().T
    best = max(merit(y, share > cut, "gini") for share in shares for cut in np.unique(share)[:-1])
    assert merit_of_stump(levels.to_frame(), y, "gini") >= best - 1e-9


def test_classes_smaller_than_a_leaf_can_still_be_parted():
    y = np.arange(40) // 2
    model = DecisionTreeClassifier(min_samples_leaf=10).fit(pd.DataFrame({"c": y.astype(str)}), y)
    assert model.get_n_leaves() > 1


@pytest.mark.parametrize("classes", [0, 3])
def test_a_whole_weight_counts_as_repeats(classes):
    X, y = rows(classes, count=150)
    frame = pd.DataFrame(X).add_prefix("x").assign(c=pd.qcut(X[:, 0], 5, labels=list("cadbe")))
    counts = np.random.default_rng(0).integers(4, size=len(y))
    weighted = pair(classes)[0].fit(frame, y, counts)
    repeated = pair(classes)[0].fit(frame.loc[frame.index.repeat(counts)], y.repeat(counts))
    assert weighted.rules() == repeated.rules()


@pytest.mark.parametrize("classes", [0, 3])
def test_the_pruning_path_is_scikit_learns(classes):
    X, y = rows(classes)
    weights = uneven_weights(y)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, weights) for model in pair(classes, **UNTIED))
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-10)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)


def test_validation_prunes_a_noisy_tree_back_to_the_true_rule():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 5))
    truth = (X[:, 0] > 0.5) & (X[:, 1] > 0.3)
    y = truth ^ (rng.random(3000) < 0.15)
    plan = cart_plan(Shape(1000, 5, 2))
    model = DecisionTreeClassifier(**plan.settings)

    def score_each(search, learned, scored):
        return [fit.score(X[scored], y[scored]) for fit in model.fit_each(search, X[learned], y[learned])]

    best, _ = race(list(plan.search), [(np.arange(1000), np.arange(1000, 2000))], score_each, float)
    chosen = model.set_params(**plan.search[best]).fit(X[:1000], y[:1000])
    assert chosen.get_n_leaves() <= 5
    assert chosen.score(X[2000:], truth[2000:]) > 0.98
    assert block(chosen, X[:1000], y[:1000], Lines).mark_x == chosen.get_n_leaves()


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_units_do_not_change_the_tree(scale, offset):
    X, y = rows(0)
    plain = DecisionTreeRegressor(ccp_share=0.003, **UNTIED).fit(X, y)
    moved = DecisionTreeRegressor(ccp_share=0.003, **UNTIED).fit(X * scale + offset, y * scale + offset)
    np.testing.assert_allclose((moved.predict(X * scale + offset) - offset) / scale, plain.predict(X), 1e-6)


def test_adjacent_floats_are_parted():
    X = np.array([[1 + 2.0**-52], [1 + 2.0**-51]])
    assert DecisionTreeClassifier().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("settings", [{}, {"splitter": "random"}, {"max_features": 1}], ids=str)
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_a_full_tree_fits_distinct_rows_with_thousands_of_levels(settings, classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"c": rng.integers(2000, size=3000).astype(str), "x": rng.normal(size=3000)})
    X.loc[::9, "c"] = None
    X["constant"] = 1.0
    y = rng.integers(classes or 1000, size=3000)
    np.testing.assert_allclose(pair(classes, **settings)[0].fit(X, y).predict(X), y)


def test_the_report_scores_every_column_at_every_node_and_draws_the_tree():
    X = shared_table("tables/play_tennis.csv")
    y = X.pop("play").to_numpy()
    model = DecisionTreeClassifier().fit(X, y)
    scores = block(model, X, y, Table).frame
    assert len(scores) == model.get_n_leaves() - 1
    for place, reached in [(0, np.ones(14, bool)), (1, (X["outlook"] != "overcast").to_numpy())]:
        for name, column in X[reached].items():
            best = max(merit(y[reached], (column == level).to_numpy(), "gini") for level in set(column))
            assert scores[name].iloc[place] == pytest.approx(-best / reached.sum())
    assert "IF outlook = overcast THEN y = yes  (100% of 4 rows)" in block(model, X, y, Listing).lines
    picture = block(model, X, y, TreeDiagram).nodes
    assert (len(picture), picture[0].lines[0]) == (model.tree_.node_count, "outlook")


def test_the_report_of_a_large_tree_stays_small():
    X, y = rows(0, count=2000)
    model = DecisionTreeRegressor().fit(X, y)
    assert len(block(model, X, y, TreeDiagram).nodes) <= 31
    assert len(block(model, X, y, Listing).lines) <= 40


@pytest.mark.parametrize(
    "settings",
    [{"criterion": "gino"}, {"max_depth": 0}, {"min_samples_leaf": 1.5}, {"ccp_alpha": -1}, {"splitter": 1}],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        DecisionTreeClassifier(**settings).fit([[0], [1]], [0, 1])
