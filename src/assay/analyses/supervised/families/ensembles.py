"""Ensembles of trees in a study."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from assay.analyses.registry import Algorithm
from assay.analyses.supervised.families import ensembles_plans as plans
from assay.analyses.supervised.families.trees_wording import TreeWording, importance_bars
from assay.blocks import Block, Line, Lines, Table, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, paragraph, say
from assay.models.ensembles.adaboost import AdaBoostClassifier
from assay.models.ensembles.boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from assay.models.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from assay.models.ensembles.losses import log_losses
from assay.models.ensembles.rounds import Booster
from assay.models.trees.settings import feature_count

_ROUNDS_SHOWN = 10
_CURVE_ROWS = 2_000
_CURVE_POINTS = 50

Forest = RandomForestClassifier | RandomForestRegressor
Boosting = HistGradientBoostingClassifier | HistGradientBoostingRegressor


def explain_adaboost(model: AdaBoostClassifier, rows: TrainingRows) -> list[Block]:
    summary = say(
        "A weighted vote of {trees}. "
        "Each was grown with more weight on the rows that the one before got wrong.",
        trees=counted(model.n_iter_, "tree"),
    )
    curve = _training_curve(model, rows, lambda votes, y: model.classes_[votes.argmax(axis=1)] != y)
    return [
        Text(summary),
        _first_rounds(model),
        Lines(say("Error as trees are added"), say("Round"), say("Error rate"), [curve]),
        *importance_bars(model, say("Share of the fall in impurity")),
    ]


def explain_forest(model: Forest, rows: TrainingRows) -> list[Block]:
    trees = len(model.members_.roots)
    sentences = [
        say(
            "The average of {trees}, with {leaves:,.0f} leaves each on average.",
            trees=counted(trees, "tree"),
            leaves=(len(model.members_.nodes) / trees + 1) / 2,
        ),
        say(
            "Each split is the best among {columns} drawn at random.",
            columns=counted(feature_count(model.max_features, model.n_features_in_), "column"),
        ),
    ]
    if model.splitter == "random":
        sentences.append(say("Thresholds are drawn at random too (extremely randomised trees)."))
    if model.bootstrap:
        sentences.append(say("Each tree saw its own bootstrap sample of the rows."))
    return [Text(paragraph(*sentences)), *importance_bars(model, say("Share of the fall in impurity"))]


def explain_boosting(model: Boosting, rows: TrainingRows) -> list[Block]:
    trees = len(model.members_.roots)
    summary = say(
        "The sum of {trees}, with {leaves:,.0f} leaves each on average. Each round corrected the errors "
        "left by those before it, at a learning rate of {rate:g}.",
        trees=counted(trees, "tree"),
        leaves=(len(model.members_.nodes) / trees + 1) / 2,
        rate=model.learning_rate,
    )
    if isinstance(model, HistGradientBoostingClassifier):
        classes = model.classes_
        curve = _training_curve(model, rows, lambda scores, y: log_losses(scores, classes.searchsorted(y)))
        y_label = say("Log loss")
    else:
        unit = np.abs(np.asarray(rows.y, float)).max() or 1.0  # Keeps the squares in range.
        curve = _training_curve(model, rows, lambda scores, y: ((scores[:, 0] - y.astype(float)) / unit) ** 2)
        curve, y_label = curve._replace(y=np.sqrt(curve.y) * unit), say("RMSE")
    lines = [curve]
    if len(model.validation_loss_):
        lines.append(Line(say("Validation rows"), curve.x, model.validation_loss_[curve.x]))
    figure = Lines(say("Loss as trees are added"), say("Round"), y_label, lines)
    sentences = [summary]
    if model.splitter == "random":
        sentences.append(say("Each split chose among thresholds that were drawn at random."))
    if model.grow_policy == "symmetric":
        sentences.append(say("All the nodes at one depth of a tree make the same test."))
    if model.do_early_stopping_ and model.validation_folds > 1:
        sentences.append(
            say(
                "It averages {count} boosters, each of which held out some rows to decide when to stop.",
                count=model.validation_folds,
            )
        )
    return [Text(paragraph(*sentences)), figure, *importance_bars(model, say("Share of the fall in loss"))]


def _training_curve(
    model: Booster, rows: TrainingRows, losses: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Line:
    """The mean of `losses(scores, y)` as the rounds go by, on a sample of the rows."""
    weights = np.ones(len(rows.X)) if rows.sample_weight is None else np.asarray(rows.sample_weight)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_CURVE_ROWS]
    stages = np.unique(np.linspace(1, model.n_iter_, _CURVE_POINTS).round().astype(int))
    y = np.asarray(rows.y)[sample]
    staged = model.staged_scores(rows.X.take(sample, axis=0), stages.tolist())
    means = [np.average(losses(scores, y), weights=weights[sample]) for scores in staged]
    return Line(say("Training rows"), stages, np.array(means))


def _first_rounds(model: AdaBoostClassifier) -> Table:
    frame = pd.DataFrame(
        {
            say("Weighted error ε"): model.estimator_errors_[:_ROUNDS_SHOWN],
            say("Vote α"): model.estimator_weights_[:_ROUNDS_SHOWN],
        }
    )
    trees = [member.tree_ for member in model.estimators_[:_ROUNDS_SHOWN]]
    if all(tree.n_leaves <= 2 for tree in trees):
        frame.insert(0, say("Stump"), [TreeWording(model, tree).one_line() for tree in trees])
    frame.index = pd.RangeIndex(1, len(frame) + 1, name=say("Round"))
    note = say(
        "α = ln((1 − ε) / ε) + ln(classes − 1), times the learning rate. For two classes, many textbooks "
        "halve every α, which changes no prediction."
    )
    return Table(say("The first rounds"), frame, note)


def _entries(kind: str, forest: type[Forest], boosting: type[Boosting]) -> list[Algorithm]:
    as_forest = partial(Algorithm, kind, estimator=forest, takes="encoded", explain=explain_forest)
    as_boosting = partial(Algorithm, kind, estimator=boosting, takes="encoded", explain=explain_boosting)
    return [
        as_forest("forest", "Random forest", plan=plans.forest_plan),
        as_forest("extra_trees", "Extremely randomised trees", plan=plans.extra_trees_plan),
        as_boosting("boosting", "Gradient boosting", plan=plans.boosting_plan),
        as_boosting("boosting_shallow", "Gradient boosting, shallow trees", plan=plans.shallow_boosting_plan),
        as_boosting(
            "boosting_symmetric", "Gradient boosting, symmetric trees", plan=plans.symmetric_boosting_plan
        ),
    ]


ALGORITHMS = (
    Algorithm(
        "classify", "adaboost", "AdaBoost", AdaBoostClassifier, "table", plans.adaboost_plan, explain_adaboost
    ),
    *_entries("classify", RandomForestClassifier, HistGradientBoostingClassifier),
    *_entries("regress", RandomForestRegressor, HistGradientBoostingRegressor),
)
