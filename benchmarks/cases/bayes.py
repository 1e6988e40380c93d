"""Naive Bayes against scikit-learn's Gaussian and categorical forms."""

from functools import partial

import numpy as np
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OrdinalEncoder

from assay.models import NaiveBayes
from benchmarks.harness import Case
from benchmarks.tables import labelled


def table(name, target):
    X, y = labelled(name, target)
    return X.to_numpy(float), y.to_numpy()


def blobs(rows, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y] / 4, y


def mushrooms():
    X, y = labelled("mushroom", "class")
    return X.dropna(axis=1).astype("category"), y.to_numpy()


def ours(X, y):
    return NaiveBayes(var_smoothing=0).fit(X, y).predict_proba(X)


def laplace_prior(y):
    counts = np.unique(y, return_counts=True)[1] + 1
    return counts / counts.sum()


def gaussian(X, y, prior, _):
    return GaussianNB(priors=prior, var_smoothing=0).fit(X, y).predict_proba(X)


def categorical(_, y, prior, codes):
    return CategoricalNB(class_prior=prior).fit(codes, y).predict_proba(codes)


def prepared(data):
    """Each side starts from its own input, made beforehand: ours from categories, scikit-learn from codes."""
    X, y = data()
    codes = None if isinstance(X, np.ndarray) else OrdinalEncoder(dtype=int).fit_transform(X)
    return X, y, laplace_prior(y), codes


def same_probabilities(answer, theirs, *_):
    np.testing.assert_allclose(answer, theirs, atol=1e-8)


def cases():
    workloads = [
        ("small (iris)", partial(table, "iris", "species"), gaussian),
        ("500k x 50", partial(blobs, 500_000, 50, 2), gaussian),
        ("letter, 26 classes", partial(table, "letter", "class"), gaussian),
        ("mushroom, categories", mushrooms, categorical),
    ]
    return [
        Case(
            f"naive Bayes fit and probabilities, {name}",
            "NaiveBayes",
            partial(prepared, data),
            lambda X, y, *_: ours(X, y),
            {"scikit-learn": peer},
            same_probabilities,
        )
        for name, data, peer in workloads
    ]
