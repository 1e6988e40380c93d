"""What the networks trained by back-propagation share: their settings, and how they classify or regress."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone

from assay.codec import storable
from assay.models.checks import (
    check_choice,
    check_count,
    check_number,
    check_positive,
    scikit_learn_draws,
)
from assay.models.inputs import check_classes, check_numbers, check_weights, read_matrix
from assay.models.neural.descent import DescentSettings, NetworkLearner, Transform, network_outputs
from assay.models.neural.layers import ACTIVATIONS, NetworkBuilder
from assay.models.neural.training import EpochEstimator
from assay.models.threads import parallel_map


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
    activation : {"relu", "tanh", "logistic", "sigmoid", "identity"}
        The function f of the hidden units.
    solver : {"adam", "sgd"}
        The rule that turns gradients into steps.
    alpha : float
        The strength α of the penalty on the weights. Biases have none.
    batch_size : int or "auto"
        The rows behind each step. "auto" is 200.
    learning_rate : {"constant", "cosine"}
        "cosine" rises for 5% of `max_iter` epochs and falls to 0 at their end. A stalled training loss does
        not stop it.
    learning_rate_init : float
        The size of a step, or its peak.
    momentum : float
        Nesterov's momentum, for "sgd".
    max_gradient_norm : float or None
        Longer gradients are shortened to this.

    Attributes
    ----------
    coefs_, intercepts_
        Each layer's weights (inputs by units) and biases.
    network_
        The wiring and the weights, as the kernels read them.
    input_scale_
        The mean and deviation of each channel of an image or a sequence; otherwise None.
    """

    activation: str = "relu"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    momentum: float = 0.9
    max_gradient_norm: float | None = None

    unmet_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the batches and the rounding."
    }

    def fit_each(self, search: Sequence[dict[str, Any]], X: Any, y: Any = None, **fit: Any) -> Iterator[Self]:
        """One fit uses one thread, so the settings are fitted side by side."""
        models = [clone(self).set_params(**settings) for settings in search]
        yield from parallel_map(lambda model: model.fit(X, y, **fit), models)

    def _hidden_layers(self, builder: NetworkBuilder, activation: int) -> np.ndarray:
        """Stack the layers, and return the slots that feed the output layer."""
        raise NotImplementedError

    def _channels(self) -> int | None:
        """How many channels to standardise, or None to take the columns as they are."""
        return None

    def _fit_network(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, classes: int | None
    ) -> None:
        random = scikit_learn_draws(self.random_state)
        builder = NetworkBuilder(X.shape[1])
        activation = ACTIVATIONS[check_choice("activation", self.activation, ACTIVATIONS)]
        self.network_ = builder.finish(self._hidden_layers(builder, activation), classes or 1, random)
        rows, held_out = self._split_rows(targets if classes else np.zeros(len(X)), weights, random)
        descent, channels = self._descent(len(rows)), self._channels()
        self.input_scale_ = ChannelScale.learn(X, channels, weights) if channels else None
        learner = NetworkLearner(self.network_, self._scaled(X), targets, weights, bool(classes), descent)
        self._train(learner, rows, held_out, random)

    def _descent(self, rows: int) -> DescentSettings:
        batch = 200 if self.batch_size == "auto" else check_count("batch_size", self.batch_size)
        clip = self.max_gradient_norm
        return DescentSettings(
            adam=check_choice("solver", self.solver, ("adam", "sgd")) == "adam",
            rate=check_positive("learning_rate_init", self.learning_rate_init),
            cosine=check_choice("learning_rate", self.learning_rate, ("constant", "cosine")) == "cosine",
            momentum=check_number("momentum", self.momentum, below=1),
            alpha=check_number("alpha", self.alpha),
            batch=min(batch, rows),
            epochs=self.max_iter,
            clip=math.inf if clip is None else check_positive("max_gradient_norm", clip),
        )

    def _stops_when_stalled(self) -> bool:
        return self.early_stopping or (self.tol is not None and self.learning_rate == "constant")

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return X if self.input_scale_ is None else self.input_scale_.apply(X)

    def _outputs(self, X: Any, finish: Transform) -> np.ndarray:
        matrix = read_matrix(self, X, reset=False, single=True)
        return network_outputs(self.network_, matrix, self._scaled, finish)

    def _matrices(self) -> list[np.ndarray]:
        """For each layer, a row per input and then the biases, with a column per unit."""
        return [layer.view(self.network_.parameters).T.astype(np.float64) for layer in self.network_.layers]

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

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, _probabilities).T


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

    def _matrices(self) -> list[np.ndarray]:
        matrices = super()._matrices()
        matrices[-1] *= self.target_scale_.deviation
        matrices[-1][-1] += self.target_scale_.mean
        return matrices


def _probabilities(outputs: np.ndarray) -> np.ndarray:
    outputs -= outputs.max(axis=0)
    odds = np.exp(outputs, out=outputs).astype(np.float64)  # So that the probabilities add up to 1.
    odds *= 1 / odds.sum(axis=0)
    return odds
