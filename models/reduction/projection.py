"""What every reduction shares: rows become scores along a few axes, and scores become rows again."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_number
from assay.models.inputs import read_matrix
from assay.models.linear.passes import project


class Projection(TransformerMixin, Estimator):
    """Scores are `(X - centre) @ axes_.T`, and a row is rebuilt as `centre + scores @ pattern_`.

    The centre is `origin_ + centre_`, kept in two parts so that data far from zero loses no digits.

    Attributes
    ----------
    axes_, pattern_, origin_, centre_
        What `transform` and `inverse_transform` use: see `Projection`.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.
    """

    axis_prefix: ClassVar[str]

    def transform(self, X: Any) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, allow="unchecked")
        return project(matrix, self.origin_, self.axes_, -self.axes_ @ self.centre_)

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        scores = check_array(X, dtype=np.float64)
        if scores.shape[1] != self.n_components_:
            raise InputError(f"The scores have {scores.shape[1]} columns. Give all {self.n_components_}.")
        return scores @ self.pattern_ + self.centre_ + self.origin_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"{self.axis_prefix}{place + 1}" for place in range(self.n_components_)], object)

    def _set_axes(
        self, axes: np.ndarray, pattern: np.ndarray, origin: np.ndarray, centre: np.ndarray
    ) -> None:
        self.axes_, self.pattern_, self.origin_, self.centre_ = axes, pattern, origin, centre
        self.n_components_ = len(axes)


@dataclass(eq=False, repr=False, kw_only=True)
class SingularProjection(Projection):
    """A projection on leading singular vectors: what PCA and the truncated SVD share.

    Parameters
    ----------
    random_state
        Seeds the start of Lanczos iteration, which is used for a few axes of a sparse or very large matrix.
    tol, n_oversamples, power_iteration_normalizer
        Settings of scikit-learn's solvers. They are checked, and the answer is always the exact one.

    Attributes
    ----------
    components_, n_components_, singular_values_
        The axes, a row each; their number; and their singular values.
    explained_variance_, explained_variance_ratio_
        The variance of the scores on each axis, and its share of the total.
    """

    random_state: Any = None
    tol: float = 0.0
    n_oversamples: int = 10
    power_iteration_normalizer: str = "auto"

    def _check_solver_settings(self) -> None:
        check_number("tol", self.tol)
        check_count("n_oversamples", self.n_oversamples)
        normalizers = ["auto", "QR", "LU", "none"]
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, normalizers)


def wanted_axes(n_components: Any, shape: tuple[int, int]) -> float:
    """A count, or a share of the variance if below 1. None asks for every axis."""
    if n_components is None:
        return min(shape)
    if isinstance(n_components, Real) and not isinstance(n_components, Integral):
        if not 0 < float(n_components) < 1:
            raise InputError(f"n_components is {n_components}. Give a whole number, or a share below 1.")
        return float(n_components)
    why = f"X has n_samples={shape[0]} and n_features={shape[1]}"
    return check_count("n_components", n_components, 1, min(shape), why)
