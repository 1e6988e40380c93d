"""Reading a parameter off a curve: k at the elbow of the errors, ε at the knee of the k-distances."""

from typing import Any

import numpy as np

from assay.errors import InputError
from assay.models.checks import check_count
from assay.models.cluster.checks import plain_rows
from assay.models.cluster.distances import norm_order
from assay.models.cluster.neighbours import nearest

ROUNDING_ROOM = 1 + 1e-9
"""An ε taken from a distance must still reach that distance once it is squared."""


def elbow(values: Any) -> int:
    """The place where a curve lies farthest below the straight line between its ends.

    >>> elbow([100, 50, 10, 8, 6, 5])
    2
    """
    curve = np.asarray(values, dtype=np.float64)
    if curve.ndim != 1 or not len(curve) or not np.isfinite(curve).all():
        raise InputError("An elbow needs a curve. Give a flat list of finite numbers.")
    return int(np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve))


def k_distances(X: Any, min_samples: int = 5, *, metric: str = "euclidean", p: float | None = None) -> Any:
    """The smallest ε at which each row is a core point of DBSCAN, in ascending order.

    >>> k_distances([[0], [1], [3], [7]], 2).tolist()
    [1.0, 1.0, 2.0, 4.0]
    """
    check_count("min_samples", min_samples)
    rows = plain_rows(X)
    if min_samples > len(rows):
        raise InputError(f"min_samples={min_samples} is more than the {len(rows)} rows. Lower it.")
    return np.sort(nearest(rows, rows, min_samples, norm_order(metric, p))[0][:, -1])


def suggest_eps(X: Any, min_samples: int = 5, *, metric: str = "euclidean", p: float | None = None) -> float:
    """The ε at the knee of the k-distance curve, beyond which the rows thin out into noise.

    >>> round(suggest_eps([[0], [1], [2], [3], [50]], 2), 6)
    1.0
    """
    curve = k_distances(X, min_samples, metric=metric, p=p)
    return eps_reaching(curve[elbow(curve)])


def eps_reaching(distance: float) -> float:
    """A valid ε that just includes the distance. For copies of one row, that is any ε above 0."""
    return max(float(distance) * ROUNDING_ROOM, 1e-100)
