"""The multilayer perceptron."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from assay.models.checks import check_choice, check_count, check_counts, check_number, check_positive
from assay.models.docstrings import with_inherited_docs
from assay.models.neural.estimator import NetworkClassifier, NetworkRegressor, NeuralNetwork
from assay.models.neural.layers import NetworkBuilder

_COUNTED_ROWS = 2000


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(NeuralNetwork):
    """Fully connected hidden layers, each h = f(Wx + b). Scale the columns first.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
        The units of each hidden layer.
    dropout : float
        The share of the hidden units that is silenced, at random, for each row in training.
    n_embedded : int
        Up to this many columns also enter as four learned sums of waves sin 2π(wx + b), which let a network
        follow bends and steps in one column. Columns of more values come first; those of two have no need.
    embedding_frequency : float
        The largest |w| at the start.

    Attributes
    ----------
    embedded_
        The places of the embedded columns. In `coefs_`, two layers for each come before the hidden layers.
    """

    hidden_layer_sizes: tuple[int, ...] = (100,)
    _: KW_ONLY
    dropout: float = 0.0
    n_embedded: int = 0
    embedding_frequency: float = 0.25

    def _hidden_layers(self, builder: NetworkBuilder, activation: int, X: np.ndarray) -> np.ndarray:
        frequency = check_positive("embedding_frequency", self.embedding_frequency)
        self.embedded_ = _most_varied(X, check_count("n_embedded", self.n_embedded, 0))
        embeddings = [builder.embed(slot, frequency) for slot in builder.inputs[self.embedded_]]
        features = np.concatenate([builder.inputs, *embeddings])
        for units in check_counts("hidden_layer_sizes", self.hidden_layer_sizes):
            features = builder.dense(features, units, activation)
        return features

    def _dropout(self) -> float:
        return check_number("dropout", self.dropout, below=1)


@with_inherited_docs
class MLPClassifier(NetworkClassifier, MultilayerPerceptron):
    """A multilayer perceptron with softmax outputs. One hidden layer is enough for XOR.

    Examples
    --------
    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = MLPClassifier((8,), learning_rate_init=0.1, random_state=0).fit(corners, [0, 1, 1, 0])
    >>> model.predict(corners).tolist()
    [0, 1, 1, 0]
    """


@with_inherited_docs
@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressor(NetworkRegressor, MultilayerPerceptron):
    """A multilayer perceptron with one linear output.

    Parameters
    ----------
    loss : "squared_error"
        No other is accepted.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)[:, None]
    >>> model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(x, 1000 * abs(x[:, 0]))
    >>> model.predict([[-0.5]]).round(-2).tolist()
    [500.0]
    """

    loss: str = "squared_error"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_choice("loss", self.loss, ["squared_error"])
        return super().fit(X, y, sample_weight)


def _most_varied(X: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` columns of three values or more. The earlier column wins a tie."""
    if count == 0:
        return np.zeros(0, np.intp)
    sample = np.sort(X[:: -(-len(X) // _COUNTED_ROWS)], axis=0)
    distinct = 1 + np.count_nonzero(sample[1:] != sample[:-1], axis=0)
    chosen = np.argsort(-distinct, kind="stable")[:count]
    return np.sort(chosen[distinct[chosen] > 2])
