"""PCA and the singular value decomposition."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse.linalg import svds
from sklearn import decomposition

from assay import models
from benchmarks.cases.linear import WDBC, close, fitting, intelex, prediction_case, table, tall_classes
from benchmarks.harness import Case

FASHION = partial(table, "fashion_mnist_train6000.csv.gz", "label")


def few_rows():
    X, y = FASHION()
    return X.T[::4].copy(), y[: len(X.T[::4])]


SHAPES = {
    "small (wdbc)": (WDBC, 5),
    "500k x 50": (tall_classes, 10),
    "fashion": (FASHION, 50),
    "197 x 6000": (few_rows, 10),
}


def keeps_as_much(ours, theirs, X, _):
    def lost(model):
        return np.sum((X - model.inverse_transform(model.transform(X))) ** 2)

    assert lost(ours) <= lost(theirs) * (1 + 1e-9)


def same_values(ours, theirs, *_):
    assert_allclose(ours.s, np.sort(theirs[1])[::-1])


def cases():
    for estimator, exact in {"PCA": {}, "TruncatedSVD": {"algorithm": "arpack"}}.items():
        usual = getattr(decomposition, estimator)
        for name, (data, rank) in SHAPES.items():
            peers = {"scikit-learn": fitting(usual, n_components=rank, random_state=0)}
            if not exact:
                peers |= intelex("decomposition", estimator, n_components=rank)
            elif data is not tall_classes:  # There it takes as many seconds as the default.
                peers["scikit-learn ARPACK"] = fitting(usual, n_components=rank, **exact)
            ours = fitting(getattr(models, estimator), n_components=rank)
            yield Case(f"{estimator} fit, {name}", estimator, data, ours, peers, keeps_as_much)
        for name in ("small (wdbc)", "500k x 50", "197 x 6000"):
            data, rank = SHAPES[name]
            peer = partial(usual, **exact or {"svd_solver": "arpack" if "6000" in name else "auto"})
            yield prediction_case(name, estimator, data, peer, "transform", close(1e-6), n_components=rank)
    yield Case(
        "svd of rank 50, fashion",
        "svd",
        FASHION,
        lambda X, _: models.svd(X, rank=50),
        {"SciPy svds": lambda X, _: svds(X, 50)},
        same_values,
    )
