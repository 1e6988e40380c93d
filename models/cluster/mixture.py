"""Gaussian mixtures, fitted by EM."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_choice, check_count, check_flag, check_number, scikit_learn_draws
from assay.models.cluster import checks
from assay.models.cluster.gaussians import (
    ComponentMoments,
    em_blocks,
    inverse_factors,
    moments,
    responsibilities,
)
from assay.models.cluster.kmeans import KMeans
from assay.models.cluster.lloyd import nearest_centres, seed_centres
from assay.models.inputs import check_weights
from assay.models.threads import parallel_map

LEAST_MASS = 10 * np.finfo(float).eps
"""Keeps the weight of a component that has lost all its rows above 0."""
Shares = Callable[[slice], tuple[np.ndarray, Any]]


class Components(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    """Shaped like the factors: (k, columns, columns), or (k, 1, columns) for diagonals."""
    factors: np.ndarray

    def shares(self, rows: np.ndarray) -> Shares:
        return lambda block: responsibilities(rows[block], self.weights, self.means, self.factors)


@dataclass(eq=False, repr=False)
class GaussianMixture(DensityMixin, Estimator):
    """Model the rows as drawn from Σ πₖ N(μₖ, Σₖ), and raise the likelihood by expectation-maximisation.

    `reg_covar` is added to every variance, so a component that collapses onto a few rows stays finite.
    `lower_bounds_` is the mean log-likelihood at each round. It never falls: EM stops before a step that
    would lower it. A new row goes to the component with the highest posterior probability.

    Parameters
    ----------
    n_components, covariance_type
        k, and the form of Σₖ: "full", "tied" (one for all), "diag" or "spherical".
    max_iter, tol
        Stop after so many rounds, or once a round gains less than `tol` for each row.
    reg_covar
        Added to every variance.
    init_params, n_init, random_state
        How to start: "kmeans", "k-means++", "random" or "random_from_data"; how often; and the seed.
    weights_init, means_init, precisions_init
        Parts of the start that are given.
    warm_start
        Whether `fit` goes on from the last fit.
    verbose, verbose_interval
        Checked, for scikit-learn's sake. Nothing is printed.

    Attributes
    ----------
    weights_, means_, covariances_
        πₖ, μₖ and Σₖ.
    precisions_, precisions_cholesky_
        The inverse of each Σₖ, and its triangular factor.
    labels_
        Each row's most probable component.
    lower_bounds_, lower_bound_, n_iter_, converged_
        The mean log-likelihood at each round and at the last; the rounds; whether `tol` ended them.
    start_
        The three `_init` parameters of the start that was kept, as a mapping for `set_params`.
    n_features_in_, feature_names_in_
        The columns seen in `fit`.

    Examples
    --------
    >>> model = GaussianMixture(2, means_init=[[0], [9]], random_state=0).fit([[0], [2], [10], [12]])
    >>> model.means_.round(3).tolist(), model.predict([[7]]).tolist()
    ([[1.0], [11.0]], [1])
    """

    n_components: int = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        resuming = check_flag("warm_start", self.warm_start) and hasattr(self, "labels_")
        rows = checks.new_rows(self, X) if resuming else checks.learn_rows(self, X)
        weights = check_weights(sample_weight, len(rows))
        weights /= weights.mean()  # `LEAST_MASS` is negligible only beside weights of this size.
        self._check_settings(len(rows))
        random = scikit_learn_draws(self.random_state)
        if resuming:
            checks.check_shape("The last fit's means_", self.means_, (self.n_components, rows.shape[1]))
            starts = [self.components()]
        else:
            starts = [self._start(rows, weights, random) for _ in range(self.n_init)]
        reached = self.lower_bound_ if resuming else -np.inf
        runs = [self._run_em(rows, weights, start, reached) for start in starts]
        kept = int(np.argmax([trace[-1] for _, trace, _ in runs]))
        start, (best, self.lower_bounds_, self.converged_) = starts[kept], runs[kept]
        self.start_ = {
            "weights_init": start.weights,
            "means_init": start.means,
            "precisions_init": self._precisions(start),
        }
        if not self.converged_:
            warnings.warn(
                f"EM did not converge in {self.max_iter} rounds. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.weights_ = best.weights
        self.means_: np.ndarray = best.means
        self.covariances_, self.precisions_cholesky_ = self._pack(best.covariances), self._pack(best.factors)
        self.precisions_ = self._precisions(best)
        self.n_iter_ = len(self.lower_bounds_)
        self.lower_bound_: float = self.lower_bounds_[-1]
        self.labels_ = self._from_posteriors(rows, lambda shares, _: shares.argmax(axis=0))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Any) -> np.ndarray:
        return self._from_posteriors(checks.new_rows(self, X), lambda shares, _: shares.argmax(axis=0))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._from_posteriors(checks.new_rows(self, X), lambda shares, _: shares.T)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density at each row."""
        return self._from_posteriors(checks.new_rows(self, X), lambda _, logs: logs)

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows, and give the component of each. They come in the order of the components."""
        check_is_fitted(self)
        random, components = scikit_learn_draws(self.random_state), self.components()
        counts = random.multinomial(check_count("n_samples", n_samples), self.weights_)
        parts = [
            random.multivariate_normal(mean, covariance if self._full else np.diag(covariance[0]), count)
            for mean, covariance, count in zip(components.means, components.covariances, counts, strict=True)
        ]
        return np.vstack(parts), np.repeat(np.arange(len(counts)), counts)

    def bic(self, X: Any) -> float:
        """−2 log L + (free parameters) log n. Lower is better."""
        logs = self.score_samples(X)
        return float(-2 * logs.sum() + self._free_parameters() * np.log(len(logs)))

    def aic(self, X: Any) -> float:
        """−2 log L + 2 (free parameters). Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._free_parameters())

    @property
    def _full(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _check_settings(self, rows: int) -> None:
        checks.check_cluster_count("n_components", self.n_components, rows)
        check_choice("covariance_type", self.covariance_type, ["full", "tied", "diag", "spherical"])
        starts = ["kmeans", "k-means++", "random", "random_from_data"]
        check_choice("init_params", self.init_params, starts)
        checks.check_verbose(self.verbose)
        for name in ("tol", "reg_covar"):
            check_number(name, getattr(self, name))
        for name in ("max_iter", "n_init", "verbose_interval"):
            check_count(name, getattr(self, name))

    def _start(self, rows: np.ndarray, weights: np.ndarray, random: np.random.RandomState) -> Components:
        given = self.given_start(rows.shape[1])
        if len(given) == len(Components._fields):
            return Components(**given)
        return self._maximise(rows, weights, *self._first_shares(rows, weights, random))[0]._replace(**given)

    def given_start(self, width: int) -> dict[str, np.ndarray]:
        """The fields of `Components` that the `_init` parameters give."""
        k, given = self.n_components, {}
        if self.weights_init is not None:
            shares = checks.check_shape("weights_init", self.weights_init, (k,))
            if shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
                raise InputError("weights_init must be shares of the rows: not negative, and summing to 1.")
            given["weights"] = np.maximum(shares, LEAST_MASS)
        if self.means_init is not None:
            given["means"] = checks.check_shape("means_init", self.means_init, (k, width))
        if self.precisions_init is not None:
            given["covariances"], given["factors"] = self._given_covariances(width)
        return given

    def _given_covariances(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        shape = self._pack(np.empty((self.n_components, width if self._full else 1, width))).shape
        precisions = self._unpack(checks.check_shape("precisions_init", self.precisions_init, shape), width)
        try:
            inverse_factors(precisions)
            covariances = np.linalg.inv(precisions) if self._full else 1 / precisions
            return covariances, inverse_factors(covariances)
        except np.linalg.LinAlgError as error:
            raise InputError("precisions_init is not positive definite. Give inverse covariances.") from error

    def _first_shares(
        self, rows: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> tuple[Shares, np.ndarray]:
        """Responsibilities to start from, and points near the means that they imply."""
        k = self.n_components
        if self.init_params == "random":
            drawn = random.uniform(size=(len(rows), k))
            drawn /= drawn.sum(axis=1, keepdims=True)
            return lambda block: (drawn[block].T.copy(), 0.0), np.tile(rows.mean(axis=0), (k, 1))
        if self.init_params == "kmeans":
            centres = KMeans(k, random_state=random).fit_rows(rows, weights).cluster_centers_
        elif self.init_params == "k-means++":
            centres = seed_centres(rows, weights, k, random)
        else:
            centres = rows[random.choice(len(rows), k, replace=False)]
        labels = nearest_centres(rows, centres)
        return lambda block: ((np.arange(k)[:, None] == labels[block]).astype(float), 0.0), centres

    def _run_em(
        self, rows: np.ndarray, weights: np.ndarray, start: Components, reached: float
    ) -> tuple[Components, list[float], bool]:
        """`reached` is the log-likelihood of the round before, in a fit that goes on from another."""
        previous = current = start
        trace: list[float] = []
        for _ in range(self.max_iter):
            following, likelihood = self._maximise(rows, weights, current.shares(rows), current.means)
            if trace and likelihood < trace[-1]:  # Only `reg_covar` or rounding can cause it.
                return previous, trace, True
            previous, current = current, following
            trace.append(likelihood)
            if abs(likelihood - reached) < self.tol:
                return current, trace, True
            reached = likelihood
        return current, trace, False

    def _maximise(
        self, rows: np.ndarray, weights: np.ndarray, shares_of: Shares, pivots: np.ndarray
    ) -> tuple[Components, float]:
        """One round of EM: the next components, and the mean log-likelihood of the present ones."""

        def gather(block: slice) -> tuple[Any, ...]:
            shares, logs = shares_of(block)
            sums = moments(rows[block], weights[block], shares, pivots, self._full)
            return (weights[block] * logs).sum(), *sums

        for _ in range(2):
            parts = parallel_map(gather, em_blocks(rows, self.n_components))
            likelihood, *totals = (sum(part[1:], part[0]) for part in zip(*parts, strict=True))
            sums = ComponentMoments(*totals)
            mass = sums.mass + LEAST_MASS
            step = sums.first / mass[:, None]
            outer = step[:, :, None] * step[:, None] if self._full else step[:, None] ** 2
            covariances, pivots = sums.second / mass[:, None, None] - outer, pivots + step
            # Moments about a point far from the mean cancel. Then take them again, about the mean.
            if (step**2 <= 1e4 * (_variances(covariances) + self.reg_covar)).all():
                break
        shares = mass / mass.sum()
        if self.covariance_type == "tied":
            covariances[:] = np.einsum("k,kij->ij", shares, covariances)
        elif self.covariance_type == "spherical":
            covariances[:] = covariances.mean(axis=2, keepdims=True)
        following = Components(shares, pivots, covariances, self._floor(covariances))
        return following, float(likelihood / sums.mass.sum())

    def _floor(self, covariances: np.ndarray) -> np.ndarray:
        """Raise the variances in place, and return the factors."""
        variances = _variances(covariances)
        # Beside a large variance `reg_covar` is lost in rounding, and collinear columns would stay singular.
        variances += np.maximum(self.reg_covar, 1e-11 * variances) if self.reg_covar else 0
        try:
            return inverse_factors(covariances)
        except np.linalg.LinAlgError as error:
            raise InputError(
                "A component has collapsed onto too few distinct rows to have a covariance."
                " Raise reg_covar, or ask for fewer components."
            ) from error

    def _from_posteriors(self, rows: np.ndarray, answer: Callable[..., np.ndarray]) -> np.ndarray:
        """`answer` gets a block's responsibilities and its log densities."""
        shares_of = self.components().shares(rows)
        blocks = em_blocks(rows, self.n_components)
        return np.concatenate(parallel_map(lambda block: answer(*shares_of(block)), blocks))

    def components(self) -> Components:
        """The fitted ones, with a matrix or a diagonal for each, whatever the covariance type."""
        covariances, factors = (
            self._unpack(packed, self.n_features_in_)
            for packed in (self.covariances_, self.precisions_cholesky_)
        )
        return Components(self.weights_, self.means_, covariances, factors)

    def _precisions(self, components: Components) -> np.ndarray:
        factors = components.factors
        return self._pack(factors @ factors.mT if self._full else factors**2)

    def _pack(self, stack: np.ndarray) -> np.ndarray:
        """From a matrix for each component to scikit-learn's shape for the covariance type."""
        shapes = {"full": stack, "tied": stack[0], "diag": stack[:, 0], "spherical": stack[:, 0, 0]}
        return shapes[self.covariance_type].copy()

    def _unpack(self, packed: np.ndarray, width: int) -> np.ndarray:
        stack = np.empty((self.n_components, width if self._full else 1, width))
        stack[:] = packed if self._full else packed.reshape(self.n_components, 1, -1)
        return stack

    def _free_parameters(self) -> int:
        k, width = self.means_.shape
        triangle = width * (width + 1) // 2
        spreads = {"full": k * triangle, "tied": triangle, "diag": k * width, "spherical": k}
        return spreads[self.covariance_type] + k * width + k - 1


def _variances(covariances: np.ndarray) -> np.ndarray:
    """A writable view of the diagonals."""
    return covariances[:, 0] if covariances.shape[1] == 1 else np.einsum("kii->ki", covariances)
