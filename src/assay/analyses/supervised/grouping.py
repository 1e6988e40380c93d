"""Where an id repeats and the target follows it, find out what a split by it would score."""

from dataclasses import replace

import numpy as np
import pandas as pd

from assay.analyses.metrics import shown
from assay.analyses.records import Evidence
from assay.analyses.registry import BASELINE, BLEND
from assay.analyses.supervised.dating import differs_between
from assay.analyses.supervised.fitting import SupervisedFitting
from assay.blocks import Block, Finding
from assay.data.reading.words import names_a_code
from assay.data.rows import Rows
from assay.data.splitting import make_folds
from assay.errors import InputError
from assay.language import counted, say
from assay.models.threads import parallel_map

_LEAST_GROUPS, _LEAST_GROUP_ROWS = 12, 3
_MOST_ROWS, _FOLDS = 6_000, 3
_LEVEL, _LEAST_SHARE = 0.001, 0.15
_LEAST_LOSS = 0.1
"""As a share of the score under a random split."""


def repeated_ids(fitting: SupervisedFitting, evidence: Evidence) -> list[Block]:
    """The best single model is cross-validated both ways, on the same training rows."""
    study, scoring = fitting.study, fitting.scoring
    name = next(each.model for each in evidence.standings if each.model != BLEND)
    if study.split.method != "random" or study.layout.window or name == BASELINE:
        return []
    if (column := _followed_id(evidence.training, scoring.has_classes)) is None:
        return []
    rng, groups = np.random.default_rng(study.seed), pd.factorize(evidence.training.column(column))[0]
    # Whole groups are sampled, or a row would lose the fellows that flatter its score.
    kept = rng.permutation(groups.max() + 1) < max(
        _LEAST_GROUPS, (groups.max() + 1) * _MOST_ROWS / len(groups)
    )
    rows = evidence.training.take(np.flatnonzero(kept[groups] & (groups >= 0))).sample(2 * _MOST_ROWS, rng)
    by_id = study.model_copy(update={"split": study.split.model_copy(update={"group": column})})
    candidate, settings = evidence.candidate(name), evidence.trained(name).settings

    def score(divided: Rows) -> float:
        pairs = make_folds(divided, _FOLDS, scoring.has_classes, rng).pairs(divided)
        return float(
            np.mean(parallel_map(lambda pair: fitting.score_each(candidate, settings, [{}], *pair), pairs))
        )

    try:
        at_random, grouped = score(rows), score(replace(rows, study=by_id))
    except InputError:  # The id was the only feature, so nothing is left to try.
        return []
    if not scoring.merit(grouped) < scoring.merit(at_random) - _LEAST_LOSS * abs(at_random):
        return []
    message = say(
        "{column!r} repeats, with {groups} among the training rows, and the target follows it. With each "
        "one's rows kept together, the {metric} of {name} is {grouped}, against {random} at random.",
        column=column,
        groups=counted(int(groups.max()) + 1, "value"),
        metric=scoring.metric,
        name=name,
        grouped=shown(grouped),
        random=shown(at_random),
    )
    remedy = say(
        "If the rows to predict will have new values of it, set split.group={column}.", column=column
    )
    return [Finding("repeated_id", message, remedy)]


def _followed_id(rows: Rows, has_classes: bool) -> str | None:
    """An id is named as one, or its values are codes with digits. A town or a job title is none."""
    target = rows.column(str(rows.study.target))
    y = (target == target.mode().iloc[0] if has_classes else target.rank()).to_numpy(np.float64)
    for column in rows.data.columns:
        named = column.role == "id" or (column.role == "feature" and names_a_code(column.name))
        if column.name == rows.study.target or not (
            named or (column.type, column.role) == ("category", "feature")
        ):
            continue
        groups, values = pd.factorize(rows.column(column.name))
        if not _LEAST_GROUPS <= len(values) <= np.sum(groups >= 0) / _LEAST_GROUP_ROWS:
            continue
        coded = pd.Series(values[:200]).astype("str").str.fullmatch(r"\D{0,12}\d+").mean() > 0.9
        if (named or coded) and differs_between(groups, y, _LEVEL, _LEAST_SHARE):
            return column.name
    return None
