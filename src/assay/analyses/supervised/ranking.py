"""Which supervised candidate wins, where that is not simply the one with the best mean."""

import numpy as np

from assay.analyses.comparing import LEVEL, corrected_t_test
from assay.analyses.records import Standing
from assay.analyses.registry import BASELINE, BLEND
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.language import say
from assay.study import Study

_LEAST_RIVALS = 4
_LEAST_GAIN = 0.5
"""Of the best model's gain on the baseline."""


def rank(scoring: SupervisedScoring, by_mean: list[Standing]) -> list[Standing]:
    """A study that names one model yields that model. The blend wins what the folds cannot decide."""
    named = set(scoring.study.candidates or ()) - {BASELINE}
    if len(named) == 1:
        return sorted(by_mean, key=lambda standing: standing.model not in named)
    if _blend_is_as_good(scoring, by_mean):
        return sorted(by_mean, key=lambda standing: standing.model != BLEND)
    return by_mean


def _blend_is_as_good(scoring: SupervisedScoring, by_mean: list[Standing]) -> bool:
    """The best of many single models owes part of its score to luck, and the blend's score owes none."""
    standings, best = {standing.model: standing for standing in by_mean}, by_mean[0] if by_mean else None
    if best is None or not {BLEND, BASELINE} <= standings.keys() or len(by_mean) - 2 < _LEAST_RIVALS:
        return False
    blend, metric = standings[BLEND], scoring.metric
    floor = scoring.merit(standings[BASELINE].mean(metric))
    gain, best_gain = (scoring.merit(each.mean(metric)) - floor for each in (blend, best))
    differences = best.scores(metric) - blend.scores(metric)
    if np.allclose(differences, 0, atol=1e-12) or not gain > _LEAST_GAIN * best_gain:
        return False  # An exact tie goes to the simpler.
    if best_gain - gain > best.deviation(metric):
        return False  # One very bad fold widens the test's error, and so would hide behind it.
    return corrected_t_test(differences, 1 / max(len(differences) - 1, 1)) > LEVEL


def notes(study: Study) -> list[str]:
    if study.candidates is not None and BLEND not in study.candidates:
        return []
    return [
        say(
            "The best of many scores is partly luck, so the blend wins unless a single model ties it "
            "exactly or is clearly better."
        )
    ]
