"""What a support vector machine says about itself in a report."""

import math
from copy import copy
from itertools import combinations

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
WORKED_ROWS, WORKED_MACHINES = 30, 6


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
        *_classifier_multipliers(model, rows, codes),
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
    return [*_overview(model, len(rows.X)), tube, *_weights(model), *_regressor_multipliers(model, rows)]


def _classifier_multipliers(model: SVC, rows: TrainingRows, codes: np.ndarray) -> list[Block]:
    """Each machine's dual solution, row by row, on a table small enough to check by hand."""
    if len(codes) > WORKED_ROWS or len(model.bias_) > WORKED_MACHINES:
        return []
    betas = np.zeros((len(model.dual_coef_), len(codes)))
    betas[:, model.support_] = model.dual_coef_
    values = copy(model).set_params(decision_function_shape="ovo").decision_function(rows.X)
    values = values.reshape(len(codes), -1)
    blocks: list[Block] = []
    for machine, (positive, negative) in enumerate(_sides(model)):
        title = say(
            "Worked steps: the multipliers, with {label!r} as +1", label=str(model.classes_[positive])
        )
        used, lines = np.ones(len(codes), bool), np.full(len(codes), machine)
        if negative is not None:
            title = say(
                "Worked steps: the multipliers, with {label!r} as +1 and {other!r} as −1",
                label=str(model.classes_[positive]),
                other=str(model.classes_[negative]),
            )
            used = np.isin(codes, [positive, negative])
            lines = np.where(codes == positive, negative - 1, positive)
        signs, alphas = np.where(codes == positive, 1, -1), np.abs(betas[lines, np.arange(len(codes))])
        frame = pd.DataFrame(
            {"y": signs, "α": alphas, "y f(x)": signs * values[:, machine]}, _row_names(rows)
        )
        note = say(
            "f(x) = Σ α y K(xᵢ, x) + b, and Σ α y = 0. A row with α = 0 has y f(x) ≥ 1; one with 0 < α < C "
            "lies on the margin; one with α = C has y f(x) ≤ 1."
        )
        blocks.append(Table(title, frame[used], paragraph(note, _solution(model, machine))))
    return blocks


def _sides(model: SVC) -> list[tuple[int, int | None]]:
    """Each machine's positive and negative class. None stands for all the others."""
    classes = range(len(model.classes_))
    if model.pairwise_:
        return list(combinations(classes, 2))
    return [(positive, None) for positive in classes[-len(model.bias_) :]]


def _regressor_multipliers(model: SVR, rows: TrainingRows) -> list[Block]:
    if len(rows.X) > WORKED_ROWS:
        return []
    betas = np.zeros(len(rows.X))
    betas[model.support_] = model.dual_coef_[0]
    columns = {"y": np.asarray(rows.y, float), "f(x)": model.predict(rows.X), "α − α̂": betas}
    note = say("f(x) = Σ (α − α̂) K(xᵢ, x) + b. A row inside the tube has α = α̂ = 0.")
    frame = pd.DataFrame(columns, _row_names(rows))
    return [Table(say("Worked steps: the multipliers"), frame, paragraph(note, _solution(model, 0)))]


def _solution(model: SVC | SVR, machine: int) -> str:
    intercept = float(model.intercept_[machine])
    if model.kernel_.kind != LINEAR or model.n_features_in_ > MOST_WEIGHTS:
        return say("Here b = {b:.4g}.", b=intercept)
    weights = ", ".join(f"{weight:.4g}" for weight in model.coef_[machine])
    return say("Here w = ({w}) and b = {b:.4g}.", w=weights, b=intercept)


def _row_names(rows: TrainingRows) -> pd.Index:
    return rows.X.index.rename(rows.X.index.name or say("Row"))


def _sample(rows: int) -> np.ndarray:
    return np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS)).round().astype(int)


def _overview(model: SVC | SVR, rows: int) -> list[Block]:
    blocks: list[Block] = []
    if model.fit_status_:
        message = say(
            "The support vector solver stopped at its cap of {steps:,} steps, before it reached the optimum.",
            steps=int(np.max(model.n_iter_)),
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
