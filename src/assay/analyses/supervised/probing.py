"""Experiments on the winner: fewer rows, and shuffled columns."""

import numpy as np
import pandas as pd

from assay.analyses.records import Evidence
from assay.analyses.registry import BASELINE, BLEND
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.analyses.tuning import NESTED_ROWS
from assay.blocks import Bars, Block, Line, Lines
from assay.data.frames import values_of
from assay.data.information import by_information
from assay.data.rows import Rows
from assay.data.steps.base import with_columns
from assay.errors import InputError
from assay.language import paragraph, say
from assay.models.threads import parallel_map

_CURVE_SHARES = (0.1, 0.25, 0.5)
_LEAST_CURVE_ROWS, _MOST_CURVE_ROWS = 20, 200_000
_SCORED_ROWS = 2_000
_SHUFFLES = 3
_MOST_SHUFFLED_COLUMNS = 50
_BARS = 20


def learning_curve(fitting: SupervisedFitting, evidence: Evidence) -> list[Block]:
    """Of the best single model, on the last fold, with its settings throughout."""
    scoring, metric, rng = fitting.scoring, fitting.scoring.metric, evidence.rng
    standing = next(each for each in evidence.standings if each.model != BLEND)
    candidate, settings = evidence.candidate(standing.model), evidence.trained(standing.model).settings
    train, validation = evidence.folds.pairs(evidence.training)[-1]
    train, validation = fitting.sample(candidate, train), validation.sample(10 * _SCORED_ROWS, rng)
    subsets = [
        train.sample(min(round(share * len(train)), round(share * _MOST_CURVE_ROWS)), rng)
        for share in _CURVE_SHARES
    ]
    subsets = [rows for rows in subsets if len(rows) >= _LEAST_CURVE_ROWS and len(pd.unique(rows.labels)) > 1]
    if not subsets:
        return []

    def point(rows: Rows) -> tuple[float, float]:
        try:
            model = fitting.fit(candidate, settings, rows)[0]
        except InputError:  # Settings that suit all the rows may not suit a tenth. The note says so.
            return np.nan, np.nan
        model = fitting.adjusted(model, model.estimate(validation.X), validation.labels)[0]
        seen = rows.sample(_SCORED_ROWS, np.random.default_rng(candidate.seed))
        return scoring.score(model, seen)[metric], scoring.score(model, validation)[metric]

    if fitting.study.tune and len(evidence.training) <= NESTED_ROWS:  # The fold chose settings of its own.
        points = np.array(parallel_map(point, [*subsets, train]))
    else:
        fold = standing.folds[-1]
        points = np.array([*parallel_map(point, subsets), (fold.training[metric], fold.validation[metric])])
    sizes = np.array([*map(len, subsets), len(train)], np.float64)
    lines = [Line(say("Training"), sizes, points[:, 0]), Line(say("Validation"), sizes, points[:, 1])]
    note = say(
        "{name} on one fold. While validation still improves at the right, more rows would help.",
        name=standing.model,
    )
    if np.isnan(points).any():
        note = paragraph(
            note, say("A point is left out where the rows were too few to fit or score the model.")
        )
    return [Lines(say("Learning curve"), say("Training rows"), metric, lines, note=note)]


def importance(scoring: SupervisedScoring, evidence: Evidence) -> list[Block]:
    """The loss in score when a column of the user's is shuffled.

    In a wide table, the columns that say least about the target in training are shuffled together.
    """
    model, holdout, rng = evidence.tested, evidence.holdout, evidence.rng
    names = model.features
    if model.name == BASELINE or not len(holdout):
        return []
    rows = holdout.sample(max(300, min(_SCORED_ROWS, max(10_000, len(holdout)) // len(names))), rng)
    X, runs = rows.X.reset_index(drop=True), [[name] for name in names]
    if len(names) > _MOST_SHUFFLED_COLUMNS + 1:
        screened = evidence.training.sample(_SCORED_ROWS, rng)
        names = by_information(screened.X, screened.column(str(scoring.study.target)), rng)
        runs = [*([name] for name in names[:_MOST_SHUFFLED_COLUMNS]), names[_MOST_SHUFFLED_COLUMNS:]]
    orders = np.concatenate([rng.permutation(len(X)) for _ in range(_SHUFFLES)])
    repeated = np.tile(np.arange(len(X)), _SHUFFLES)
    stacked, y = rows.take(repeated).X.reset_index(drop=True), rows.labels[repeated]

    def merits(run: list[str]) -> list[float]:
        shuffled = with_columns(stacked, {name: values_of(X[name]).take(orders) for name in run})
        outcomes = scoring.outcomes(model, model.estimate(shuffled), y)
        parts = np.arange(len(y)).reshape(_SHUFFLES, -1)
        return [scoring.merit(scoring.function(scoring.metric)(outcomes.take(part))) for part in parts]

    intact, *broken = np.array(parallel_map(merits, [[], *runs]))
    if not np.isfinite(intact).all():
        return []
    losses = intact - np.array(broken)
    top = np.argsort(-losses.mean(axis=1), kind="stable")[:_BARS]
    if len(runs) > _BARS and losses[top].any():
        top = top[losses[top].any(axis=1)]  # Of many columns, those that the model never uses are not listed.
    others = say("(the other {count:,} columns)", count=len(runs[-1]))
    labels = [others if runs[place][1:] else runs[place][0] for place in top]
    note = say(
        "How much worse {metric} gets on {rows:,} held-out rows when a column is shuffled: the mean and "
        "standard deviation of {count} shuffles. Correlated columns cover for one another, and none of this "
        "shows cause.",
        metric=scoring.metric,
        rows=len(rows),
        count=_SHUFFLES,
    )
    value_label = say("Loss in {metric}", metric=scoring.metric)
    return [
        Bars(
            say("Permutation importance"),
            value_label,
            labels,
            losses[top].mean(axis=1),
            losses[top].std(axis=1, ddof=1),
            note=note,
        )
    ]
