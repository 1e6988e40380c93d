"""CART against scikit-learn. The rows and the checks serve the ensembles' cases too."""

from functools import cache, partial

import numpy as np
from sklearn import tree
from sklearn.datasets import make_classification, make_friedman1

import assay.models
from benchmarks.harness import Case
from benchmarks.tables import labelled, split


def table(name, target, rows):
    frame, y = labelled(name, target, shuffled=True)
    y = y.to_numpy() if y.dtype.kind == "f" else y.factorize()[0]
    return split(np.ascontiguousarray(frame, float), y, rows)


def classes(rows, columns):
    return split(*make_classification(rows + 20_000, columns, n_informative=15, random_state=0), rows)


def numbers(rows, columns):
    return split(*make_friedman1(rows + 20_000, columns, noise=1, random_state=0), rows)


WDBC = partial(table, "wdbc", "diagnosis", 400)
CONCRETE = partial(table, "concrete", "strength", 700)


def check_predictions(ours, theirs, X, y, X_new, y_new):
    """Ties and random draws differ, so allow 5% and three standard errors of the paired difference."""
    mine, other = ((p - y_new) ** 2 if y.dtype.kind == "f" else 1.0 * (p != y_new) for p in (ours, theirs))
    assert mine.mean() <= 1.05 * other.mean() + 3 * np.std(mine - other) / np.sqrt(len(y_new))


def check_models(ours, theirs, X, y, X_new, y_new):
    X_new, y_new = X_new[:5000], y_new[:5000]
    check_predictions(ours.predict(X_new), theirs.predict(X_new), X, y, X_new, y_new)


def fit_and_predict(estimator, name, make, peers, **settings):
    """`peers` maps each library to a function that makes its unfitted model from the settings."""
    data, models, makers = cache(make), {}, peers | {"assay": getattr(assay.models, estimator)}

    def fit(library, X, y, *_):
        models[library] = makers[library](random_state=0, **settings).fit(X, y)
        return models[library]

    def with_models():
        for library in makers.keys() - models.keys():
            fit(library, *data())
        return data()

    def predict(library, X, y, X_new, y_new):
        return models[library].predict(X_new)

    for action, rows, run, check in [
        ("fit", data, fit, check_models),
        ("predict", with_models, predict, check_predictions),
    ]:
        others = {peer: partial(run, peer) for peer in peers}
        yield Case(f"{estimator} {action}, {name}", estimator, rows, partial(run, "assay"), others, check)


def cases():
    for estimator, name, make in [
        ("DecisionTreeClassifier", "small (wdbc)", WDBC),
        ("DecisionTreeClassifier", "100k x 30", partial(classes, 100_000, 30)),
        ("DecisionTreeClassifier", "letter (26 classes)", partial(table, "letter", "class", 16_000)),
        ("DecisionTreeRegressor", "small (concrete)", CONCRETE),
        ("DecisionTreeRegressor", "100k x 30", partial(numbers, 100_000, 30)),
        ("DecisionTreeRegressor", "2k x 300", partial(numbers, 2_000, 300)),
    ]:
        yield from fit_and_predict(estimator, name, make, {"scikit-learn": getattr(tree, estimator)})
