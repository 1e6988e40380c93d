"""Time reasons: for trees against the shap package, and for a blend against its own predictions.

NUMBA_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/reasons.py [TABLE TARGET]

Both sides get the same trees and the same 64 background rows. shap's other method, which follows the
training rows' paths and gives other values, is timed too. With a table, its study's winner is timed.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import shap

import assay
from assay import models
from assay.models.trees.shapley import TreeShapley

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from shapley_tools import shap_trees

_ROWS, _COLUMNS, _BACKGROUND = 100, 20, 64


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def against_shap(name: str, ensemble: object) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_000, _COLUMNS)).astype(np.float32).astype(float)
    ensemble.fit(X, X[:, 0] * X[:, 1] + np.sin(X[:, 2:10]).sum(axis=1) + rng.normal(size=len(X)))
    rows, background, trees = X[-_ROWS:], X[:_BACKGROUND], shap_trees(ensemble)
    slopes = np.full((_ROWS, _BACKGROUND, 1), 1 / _BACKGROUND)

    def ours() -> np.ndarray:
        walker = TreeShapley.of(ensemble.members_, np.arange(_COLUMNS), background)
        return walker.contributions(rows, slopes, _COLUMNS)

    same = shap.TreeExplainer(trees, background, feature_perturbation="interventional")
    by_paths = shap.TreeExplainer(trees, feature_perturbation="tree_path_dependent")
    gap = np.abs(ours() - same.shap_values(rows, check_additivity=False)).max()
    own = seconds(ours)
    theirs = [
        seconds(lambda each=each: each.shap_values(rows, check_additivity=False), 1)
        for each in (same, by_paths)
    ]
    print(
        f"{name:<10}{1000 * own / _ROWS:6.2f} ms a row; shap takes {theirs[0] / own:.1f} times as long, and "
        f"{theirs[1] / own:.1f} times by paths; largest difference {gap:.0e}"
    )


def against_prediction(table: str, target: str) -> None:
    with tempfile.TemporaryDirectory() as workspace:
        result = assay.run(table, target=target, workspace=workspace)
        model = assay.load(result.run, workspace)
    frame = pd.read_csv(table)
    for count in (1, 100):
        few, many = frame.head(count), frame.sample(300 * count, replace=True, random_state=0)
        ratio = seconds(lambda few=few: model.explain(few)) / seconds(lambda many=many: model.predict(many))
        print(
            f"{result.winner}: explaining {count} takes {ratio:.2f} of the time of predicting {300 * count:,}"
        )


if __name__ == "__main__":
    against_shap("tree", models.RandomForestRegressor(1, random_state=0))
    against_shap("boosting", models.HistGradientBoostingRegressor(max_iter=200, early_stopping=False))
    against_shap(
        "shallow", models.HistGradientBoostingRegressor(max_iter=300, max_depth=3, early_stopping=False)
    )
    against_shap("forest", models.RandomForestRegressor(30, min_samples_leaf=3, random_state=0))
    if sys.argv[1:]:
        against_prediction(*sys.argv[1:])
