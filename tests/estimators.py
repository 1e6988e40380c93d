"""Rows that any estimator of the registry can learn. The stored models rely on them staying as they are."""

import numpy as np
import pandas as pd

ROWS = 120


def example(algorithm):
    rng = np.random.default_rng(0)
    group = np.arange(ROWS) % 3
    X = pd.DataFrame(rng.normal(size=(ROWS, 4)) + 2 * group[:, None], columns=["a", "b <i>", "密度", "d"])
    if algorithm.kind == "rules":
        return [[name for name, value in row.items() if value > 1] for _, row in X.iterrows()], None
    if algorithm.kind == "network":
        return (X > 2).replace({True: "high", False: "low"}).astype("category"), None
    if algorithm.takes in ("table", "encoded"):
        X["d"] = pd.Categorical(np.where(X["d"] > 2, "高", "low"))
        X.loc[::17, ["a", "d"]] = np.nan
    if algorithm.kind == "regress":
        return X, group + rng.normal(size=ROWS)
    return X, np.array(["x", "y", "是"], dtype=object)[group]


def seeded(algorithm):
    model = algorithm.estimator()
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def answers(model, X):
    methods = ["predict", "predict_proba", "decision_function", "transform", "score_samples"]
    found = {name: np.asarray(getattr(model, name)(X), object) for name in methods if hasattr(model, name)}
    assert found
    return {name: values.tolist() for name, values in found.items()}
