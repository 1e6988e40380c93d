"""The singular value decomposition, as a function and as a reduction."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_array

from assay.errors import InputError
from assay.models.checks import check_choice, check_count
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import read_matrix, read_sparse
from assay.models.linear.moments import Moments
from assay.models.linear.passes import blas_threads_for, project
from assay.models.reduction.axes import column_summary, lanczos_axes, leading_axes, with_fixed_signs
from assay.models.reduction.projection import SingularProjection, wanted_axes

_KINDS = ("full", "compact", "truncated")
_MOST_FULL_CELLS = 2.5e8


class SVD(NamedTuple):
    """A = U Σ Vt, with `s` on the diagonal of Σ in descending order."""

    U: np.ndarray
    s: np.ndarray
    Vt: np.ndarray

    def product(self) -> np.ndarray:
        """U Σ Vt. For a truncated decomposition, no matrix of that rank is nearer to A."""
        return self.U[:, : len(self.s)] * self.s @ self.Vt[: len(self.s)]


def svd(A: Any, kind: Literal["full", "compact", "truncated"] | None = None, rank: int | None = None) -> SVD:
    """Decompose A. The default is compact, or truncated when a `rank` is given.

    full: U and Vt are square. compact: only the singular values that are not zero, to rounding.
    truncated: only the `rank` largest.

    >>> A = [[1, 1], [2, 2], [0, 0]]
    >>> svd(A, "full").U.shape, svd(A).U.shape, svd(A).s.round(4).tolist()
    ((3, 3), (3, 1), [3.1623])
    """
    kind = kind or ("compact" if rank is None else "truncated")
    check_choice("kind of SVD", kind, _KINDS)
    if (kind == "truncated") != (rank is not None):
        raise InputError("A truncated SVD needs a rank, and the other kinds take none.")
    A = check_array(A, dtype=np.float64, accept_sparse="csr" if rank else False, input_name="A")
    if rank is not None:
        check_count("rank", rank, 1, min(A.shape), f"A is {A.shape[0]} by {A.shape[1]}")
        axes = TruncatedSVD(rank).fit(A).components_
        U, s, turn = np.linalg.svd(A @ axes.T, full_matrices=False)
        Vt = turn @ axes
    else:
        if kind == "full" and max(A.shape) ** 2 > _MOST_FULL_CELLS:
            raise InputError(f"The full SVD needs a square matrix of side {max(A.shape):,}. Use 'compact'.")
        U, s, Vt = np.linalg.svd(A, full_matrices=kind == "full")
    signed, paired = with_fixed_signs(Vt), len(s)
    U[:, :paired] *= np.sign(np.einsum("ij,ij->i", signed[:paired], Vt[:paired]))
    if kind != "compact":
        return SVD(U, s, signed)
    count = np.count_nonzero(s > np.finfo(float).eps * max(A.shape) * s[0])
    return SVD(U[:, :count], s[:count], signed[:count])


@with_inherited_docs
@dataclass(eq=False, repr=False)
class TruncatedSVD(SingularProjection):
    """Project on the leading right singular vectors. Unlike PCA it does not centre, so X may be sparse.

    Parameters
    ----------
    n_components
        A count or, for a dense X, a share of the sum of squares to exceed.
    algorithm, n_iter
        scikit-learn's routes to the same answer. They are checked, and the answer is always the exact one.

    Examples
    --------
    >>> TruncatedSVD(1).fit([[3, 0], [0, 2], [4, 0]]).singular_values_.round(6).tolist()
    [5.0]
    """

    axis_prefix = "SV"

    n_components: float | None = 2
    _: KW_ONLY
    algorithm: str = "randomized"
    n_iter: int = 5

    def fit(self, X: Any, y: Any = None) -> Self:
        check_choice("algorithm", self.algorithm, ["arpack", "randomized"])
        check_count("n_iter", self.n_iter, 0)
        self._check_solver_settings()
        X = self._read(X, reset=True)
        wanted = wanted_axes(self.n_components, X.shape)
        if sparse.issparse(X) and wanted < 1:
            raise InputError(
                "A share of a sparse matrix needs its whole spectrum. Give n_components a count."
            )
        if sparse.issparse(X) and wanted < min(X.shape):
            values, vectors = lanczos_axes(X, int(wanted), self.random_state)
            spreads, along = np.sqrt(mean_variance_axis(X, 0)[1]), (X @ vectors.T).std(axis=0)
        else:
            X = X.toarray() if sparse.issparse(X) else X
            summary = column_summary(X, wanted)
            with blas_threads_for(X.shape):
                values, vectors = leading_axes(X, summary, False, wanted, self.random_state)
                spreads, along = summary.spreads, _spreads_along(vectors, X, summary)

        unit = spreads.max() or 1.0
        self.components_, self.singular_values_ = vectors, values
        self.explained_variance_ratio_ = (along / unit) ** 2 / (np.sum((spreads / unit) ** 2) or 1)
        with np.errstate(over="ignore"):  # A variance beyond 1e308 is infinite; its share is not.
            self.explained_variance_ = along**2
        self._set_axes(vectors, vectors, np.zeros(X.shape[1]), np.zeros(X.shape[1]))
        return self

    def transform(self, X: Any) -> np.ndarray:
        matrix = self._read(X, reset=False)
        if sparse.issparse(matrix):
            return matrix @ self.axes_.T
        return project(matrix, self.origin_, self.axes_, 0.0)

    def _read(self, X: Any, reset: bool) -> Any:
        if sparse.issparse(X):
            return read_sparse(self, X, reset)
        return read_matrix(self, X, reset, allow="unchecked")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _spreads_along(vectors: np.ndarray, X: np.ndarray, summary: Moments) -> np.ndarray:
    """The standard deviation of the scores on each vector."""
    unit = summary.spreads.max() or 1.0
    if not summary.correlation.size:
        return project(X, summary.shift, vectors / unit, 0.0).std(axis=0) * unit
    weighted = vectors * (summary.spreads / unit)
    return np.sqrt((weighted @ summary.correlation * weighted).sum(axis=1).clip(0)) * unit
