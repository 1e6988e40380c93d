"""The multilayer perceptron."""

from dataclasses import dataclass

import numpy as np

from assay.language import counted, say
from assay.models.base import Plan, Shape
from assay.models.neural.estimator import NetworkClassifier, NetworkRegressor, NeuralNetwork
from assay.models.neural.layers import NetworkBuilder
from assay.models.neural.settings import check_counts


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(NeuralNetwork):
    """Fully connected hidden layers, each h = f(Wx + b). It takes the columns as they are: scale them first."""

    hidden_layer_sizes: tuple[int, ...] = (100,)

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        return Plan()

    def _hidden_layers(self, builder: NetworkBuilder, activation: int) -> np.ndarray:
        features = builder.inputs
        for units in check_counts("hidden_layer_sizes", self.hidden_layer_sizes):
            features = builder.dense(features, units, activation)
        return features

    def _describe(self) -> tuple[list[str], list[str]]:
        hidden = len(self.network_.layers) - 1
        paragraph = say(
            "The network has {layers}. Each unit applies the {activation} function to a weighted sum of the "
            "layer before. Back-propagation gives the gradient of the loss for every weight, and each batch of "
            "rows moves the weights against it. Weight decay (alpha = {alpha:.3g}) keeps them small.",
            layers=counted(hidden, "hidden layer"),
            activation=self.activation,
            alpha=self.alpha,
        )
        return [paragraph], [say("Hidden layer {number}", number=number + 1) for number in range(hidden)]


class MLPClassifier(NetworkClassifier, MultilayerPerceptron):
    """A multilayer perceptron with softmax outputs. One hidden layer is enough for XOR.

    >>> corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = MLPClassifier((8,), learning_rate_init=0.1, random_state=0).fit(corners, [0, 1, 1, 0])
    >>> model.predict(corners).tolist()
    [0, 1, 1, 0]
    """


class MLPRegressor(NetworkRegressor, MultilayerPerceptron):
    """A multilayer perceptron with one linear output.

    >>> x = np.linspace(-1, 1, 50)[:, None]
    >>> model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(x, 1000 * abs(x[:, 0]))
    >>> model.predict([[-0.5]]).round(-2).tolist()
    [500.0]
    """
