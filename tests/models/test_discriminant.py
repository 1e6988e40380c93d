"""Linear discriminant analysis against R's MASS::lda and the textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import discriminant_analysis
from tests.shared_data import shared_json, shared_table

from assay.analyses.supervised.families.linear_discriminant import explain_discriminant
from assay.data.prepared import TrainingRows
from assay.errors import InputError
from assay.models import LinearDiscriminantAnalysis


def groups(rows, columns, classes=3):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    noise = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return noise + rng.normal(size=(classes, columns))[y], y


@pytest.mark.parametrize(("name", "target"), [("iris", "species"), ("wine", "cultivar")])
def test_matches_rs_lda(name, target):
    r = shared_json("expected/r_lda.json")["models"][name]
    X = shared_table(r["file"])
    y = X.pop(target)
    model, scaling = LinearDiscriminantAnalysis().fit(X, y), pd.DataFrame(r["scaling"]).set_index("term")
    signs = np.sign(model.scalings_[0] * scaling.iloc[0].to_numpy())
    assert_allclose(model.scalings_ * signs, scaling)
    assert_allclose(model.transform(X)[:5] * signs, r["first_scores"])
    assert_allclose(model.singular_values_, r["singular_values"])
    assert_allclose(model.explained_variance_ratio_, r["proportion_of_trace"])
    assert_allclose(model.predict_proba(X)[:5], r["first_posteriors"])
    assert (np.flatnonzero(model.predict(X) != y) + 1).tolist() == r["misclassified_rows_1_based"]


@pytest.mark.parametrize("shape", [(90, 5, 2), (90, 5, 3), (12, 40, 3)])
def test_shrinkage_and_priors_follow_the_formula(shape):
    X, y = groups(*shape)
    means = np.array([X[y == label].mean(axis=0) for label in range(shape[2])])
    pooled = (X - means[y]).T @ (X - means[y]) / (len(X) - len(means))
    coef = np.linalg.solve(0.7 * pooled + 0.3 * np.diag(pooled.diagonal()), means.T).T
    priors = np.arange(1, len(means) + 1)
    expected = softmax(X @ coef.T - (coef * means).sum(axis=1) / 2 + np.log(priors), axis=1)
    assert_allclose(
        LinearDiscriminantAnalysis(shrinkage=0.3, priors=priors).fit(X, y).predict_proba(X), expected
    )


def test_copied_constant_and_distant_columns_change_nothing():
    X, y = groups(90, 4)
    far = np.column_stack([X[:, 0] * 1e-3 + 1e9, X[:, 1:], X[:, 1] - X[:, 2], np.full(90, 0.1)])
    X[:, 0] = far[:, 0] - 1e9
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert_allclose(LinearDiscriminantAnalysis().fit(far, y).predict_proba(far), expected, atol=1e-6)


def test_constant_pixels_give_scikit_learns_predictions():
    X = shared_table("tables/digits.csv")
    y = X.pop("digit")
    expected = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y).predict(X)
    assert (LinearDiscriminantAnalysis().fit(X, y).predict(X) == expected).all()


def test_a_column_that_varies_only_between_classes_is_used_and_named():
    y = np.arange(60) % 2
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=60), "tell": y * 5.0})
    model = LinearDiscriminantAnalysis().fit(X, y)
    assert model.score(X, y) == 1
    assert explain_discriminant(model, TrainingRows(X, y))[0].code == "singular_scatter"


def test_more_columns_than_rows_still_classify_new_rows():
    X, y = groups(330, 200)
    assert LinearDiscriminantAnalysis().fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.95


def test_rows_are_rebuilt_by_regression_on_the_scores():
    X, y = groups(90, 6)
    model = LinearDiscriminantAnalysis(shrinkage=0.2).fit(X, y)
    design = np.column_stack([np.ones(90), model.transform(X)])
    assert_allclose(model.inverse_transform(model.transform(X)), design @ np.linalg.lstsq(design, X)[0])


@pytest.mark.parametrize("settings", [{"n_components": 3}, {"shrinkage": 2}, {"priors": [1, 1]}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LinearDiscriminantAnalysis(**settings).fit(*groups(30, 4))
