"""The perceptron in a study."""

from numbers import Integral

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
_WORKED_ROWS, _WORKED_COLUMNS, _WORKED_UPDATES = 30, 10, 50


def plan_perceptron(shape: Shape) -> Plan:
    reason = say("The perceptron is a teaching method, run by default only on small tables.")
    return Plan(
        settings={"max_iter": 200, "n_iter_no_change": 10, "average": shape.rows > _WORKED_ROWS},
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
    index = pd.Index(
        [say("(bias)"), *np.array(feature_names(model), object)[shown].tolist()], name=say("Input")
    )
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
    return [Text(verdict), Table(say("Weights"), frame, note), *_updates(model, rows), *training]


def _updates(model: Perceptron, rows: TrainingRows) -> list[Block]:
    """The first corrections, on a table small enough to follow by hand. Only a seed repeats an order."""
    is_repeatable = isinstance(model.random_state, Integral) or not (model.shuffle or model.early_stopping)
    if len(rows.X) > _WORKED_ROWS or model.n_features_in_ > _WORKED_COLUMNS or not is_repeatable:
        return []
    updates = model.updates(rows.X, rows.y, rows.sample_weight)
    shown, labels = updates[:_WORKED_UPDATES], model.classes_[-len(model.coef_) :]
    mistakes = {
        say("Epoch"): [update.epoch for update in shown],
        say("Row"): [str(rows.X.index[update.row]) for update in shown],
        say("Class with y = +1"): [str(labels[update.unit]) for update in shown],
        "y": [update.sign for update in shown],
        "w·x + b": [update.score for update in shown],
    }
    names = [*(f"w({name})" for name in feature_names(model)), "b"]
    frame = pd.DataFrame(mistakes).join(pd.DataFrame([update.parameters for update in shown], columns=names))
    note = say(
        "From w = 0 and b = 0, each row with y (w·x + b) ≤ 0 adds η y x to w and η y to b, "
        "where η = {rate:g}. The last columns hold the result. Shown: {shown} of {updates:,} updates.",
        rate=model.eta0,
        shown=len(shown),
        updates=len(updates),
    )
    steps = pd.RangeIndex(1, len(shown) + 1, name=say("Update"))
    return [Table(say("Worked steps: the updates"), frame.set_axis(steps), note)]


PERCEPTRON = Algorithm(
    "classify", "perceptron", "Perceptron", Perceptron, "scaled", plan_perceptron, explain_perceptron
)
