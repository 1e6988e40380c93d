"""The neural networks in a study. How long one trains depends on the table's shape, never on the clock."""

import math
from itertools import pairwise
from typing import NamedTuple

from assay.analyses.registry import Algorithm, Plan, Settings, Shape
from assay.analyses.supervised.families.neural_explanation import explain_cnn, explain_mlp, explain_rnn
from assay.language import say
from assay.models.neural.cnn import CNNClassifier
from assay.models.neural.mlp import MLPClassifier, MLPRegressor
from assay.models.neural.rnn import RecurrentNetwork, RNNClassifier, RNNRegressor

_SMALL_TABLE_ROWS = 5000
# A fit may spend more on a longer table, between these limits.
_ROW_PRODUCTS, _LEAST_PRODUCTS, _MOST_PRODUCTS = 250_000, 3_000_000_000, 15_000_000_000
FIT_PRODUCTS = 25_000_000_000
"""The forward multiplications that one fit may spend: a few seconds on one core."""
_FEWEST_EPOCHS, _FEWEST_ROWS = 5, 2000


class Budget(NamedTuple):
    rows: int
    max_rows: int
    epochs: int
    batch: int

    def alpha(self, prior: float) -> float:
        """The weight decay of a normal prior with this precision, which matters less as the rows grow."""
        return float(f"{prior * self.batch / self.rows:.2g}")

    def settings(self, prior: float) -> Settings:
        return {"max_iter": self.epochs, "batch_size": self.batch, "alpha": self.alpha(prior)}


def budget_for(rows: int, row_products: int, epochs: int, products: int = FIT_PRODUCTS) -> Budget:
    """Give up epochs first, and then rows, until the fit is affordable.

    >>> budget_for(1_000_000, row_products=10_000, epochs=20)
    Budget(rows=500000, max_rows=500000, epochs=5, batch=256)
    """
    visits = products // row_products
    max_rows = max(visits // _FEWEST_EPOCHS, _FEWEST_ROWS)
    rows = max(min(rows, max_rows), 1)
    batch = 32 if rows <= 10_000 else 64 if rows <= 50_000 else 256
    return Budget(rows, max_rows, max(min(epochs, visits // rows), _FEWEST_EPOCHS), min(batch, rows))


def plan_mlp(shape: Shape) -> Plan:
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


def _weights(shape: Shape, sizes: tuple[int, ...]) -> int:
    widths = (shape.columns, *sizes, max(shape.classes, 1))
    return sum(inputs * units for inputs, units in pairwise(widths))


def plan_cnn(shape: Shape) -> Plan:
    if shape.layout is None or len(shape.layout) != 3:
        return Plan(skip=say("The columns are not declared to be an image. Set layout.image if they are."))
    height, width, channels = shape.layout
    row_products = height * width * (72 * channels + 352)  # The default layers, for each pixel.
    epochs = min(max(8, 40_000 // max(shape.rows, 1)), 60)
    # On images it is the likely winner, so it may take longer than other candidates.
    budget = budget_for(shape.rows, row_products, epochs, 3 * FIT_PRODUCTS)
    search: list[Settings] = [{}, {"filters": (16,)}, {"pooling": "average"}]
    return Plan({"image_shape": shape.layout} | budget.settings(0.1), search, budget.max_rows)


def plan_rnn(shape: Shape) -> Plan:
    if shape.layout is None or len(shape.layout) != 2:
        reason = say(
            "The columns are not declared to be a sequence. Set layout.sequence if they are, "
            "or layout.window to forecast a time series."
        )
        return Plan(skip=reason)
    steps, channels = shape.layout
    row_products = steps * 3 * RecurrentNetwork.hidden_size * (RecurrentNetwork.hidden_size + channels + 1)
    budget = budget_for(shape.rows, row_products, epochs=min(max(15, 50_000 // max(shape.rows, 1)), 100))
    search: list[Settings] = [{}, {"alpha": budget.alpha(0.05)}, {"cell": "plain"}]
    return Plan({"sequence_shape": shape.layout} | budget.settings(0.5), search, budget.max_rows)


ALGORITHMS = (
    Algorithm("classify", "mlp", "Multilayer perceptron", MLPClassifier, "scaled", plan_mlp, explain_mlp),
    Algorithm("classify", "cnn", "Convolutional network", CNNClassifier, "design", plan_cnn, explain_cnn),
    Algorithm("classify", "rnn", "Recurrent network", RNNClassifier, "design", plan_rnn, explain_rnn),
    Algorithm("regress", "mlp", "Multilayer perceptron", MLPRegressor, "scaled", plan_mlp, explain_mlp),
    Algorithm("regress", "rnn", "Recurrent network", RNNRegressor, "design", plan_rnn, explain_rnn),
)
