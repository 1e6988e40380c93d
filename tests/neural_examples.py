"""Small tables for the tests of the neural networks."""

import numpy as np
from shared_data import shared_table

CORNERS, XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def table(name, target):
    frame = shared_table(f"tables/{name}.csv")
    return frame.drop(columns=target).to_numpy(float), frame[target].to_numpy()


def noisy(rows=100, columns=6, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, columns)) + y[:, None] / 2, y
