"""Naive Bayes in a study, explained by the tables that it multiplies."""

import numpy as np
import pandas as pd
from scipy.special import entr
from scipy.stats import norm

from assay.analyses.registry import Algorithm, Plan, Shape
from assay.blocks import Bars, Block, Section, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.bayes.naive import NaiveBayes
from assay.models.bayes.normal import ClassNormals
from assay.models.inputs import feature_names, level_codes

MOST_COLUMNS = 12
MOST_LEVELS = 12
MOST_CLASSES = 30
_NORMAL_POINTS = 24
_WORKED_ROWS = 200


def plan_naive_bayes(shape: Shape) -> Plan:
    return Plan(search=[{}, {"alpha": 0.1, "var_smoothing": 1e-3}, {"var_smoothing": 0.1}])


def explain_naive_bayes(model: NaiveBayes, rows: TrainingRows) -> list[Block]:
    """The prior, then the conditional tables of the columns that say most about the class."""
    names = feature_names(model)
    information = np.zeros(len(names))
    for place, table in model.conditionals_.items():
        joint = table * model.class_prior_
        information[place] = entr(joint.sum(axis=1)).sum() - entr(table).sum(axis=0) @ model.class_prior_
    if model.normals_ is not None:
        information[model.number_columns_] = _normal_information(model.normals_, model.class_prior_)
    bits = np.maximum(information, 0) / np.log(2)
    shown = np.argsort(-bits, kind="stable")[:MOST_COLUMNS]

    classes = np.sort(np.argsort(-model.class_count_, kind="stable")[:MOST_CLASSES])
    index = pd.Index([str(label) for label in model.classes_[classes]], name=say("Class"))
    prior = {say("Rows"): model.class_count_[classes], say("Prior"): model.class_prior_[classes]}
    tables: list[Block] = []
    for place in shown:
        if place in model.conditionals_:
            tables.append(_category_table(model, place, names[place], classes, index))
        elif model.normals_ is not None and model.levels_[place] is None:
            tables.append(_number_table(model, model.normals_, place, names[place], classes, index))

    blocks: list[Block] = [
        Text(
            say(
                "Multiplies each class's prior by the probability of each of a row's values in that class, "
                "as if the columns were independent within a class. Missing values are left out. "
                "Related columns are counted twice, which pushes the probabilities towards 0 and 1."
            )
        ),
        Table(
            say("Class priors"),
            pd.DataFrame(prior, index),
            say("Laplace smoothing adds {alpha:g} to every count, here and below.", alpha=model.alpha),
        ),
        Bars(
            say("What each column alone says about the class"),
            say("Mutual information under the model (bits)"),
            [names[place] for place in shown],
            bits[shown],
        ),
        Section(say("Conditional tables"), tables, collapsed=len(tables) > 6),
        *_worked_product(model, rows),
    ]
    if len(shown) < len(names):
        note = say(
            "Shown: the {shown} most informative of {all:,} columns.", shown=len(shown), all=len(names)
        )
        blocks.append(Text(note))
    if len(classes) < len(model.classes_):
        total = len(model.classes_)
        blocks.append(
            Text(say("Shown: the {shown} largest of {all:,} classes.", shown=len(index), all=total))
        )
    return blocks


def _worked_product(model: NaiveBayes, rows: TrainingRows) -> list[Block]:
    """On a small table, every factor of the first row's product."""
    if len(rows.X) > _WORKED_ROWS or rows.X.shape[1] > MOST_COLUMNS or len(model.classes_) > MOST_CLASSES:
        return []
    labels, factors = [say("Prior")], [model.class_prior_]
    for place, (name, cells) in enumerate(rows.X.head(1).items()):
        value, levels = cells.iloc[0], model.levels_[place]
        if levels is not None and (code := level_codes(cells, levels)[0]) >= 0:
            labels.append(f"P({name} = {value} | c)")
            factors.append(model.conditionals_[place][code])
        elif levels is None and pd.notna(value):
            column = np.searchsorted(model.number_columns_, place)
            if (variance := model.var_[:, column]).all():
                labels.append(f"p({name} = {value:g} | c)")
                factors.append(norm.pdf(value, model.theta_[:, column], np.sqrt(variance)))
    lines = [*factors, np.prod(factors, axis=0), model.predict_proba(rows.X.head(1))[0]]
    index = pd.Index([*labels, say("Product"), say("Probability of the class")], name=say("Factor"))
    note = say(
        "P is a probability and p a normal density. The largest product wins. Each product over the sum of "
        "the products is the probability of its class."
    )
    frame = pd.DataFrame(lines, index, [str(label) for label in model.classes_])
    return [Table(say("The product for row {row}", row=str(rows.X.index[0])), frame, note)]


def _category_table(model: NaiveBayes, place: int, name: str, classes: np.ndarray, index: pd.Index) -> Table:
    table = model.conditionals_[place]
    kept = np.sort(np.argsort(-table @ model.class_prior_, kind="stable")[:MOST_LEVELS])
    frame = pd.DataFrame(table[kept][:, classes].T, index, np.asarray(model.levels_[place])[kept].tolist())
    note = say("Shown: the {shown} commonest of {all:,} categories.", shown=len(kept), all=len(table))
    title = say("Probability of each value of {name!r}, given the class", name=name)
    return Table(title, frame, note if len(kept) < len(table) else "")


def _number_table(
    model: NaiveBayes, normals: ClassNormals, place: int, name: str, classes: np.ndarray, index: pd.Index
) -> Table:
    column = np.searchsorted(model.number_columns_, place)
    parts = {
        say("Mean"): model.theta_[classes, column],
        say("Standard deviation"): np.sqrt(normals.variance[classes, column]) * normals.unit[column],
    }
    return Table(say("Normal density of {name!r}, given the class", name=name), pd.DataFrame(parts, index))


def _normal_information(normals: ClassNormals, prior: np.ndarray) -> np.ndarray:
    """E log[p(x | c) / p(x)] for each column, by Gauss-Hermite quadrature within each class."""
    points, weights = np.polynomial.hermite_e.hermegauss(_NORMAL_POINTS)
    deviation = np.sqrt(np.where(normals.variance > 0, normals.variance, 1))
    information = np.zeros(deviation.shape[1])
    for label, share in enumerate(prior):
        values = normals.mean[label] + np.outer(points, deviation[label])
        density = np.exp(-(((values[:, None] - normals.mean) / deviation) ** 2) / 2) / deviation
        information += share * (weights / weights.sum()) @ np.log(density[:, label] / (prior @ density))
    return information


ALGORITHMS = (
    Algorithm(
        "classify", "naive_bayes", "Naive Bayes", NaiveBayes, "table", plan_naive_bayes, explain_naive_bayes
    ),
)
