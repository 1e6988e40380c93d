"""Standard errors that hold when rows differ in spread, come in groups, or follow one another in time.

A fit is taken as a regression of `residuals` on `design`. Each function gives, for each column of the design,
a standard error and the degrees of freedom of its t test. NaN means that no test can be trusted.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import signal, special

from assay.models.linear.factor import invert

LEAST_UNITS = 5
"""Fewer groups or times than this say next to nothing about their variance."""
_FREE = 1e-8
"""A direction whose leverage is within this of 1 has no residual to learn from."""
_UNEVEN_LEVEL, _UNDERSTATED = 0.05, 1.2
_STRETCH_COUNTS = (40, 20, 10, LEAST_UNITS)
_MEMORIES_PER_STRETCH = 8
_MOST_BINS = 240


class Linearised(NamedTuple):
    """An estimate's error is the sum, over the rows, of its weight for the row times the row's own error."""

    basis: np.ndarray
    """Orthonormal columns that span the design."""
    contrasts: np.ndarray
    """A column for each estimate. The rows' weights are `basis @ contrasts`."""
    residuals: np.ndarray


class Errors(NamedTuple):
    std_error: np.ndarray
    df: np.ndarray


def linearised_logistic(
    basis: np.ndarray, contrasts: np.ndarray, members: np.ndarray, probabilities: np.ndarray
) -> Linearised:
    """The last step of Newton's method, as a regression. With k > 2 classes a row becomes k adjacent rows.

    `basis` and `contrasts` are those of least squares, and `members` marks each row's class. The estimates
    come class by class, from the second class on.
    """
    shares = probabilities.clip(1e-12)
    classes = shares.shape[1]
    if classes == 2:
        spread = np.sqrt(shares.prod(axis=1))
        design, residuals = basis * spread[:, None], (members[:, 1] - shares[:, 1]) / spread
    else:
        # A square root of each row's diag(p) - pp', without the first class's column.
        roots = np.sqrt(shares)[:, :, None] * (np.eye(classes)[:, 1:] - shares[:, None, 1:])
        design = np.einsum("ijk,il->ijkl", roots, basis).reshape(shares.size, -1)
        residuals = ((members - shares) / np.sqrt(shares)).ravel()
    weighted_basis, upper = np.linalg.qr(design)
    return Linearised(weighted_basis, invert(upper).T @ np.kron(np.eye(classes - 1), contrasts), residuals)


def uneven_errors(fit: Linearised) -> tuple[np.ndarray, np.ndarray]:
    """MacKinnon and White's HC3 errors, and for each estimate whether it needs them.

    It does if the squared residuals follow its squared weights, which is what biases the classical error.
    Once that is seen for any estimate, so does each one whose classical error is far the smaller.
    """
    (rows, terms), room = fit.basis.shape, 1 - np.einsum("ij,ij->i", fit.basis, fit.basis)
    free = room > _FREE
    variance = fit.residuals @ fit.residuals / (rows - terms)
    room = np.where(free, room, 1.0)
    squares = np.where(free, fit.residuals**2 / room, variance)
    weights = np.square(fit.basis @ fit.contrasts)
    robust, classical = np.sqrt(squares / room @ weights), np.sqrt(variance * weights.sum(axis=0))

    # Koenker's form of the Breusch-Pagan test, in each estimate's own direction.
    weights /= weights.mean(axis=0)
    weights -= 1
    scales = np.sqrt(np.einsum("ij,ij->j", weights, weights))
    z = (squares - squares.mean()) @ weights / np.maximum(scales, 1e-6) / (squares.std() + 1e-6 * variance)
    uneven = np.abs(z) > -special.ndtri(_UNEVEN_LEVEL / terms)
    return robust, uneven | (uneven.any() & (robust > _UNDERSTATED * classical))


