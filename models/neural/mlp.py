"""The multilayer perceptron."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from assay.language import counted, say
from assay.models.base import Plan, Shape
from assay.models.checks import check_counts
from assay.models.neural.budget import budget_for
from assay.models.neural.estimator import NetworkClassifier, NetworkRegressor, NeuralNetwork
from assay.models.neural.layers import NetworkBuilder

_SMALL_TABLE_ROWS = 5000
# A fit may spend more on a longer table, between these limits.
_ROW_PRODUCTS, _LEAST_PRODUCTS, _MOST_PRODUCTS = 250_000, 3_000_000_000, 15_000_000_000


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(NeuralNetwork):
    """Fully connected hidden layers, each h = f(Wx + b). Scale the columns first."""

    hidden_layer_sizes: tuple[int, ...] = (100,)

    @classmethod
    def plan(cls, shape: Shape) -> Plan:
        """A large step that anneals reaches a lower error than the defaults, in far fewer epochs."""
        small = shape.rows <= _SMALL_TABLE_ROWS
        sizes, epochs = ((64, 64), 60) if small else ((128, 64), max(15, 330_000 // shape.rows))
        products = min(max(_ROW_PRODUCTS * shape.rows, _LEAST_PRODUCTS), _MOST_PRODUCTS)
        budget = budget_for(shape.rows, _weights(shape, sizes), epochs, products)
        # Adam moves every weight by about the rate, so a unit with many inputs needs a lower one.
        rate = round(0.01 * min(1, math.sqrt(100 / max(shape.columns, 1))), 5)
        settings = {"hidden_layer_sizes": sizes, "learning_rate": "cosine", "learning_rate_init": rate}
        search = [{}, {"hidden_layer_sizes": (128,), "alpha": budget.alpha(5)}]
        larger, longer = (128, 128), 2 * budget.epochs
        # On a small table every fold tunes for itself, which multiplies the cost of a setting.
        limit = 2 * products // 3 if small else min(4 * products, _MOST_PRODUCTS)
        if _weights(shape, larger) * longer * budget.rows <= limit:
            search.append({"hidden_layer_sizes": larger, "max_iter": longer, "alpha": budget.alpha(0.3)})
        return Plan(settings | budget.settings(1 if small else 0.3), search, budget.max_rows)

    def _hidden_layers(self, builder: NetworkBuilder, activation: int) -> np.ndarray:
        features = builder.inputs
        for units in check_counts("hidden_layer_sizes", self.hidden_layer_sizes):
            features = builder.dense(features, units, activation)
        return features

    def _describe(self) -> tuple[list[str], list[str]]:
        hidden = len(self.network_.layers) - 1
        paragraph = say(
            "The network has {layers}. Each unit applies the {activation} function to a weighted sum of the "
            "layer before. Back-propagation gives the gradient of the loss for every weight, and each batch "
            "of rows moves the weights against it. Weight decay (alpha = {alpha:.3g}) keeps them small.",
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


def _weights(shape: Shape, sizes: tuple[int, ...]) -> int:
    widths = (shape.columns, *sizes, max(shape.classes, 1))
    return sum(inputs * units for inputs, units in pairwise(widths))
