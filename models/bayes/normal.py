"""A normal density for each class and number column: the numeric half of naive Bayes."""

from typing import NamedTuple

import numpy as np

from assay.codec import storable
from assay.models.threads import parallel_map, row_blocks, vector_kernel

_BLOCK_CELLS = 1 << 17
# A class whose variance is this small a share of the column's differs from a constant only by rounding.
_ROUNDING = 1e-18
# The same for a whole column, whose only other values are in rows of weight 0.
_NO_VARIANCE = 1e-26
# Squares of values this far out still add up to a finite number.
_FARTHEST = 1e100


@storable
class ClassNormals(NamedTuple):
    """Means and variances (classes x columns) of (x - origin) / unit, which is within [-1, 1] in training.

    Working in those units keeps the digits of a column at 1e9 ± 1e-3, and the squares of one near 1e300.
    A column that never varies has variance 0, and says nothing about the class.
    """

    origin: np.ndarray
    unit: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    def add_log_density(self, values: np.ndarray, scores: np.ndarray) -> None:
        """Add to the scores (classes x rows), up to a term that the classes share."""
        varies = self.variance > 0
        variance = np.where(varies, self.variance, 1)
        tables = self.mean, varies / variance, np.log(variance)
        _add_log_density(_for_kernel(values), self.origin, 1 / self.unit, *tables, scores)


class ClassMoments(NamedTuple):
    """Of the values that are present, in the units of `ClassNormals`: three arrays of classes x columns."""

    origin: np.ndarray
    unit: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    """Of the deviations from the mean."""

    def joined(self, other: "ClassMoments") -> "ClassMoments":
        both = np.stack([(part.weight, part.mean, part.squares) for part in (self, other)], axis=1)
        return ClassMoments(self.origin, self.unit, *_pool(*both))


def origin_and_unit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each column's range, and half of that range."""
    blocks = blocks_of(values)
    extremes = parallel_map(lambda rows: (np.fmin.reduce(values[rows]), np.fmax.reduce(values[rows])), blocks)
    halves = np.concatenate(extremes) / 2
    low, high = np.fmin.reduce(halves), np.fmax.reduce(halves)
    origin = np.where(np.isnan(low), 0, low + high)
    return origin, np.where(high - low >= np.finfo(float).tiny, high - low, 1)


def class_moments(
    values: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    classes: int,
    origin: np.ndarray,
    unit: np.ndarray,
) -> ClassMoments:
    def moments(rows: slice) -> np.ndarray:
        sums = np.zeros((3, classes, values.shape[1]))
        _class_moments(_for_kernel(values[rows]), codes[rows], weights[rows], origin, 1 / unit, *sums)
        return sums

    return ClassMoments(origin, unit, *_pool(*np.stack(parallel_map(moments, blocks_of(values)), axis=1)))


def fit_normals(moments: ClassMoments, smoothing: float) -> ClassNormals:
    """Estimate by maximum likelihood.

    A class that shows one value only, in n rows, takes the column's variance divided by n; a class that shows
    none takes the column's mean and variance. Each variance then grows by `smoothing` times the column's.
    """
    origin, unit, count, mean, squares = moments
    column_count, column_mean, column_squares = _pool(count, mean, squares)
    column_variance = _divide(column_squares, column_count)
    column_variance[column_variance < _NO_VARIANCE] = 0
    variance = _divide(squares, count)
    single_valued = variance <= _ROUNDING * column_variance
    variance = np.where(single_valued, column_variance / np.maximum(count, 1), variance)
    variance = (variance + smoothing * column_variance) * (column_variance > 0)
    return ClassNormals(origin, unit, np.where(count > 0, mean, column_mean), variance)


def blocks_of(values: np.ndarray) -> list[slice]:
    """Pieces that stay in the processor's cache from one pass to the next."""
    return row_blocks(len(values), max(_BLOCK_CELLS // values.shape[1], 2048))


def _pool(count: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
    """Merge groups along the first axis: the squares within them, and those between."""
    total = count.sum(axis=0)
    centre = _divide((count * mean).sum(axis=0), total)
    return total, centre, (squares + count * (mean - centre) ** 2).sum(axis=0)


def _divide(sums: np.ndarray, count: np.ndarray) -> np.ndarray:
    return sums / np.where(count > 0, count, 1)


def _for_kernel(values: np.ndarray) -> np.ndarray:
    """Row-major and read-only, whatever the caller gave, so that each kernel compiles once."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


@vector_kernel
def _class_moments(
    values: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    count: np.ndarray,
    mean: np.ndarray,
    squares: np.ndarray,
) -> None:
    rows, columns = values.shape
    for row in range(rows):
        label, weight = codes[row], weights[row]
        for column in range(columns):
            value = (values[row, column] - origin[column]) * scale[column]
            count[label, column] += weight if value == value else 0.0
            mean[label, column] += weight * value if value == value else 0.0
    for label in range(len(count)):
        for column in range(columns):
            if count[label, column] > 0:
                mean[label, column] /= count[label, column]
    for row in range(rows):
        label, weight = codes[row], weights[row]
        for column in range(columns):
            gap = (values[row, column] - origin[column]) * scale[column] - mean[label, column]
            squares[label, column] += weight * gap * gap if gap == gap else 0.0


@vector_kernel
def _add_log_density(
    values: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    log_variance: np.ndarray,
    scores: np.ndarray,
) -> None:
    rows, columns = values.shape
    for row in range(rows):
        for label in range(len(mean)):
            total = 0.0
            for column in range(columns):
                gap = abs((values[row, column] - origin[column]) * scale[column] - mean[label, column])
                near = _FARTHEST if gap > _FARTHEST else gap
                term = near * near * precision[label, column] + log_variance[label, column]
                total += term if gap == gap else 0.0
            scores[label, row] -= total / 2
