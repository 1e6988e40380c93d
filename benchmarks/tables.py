"""The tables that the cases learn from."""

import numpy as np
import pandas as pd
from tests.shared_data import shared_table


def labelled(file, target, shuffled=False):
    """A frame of the features, and the target."""
    frame = shared_table(f"tables/{file if '.' in file else file + '.csv'}")
    if shuffled:
        frame = frame.sample(frac=1, random_state=0)
    return frame.drop(columns=target), frame[target]


def split(X, y, rows):
    """The first rows to learn from, and the rest to predict."""
    return X[:rows], y[:rows], X[rows:], y[rows:]


def interacting(rows, columns=30, seed=0):
    """Numbers whose effects interact, a category of 5,000 values and one of 12, and a noisy `label`."""
    effects, rng = np.random.default_rng(0).normal(size=5_012), np.random.default_rng(seed + 1)
    x = rng.normal(size=(columns - 2, rows)).round(4)
    shop, region = (5_000 * rng.random(rows) ** 2).astype(int), rng.integers(12, size=rows)
    log_odds = (
        x[0] * x[1]
        + np.sin(2 * x[2]) * (x[3] > 0)
        + 0.5 * (x[4] - x[5] + x[6] ** 2 - 1)
        + 0.7 * np.abs(x[7]) * np.sign(x[8] * x[9])
        + 0.8 * effects[shop]
        + 0.5 * effects[5_000 + region] * x[10]
    )
    return pd.DataFrame({f"x{place}": values for place, values in enumerate(x)}).assign(
        shop=pd.Categorical.from_codes(shop, [f"shop {number}" for number in range(5_000)]),
        region=pd.Categorical.from_codes(region, list("ABCDEFGHIJKL")),
        label=np.where(rng.logistic(size=rows) < log_odds, "yes", "no"),
    )
