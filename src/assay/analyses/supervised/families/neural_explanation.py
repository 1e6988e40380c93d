"""What a network says about itself in a report: its layers, and how its training went."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from assay.blocks import Block, Finding, Line, Lines, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, paragraph, say
from assay.models.neural.cnn import CNNClassifier
from assay.models.neural.estimator import NeuralNetwork
from assay.models.neural.mlp import MultilayerPerceptron
from assay.models.neural.rnn import RecurrentNetwork
from assay.models.neural.training import EpochEstimator

_CURVE_POINTS = 400


def explain_mlp(model: MultilayerPerceptron, rows: TrainingRows) -> list[Block]:
    sentences = [
        say(
            "The network has {layers}. Each unit applies the {activation} function to a weighted sum of the "
            "layer before. Back-propagation gives the gradient of the loss for every weight, and each batch "
            "of rows moves the weights against it.",
            layers=counted(model.n_layers_ - 2, "hidden layer"),
            activation=model.activation,
        )
    ]
    if model.alpha or model.weight_decay:
        sentences.append(say("Weight decay keeps the weights small."))
    if model.dropout:
        sentences.append(
            say("In training, dropout silences {share:.0%} of the units for each row.", share=model.dropout)
        )
    if len(model.embedded_):
        embedding = say(
            "Learned waves of {columns} are further inputs, which let it follow bends and steps.",
            columns=counted(len(model.embedded_), "column"),
        )
        sentences.append(embedding)
    if model.other_members_:
        members = say(
            "The model averages {count} such networks. The last is shown.",
            count=len(model.other_members_) + 1,
        )
        sentences.append(members)
    return [Text(paragraph(*sentences)), *_layers_and_training(model, [])]


def explain_cnn(model: CNNClassifier, rows: TrainingRows) -> list[Block]:
    reading = say(
        "Reads each row as an image of {shape} (height, width, channels). Each filter sees "
        "{size} x {size} pixels and uses the same weights all over the image, so there are few to learn.",
        shape=_by(model.image_shape_),
        size=model.kernel_size,
    )
    if model.pooling == "max":
        pooling = say("Max pooling keeps the strongest response in each window, which favours edges.")
    else:
        pooling = say("Average pooling keeps the mean response in each window, which favours whole areas.")
    names = [
        say("Convolution {number}, pooled to {shape}", number=number, shape=_by(shape))
        for number, shape in enumerate(model.map_shapes_, 1)
    ]
    return [Text(reading), Text(pooling), *_layers_and_training(model, names)]


def explain_rnn(model: RecurrentNetwork, rows: TrainingRows) -> list[Block]:
    reading = say(
        "Reads each row as {steps} of {channels}. At each step the same weights combine the new values "
        "with the state so far, which is the network's memory. The prediction comes from the last state.",
        steps=counted(model.sequence_shape_[0], "step"),
        channels=counted(model.sequence_shape_[1], "channel"),
    )
    if model.cell == "plain":
        return [Text(reading), *_layers_and_training(model, [say("State")])]
    gates = say("Gates decide at each step how much of the state to recall and to keep, so memories last.")
    names = [say("Reset and update gates"), say("Proposed state")]
    return [Text(reading), Text(gates), *_layers_and_training(model, names)]


def explain_training(model: EpochEstimator, loss_label: str) -> list[Block]:
    epochs = np.unique(np.linspace(1, model.n_iter_, _CURVE_POINTS).round().astype(int))
    lines = [Line(say("Training rows"), epochs, np.array(model.loss_curve_)[epochs - 1])]
    summary, best = say("Training ran for {epochs}.", epochs=counted(model.n_iter_, "epoch")), None
    if model.validation_loss_curve_:
        lines.append(Line(say("Validation rows"), epochs, np.array(model.validation_loss_curve_)[epochs - 1]))
        best = int(np.argmin(model.validation_loss_curve_)) + 1
        summary = say(
            "Training ran for {epochs}. Early stopping kept the weights of epoch {best}, "
            "where the loss on the validation rows was lowest.",
            epochs=counted(model.n_iter_, "epoch"),
            best=best,
        )
    blocks: list[Block] = [
        Text(summary),
        Lines(say("Loss by epoch"), say("Epoch"), loss_label, lines, mark_x=best),
    ]
    if model.ran_out_of_epochs:
        message = say("The loss was still falling when training reached its last epoch.")
        blocks.append(Finding("training_not_converged", message, say("Raise max_iter."), "note"))
    return blocks


def _layers_and_training(model: NeuralNetwork, first_names: list[str]) -> list[Block]:
    """`first_names` names the layers that come before the fully connected ones."""
    layers = model.coefs_[model.network_.embedding_layers :]
    sizes = [(*weights.shape, weights.size + weights.shape[1]) for weights in layers]
    hidden = [
        say("Hidden layer {number}", number=number) for number in range(1, len(sizes) - len(first_names))
    ]
    index = pd.Index([*first_names, *hidden, say("Output")], name=say("Layer"))
    frame = pd.DataFrame(sizes, index, [say("Inputs to a unit"), say("Units"), say("Weights and biases")])
    loss = (
        say("Cross-entropy")
        if is_classifier(model)
        else say("Half the squared error of the standardised target")
    )
    return [Table(say("Layers"), frame), *explain_training(model, loss)]


def _by(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
