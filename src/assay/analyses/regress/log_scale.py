"""Find out, by a quick trial, whether a skewed target is better learned as its logarithm."""

import numpy as np
import pandas as pd

from assay import models
from assay.analyses.records import Candidate
from assay.analyses.registry import Algorithm, Settings
from assay.analyses.regress.fitting import RegressFitting
from assay.blocks import Block, Table
from assay.data.prepared import Form
from assay.data.recipe import Recipe
from assay.data.rows import Rows
from assay.data.splitting import make_folds
from assay.language import say
from assay.models.threads import parallel_map

_LEAST_ROWS, _TRIAL_ROWS, _TRIAL_FOLDS = 50, 6_000, 4
_SKEWED = 0.8
_NO_CHOICES = {"models": {}, "sample": {}, "effort": "quick"}
_TREE_FORMS: list[Form] = ["table", "encoded"]
_OTHER_FORMS: list[Form] = ["design", "scaled", "ranked", "sparse"]


def choose_log_forms(fitting: RegressFitting, recipe: Recipe, rows: Rows) -> tuple[list[Form], list[Block]]:
    """A small booster stands in for the trees, and ridge regression for the rest."""
    study, y, scoring = fitting.study, rows.labels, fitting.scoring
    if not study.tune or len(rows) < _LEAST_ROWS or y.min() < 0 or not pd.Series(y).skew() > _SKEWED:
        return [], []
    # The stand-ins are no candidates, so the user's choices for those do not concern them.
    fitting = RegressFitting(type(scoring)(study.model_copy(update=_NO_CHOICES)))
    rng = np.random.default_rng(study.seed)
    sample = rows.sample(_TRIAL_ROWS, rng)
    pairs = make_folds(sample, _TRIAL_FOLDS, False, rng).pairs(sample)
    booster = Algorithm("regress", "trial", "", models.HistGradientBoostingRegressor, "encoded")
    ridge = Algorithm("regress", "trial", "", models.Ridge, "ranked")
    trials: dict[str, tuple[Algorithm, Settings, list[Form]]] = {
        say("Trees"): (booster, {"max_iter": 80, "max_leaf_nodes": 12, "min_samples_leaf": 5}, _TREE_FORMS),
        say("Other methods"): (ridge, {"alpha": 3.0}, _OTHER_FORMS),
    }
    forms: list[Form] = []
    lines = {}
    for name, (algorithm, settings, stands_for) in trials.items():
        plain, logged = (
            _mean_score(fitting, Candidate(algorithm, recipe, study.seed, log_target), settings, pairs)
            for log_target in (False, True)
        )
        better = scoring.merit(logged) > scoring.merit(plain)
        forms += stands_for if better else []
        lines[name] = plain, logged, say("logarithm") if better else say("as it is")
    frame = pd.DataFrame.from_dict(lines, "index", columns=[say("as it is"), say("logarithm"), say("Chosen")])
    note = say(
        "The target is skewed, so a quick trial compared the {metric} of learning it as it is and as its "
        "logarithm. Predictions and scores are always in the target's own units. Least squares "
        "is left as it is.",
        metric=scoring.metric,
    )
    return forms, [Table(say("The scale of the target"), frame.rename_axis(say("Model")), note)]


def _mean_score(
    fitting: RegressFitting, candidate: Candidate, settings: Settings, pairs: list[tuple[Rows, Rows]]
) -> float:
    return float(
        np.mean(parallel_map(lambda pair: fitting.score_each(candidate, settings, [{}], *pair), pairs))
    )
