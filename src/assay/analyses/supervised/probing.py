"""Experiments on the winner: fewer rows, and shuffled columns."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from assay.analyses.metrics import METRICS
from assay.analyses.records import Evidence, Model
from assay.analyses.registry import BASELINE
from assay.analyses.tuning import NESTED_ROWS
from assay.blocks import Bars, Block, Line, Lines
from assay.data.frames import values_of
from assay.data.information import by_information
from assay.data.rows import Rows
from assay.data.steps.base import with_columns
from assay.errors import InputError
from assay.language import paragraph, say
from assay.models.threads import parallel_map

if TYPE_CHECKING:
    from assay.analyses.supervised.analysis import Supervised

_CURVE_SHARES = (0.1, 0.25, 0.5)
_LEAST_CURVE_ROWS = 20
_SCORED_ROWS = 2_000
_SHUFFLES = 3
_MOST_SHUFFLED_COLUMNS = 50
_BARS = 20


def learning_curve(analysis: "Supervised", evidence: Evidence) -> list[Block]:
    """On the last fold, with the winner's settings throughout."""
    metric, winner, rng = analysis.metric, evidence.winner, evidence.rng
    learned, scored = evidence.folds.pairs(evidence.training)[-1]
    learned, scored = analysis.sample(winner, learned), scored.sample(10 * _SCORED_ROWS, rng)
    subsets = [learned.sample(round(share * len(learned)), rng) for share in _CURVE_SHARES]
    subsets = [rows for rows in subsets if len(rows) >= _LEAST_CURVE_ROWS and len(pd.unique(rows.labels)) > 1]
    if not subsets:
        return []
    settings = evidence.trained(winner.algorithm.name).settings

    def point(rows: Rows) -> tuple[float, float]:
        try:
            model = analysis.fit(winner, settings, rows)[0]
        except InputError:  # Settings that suit all the rows may not suit a tenth. The note says so.
            return np.nan, np.nan
        seen = rows.sample(_SCORED_ROWS, np.random.default_rng(winner.seed))
        return analysis.score(model, seen)[metric], analysis.score(model, scored)[metric]

    if analysis.study.tune and len(evidence.training) <= NESTED_ROWS:  # The fold chose settings of its own.
        points = np.array(parallel_map(point, [*subsets, learned]))
    else:
        fold = evidence.standings[0].folds[-1]
        points = np.array([*parallel_map(point, subsets), (fold.training[metric], fold.validation[metric])])
    sizes = np.array([*map(len, subsets), len(learned)], np.float64)
    lines = [Line(say("Training"), sizes, points[:, 0]), Line(say("Validation"), sizes, points[:, 1])]
    note = say("The winner on one fold. While validation still improves at the right, more rows would help.")
    if np.isnan(points).any():
        note = paragraph(
            note, say("A point is left out where the rows were too few to fit or score the model.")
        )
    return [Lines(say("Learning curve"), say("Training rows"), metric, lines, note=note)]


def importance(analysis: "Supervised", model: Model, evidence: Evidence) -> list[Block]:
    """The loss in score when a column of the user's is shuffled.

    In a wide table, the columns that say least about the target in training are shuffled together.
    """
    holdout, rng, names = evidence.holdout, evidence.rng, model.preparation.features
    if model.name == BASELINE:
        return []
    rows = holdout.sample(max(300, min(_SCORED_ROWS, max(10_000, len(holdout)) // len(names))), rng)
    X, runs = rows.X.reset_index(drop=True), [[name] for name in names]
    if len(names) > _MOST_SHUFFLED_COLUMNS + 1:
        screened = evidence.training.sample(_SCORED_ROWS, rng)
        names = by_information(screened.X, screened.column(analysis.target), rng)
        runs = [*([name] for name in names[:_MOST_SHUFFLED_COLUMNS]), names[_MOST_SHUFFLED_COLUMNS:]]
    orders = np.concatenate([rng.permutation(len(X)) for _ in range(_SHUFFLES)])
    repeated = np.tile(np.arange(len(X)), _SHUFFLES)
    stacked, y = rows.take(repeated).X.reset_index(drop=True), rows.labels[repeated]

    def merits(run: list[str]) -> list[float]:
        shuffled = with_columns(stacked, {name: values_of(X[name]).take(orders) for name in run})
        outcomes = analysis.outcomes(model, model.preparation.apply(shuffled), y)
        parts = np.arange(len(y)).reshape(_SHUFFLES, -1)
        return [analysis.merit(METRICS[analysis.metric](outcomes.take(part))) for part in parts]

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
        metric=analysis.metric,
        rows=len(rows),
        count=_SHUFFLES,
    )
    value_label = say("Loss in {metric}", metric=analysis.metric)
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
