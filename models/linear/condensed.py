"""A few weighted rows that have the same total weight, means and covariances as any number of rows.

Least squares, ridge, lasso, discriminant analysis and PCA depend on nothing else. So their ordinary fit on
the few rows is their fit on the many. Unlike a matrix of products, rows keep the digits of columns that are
nearly dependent.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from assay.models.inputs import check_weights
from assay.models.linear.moments import Columns, moments
from assay.models.reduction.axes import leading_axes


@dataclass(frozen=True)
class CondensedRows:
    """Each group, such as a class, has at most two rows for each column.

    >>> X = np.arange(20.0)[:, None]
    >>> few = CondensedRows.of(X[:7]) + CondensedRows.of(X[7:])
    >>> few.X.round(3).ravel().tolist(), few.weights.tolist(), few.count
    ([15.266, 3.734], [10.0, 10.0], 20)
    """

    X: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    count: int
    """How many rows they stand for."""

    @classmethod
    def of(cls, X: np.ndarray, sample_weight: Any = None, groups: np.ndarray | None = None) -> Self:
        weights = check_weights(sample_weight, len(X))
        groups = np.zeros(len(X), np.intp) if groups is None else groups
        present = np.flatnonzero(np.bincount(groups, weights))
        members = ((groups == group) & (weights > 0) for group in present)
        rows, row_weights = zip(*(_condense(X[own], weights[own]) for own in members), strict=True)
        sizes = [len(part) for part in rows]
        return cls(np.vstack(rows), np.hstack(row_weights), present.repeat(sizes), int((weights > 0).sum()))

    def __add__(self, other: Self) -> "CondensedRows":
        both = self.of(
            np.vstack([self.X, other.X]),
            np.append(self.weights, other.weights),
            np.append(self.groups, other.groups),
        )
        return CondensedRows(both.X, both.weights, both.groups, self.count + other.count)


def _condense(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row on either side of the mean, along each principal axis of the standardised columns."""
    width, total = X.shape[1], weights.sum()
    if len(X) <= 2 * width:
        return X, weights
    columns = Columns(X, None, None if (weights == 1).all() else weights)
    stats = moments(columns, correlate=False)
    Z = stats.standardise(columns, slice(None))
    lengths, axes = leading_axes(Z, moments(Columns(Z), centre=False), False, width)
    reach = np.sqrt(width / total) * lengths[:, None] * axes * stats.spreads
    return stats.shift + (stats.offset + np.vstack([reach, -reach])), np.full(2 * width, total / (2 * width))
