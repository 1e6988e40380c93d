"""What a support vector machine says about itself in a report."""

import math

import numpy as np
import pandas as pd

from assay.blocks import Bars, Block, Distributions, Finding, Scatter, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, paragraph, say
from assay.models.inputs import feature_names
from assay.models.svm.classifier import SVC
from assay.models.svm.kernels import GAUSSIAN, LAPLACIAN, LINEAR, POLYNOMIAL, Kernel
from assay.models.svm.regressor import SVR

SAMPLE_ROWS, MOST_CLASSES, MOST_WEIGHTS = 1000, 40, 20


def explain_classifier(model: SVC, rows: TrainingRows) -> list[Block]:
    codes = pd.Index(model.classes_).get_indexer(pd.Index(np.asarray(rows.y)))
    sample = _sample(len(codes))
    margins = model.margins(rows.X.iloc[sample])[np.arange(len(sample)), codes[sample]]
    return [
        *_overview(model, len(codes)),
        Text(_strategy(model)),
        _support_by_class(model, np.bincount(codes, minlength=len(model.classes_))),
        _margin_histogram(margins),
        *_weights(model),
    ]


def explain_regressor(model: SVR, rows: TrainingRows) -> list[Block]:
    sample = _sample(len(rows.X))
    predicted = model.predict(rows.X.iloc[sample])
    residuals = np.asarray(rows.y, float)[sample] - predicted
    inside = np.abs(residuals) < model.epsilon_
    tube = Scatter(
        say("Training rows and the tube"),
        say("Prediction"),
        say("Residual"),
        predicted,
        residuals,
        np.where(inside, say("Inside the tube"), say("On or outside the tube")).astype(object),
        mark_y=0.0,
        note=say(
            "Errors up to ε = {epsilon:.4g} cost nothing. Only rows on or outside this tube shape the model.",
            epsilon=model.epsilon_,
        ),
    )
    return [*_overview(model, len(rows.X)), tube, *_weights(model)]


def _sample(rows: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS)).round().astype(int)


def _overview(model: SVC | SVR, rows: int) -> list[Block]:
    blocks: list[Block] = []
    if model.fit_status_:
        message = say(
            "The support vector solver stopped at its cap of {steps:,} steps, before it reached the optimum.",
            steps=int(model.n_iter_.max()),
        )
        if math.isinf(model.C):
            remedy = say("A hard margin may not exist for these rows. Give a finite C.")
        else:
            remedy = say("Lower C, or raise max_iter.")
        blocks.append(Finding("svm_iteration_cap", message, remedy))
    if math.isinf(model.C):
        margin = say("The margin is hard: no training row may violate it.")
    else:
        margin = say("The margin is soft, with a penalty of C = {C:.4g} for violating it.", C=model.C)
    support = say(
        "The model rests on {vectors}, {share:.1%} of the training rows.",
        vectors=counted(len(model.support_), "support vector"),
        share=len(model.support_) / rows,
    )
    return [*blocks, Text(paragraph(_formula(model.kernel_), margin, support))]


def _formula(kernel: Kernel) -> str:
    kind, gamma, coef0, degree = kernel
    if kind == LINEAR:
        return say("The kernel is linear: K(x, z) = x·z.")
    if kind == GAUSSIAN:
        return say("The kernel is Gaussian: K(x, z) = exp(−{gamma:.4g} ‖x − z‖²).", gamma=gamma)
    if kind == LAPLACIAN:
        return say("The kernel is Laplacian: K(x, z) = exp(−{gamma:.4g} ‖x − z‖).", gamma=gamma)
    inner = f"{gamma:.4g} x·z {'−' if coef0 < 0 else '+'} {abs(coef0):.4g}"
    if kind == POLYNOMIAL:
        return say("The kernel is polynomial: K(x, z) = ({inner})^{degree}.", inner=inner, degree=degree)
    return say("The kernel is sigmoid: K(x, z) = tanh({inner}).", inner=inner)


def _strategy(model: SVC) -> str:
    if model.pairwise_:
        return say("There are {count:,} machines, one for each pair of classes.", count=len(model.bias_))
    if len(model.bias_) > 1:
        return say(
            "There are {count:,} machines, one for each class against the rest.", count=len(model.bias_)
        )
    # The dual objective is Σα - ½‖w‖².
    squared_norm = 2 * (np.abs(model.dual_coef_).sum() - model.dual_objective_[0])
    if squared_norm <= 1e-12 * model.dual_objective_[0]:
        return say("The machine found no direction that separates the two classes.")
    return say("In the kernel's space, the margin's width 2/‖w‖ is {width:.4g}.", width=2 / squared_norm**0.5)


def _support_by_class(model: SVC, counts: np.ndarray) -> Table:
    frame = pd.DataFrame(
        {
            say("Rows"): counts,
            say("Support vectors"): model.n_support_,
            say("Share"): model.n_support_ / np.maximum(counts, 1),
        },
        index=pd.Index([str(label) for label in model.classes_], name=say("Class")),
    )
    note = say("A class with a large share of support vectors lies close to other classes.")
    return Table(say("Support vectors by class"), frame, note, searchable=len(frame) > MOST_CLASSES)


def _margin_histogram(margins: np.ndarray) -> Distributions:
    low, high = np.quantile(margins, [0.005, 0.995])
    low, high = min(low, -1.0), max(high, 2.0)
    counts, edges = np.histogram(np.clip(margins, low, high), bins=30, range=(low, high))
    return Distributions(
        say("Margins of the training rows"),
        {say("Margin"): pd.Series(counts, (edges[:-1] + edges[1:]) / 2)},
        note=say(
            "A row below 0 is on the wrong side of a boundary. Rows at 1 or below are the support vectors."
        ),
    )


def _weights(model: SVC | SVR) -> list[Block]:
    if model.kernel_.kind != LINEAR:
        return []
    weights, names = model.coef_, feature_names(model)
    if len(weights) == 1:
        values, label = weights[0], say("Weight")
    else:
        values, label = np.abs(weights).mean(axis=0), say("Mean absolute weight over the machines")
    largest = np.argsort(-np.abs(values), kind="stable")[:MOST_WEIGHTS]
    return [Bars(say("Largest weights"), label, [names[place] for place in largest], values[largest])]
