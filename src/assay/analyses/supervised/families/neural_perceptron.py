"""The perceptron in a study."""

import numpy as np
import pandas as pd

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.analyses.supervised.families.neural_explanation import explain_training
from assay.blocks import Block, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.inputs import feature_names
from assay.models.neural.perceptron import Perceptron

_LARGE_TABLE_ROWS = 5000
_SHOWN_COLUMNS, _SHOWN_UNITS = 20, 10


def plan_perceptron(shape: Shape) -> Plan:
    reason = say("The perceptron is a teaching method, run by default only on small tables.")
    return Plan(
        settings={"max_iter": 200, "n_iter_no_change": 10},
        max_rows=max(_LARGE_TABLE_ROWS, 20_000_000 // (max(shape.columns, 30) * max(shape.classes, 1))),
        skip=reason if shape.rows > _LARGE_TABLE_ROWS else None,
    )


def explain_perceptron(model: Perceptron, rows: TrainingRows) -> list[Block]:
    if model.loss_ == 0:
        verdict = say("The last epoch made no mistake: hyperplanes separate the training classes.")
    else:
        verdict = say(
            "Every epoch made mistakes. The rule settles only if hyperplanes separate the classes, which "
            "may take more epochs; otherwise, as with XOR, the weights keep moving."
        )
    labels = [str(label) for label in model.classes_[-len(model.coef_) :][:_SHOWN_UNITS]]
    shown = np.argsort(-np.abs(model.coef_).max(axis=0), kind="stable")[:_SHOWN_COLUMNS]
    index = pd.Index([say("(bias)"), *np.array(feature_names(model))[shown].tolist()], name=say("Input"))
    frame = pd.DataFrame(np.vstack([model.intercept_, model.coef_.T[shown]])[:, :_SHOWN_UNITS], index, labels)
    note = say(
        "A positive weight speaks for the class. Shown: {inputs} of {all_inputs:,} inputs, "
        "the largest first, for {units} of {all_units:,} units.",
        inputs=len(shown),
        all_inputs=model.n_features_in_,
        units=len(labels),
        all_units=len(model.coef_),
    )
    training = explain_training(model, say("Share of wrong decisions"))
    return [Text(verdict), Table(say("Weights"), frame, note), *training]


PERCEPTRON = Algorithm(
    "classify", "perceptron", "Perceptron", Perceptron, "scaled", plan_perceptron, explain_perceptron
)
