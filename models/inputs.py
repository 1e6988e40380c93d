"""Turn what users pass to `fit` and `predict` into the arrays that kernels see."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from assay.errors import InputError, unknown
from assay.models.base import Estimator
from assay.models.checks import check_number

Allowed = Literal["finite", "nan", "unchecked"]
"""The cells that X may hold. "unchecked" is for a caller whose own first pass finds NaN and infinity."""

_FEW_CELLS = 20_000
_MOST_DENSE_CELLS = 250_000_000


class TableEstimator(Estimator):
    """Takes categories and missing values as they are. Sparse rows are made dense.

    A frame's columns that are not numbers are categories. In the coded matrix a category is its place in the
    sorted levels; a missing value or an unseen category is NaN. It may be the caller's: never write it.

    Attributes
    ----------
    levels_
        For each column, the categories seen in training, or None for a number.
    n_features_in_, feature_names_in_
        The number of columns, and their names if they had any.
    """

    levels_: list[np.ndarray | None]

    def _learn_table(self, X: Any) -> np.ndarray:
        if not _has_categories(X):
            matrix = read_matrix(self, dense(X), allow="nan")
            self.levels_ = [None] * matrix.shape[1]
            return matrix
        _match_columns(self, X, reset=True)
        matrix, self.levels_ = _blank_matrix(X), []
        for column, cells in zip(_columns(X, range(X.shape[1])), matrix.T, strict=True):
            if _is_number(column.dtype):
                self.levels_.append(None)
                _copy_numbers(column, cells)
            else:
                codes, labels = _factorise(column)
                levels = _levels_among(codes, labels)
                self.levels_.append(levels)
                _places(labels, levels, np.nan).take(codes, out=cells, mode="wrap")
        return matrix

    def _code_table(self, X: Any, needed: Callable[[], Sequence[int]] | None = None) -> np.ndarray:
        """Columns that are not `needed` may stay 0: pandas takes longer to give one than we to use it."""
        if all(levels is None for levels in getattr(self, "levels_", ())):
            return read_matrix(self, dense(X), reset=False, allow="nan")
        _match_columns(self, X, reset=False)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
        matrix, places = _blank_matrix(frame), needed() if needed else range(frame.shape[1])
        for place, column in zip(places, _columns(frame, places), strict=True):
            levels, cells = self.levels_[place], matrix[:, place]
            if levels is not None:
                codes, labels = _factorise(column)
                _places(labels, levels, np.nan).take(codes, out=cells, mode="wrap")
                continue
            try:
                _copy_numbers(column, cells)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"Column {frame.columns[place]!r} needs numbers, as in training: {error}"
                ) from error
        return matrix

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def read_matrix(
    estimator: Estimator, X: Any, reset: bool = True, *, allow: Allowed = "finite", single: bool = False
) -> np.ndarray:
    """Return X as floats, which may be the caller's: never write them.

    `reset` learns the columns, as in `fit`; without it they must be the learned ones. `single` keeps single
    precision. scikit-learn's checks see only input that is unusual or wrong: they take seven times as long as
    a linear model's answer, and a blend would repeat them for each member of each served row.
    """
    if not reset and "n_features_in_" not in vars(estimator):
        check_is_fitted(estimator)
    precisions = [np.float64, np.float32] if single else [np.float64]
    matrix = _plain_numbers(X)
    if matrix is not None:
        _match_columns(estimator, X, reset)
        if matrix.dtype not in precisions:
            matrix = matrix.astype(np.float64)
    else:
        matrix = validate_data(estimator, X, reset=reset, dtype=precisions, ensure_all_finite=False)
    return _check_cells(matrix, allow)


def read_sparse(estimator: Estimator, X: Any, reset: bool = True) -> sparse.csr_array:
    if not reset:
        check_is_fitted(estimator)
    return sparse.csr_array(validate_data(estimator, X, reset=reset, dtype=np.float64, accept_sparse="csr"))


def dense(X: Any) -> Any:
    """X itself, unless it is sparse."""
    if not sparse.issparse(X):
        return X
    if (cells := math.prod(X.shape)) > _MOST_DENSE_CELLS:
        raise InputError(
            f"This method makes sparse rows dense, and X would take {cells * 8 / 1e9:.1f} GB. Reduce its "
            "columns with TruncatedSVD first."
        )
    return X.toarray()


def feature_names(estimator: Estimator) -> list[str]:
    """The columns that a fitted estimator saw: x0, x1, ... where they had no names."""
    numbered = (f"x{place}" for place in range(estimator.n_features_in_))
    return list(getattr(estimator, "feature_names_in_", numbered))


def seen_levels(column: pd.Series) -> np.ndarray:
    """The sorted text of the values that occur, whatever others the column's type allows."""
    return _levels_among(*_factorise(column))


def level_codes(column: pd.Series, levels: np.ndarray, absent: float = -1) -> np.ndarray:
    """Each value's place among the levels, or `absent` where it is missing or not among them."""
    codes, labels = _factorise(column)
    return _places(labels, levels, absent).take(codes)


