"""What the networks trained by back-propagation share: their settings, and how they classify or regress."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin, clone

from assay.codec import storable
from assay.errors import InputError
from assay.models.checks import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_positive,
    scikit_learn_draws,
)
from assay.models.inputs import check_classes, check_numbers, check_weights, read_matrix
from assay.models.neural.descent import DescentSettings, NetworkLearner, Transform, network_outputs
from assay.models.neural.lanes import aligned_zeros
from assay.models.neural.layers import ACTIVATIONS, NetworkBuilder, WiredNetwork
from assay.models.neural.training import EpochEstimator
from assay.models.sums import class_places
from assay.models.threads import parallel_map

_SCHEDULES = ("constant", "cosine", "invscaling", "adaptive")
_JUDGING_ROWS = 20_000


@storable
class ChannelScale(NamedTuple):
    """One mean and deviation for each channel. Channels vary fastest along a row."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, channels: int, weights: np.ndarray) -> Self:
        cells = values.reshape(len(values), -1, channels)
        if not weights.all():
            cells, weights = cells[weights > 0], weights[weights > 0]
        size = np.maximum(cells.max(axis=(0, 1)), -cells.min(axis=(0, 1)), dtype=np.float64)
        unit = np.where(size > 0, size, 1)  # Squares of values near 1e300 would overflow.
        gaps, shares = cells / unit, weights / weights.sum() / cells.shape[1]
        mean = np.einsum("r,rpc->c", shares, gaps)
        gaps -= mean
        deviation = np.sqrt(np.einsum("r,rpc,rpc->c", shares, gaps, gaps))
        varies = (gaps != gaps[0, 0]).any(axis=(0, 1))
        return cls(mean * unit, np.where(varies, deviation, 1) * unit)

    def apply(self, values: np.ndarray) -> np.ndarray:
        centred = values.reshape(len(values), -1, len(self.mean)) - self.mean
        centred /= self.deviation
        return centred.reshape(values.shape)


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralNetwork(EpochEstimator):
    """Minimises the mean loss plus α‖W‖² / (2 batch_size) by back-propagation, in single precision.

    Parameters
    ----------
    activation : {"relu", "tanh", "logistic", "sigmoid", "silu", "identity"}
        The function f of the hidden units. "silu" is x σ(x), a smooth "relu".
    solver : {"adam", "sgd", "lbfgs"}
        The rule that turns gradients into steps. "lbfgs" takes all the rows as one batch.
    alpha : float
        The strength α of the penalty on the weights. Biases have none.
    batch_size : int or "auto"
        The rows behind each step. "auto" is 200.
    learning_rate : {"constant", "cosine", "invscaling", "adaptive"}
        "cosine" rises for 5% of `max_iter` epochs and falls to 0 at their end. A stalled training loss does
        not stop it. With "sgd", "invscaling" divides by the rows seen to the `power_t`, and "adaptive"
        divides by 5 whenever the loss stalls.
    learning_rate_init : float
        The size of a step, or its peak.
    momentum : float
        The momentum of "sgd".
    max_gradient_norm : float or None
        Longer gradients are shortened to this.
    nesterovs_momentum : bool
        Whether that momentum is Nesterov's.
    beta_1, beta_2, epsilon : float
        Adam's memory of the gradient and of its square, and what it adds before dividing.
    weight_decay : float
        Each step also shrinks the weights by this times the rate, as in AdamW.
    averaging : float
        The model is a running average of the weights, which keeps this share of itself at each step.
    n_members : int
        How many networks are trained from different starts. Their output layers are averaged.
    power_t : float
        The exponent of "invscaling".
    max_fun : int
        The most evaluations of the loss, for "lbfgs".

    Attributes
    ----------
    coefs_, intercepts_
        Each layer's weights (inputs by units) and biases.
    network_
        The wiring and the weights, as the kernels read them. This and the curves are the last member's.
    input_scale_
        The mean and deviation of each channel of an image or a sequence; otherwise None.
    other_members_
        The weights of the other members.
    n_layers_, n_outputs_, out_activation_
        The layers, counting the input; the output units, and their function.
    """

    activation: str = "relu"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    max_gradient_norm: float | None = None
    weight_decay: float = 0.0
    averaging: float = 0.0
    power_t: float = 0.5
    max_fun: int = 15_000
    n_members: int = 1

    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the batches and the rounding."
    }

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """One fit uses one thread, so the settings are fitted side by side."""
        models = [clone(self).set_params(**settings) for settings in search]
        yield from parallel_map(lambda model: model.fit(X, y, **fit), models)

    def _targets(self, y: Any) -> np.ndarray:
        """What the outputs of the fitted network aim at."""
        raise NotImplementedError

    def _hidden_layers(self, builder: NetworkBuilder, activation: int, X: np.ndarray) -> np.ndarray:
        """Stack the layers for the rows X, and return the slots that feed the output layer."""
        raise NotImplementedError

    def _dropout(self) -> float:
        return 0.0

    def _channels(self) -> int | None:
        """How many channels to standardise, or None to take the columns as they are."""
        return None

    def _fit_network(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, classes: int | None
    ) -> None:
        random = scikit_learn_draws(self.random_state)
        builder = NetworkBuilder(X.shape[1])
        activation = ACTIVATIONS[check_choice("activation", self.activation, ACTIVATIONS)]
        features = self._hidden_layers(builder, activation, X if weights.all() else X[weights > 0])
        channels = self._channels()
        self.input_scale_ = ChannelScale.learn(X, channels, weights) if channels else None
        scaled, members = self._scaled(X), []
        for _ in range(check_count("n_members", self.n_members)):
            self.network_: WiredNetwork = deepcopy(builder).finish(features, classes or 1, random)
            rows, held_out = self._split_rows(targets if classes else np.zeros(len(X)), weights, random)
            settings = self._descent(len(rows))
            learner = NetworkLearner(
                self.network_,
                scaled,
                targets,
                weights,
                bool(classes),
                settings,
                random,
            )
            if self.solver == "lbfgs":
                self._train_lbfgs(learner, rows)
            else:
                self._train(learner, rows, held_out, random)
            members.append(self.network_.parameters)
        self.other_members_: list[np.ndarray] = members[:-1]

    def fit_batches(self, batches: Iterable[tuple[Any, Any]], count: int) -> int:
        """Go on through `count` batches of further rows, once, with each batch in place of an epoch.

        The rows should come in a random order. Some of the first batch's are held out, and the new weights
        are kept only if they predict those better. Return the rows used, or 0 if nothing was kept.
        """
        coded = (
            (self._scaled(read_matrix(self, X, reset=False, single=True)), self._targets(y))
            for X, y in batches
        )
        if self.solver == "lbfgs" or (first := next(coded, None)) is None:
            return 0
        random, softmax = scikit_learn_draws(self.random_state), hasattr(self, "classes_")
        size = min(math.ceil(len(first[0]) / 5), _JUDGING_ROWS)
        is_held = random.permutation(len(first[0])) < size
        held = first[0][is_held], first[1][is_held], np.ones(size)
        settings = self._descent(len(first[0]))._replace(epochs=count)
        members = [*self.other_members_, self.network_.parameters]
        networks = [self.network_._replace(parameters=_aligned_copy(each)) for each in members]
        learners = [NetworkLearner(network, *held, softmax, settings, random) for network in networks]

        def held_loss() -> float:
            for learner in learners:
                learner.use_rows(*held)
            return sum(learner.loss(np.arange(size)) for learner in learners)

        loss_before, rows = held_loss(), size
        for number, (X, targets) in enumerate(chain([(first[0][~is_held], first[1][~is_held])], coded)):
            rows += len(X)
            for learner in learners:
                learner.use_rows(X, targets, np.ones(len(X)))
                learner.learn(random.permutation(len(X))[None], number)
        if not held_loss() < loss_before:
            return 0
        self.network_, self.other_members_ = networks[-1], [each.parameters for each in networks[:-1]]
        return rows

    def _train_lbfgs(self, learner: NetworkLearner, rows: np.ndarray) -> None:
        for name in ("early_stopping", "dropout", "weight_decay", "averaging"):
            if getattr(self, name, False):
                raise InputError(
                    f"{name} needs batches, which 'lbfgs' has not. Set solver to 'adam' or 'sgd'."
                )
        self.loss_curve_, self.validation_loss_curve_ = [], []

        def record(intermediate_result: OptimizeResult) -> None:
            self.loss_curve_.append(float(intermediate_result.fun))

        limits = {
            "maxiter": self.max_iter,
            "maxfun": check_count("max_fun", self.max_fun),
            "gtol": self.tol or 0,
        }
        start = learner.parameters.astype(np.float64)
        result = minimize(
            learner.objective, start, (rows,), "L-BFGS-B", jac=True, callback=record, options=limits
        )
        learner.parameters[:] = result.x
        self.loss_curve_ = self.loss_curve_ or [float(result.fun)]
        # Status 1 is a limit. A failed line search, status 2, has used up single precision.
        self.converged_ = result.status != 1
        self._end_training(len(rows))

    def _descent(self, rows: int) -> DescentSettings:
        batch = 200 if self.batch_size == "auto" else check_count("batch_size", self.batch_size)
        solver = check_choice("solver", self.solver, ("adam", "sgd", "lbfgs"))
        schedule = check_choice("learning_rate", self.learning_rate, _SCHEDULES)
        if solver != "sgd" and schedule != "cosine":
            schedule = "constant"  # As in scikit-learn, the other two schedules are those of "sgd".
        clip = self.max_gradient_norm
        return DescentSettings(
            adam=solver == "adam",
            rate=check_positive("learning_rate_init", self.learning_rate_init),
            schedule=schedule,
            power_t=check_number("power_t", self.power_t),
            momentum=check_number("momentum", self.momentum, below=1),
            alpha=check_number("alpha", self.alpha),
            nesterov=check_flag("nesterovs_momentum", self.nesterovs_momentum),
            beta_1=check_number("beta_1", self.beta_1, below=1),
            beta_2=check_number("beta_2", self.beta_2, below=1),
            epsilon=check_positive("epsilon", self.epsilon),
            weight_decay=check_number("weight_decay", self.weight_decay),
            averaging=check_number("averaging", self.averaging, below=1),
            dropout=self._dropout(),
            batch=min(batch, rows),
            epochs=self.max_iter,
            clip=math.inf if clip is None else check_positive("max_gradient_norm", clip),
        )

    def _stops_when_stalled(self) -> bool:
        return self.early_stopping or (self.tol is not None and self.learning_rate != "cosine")

    @property
    def ran_out_of_epochs(self) -> bool:
        # A cosine rate has fallen to 0 by the last epoch, as was meant.
        return super().ran_out_of_epochs and self.learning_rate != "cosine"

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return X if self.input_scale_ is None else self.input_scale_.apply(X)

    def _outputs(self, X: Any, finish: Transform) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, single=True)
        return network_outputs(self.network_, self.other_members_, matrix, self._scaled, finish)

    def _matrices(self) -> list[np.ndarray]:
        """For each layer, a row per input and then the biases, with a column per unit."""
        return [layer.view(self.network_.parameters).T.astype(np.float64) for layer in self.network_.layers]

    @property
    def n_layers_(self) -> int:
        return len(self.network_.layers) - self.network_.embedding_layers + 1

    @property
    def n_outputs_(self) -> int:
        return self.network_.layers[-1].units

    @property
    def out_activation_(self) -> str:
        if not hasattr(self, "classes_"):
            return "identity"
        return "softmax" if len(self.classes_) > 2 else "logistic"

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [matrix[:-1] for matrix in self._matrices()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [matrix[-1] for matrix in self._matrices()]


class NetworkClassifier(ClassifierMixin, NeuralNetwork):
    """Softmax outputs and cross-entropy. Two classes share one logistic output.

    Attributes
    ----------
    classes_
        The sorted labels.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = read_matrix(self, X, single=True)
        self.classes_, codes = check_classes(y, len(matrix))
        self._fit_network(matrix, codes, check_weights(sample_weight, len(matrix)), len(self.classes_))
        return self

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X, lambda outputs: outputs.argmax(axis=0))
        return self.classes_[best]

    def _targets(self, y: Any) -> np.ndarray:
        return class_places(self.classes_, y)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, _probabilities).T

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, lambda outputs: log_softmax(outputs.astype(np.float64), axis=0)).T


class NetworkRegressor(RegressorMixin, NeuralNetwork):
    """One linear output and squared error. It learns the standardised target, so units do not matter.

    Attributes
    ----------
    target_scale_
        The target's mean and deviation.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        matrix = read_matrix(self, X, single=True)
        targets, weights = check_numbers(y, len(matrix)), check_weights(sample_weight, len(matrix))
        self.target_scale_ = ChannelScale.learn(targets, 1, weights)
        self._fit_network(matrix, self.target_scale_.apply(targets), weights, None)
        return self

    def predict(self, X: Any) -> np.ndarray:
        standardised = self._outputs(X, lambda outputs: outputs[0].astype(np.float64))
        return standardised * self.target_scale_.deviation + self.target_scale_.mean

    def _targets(self, y: Any) -> np.ndarray:
        return self.target_scale_.apply(check_numbers(y, len(y)))

    def _matrices(self) -> list[np.ndarray]:
        matrices = super()._matrices()
        matrices[-1] *= self.target_scale_.deviation
        matrices[-1][-1] += self.target_scale_.mean
        return matrices


def _aligned_copy(parameters: np.ndarray) -> np.ndarray:
    copied = aligned_zeros(len(parameters))
    copied[:] = parameters
    return copied


def _probabilities(outputs: np.ndarray) -> np.ndarray:
    outputs -= outputs.max(axis=0)
    odds = np.exp(outputs, out=outputs).astype(np.float64)  # So that the probabilities add up to 1.
    odds *= 1 / odds.sum(axis=0)
    return odds