def clustered_errors(fit: Linearised, groups: np.ndarray) -> Errors:
    """Bell and McCaffrey's CR2 errors. `groups` numbers each row's group from 0.

    The degrees of freedom are the effective number of groups less one, so they fall when a few groups carry
    an estimate. One that cannot be made at all without some group has no test.
    """
    variances, loads, squared_loads, unchecked = np.zeros((4, fit.contrasts.shape[1]))
    for rows in _groups_by_size(groups, fit.basis.shape[1]):
        left, values, right = np.linalg.svd(fit.basis[rows], full_matrices=False)
        weights, room = values[:, :, None] * (right @ fit.contrasts), 1 - values**2
        unchecked += np.square(weights[room <= _FREE]).sum(axis=0)
        weights /= np.sqrt(np.where(room > _FREE, room, np.inf))[:, :, None]
        rotated = np.einsum("gi,gik->gk", fit.residuals[rows], left)
        variances += np.square(np.einsum("gk,gkj->gj", rotated, weights)).sum(axis=0)
        load = np.square(weights).sum(axis=1) / np.square(fit.contrasts).sum(axis=0)
        loads += load.sum(axis=0)
        squared_loads += np.square(load).sum(axis=0)
    testable = (unchecked < _FREE * np.square(fit.contrasts).sum(axis=0)) & (groups.max() + 1 >= LEAST_UNITS)
    df = np.maximum(loads**2 / np.where(testable, squared_loads, np.nan) - 1, 1)
    return Errors(np.where(testable, np.sqrt(variances), np.nan), df)


def _groups_by_size(groups: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Matrices of row numbers, each line a group, so that NumPy can factor many groups in one call."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        yield from np.array_split(rows, min(len(rows), 1 + rows.size * width // 2**22))


def serial_errors(fit: Linearised, times: np.ndarray, memories: np.ndarray) -> Errors:
    """Cut time into stretches that are long enough to be all but independent, and take those as groups.

    `times` ranks each row's time from 0. An estimate with a longer memory gets fewer stretches, and none if
    the series is too short for `LEAST_UNITS` of them, as when one random walk is regressed on another.
    """
    length, errors = times.max() + 1, Errors(*np.full((2, len(memories)), np.nan))
    waiting = np.ones(len(memories), bool)
    for count in _STRETCH_COUNTS:
        chosen = waiting & (length / count >= np.maximum(_MEMORIES_PER_STRETCH * memories, 2))
        if chosen.any():
            own = fit._replace(contrasts=fit.contrasts[:, chosen])
            errors.std_error[chosen], errors.df[chosen] = clustered_errors(own, times * count // length)
            waiting &= ~chosen
    return errors


def memories(fit: Linearised, times: np.ndarray) -> np.ndarray:
    """For each estimate, the mean lag over which its weights times the residuals stay correlated.

    Stretches of length L understate the variance by about this share of L.
    """
    length = times.max() + 1
    bins = times * min(length, _MOST_BINS) // length
    binned = np.array([np.bincount(bins, column) for column in fit.basis.T])
    sums = np.vstack([np.bincount(bins, fit.residuals), fit.contrasts.T @ binned])
    count = sums.shape[1]
    products = signal.fftconvolve(sums, sums[:, ::-1], axes=1)[:, count - 1 :]
    correlations = products[:, 1:] / products[:, :1].clip(1e-300)
    # Up to the lag at which the residuals have gathered most correlation, which passes over seasonal dips.
    reach = np.argmax(np.cumsum(np.append(0, correlations[0, : count // 4] - 0.5 / np.sqrt(count))))
    joint = correlations[0, :reach] * correlations[1:, :reach]
    lags = 2 * joint @ np.arange(1, reach + 1) / (1 + 2 * joint.sum(axis=1).clip(0))
    # Each drifting column absorbs some of the residuals' drift, and so hides it.
    tenths = np.arange(count) * 10 // count == np.arange(10)[:, None]
    drifting = (np.square(binned @ tenths.T) / (tenths @ np.bincount(bins)).clip(1)).sum()
    return lags * length / count * max(1, drifting / 1.5)