def check_classes(y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's place among them."""
    labels = _target(y, rows)
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < rows:  # Counting beats hashing.
        occurs = np.bincount(labels) > 0
        return occurs.nonzero()[0].astype(labels.dtype), (occurs.cumsum() - 1).take(labels)
    codes, classes = pd.factorize(labels, sort=True)
    if codes.min() < 0 or (classes.dtype.kind == "f" and np.isinf(classes).any()):
        raise InputError("Input y contains NaN or infinity. Leave out the rows without a class.")
    if classes.dtype.kind not in "iubU" and not all(isinstance(label, str) for label in classes):
        check_classification_targets(np.resize(classes, max(2 * len(classes), 2)))
    return classes.astype(labels.dtype), codes


def check_numbers(y: Any, rows: int) -> np.ndarray:
    """Return a regression target as finite floats."""
    return check_array(_target(y, rows), dtype=np.float64, order="C", ensure_2d=False, input_name="y")


def check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """Return a weight for each row. A weight of 2 counts as the row given twice."""
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(
        sample_weight, dtype=np.float64, order="C", ensure_2d=False, copy=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each of {rows} rows.")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError(
            "Sample weights must not be negative, and must contain at least one non-zero number."
        )
    return weights


def check_class_weight(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return a weight for each class. `totals` holds the weight of each class's rows."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight is {class_weight!r}. Give 'balanced', or a weight for each class.")
    labels = classes.tolist()
    for label, weight in class_weight.items():
        # A fold may lack a class. A stray name is a mistake only if it leaves a class without a weight.
        if label not in labels and not all(known in class_weight for known in labels):
            raise unknown("class in class_weight:", label, labels)
        check_number(f"class_weight of {label!r}", weight)
    return np.array([class_weight.get(label, 1) for label in labels], float)


def _target(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = column_or_1d(y, warn=True)
    if len(values) != rows:
        raise InputError(f"Found inconsistent numbers of samples: X has {rows} rows and y has {len(values)}.")
    return values


def _plain_numbers(X: Any) -> np.ndarray | None:
    """X's cells, if they are a matrix of NumPy's numbers."""
    # Converting a small frame is quicker than asking for its types. A large one must not turn into objects.
    if type(X) is pd.DataFrame and (
        math.prod(X.shape) <= _FEW_CELLS
        or all(isinstance(dtype, np.dtype) and _is_number(dtype) for dtype in X.dtypes.tolist())
    ):
        X = X.to_numpy()
    return X if type(X) is np.ndarray and X.ndim == 2 and X.size and _is_number(X.dtype) else None


def _match_columns(estimator: Estimator, X: Any, reset: bool) -> None:
    """Record the number and the names of the columns, or compare them with those of `fit`."""
    known = getattr(estimator, "feature_names_in_", None)
    if type(X) is pd.DataFrame:
        names = _listed(X.columns)
        if not reset and known is not None and names == known.tolist():
            return
        if reset and set(map(type, names)) == {str} and len(set(names)) == len(names):
            estimator.feature_names_in_, estimator.n_features_in_ = np.array(names, dtype=object), len(names)
            return
    elif type(X) is np.ndarray and X.ndim == 2 and known is None:
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _check_cells(cells: np.ndarray, allow: Allowed) -> np.ndarray:
    # A finite sum clears every cell in one pass. NumPy's own `sum` is slower, and warns of overflow.
    if allow == "unchecked" or (
        cells.size > _FEW_CELLS and math.isfinite(np.einsum(cells, range(cells.ndim), ()))
    ):
        return cells
    if allow == "finite" and np.count_nonzero(np.isfinite(cells)) < cells.size:
        raise InputError("Input X contains NaN or infinity. Fill in those cells, or leave out the rows.")
    if allow == "nan" and np.count_nonzero(np.isinf(cells)):
        raise InputError("Input X contains infinity. Make those cells missing, or leave out the rows.")
    return cells


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "fiu"


def _has_categories(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not all(map(_is_number, X.dtypes.tolist()))


def _blank_matrix(frame: pd.DataFrame) -> np.ndarray:
    matrix = np.zeros(frame.shape, order="F")
    return matrix if matrix.size else check_array(matrix, input_name="X")


def _columns(frame: pd.DataFrame, places: Sequence[int]) -> list[pd.Series]:
    """pandas gives columns fastest by numeric name and all in one loop. `iloc` takes far longer."""
    numbered = frame.set_axis(range(frame.shape[1]), axis=1)
    return [numbered[place] for place in places]


def _copy_numbers(column: pd.Series, cells: np.ndarray) -> None:
    is_plain = isinstance(column.dtype, np.dtype) and _is_number(column.dtype)
    cells[:] = column.values if is_plain else column.to_numpy(np.float64, na_value=np.nan)
    _check_cells(cells, "nan")


def _listed(values: Any) -> list[Any]:
    """The items of an index or a pandas array. Arrow lists its text five times as fast as pandas does."""
    if isinstance(values.dtype, pd.StringDtype) and values.dtype.storage == "pyarrow":
        return getattr(values, "array", values).__arrow_array__().to_pylist()
    return values.tolist()


def _factorise(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among some labels, or -1 where it is missing."""
    values = column.array
    if isinstance(values, pd.arrays.ArrowStringArray):
        codes, labels = values.factorize()
        return codes, _listed(labels)
    coded = values if isinstance(values, pd.Categorical) else pd.Categorical(column)
    return coded.codes, _listed(coded.categories)


def _levels_among(codes: np.ndarray, labels: list[Any]) -> np.ndarray:
    occurs = np.zeros(len(labels) + 1, bool)
    occurs.put(codes, True)
    return np.array(sorted(set(map(str, compress(labels, occurs.tolist())))), dtype=object)


def _places(labels: list[Any], levels: np.ndarray, absent: float) -> np.ndarray:
    """Each label's place among the levels, and last, where a code of -1 finds it, that of a missing value."""
    places = {level: place for place, level in enumerate(levels.tolist())}
    label_places = [
        places[text] if (text := str(label)) in places else places.get(_respelt(label), absent)
        for label in labels
    ]
    return np.array([*label_places, absent])


def _respelt(label: Any) -> str | None:
    """One missing value turns a column of integers into floats, so 2 and 2.0 are one category."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return f"{label}.0" if type(label) is int else None
