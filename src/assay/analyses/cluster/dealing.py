"""Deal a small table's rows so that every neighbourhood gives its share to the hold-out and to each fold.

A random draw now and then takes several neighbours at once. That opens a gap in a thin cluster which the
table does not have, and a method that follows shapes is then blamed for finding it.
"""

import numpy as np

from assay.data.splitting import Folds, Split
from assay.models.cluster.distances import distance_matrix

MOST_ROWS = 3_000


def deal_evenly(X: np.ndarray, like: Split, rng: np.random.Generator) -> Split:
    """A split of the rows of X, with as many held-out rows and folds as `like`."""
    tour, held = _tour(X, int(rng.integers(len(X)))), len(like.holdout)
    places = ((np.arange(held) + rng.random()) * len(X) / max(held, 1)).astype(np.intp)
    training = np.delete(tour, places)
    fold_of_row = np.arange(len(training)) % like.folds.count
    order = np.argsort(training)
    return Split(training[order], np.sort(tour[places]), Folds(fold_of_row[order].astype(np.int8)))


def _tour(X: np.ndarray, start: int) -> np.ndarray:
    """Visit every row, always going on to the nearest that is left."""
    distances, visited, tour = distance_matrix(X, X, 2.0), np.zeros(len(X)), [start]
    for _ in range(len(X) - 1):
        visited[tour[-1]] = np.inf
        tour.append(int(np.argmin(distances[tour[-1]] + visited)))
    return np.array(tour)
