"""Rosenblatt's perceptron. Its rule learns from one row at a time, so it has a kernel of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone

from assay.errors import InputError
from assay.models.checks import check_choice, check_flag, check_number, check_positive, generator
from assay.models.docstrings import with_inherited_docs
from assay.models.inputs import check_class_weight, check_classes, check_weights, read_matrix
from assay.models.neural.training import EpochEstimator
from assay.models.threads import vector_kernel

_AVERAGED_EPOCHS, _PIECES_OF_AN_EPOCH = 5, 50


class Update(NamedTuple):
    """A unit's mistake: its y and w·x + b on the row, and its new w with b last. Epochs count from 1."""

    epoch: int
    row: int
    unit: int
    sign: int
    score: float
    parameters: np.ndarray


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(ClassifierMixin, EpochEstimator):
    """Whenever y (w·x + b) ≤ 0 for a row with y = ±1, add η y x to w and η y to b.

    More than two classes get a unit each, against the rest. The loss is the share of wrong decisions in an
    epoch, and training ends when there is none.

    Parameters
    ----------
    eta0 : float
        The step size η.
    penalty : "l2" or None
        With "l2", each row shrinks w by the factor 1 - η α.
    alpha : float
        The strength α of the penalty.
    fit_intercept : bool
        Whether b is learned. Otherwise it stays 0.
    average : bool
        Where the rule does not settle, keep the mean of the weights over a few more epochs (the averaged
        perceptron). Its last weights depend mostly on the last rows.
    l1_ratio : float
        Belongs to the "elasticnet" penalty, which is refused, as "l1" is.
    class_weight : dict, "balanced" or None
        Multiplies the steps on a class's rows. With three classes or more, only those of its own unit.
    n_jobs : int or None
        Picks only scikit-learn's route to the same answer. All the units share one pass over the rows.

    Attributes
    ----------
    classes_, coef_, intercept_
        The sorted labels, and each unit's w and b. Two classes have one unit, for the second.

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron().fit(corners, [0, 0, 0, 1]).predict(corners).tolist()
    [0, 0, 0, 1]
    """

    eta0: float = 1.0
    penalty: str | None = None
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    average: bool = False
    class_weight: Mapping[Any, float] | str | None = None
    n_jobs: int | None = None
    max_iter: int = 1000
    tol: float | None = 1e-3
    n_iter_no_change: int = 5
    random_state: Any = 0

    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "One step of twice the size differs from two steps."
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(_Rule, X, y, sample_weight)
        return self

    def updates(self, X: Any, y: Any, sample_weight: Any = None) -> list[Update]:
        """Fit a copy, and list each correction that it makes. This is slow, and meant for a few rows."""
        return clone(self)._fit(_RecordedRule, X, y, sample_weight).updates

    def _fit(self, rule: type["_Rule"], X: Any, y: Any, sample_weight: Any) -> "_Rule":
        matrix = np.ascontiguousarray(read_matrix(self, X))
        self.classes_, codes = check_classes(y, len(matrix))
        weights, random = check_weights(sample_weight, len(matrix)), generator(self.random_state)
        rate, shrink = check_positive("eta0", self.eta0), 1.0
        if self.penalty is not None:
            check_choice("penalty", self.penalty, ["l2"])
            shrink -= rate * check_number("alpha", self.alpha, below=1 / rate)
        check_flag("fit_intercept", self.fit_intercept)
        check_number("l1_ratio", self.l1_ratio, most=1)
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise InputError(f"n_jobs is {self.n_jobs!r}. Give a whole number other than 0, or None.")
        class_weights = check_class_weight(self.class_weight, self.classes_, np.bincount(codes))
        learner = rule(matrix, codes, weights, class_weights, rate, shrink, self.fit_intercept)
        self._train(learner, *self._split_rows(codes, weights, random), random)
        if check_flag("average", self.average) and self.loss_ > 0:
            learner.average(random)
        self.coef_, self.intercept_ = learner.parameters[:, :-1].copy(), learner.parameters[:, -1].copy()
        return learner

    def decision_function(self, X: Any) -> np.ndarray:
        scores = read_matrix(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]


