"""The standardised columns that logistic regression is solved on, and the way back to the user's units."""

from typing import NamedTuple

import numpy as np

from assay.models.linear.factor import Factor, factorise
from assay.models.linear.moments import Columns, Moments, moments
from assay.models.linear.passes import blocks_of
from assay.models.threads import map_blocks


class Design(NamedTuple):
    """Z holds a column of ones if there is an intercept, then the kept columns with mean 0 and variance 1."""

    Z: np.ndarray
    stats: Moments
    kept: np.ndarray
    intercept: bool
    factor: Factor | None
    """Present for a fit without a penalty, where only independent columns are kept."""

    @property
    def rotation(self) -> np.ndarray | None:
        """Nearly dependent columns are rotated to be uncorrelated, which keeps the Hessian's digits."""
        return None if self.factor is None or self.factor.well_conditioned else self.factor.inverse

    def in_units(self, coef: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of coefficients on Z: the slopes of every original column, and the score at the origin."""
        standard = coef[:, int(self.intercept) :]
        if self.rotation is not None:
            standard = standard @ self.rotation.T
        slopes = np.zeros((len(coef), len(origin)))
        slopes[:, self.kept] = standard / self.stats.spreads[self.kept]
        if not self.intercept:
            return slopes, np.zeros(len(coef))
        return slopes, coef[:, 0] - slopes @ (self.stats.shift - origin + self.stats.offset)

    def from_units(self, slopes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """The way back from `in_units`, for an origin of 0."""
        standard = slopes[:, self.kept] * self.stats.spreads[self.kept]
        if self.rotation is not None:
            standard = np.linalg.solve(self.rotation, standard.T).T
        if not self.intercept:
            return standard
        return np.column_stack([intercepts + slopes @ self.stats.means, standard])


def standard_design(columns: Columns, intercept: bool, independent: bool) -> Design:
    rows, count = columns.X.shape
    stats = moments(columns, intercept, correlate=independent and rows > count + 1)
    factor = factorise(columns, stats, rows - intercept) if independent else None
    kept = np.flatnonzero(stats.spreads) if factor is None else factor.kept
    design = Design(np.empty((rows, intercept + len(kept))), stats, kept, bool(intercept), factor)
    unweighted = Columns(columns.X)

    def fill(block: slice) -> None:
        part = stats.standardise(unweighted, block)
        if len(kept) < count:
            part = part[:, kept]
        design.Z[block, : int(intercept)] = 1
        design.Z[block, int(intercept) :] = part if design.rotation is None else part @ design.rotation

    map_blocks(fill, blocks_of(rows, 2 * count))
    return design
