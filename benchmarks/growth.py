"""How each estimator's fit grows with the rows and the columns: `python -m benchmarks.growth [NAME...]`."""

import sys
import warnings

import numpy as np
import pandas as pd

from assay.analyses.registry import BASELINE, all_algorithms
from benchmarks.harness import best_time, peak_bytes, timed

ROWS, COLUMNS = 100_000, 30
FEWER_ROWS = dict.fromkeys(["svm", "svr", "agglomerative", "diana", "dbscan", "spectral"], 1_000)
FEWER_ROWS |= dict.fromkeys(["hill_climb", "mutual_information"], 10_000)
"""For the methods that compare pairs of rows, or of columns again and again."""

# Iterations are few and fixed, so that the ratios show the cost of one.
SETTINGS = {
    "perceptron": {"max_iter": 3, "tol": None},
    "adaboost": {"n_estimators": 4},
    "forest": {"n_estimators": 2},
    "boosting": {"max_iter": 10, "early_stopping": False},
    "mlp": {"max_iter": 1},
    "cnn": {"max_iter": 1},
    "rnn": {"max_iter": 1},
    "kmeans": {"max_iter": 10, "tol": 0},
    "gmm": {"n_components": 4, "max_iter": 2, "tol": 0},
    "pca": {"n_components": 10},
    "fpgrowth": {"min_support": 0.01},
    "apriori": {"min_support": 0.01},
}


def generated(algorithm, rows, columns):
    """Noise around four centres, which the first ten columns tell apart."""
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=rows)
    X = rng.normal(size=(rows, columns))
    X[:, :10] += np.random.default_rng(1).normal(size=(4, 10))[group]
    if algorithm.kind == "rules":
        return pd.DataFrame(X > 1.8), None
    y = X[:, 0] * X[:, 1] + group if algorithm.kind == "regress" else group
    if algorithm.kind == "network" or algorithm.name in ("cls", "id3"):
        codes = (X > -0.5).astype(np.int8) + (X > 0.5)
        X = pd.DataFrame(
            {f"x{at}": pd.Categorical.from_codes(each, [*"abc"]) for at, each in enumerate(codes.T)}
        )
    return X, None if algorithm.kind == "network" else y


def cost(algorithm, rows, columns):
    layout = {"cnn": {"image_shape": (5, columns // 5)}, "rnn": {"sequence_shape": (10, columns // 10)}}
    model = algorithm.estimator(**SETTINGS.get(algorithm.name, {}), **layout.get(algorithm.name, {}))
    data = generated(algorithm, rows, columns)
    peak, seconds = timed(peak_bytes, (model.fit, data))
    # Tracing adds little to a long fit, which is not worth repeating.
    return np.array([seconds if seconds > 3 else best_time(model.fit, data)[1], peak])


def main():
    warnings.simplefilter("ignore")
    print("| Fit | Rows | Seconds | MB | x10 rows: time | memory | x10 columns: time | memory |")
    print("|---" * 8 + "|")
    chosen = [
        each
        for each in all_algorithms()
        if each.name != BASELINE and each.name in (sys.argv[1:] or [each.name])
    ]
    for algorithm in {each.class_name: each for each in chosen}.values():
        rows = FEWER_ROWS.get(algorithm.name, ROWS)
        cost(algorithm, rows // 10, COLUMNS)  # Loads the kernels.
        base = cost(algorithm, rows, COLUMNS)
        ratios = [*cost(algorithm, 10 * rows, COLUMNS) / base, *cost(algorithm, rows, 10 * COLUMNS) / base]
        cells = [f"{rows:,}", f"{base[0]:.3g}", f"{base[1] / 1e6:.1f}", *(f"{each:.1f}" for each in ratios)]
        print(f"| {algorithm.class_name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
