"""Means, spreads and correlations in one pass, at full precision however far the data is from zero."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.validation import assert_all_finite

from assay.errors import InputError
from assay.models.linear.passes import blas_threads_for, blocks_of, sum_blocks

# Products about a point this many squared spreads from the mean lose two or three digits.
_FURTHEST_SHIFT = 256.0
_SAFE_SQUARES = (1e-250, 1e250)


class Columns(NamedTuple):
    """The columns of X, followed by y if there is one. Weights, where given, are all positive."""

    X: np.ndarray
    y: np.ndarray | None = None
    weights: np.ndarray | None = None

    @property
    def width(self) -> int:
        return self.X.shape[1] + (self.y is not None)

    @property
    def total(self) -> float:
        return float(len(self.X) if self.weights is None else self.weights.sum())

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.X[rows] if self.y is None else np.column_stack([self.X[rows], self.y[rows]])

    def less(self, rows: slice, shift: np.ndarray) -> np.ndarray:
        """A new array that holds these rows minus the shift."""
        if self.y is None:
            return self.X[rows] - shift
        part = self.X[rows]
        block = np.empty_like(part, shape=(len(part), self.width))
        np.subtract(part, shift[:-1], out=block[:, :-1])
        np.subtract(self.y[rows], shift[-1], out=block[:, -1])
        return block


class Moments(NamedTuple):
    """A mean is `shift + offset`, kept apart because their sum would be rounded.

    With groups, both have a row for each group, and spreads and correlations are those within the groups.
    A spread is the root mean square deviation. A constant column has no spread and no correlation.
    """

    shift: np.ndarray
    offset: np.ndarray
    spreads: np.ndarray
    correlation: np.ndarray
    """Empty unless it was asked for."""

    @property
    def means(self) -> np.ndarray:
        return self.shift + self.offset

    @property
    def scales(self) -> np.ndarray:
        """What to divide by: the spreads, or 1 for a constant column."""
        return np.where(self.spreads > 0, self.spreads, 1.0)

    def standardise(self, columns: Columns, rows: slice, gains: float | np.ndarray = 1.0) -> np.ndarray:
        """These rows of Z times the gains, where Z'Z is the correlation times the total weight."""
        block = columns.less(rows, self.shift)
        block -= self.offset
        block /= np.where(self.spreads > 0, self.spreads, np.inf) / gains
        if columns.weights is not None:
            block *= np.sqrt(columns.weights[rows, None])
        return block


def weighted_columns(X: np.ndarray, y: np.ndarray | None, weights: np.ndarray | None) -> Columns:
    """Leave out the rows without weight."""
    if weights is None or weights.all():
        return Columns(X, y, weights)
    used = weights > 0
    return Columns(X[used], None if y is None else y[used], weights[used])


def moments(
    columns: Columns, centre: bool = True, correlate: bool = True, groups: np.ndarray | None = None
) -> Moments:
    """Sum products about a point among the rows, then move them to the mean (to zero without `centre`).

    `groups` numbers each row's group from 0, and leaves no number out.

    >>> far = Columns(np.array([[1e9], [1e9 + 0.5], [1e9 + 1]]))
    >>> round(float(moments(far).spreads[0] ** 2), 12)
    0.166666666667
    """
    sizes = np.array([columns.total]) if groups is None else np.bincount(groups, columns.weights)
    shift = _point_among(columns, groups) if centre else np.zeros((1, columns.width))
    units = np.ones(columns.width)
    sums, products = _sums(columns, shift, units, groups, correlate)
    squares = products.diagonal() if correlate else products
    extreme = ~((_SAFE_SQUARES[0] < squares) & (squares < _SAFE_SQUARES[1]))
    if extreme.any() and (units := _units(columns, extreme)).tolist() != [1.0] * columns.width:
        sums, products = _sums(columns, shift, units, groups, correlate)

    for may_repeat in (True, False):
        offset = sums / sizes[:, None] if centre else np.zeros_like(sums)
        moved = (offset * sums).sum(axis=0)
        squares = np.maximum((products.diagonal() if correlate else products) - moved, 0)
        if not (may_repeat and (moved > _FURTHEST_SHIFT * squares).any()):
            break
        shift = shift + offset * units
        sums, products = _sums(columns, shift, units, groups, correlate)

    lengths = np.sqrt(squares)
    spreads = lengths / np.sqrt(sizes.sum()) * units
    # A column that varies only in its last bit, like 0.3 beside 0.1 + 0.2, is constant.
    spreads[spreads <= np.finfo(float).eps * np.abs(shift).max(axis=0)] = 0
    correlation = np.empty((0, 0))
    if correlate:
        lengths[spreads == 0] = np.inf
        correlation = products
        with blas_threads_for(products.shape):
            correlation -= np.dot(offset.T, sums)  # With one group, `@` would not reach BLAS.
        correlation /= lengths
        correlation /= lengths[:, None]
    if groups is None:
        return Moments(shift[0], offset[0] * units, spreads, correlation)
    return Moments(shift, offset * units, spreads, correlation)


def _point_among(columns: Columns, groups: np.ndarray | None) -> np.ndarray:
    """Values that occur, so that a constant column becomes exactly zero."""
    if groups is None:
        sample = np.sort(columns.take(slice(None, None, max(1, len(columns.X) // 15))), axis=0)
        return sample[[len(sample) // 2]]
    member = np.empty(groups.max() + 1, np.intp)
    member[groups] = np.arange(len(groups))
    return columns.take(member)


def _units(columns: Columns, extreme: np.ndarray) -> np.ndarray:
    """Powers of two that keep squares from overflowing or vanishing."""

    def peak(block: slice) -> np.ndarray:
        return np.abs(columns.take(block)[:, extreme]).max(axis=0)

    peaks = np.max([peak(block) for block in blocks_of(*columns.X.shape)], axis=0)
    if not np.isfinite(peaks).all():
        assert_all_finite(columns.X, input_name="X")
    if peaks.max() > 1e305:
        raise InputError("Values beyond 1e305 overflow when they are added. Rescale or remove them.")
    exponents = np.frexp(peaks)[1]
    units = np.ones(columns.width)
    units[extreme] = np.where(np.abs(exponents) > 300, np.ldexp(1.0, exponents), 1.0)
    return units


def _sums(
    columns: Columns, shift: np.ndarray, units: np.ndarray, groups: np.ndarray | None, correlate: bool
) -> list[np.ndarray]:
    """Each group's sum of deviations from its shift, and the products (or only squares) of all deviations."""
    rescale = (units != 1).any()

    @np.errstate(over="ignore", invalid="ignore")  # The caller finds both in the squares.
    def of_block(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        block = columns.less(rows, shift[0] if groups is None else shift[groups[rows]])
        if rescale:
            block /= units
        if groups is None:
            members = np.ones((1, len(block)))
        else:
            members = (groups[rows] == np.arange(len(shift))[:, None]).astype(float)
        if columns.weights is not None:
            roots = np.sqrt(columns.weights[rows])
            block *= roots[:, None]
            members *= roots
        return members @ block, block.T @ block if correlate else np.einsum("ij,ij->j", block, block)

    # Each block's products have to be added up, so a wide table's blocks are long.
    least_rows = min(max(3 * columns.width, 512), 1280) if correlate else 16
    with np.errstate(over="ignore", invalid="ignore"):
        return sum_blocks(of_block, blocks_of(len(columns.X), max(columns.width, len(shift)), least_rows))