class _Rule:
    """`parameters` has a row per unit, with the bias last. Two classes need only the second one's unit."""

    def __init__(
        self,
        X: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        class_weights: np.ndarray,
        rate: float,
        shrink: float,
        biased: bool,
    ) -> None:
        classes = len(class_weights)
        self.updates: list[Update] = []
        # For each unit, what multiplies a step towards its own rows and one away from the others' rows.
        self._gains = np.array(
            [class_weights[::-1]] if classes == 2 else [[own, 1.0] for own in class_weights]
        )
        self.parameters = np.zeros((1 if classes == 2 else classes, X.shape[1] + 1))
        self._X = X.view()
        self._X.flags.writeable = False  # One kind of array, so that the kernel compiles once.
        self._units, self._weights = codes - (classes == 2), weights
        self._rate, self._shrink, self._bias_input = rate, shrink, float(biased)

    def learn(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        return self._run(orders, self._rate, self._shrink)

    def loss(self, rows: np.ndarray) -> float:
        return float(self._run(rows[None], 0.0, 1.0)[0])

    def average(self, random: np.random.Generator) -> None:
        total, rows = np.zeros_like(self.parameters), len(self._X)
        orders = (random.permutation(rows) for _ in range(_AVERAGED_EPOCHS))
        pieces = [
            piece for order in orders for piece in np.array_split(order, min(rows, _PIECES_OF_AN_EPOCH))
        ]
        for piece in pieces:
            if self._weights[piece].any():
                self._run(piece[None], self._rate, self._shrink)
            total += self.parameters
        self.parameters = total / len(pieces)

    def slow_down(self) -> bool:
        return False

    def _run(self, orders: np.ndarray, rate: float, shrink: float) -> np.ndarray:
        losses = np.zeros(len(orders))
        settings = rate, shrink, self._bias_input
        epochs = _apply_rule(
            self._X, self._units, self._weights, self._gains, orders, *settings, self.parameters, losses
        )
        if not np.isfinite(losses).all():
            raise InputError("Training overflowed. Scale the columns to about unit size, or lower eta0.")
        return losses[:epochs]


class _RecordedRule(_Rule):
    """Rehearses each epoch a row at a time, to see its updates, and then runs it as usual."""

    def learn(self, orders: np.ndarray, epochs_done: int) -> np.ndarray:
        start = self.parameters.copy()
        for epoch, order in enumerate(orders, epochs_done + 1):
            updates_before = len(self.updates)
            for row in order.tolist():
                scores = self.parameters @ np.append(self._X[row], 1)
                signs = np.where(np.arange(len(scores)) == self._units[row], 1, -1)
                super().learn(np.array([[row]]), epochs_done)
                for unit in np.flatnonzero(signs * scores <= 0).tolist():
                    after = self.parameters[unit].copy()
                    self.updates.append(
                        Update(epoch, row, unit, int(signs[unit]), float(scores[unit]), after)
                    )
            if len(self.updates) == updates_before:
                break
        self.parameters[:] = start
        return super().learn(orders, epochs_done)


@vector_kernel
def _apply_rule(
    X: np.ndarray,
    units: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    orders: np.ndarray,
    rate: float,
    shrink: float,
    bias_input: float,
    parameters: np.ndarray,
    losses: np.ndarray,
) -> int:
    """Stop after an epoch without a mistake, and return how many ran. Overflow gives a NaN loss."""
    columns = X.shape[1]
    for epoch in range(len(orders)):
        wrong = decisions = 0.0
        for place in range(orders.shape[1]):
            row = orders[epoch, place]
            for unit in range(len(parameters)):
                sign, score = 1.0 if units[row] == unit else -1.0, parameters[unit, columns]
                for column in range(columns):
                    score += parameters[unit, column] * X[row, column]
                step = 0.0
                if sign * score <= 0:
                    step = rate * weights[row] * (gains[unit, 0] if sign > 0 else -gains[unit, 1])
                if step != 0 or shrink != 1:
                    for column in range(columns):
                        parameters[unit, column] = shrink * parameters[unit, column] + step * X[row, column]
                    parameters[unit, columns] += step * bias_input
                wrong += weights[row] if sign * score <= 0 else 0.0
                decisions += weights[row] if abs(score) < np.inf else np.nan
        losses[epoch] = wrong / decisions
        if wrong == 0:
            return epoch + 1
    return len(orders)
