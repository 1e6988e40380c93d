"""How the winner would do with fewer rows."""

import numpy as np
import pandas as pd

from assay.analyses.records import Evidence
from assay.analyses.registry import BLEND
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.analyses.tuning import NESTED_ROWS
from assay.blocks import Block, Line, Lines
from assay.data.rows import Rows
from assay.errors import InputError
from assay.language import metric_title, paragraph, say
from assay.models.threads import parallel_map

_CURVE_SHARES = (0.1, 0.25, 0.5)
_LEAST_CURVE_ROWS, _MOST_CURVE_ROWS = 20, 200_000
_SCORED_ROWS = 2_000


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
        model = fitting.adjusted(model, model.estimate(validation.X), *validation.truth())[0]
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
    return [Lines(say("Learning curve"), say("Training rows"), metric_title(metric), lines, note=note)]
