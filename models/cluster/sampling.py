"""The stated sample that keeps a method which holds all pairs of rows within memory."""

import warnings

import numpy as np
from sklearn.utils import check_random_state

from assay.models.base import Estimator
from assay.models.checks import check_count

MOST_ROWS = 12_000
"""A matrix of all their pairs takes 1.2 GB."""


def sample_places(model: Estimator, rows: int, max_rows: int | None) -> np.ndarray:
    """The places of the rows to fit on, in order: all of them, or `max_rows` drawn with the model's seed."""
    if max_rows is not None:
        check_count("max_rows", max_rows, 2)
    if max_rows is None or rows <= max_rows:
        return np.arange(rows)
    warnings.warn(
        f"{type(model).__name__} compares all pairs of rows, so it is fitted on a sample of {max_rows:,} of"
        f" the {rows:,}; each other row takes the cluster of its nearest. Raise max_rows to use more: all of"
        f" them need {8e-9 * rows**2:,.1f} GB.",
        stacklevel=3,
    )
    return np.sort(check_random_state(model.random_state).choice(rows, max_rows, replace=False))
