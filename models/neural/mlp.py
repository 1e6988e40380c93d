"""The multilayer perceptron."""

from dataclasses import dataclass

import numpy as np

from assay.models.checks import check_counts
from assay.models.docstrings import with_inherited_docs
from assay.models.neural.estimator import NetworkClassifier, NetworkRegressor, NeuralNetwork
from assay.models.neural.layers import NetworkBuilder


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(NeuralNetwork):
    """Fully connected hidden layers, each h = f(Wx + b). Scale the columns first.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int
        The units of each hidden layer.
    """

    hidden_layer_sizes: tuple[int, ...] = (100,)

    def _hidden_layers(self, builder: NetworkBuilder, activation: int) -> np.ndarray:
        features = builder.inputs
        for units in check_counts("hidden_layer_sizes", self.hidden_layer_sizes):
            features = builder.dense(features, units, activation)
        return features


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
class MLPRegressor(NetworkRegressor, MultilayerPerceptron):
    """A multilayer perceptron with one linear output.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)[:, None]
    >>> model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(x, 1000 * abs(x[:, 0]))
    >>> model.predict([[-0.5]]).round(-2).tolist()
    [500.0]
    """
