"""The neural networks in a study."""

from functools import partial

from assay.analyses.registry import Algorithm, Plan, Settings, Shape
from assay.analyses.supervised.families.neural_budget import FIT_PRODUCTS, WORK, budget_for
from assay.analyses.supervised.families.neural_explanation import explain_cnn, explain_mlp, explain_rnn
from assay.analyses.supervised.families.neural_mlp import plan_deep_mlp, plan_mlp
from assay.language import say
from assay.models.neural.cnn import CNNClassifier
from assay.models.neural.mlp import MLPClassifier, MLPRegressor
from assay.models.neural.rnn import RecurrentNetwork, RNNClassifier, RNNRegressor


def plan_cnn(shape: Shape) -> Plan:
    if shape.layout is None or len(shape.layout) != 3:
        return Plan(skip=say("The columns are not declared to be an image. Set layout.image if they are."))
    height, width, channels = shape.layout
    row_products = height * width * (72 * channels + 352)  # The default layers, for each pixel.
    epochs = min(max(8, 40_000 // max(shape.rows, 1)), 60)
    # On images it is the likely winner, so it may take longer than other candidates.
    budget = budget_for(shape.rows, row_products, epochs, 3 * FIT_PRODUCTS * WORK[shape.effort])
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
    epochs = min(max(15, 50_000 // max(shape.rows, 1)), 100)
    budget = budget_for(shape.rows, row_products, epochs, FIT_PRODUCTS * WORK[shape.effort])
    search: list[Settings] = [{}, {"alpha": budget.alpha(0.05)}, {"cell": "plain"}]
    return Plan({"sequence_shape": shape.layout} | budget.settings(0.5), search, budget.max_rows)


def _perceptrons(kind: str, estimator: type[MLPClassifier | MLPRegressor]) -> list[Algorithm]:
    entry = partial(Algorithm, kind, estimator=estimator, explain=explain_mlp)
    return [
        entry("mlp", "Multilayer perceptron", takes="ranked", plan=plan_mlp),
        entry("deep_mlp", "Deep multilayer perceptron", takes="scaled", plan=plan_deep_mlp),
    ]


ALGORITHMS = (
    *_perceptrons("classify", MLPClassifier),
    Algorithm("classify", "cnn", "Convolutional network", CNNClassifier, "design", plan_cnn, explain_cnn),
    Algorithm("classify", "rnn", "Recurrent network", RNNClassifier, "design", plan_rnn, explain_rnn),
    *_perceptrons("regress", MLPRegressor),
    Algorithm("regress", "rnn", "Recurrent network", RNNRegressor, "design", plan_rnn, explain_rnn),
)
