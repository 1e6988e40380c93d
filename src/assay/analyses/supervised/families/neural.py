"""The neural networks in a study."""

from assay.analyses.registry import Algorithm
from assay.models.neural.cnn import CNNClassifier
from assay.models.neural.mlp import MLPClassifier, MLPRegressor
from assay.models.neural.perceptron import Perceptron
from assay.models.neural.rnn import RNNClassifier, RNNRegressor

ALGORITHMS = (
    Algorithm(
        "classify",
        "perceptron",
        "Perceptron",
        Perceptron,
        "scaled",
        plan=Perceptron.plan,
        explain=Perceptron.explain,
    ),
    Algorithm(
        "classify",
        "mlp",
        "Multilayer perceptron",
        MLPClassifier,
        "scaled",
        plan=MLPClassifier.plan,
        explain=MLPClassifier.explain,
    ),
    Algorithm(
        "classify",
        "cnn",
        "Convolutional network",
        CNNClassifier,
        "design",
        plan=CNNClassifier.plan,
        explain=CNNClassifier.explain,
    ),
    Algorithm(
        "classify",
        "rnn",
        "Recurrent network",
        RNNClassifier,
        "design",
        plan=RNNClassifier.plan,
        explain=RNNClassifier.explain,
    ),
    Algorithm(
        "regress",
        "mlp",
        "Multilayer perceptron",
        MLPRegressor,
        "scaled",
        plan=MLPRegressor.plan,
        explain=MLPRegressor.explain,
    ),
    Algorithm(
        "regress",
        "rnn",
        "Recurrent network",
        RNNRegressor,
        "design",
        plan=RNNRegressor.plan,
        explain=RNNRegressor.explain,
    ),
)
