"""Recurrent networks, plain and gated."""

from dataclasses import dataclass

import numpy as np

from assay.errors import InputError
from assay.models.checks import check_choice, check_count, check_counts
from assay.models.docstrings import with_inherited_docs
from assay.models.neural.estimator import NetworkClassifier, NetworkRegressor, NeuralNetwork
from assay.models.neural.layers import NetworkBuilder


@dataclass(eq=False, repr=False, kw_only=True)
class RecurrentNetwork(NeuralNetwork):
    """Carries a state h along each row, and predicts from its last value.

    A row is a sequence, the oldest step first, with a step's channels together. Each channel is standardised.

    Parameters
    ----------
    sequence_shape : tuple of int or None
        (steps, channels). None takes each column as a step.
    cell : {"gated", "plain"}
        "plain" is h = f(W[x, h] + b). "gated" is a GRU: r, z = σ(U[x, h] + a) and h = z h + (1 - z) f(W[x,
        r h] + b).
    hidden_size : int
        The size of the state h.

    Attributes
    ----------
    sequence_shape_
        (steps, channels) as used.
    """

    sequence_shape: tuple[int, ...] | None = None
    cell: str = "gated"
    hidden_size: int = 32
    activation: str = "tanh"
    alpha: float = 0.01
    batch_size: int | str = 32
    learning_rate: str = "cosine"
    learning_rate_init: float = 0.01
    max_gradient_norm: float | None = 1.0
    max_iter: int = 30

    def _hidden_layers(self, builder: NetworkBuilder, activation: int, X: np.ndarray) -> np.ndarray:
        self.sequence_shape_ = self._sequence_shape(len(builder.inputs))
        gated = check_choice("cell", self.cell, ("plain", "gated")) == "gated"
        recur = builder.recur_gated if gated else builder.recur
        units = check_count("hidden_size", self.hidden_size)
        return recur(builder.inputs.reshape(self.sequence_shape_), units, activation)

    def _sequence_shape(self, columns: int) -> tuple[int, ...]:
        if self.sequence_shape is None:
            return columns, 1
        shape = check_counts("sequence_shape", self.sequence_shape)
        if len(shape) != 2 or shape[0] * shape[1] != columns:
            raise InputError(
                f"sequence_shape is {self.sequence_shape!r}, but there are {columns} columns. "
                "Give (steps, channels), whose product is the number of columns."
            )
        return shape

    def _channels(self) -> int:
        return self.sequence_shape_[1]


@with_inherited_docs
class RNNClassifier(NetworkClassifier, RecurrentNetwork):
    """A recurrent network with softmax outputs.

    Examples
    --------
    >>> sequences = [[1, 2, 3], [0, 1, 2], [3, 2, 1], [2, 1, 0]]
    >>> model = RNNClassifier(random_state=0).fit(sequences, ["up", "up", "down", "down"])
    >>> model.predict([[0, 2, 3], [3, 1, 0]]).tolist()
    ['up', 'down']
    """


@with_inherited_docs
class RNNRegressor(NetworkRegressor, RecurrentNetwork):
    """A recurrent network with one linear output.

    Examples
    --------
    >>> windows = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(200) / 2), 6)
    >>> past, following = windows[:, :-1], windows[:, -1]
    >>> RNNRegressor(random_state=0).fit(past, following).score(past, following) > 0.99
    True
    """
