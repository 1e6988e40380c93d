"""The one training loop: shuffled epochs, the loss curve, and the rules for stopping."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from assay.errors import InputError
from assay.models.base import Estimator
from assay.models.checks import check_count, check_flag, check_number

# Small tables run several epochs to a call. Beside a study's other threads, each return may wait 5 ms for the
# interpreter lock, which is many times as long as such an epoch.
_ROWS_PER_CALL = 200_000

Random = np.random.Generator | np.random.RandomState


class Learner(Protocol):
    parameters: np.ndarray

    def learn(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        """Run an epoch for each order of rows, and return their mean losses."""

    def loss(self, rows: np.ndarray) -> float:
        """The mean loss on these rows, without learning from them."""

    def slow_down(self) -> bool:
        """Answer a stalled loss with smaller steps, if the schedule does that. Return whether it did."""


@dataclass(eq=False, repr=False, kw_only=True)
class EpochEstimator(Estimator):
    """Trains in epochs: passes over the rows.

    Parameters
    ----------
    max_iter : int
        The most epochs.
    tol : float or None
        The least fall in the loss that counts as a gain.
    n_iter_no_change : int
        Training stops after more epochs than this in a row without a gain, unless `tol` is None.
    early_stopping : bool
        Whether to watch the loss on held-out rows instead, and keep the weights of the best epoch.
    validation_fraction : float
        The share of the rows that `early_stopping` holds out.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    random_state : int, random state or None
        Draws the first weights, the held-out rows and the orders.
    verbose : bool or int
        Whether to print each epoch's loss.
    warm_start : bool
        Only false is accepted.

    Attributes
    ----------
    loss_curve_, validation_loss_curve_
        Each epoch's loss on the training rows, and on the held-out rows if there are any.
    loss_, n_iter_, converged_
        The last training loss, the epochs run, and whether the loss had stopped falling.
    n_features_in_, feature_names_in_
        The number of columns seen in `fit`, and their names if they had any.
    best_loss_, t_
        The least training loss, and the rows seen over all epochs.
    """

    max_iter: int = 200
    tol: float | None = 1e-4
    n_iter_no_change: int = 10
    early_stopping: bool = False
    validation_fraction: float = 0.1
    shuffle: bool = True
    random_state: Any = None
    verbose: bool | int = False
    warm_start: bool = False

    def _split_rows(
        self, strata: np.ndarray, weights: np.ndarray, random: Random
    ) -> tuple[np.ndarray, np.ndarray]:
        """Check the settings; return the rows to learn from and those held out. Each class keeps a row."""
        check_count("max_iter", self.max_iter)
        check_count("n_iter_no_change", self.n_iter_no_change)
        check_number("tol", 0 if self.tol is None else self.tol)
        check_number("validation_fraction", self.validation_fraction, zero=False, below=1)
        check_flag("shuffle", self.shuffle)
        check_flag("early_stopping", self.early_stopping)
        if not isinstance(self.verbose, bool):
            check_count("verbose", self.verbose, 0)
        if check_flag("warm_start", self.warm_start):
            raise InputError(
                "warm_start is true, but every fit starts afresh. Raise max_iter to train longer."
            )
        rows = np.flatnonzero(weights)
        if not self.early_stopping:
            return rows, rows[:0]
        rows = random.permutation(rows)
        rows = rows[np.argsort(strata[rows], kind="stable")]
        held = np.diff(np.floor(np.arange(len(rows) + 1) * self.validation_fraction + 0.5)) > 0
        held &= np.diff(strata[rows], prepend=-1) == 0
        if not held.any():
            raise InputError(
                f"validation_fraction={self.validation_fraction} holds out none of the {len(rows)} rows. "
                "Raise it, or set early_stopping to false."
            )
        return np.sort(rows[~held]), np.sort(rows[held])

    def _train(self, learner: Learner, rows: np.ndarray, held_out: np.ndarray, random: Random) -> None:
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] = []
        watched = self.validation_loss_curve_ if self.early_stopping else self.loss_curve_
        patience = self.n_iter_no_change if self._stops_when_stalled() else self.max_iter
        best, best_parameters, stalled, self.converged_ = math.inf, learner.parameters, 0, False
        while len(watched) < self.max_iter and not self.converged_:
            done = len(watched)
            most = 1 if self.early_stopping else max(1, _ROWS_PER_CALL // len(rows))
            orders = np.tile(rows, (min(most, self.max_iter - done, patience + 1 - stalled), 1))
            if self.shuffle:
                for order in orders:
                    random.shuffle(order)
            self.loss_curve_ += learner.learn(orders, done).tolist()
            if self.verbose:
                for epoch, loss in enumerate(self.loss_curve_[done:], done + 1):
                    print(f"Iteration {epoch}, loss = {loss:.8f}")
            if self.early_stopping:
                watched.append(learner.loss(held_out))
                if watched[-1] < best:
                    best_parameters = learner.parameters.copy()
            for loss in watched[done:]:
                stalled = 0 if loss < best - (self.tol or 0) else stalled + 1
                best = min(best, loss)
            if stalled > patience and learner.slow_down():
                stalled = 0
            self.converged_ = stalled > patience or self.loss_curve_[-1] == 0
        learner.parameters[:] = best_parameters
        self._end_training(len(rows))

    def _end_training(self, rows: int) -> None:
        self.n_iter_, self.loss_ = len(self.loss_curve_), self.loss_curve_[-1]
        self.t_ = self.n_iter_ * rows
        if self.ran_out_of_epochs:
            message = f"The loss was still falling after max_iter={self.max_iter} epochs. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @property
    def best_loss_(self) -> float:
        return min(self.loss_curve_)

    def _stops_when_stalled(self) -> bool:
        return self.early_stopping or self.tol is not None

    @property
    def ran_out_of_epochs(self) -> bool:
        """Whether `max_iter` ended a fit that was waiting for the loss to stall."""
        return self._stops_when_stalled() and not self.converged_
