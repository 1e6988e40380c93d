"""Support vector machines against LIBSVM (scikit-learn) and scikit-learn-intelex."""

from functools import cache, partial

import numpy as np
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from benchmarks.harness import Case
from benchmarks.peers import made_by, optional
from benchmarks.tables import labelled, split

PEERS = {"scikit-learn": "sklearn.svm"} | optional("intelex", "sklearnex", "sklearnex.svm")


def scaled_split(X, y, rows):
    return split(scale(X), y, rows)


def table(name, target, rows):
    frame, y = labelled(name, target, shuffled=True)
    return scaled_split(frame.to_numpy(float), y.factorize()[0] if y.dtype.kind != "f" else scale(y), rows)


def tall_classes():
    return scaled_split(*make_classification(30_000, 30, n_informative=15, random_state=0), 20_000)


def tall_numbers():
    X, y = make_friedman1(15_000, 10, noise=1, random_state=0)
    return scaled_split(X, scale(y), 10_000)


def wide_numbers():
    X, y = make_friedman1(3_000, 300, noise=1, random_state=0)
    return scaled_split(X, scale(y), 2_000)


WORKLOADS = [
    ("SVC", "small (iris)", partial(table, "iris.csv", "species", 120)),
    ("SVC", "small (wdbc)", partial(table, "wdbc.csv", "diagnosis", 455)),
    ("SVC", "20k x 30", tall_classes),
    ("SVC", "letter (26 classes)", partial(table, "letter.csv", "class", 16_000)),
    ("SVC", "2k x 784 images", partial(table, "fashion_mnist_test2000.csv.gz", "label", 1_600)),
    ("SVR", "small (concrete)", partial(table, "concrete.csv", "strength", 824)),
    ("SVR", "10k x 10", tall_numbers),
    ("SVR", "2k x 300", wide_numbers),
]


def fit(module, estimator, X, y, *_, **settings):
    return made_by(module, estimator)(**settings).fit(X, y)


def check_predictions(ours, theirs, *data):
    y = data[3]
    if y.dtype.kind == "f":
        assert np.mean((ours - y) ** 2) <= 1.01 * np.mean((theirs - y) ** 2)
    else:
        assert np.mean(ours != y) <= np.mean(theirs != y) + 0.005


def check_models(ours, theirs, X, y, X_new, y_new):
    check_predictions(ours.predict(X_new[:1000]), theirs.predict(X_new[:1000]), X, y, X_new, y_new[:1000])


def check_probabilities(ours, theirs, X, y, X_new, y_new):
    X_new, y_new = X_new[:2000], y_new[:2000]
    assert log_loss(y_new, ours.predict_proba(X_new)) <= 1.1 * log_loss(y_new, theirs.predict_proba(X_new))


def fit_and_predict(estimator, name, make):
    data, models = cache(make), {}

    def fit_and_keep(module, *arguments):
        models[module] = fit(module, estimator, *arguments)
        return models[module]

    def with_models():
        for module in {"assay.models", *PEERS.values()} - set(models):
            fit_and_keep(module, *data())
        return data()

    def predict(module, X, y, X_new, y_new):
        return models[module].predict(X_new)

    for action, rows, run, check in [
        ("fit", data, fit_and_keep, check_models),
        ("predict", with_models, predict, check_predictions),
    ]:
        peers = {peer: partial(run, module) for peer, module in PEERS.items()}
        yield Case(
            f"{estimator} {action}, {name}", estimator, rows, partial(run, "assay.models"), peers, check
        )


def cases():
    for workload in WORKLOADS:
        yield from fit_and_predict(*workload)
    ours, peer = (
        partial(fit, module, "SVC", probability=True, random_state=0)
        for module in ("assay.models", "sklearn.svm")
    )
    for name, target, rows in [
        ("iris", "species", 120),
        ("wdbc", "diagnosis", 455),
        ("letter", "class", 4_000),
    ]:
        data = partial(table, f"{name}.csv", target, rows)
        yield Case(
            f"SVC fit with probabilities, {f'small ({name})' if rows < 1000 else name}",
            "SVC",
            data,
            ours,
            {"scikit-learn": peer},
            check_probabilities,
        )
