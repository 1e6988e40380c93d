"""Exact Shapley values of trees, against their definition and against the shap package."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shapley_tools import brute_force, shap_trees

from assay import models
from assay.models.trees.shapley import TreeShapley


def mixed_table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.normal(size=rows) for name in "abc"})
    X["d"], X["e"] = rng.choice(list("pqrs"), rows), rng.choice(list("uvw"), rows)
    y = np.digitize(X["a"] * X["b"] + X["d"].isin(["p", "r"]) * X["c"] + (X["e"] == "u"), [0, 1])
    return X.mask(rng.random(X.shape) < 0.1), y


@pytest.mark.parametrize(
    "model",
    [
        models.DecisionTreeClassifier(),
        models.C45Classifier(),
        models.ID3Classifier(),
        models.RandomForestClassifier(5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize(("players", "background_rows"), [([0, 1, 2, 3, 4], 64), ([0, 1, 0, 2, 1], 9)])
def test_values_match_the_definition_with_gaps_and_new_categories(model, players, background_rows):
    X, y = mixed_table(300, 0)
    if isinstance(model, models.ID3Classifier):
        X[list("abc")] = X[list("abc")].round()
    model.fit(X, y)
    rows, background = X.iloc[100:108].copy(), X.iloc[:background_rows].copy()
    rows.loc[100, "d"] = background.loc[1, "d"] = "new"
    is_forest = hasattr(model, "members_")
    trees = TreeShapley.of(
        model.members_ if is_forest else model.tree_, np.array(players), model._code_table(background)
    )
    slopes = np.zeros((len(rows), len(background), 3))
    slopes[:, :, 1] = 1 / len(background) / (5 if is_forest else 1)
    families = [X.columns[np.equal(players, player)].tolist() for player in range(max(players) + 1)]
    expected = brute_force(lambda frame: model.predict_proba(frame)[:, 1], rows, background, families)
    assert_allclose(trees.contributions(model._code_table(rows), slopes, len(families)), expected, atol=1e-12)


def test_values_match_the_shap_package():
    import shap

    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 12)).round(2)
    booster = models.HistGradientBoostingRegressor(max_iter=20).fit(
        X, X[:, 0] * X[:, 1] + X[:, 2:].sum(axis=1)
    )
    ours = TreeShapley.of(booster.members_, np.arange(12), X[:64])
    rows = rng.normal(size=(20, 12))
    theirs = shap.TreeExplainer(shap_trees(booster), X[:64], feature_perturbation="interventional")
    assert_allclose(
        ours.contributions(rows, np.full((20, 64, 1), 1 / 64), 12), theirs.shap_values(rows), atol=1e-5
    )


def test_a_path_may_test_more_columns_than_a_word_has_bits():
    """The two rows differ in three columns, so the others can be one player in the definition."""
    X = pd.DataFrame(np.vstack([np.eye(80), 2 * np.eye(80), np.zeros((400, 80))])).add_prefix("x")
    tree = models.DecisionTreeRegressor().fit(X, X.to_numpy() @ (1 + np.arange(80) / 100))
    rows, background = X.iloc[[80]].assign(x1=1.0), X.iloc[[81]].assign(x0=1.0, x2=1.0)
    walker = TreeShapley.of(tree.tree_, np.arange(80), background.to_numpy())
    assert walker.links["bit"][walker.nodes["feature"] == 0].min() >= 64
    expected = brute_force(tree.predict, rows, background, [["x0"], ["x1"], ["x2"], X.columns[3:].tolist()])
    assert_allclose(
        walker.contributions(rows.to_numpy(), np.ones((1, 1, 1)), 80)[:, :4], expected, atol=1e-12
    )
