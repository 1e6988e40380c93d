"""The linear models on n-grams, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from assay.analyses.supervised.families.text import ALGORITHMS
from assay.data.prepared import TrainingRows
from assay.models import TextClassifier, TextRegressor

rng = np.random.default_rng(0)
WORDS = ["good", "bad", "fine", "late", "cheap", "dear", "broken", "lovely", "slow", "quick"]
NOTES = list(dict.fromkeys(" ".join(rng.choice(WORDS, 5)) for _ in range(200)))
X = pd.DataFrame({"note": NOTES})
MOOD = np.array([note.count("good") - note.count("bad") for note in NOTES]) + rng.normal(0, 0.3, len(X))
WEIGHTS = rng.integers(1, 4, len(X))


def their_features():
    kinds = [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 4)}]
    return sparse.hstack(
        [TfidfVectorizer(binary=True, min_df=2, **kind).fit_transform(NOTES) for kind in kinds]
    )


def test_ridge_matches_scikit_learns_on_its_own_tf_idf():
    theirs = Ridge(0.5, tol=1e-9).fit(their_features(), MOOD, WEIGHTS).predict(their_features())
    assert_allclose(TextRegressor(0.5).fit(X, MOOD, WEIGHTS).predict(X), theirs, atol=5e-3)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_logistic_regression_matches_scikit_learns(cuts):
    y = np.digitize(MOOD, cuts)
    theirs = LogisticRegression(C=2, tol=1e-8, max_iter=1000).fit(their_features(), y, WEIGHTS)
    ours = TextClassifier(0.5).fit(X, y, WEIGHTS)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(their_features()), atol=5e-3)


def test_numbers_bend_and_gaps_and_categories_have_their_own_effects():
    x, shop = np.linspace(-1, 1, 401), np.arange(401) % 3
    frame = pd.DataFrame({"x": np.where(np.arange(401) % 10 == 5, np.nan, x), "shop": pd.Categorical(shop)})
    y = frame["x"].abs().fillna(5) + shop
    assert_allclose(TextRegressor(1e-3).fit(frame, y).predict(frame), y, atol=0.03)


def test_the_explanation_names_the_words_that_made_the_target():
    bars = ALGORITHMS[1].explain(TextRegressor().fit(X, MOOD), TrainingRows(X, MOOD))[1]
    weights = dict(zip(bars.labels, bars.values, strict=True))
    assert weights["good"] > 0 > weights["bad"]
