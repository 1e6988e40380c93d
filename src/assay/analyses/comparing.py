"""What the verdicts of several kinds share: the test between candidates, and the winner's score in words."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from assay.analyses.metrics import shown
from assay.analyses.records import Evidence, Standing
from assay.analyses.registry import title_of
from assay.language import counted, say

LEVEL = 0.05


def rounded(values: Sequence[float], ends: tuple[float, float]) -> list[str]:
    """To the figures that an interval between these ends supports, and never fewer than two.

    >>> rounded([0.80347, 0.77412, 0.0512], (0.77412, 0.8319)), rounded([24051.2], (19800, 29100))
    (['0.80', '0.77', '0.051'], ['24,000'])
    """
    width = ends[1] - ends[0]
    if not 1e-9 < width < 1e12:
        return [shown(value + 0.0) for value in values]
    texts = []
    for value in values:
        if not 1e-9 < abs(value) < 1e12:
            texts.append(shown(value + 0.0))  # Adding 0 turns -0 into 0.
            continue
        # The width is then between 5 and 50 units of the last figure.
        decimals = max(-math.floor(math.log10(width / 5)), 1 - math.floor(math.log10(abs(value))))
        texts.append(f"{round(value, decimals):,.{max(decimals, 0)}f}")
    return texts


def fold_score(standing: Standing, metric: str, winner: Standing) -> str:
    """The mean over the folds, to the figures that the winner's standard error supports."""
    error = winner.deviation(metric) / math.sqrt(len(winner.folds))
    return rounded([standing.mean(metric)], (-error, error))[0]


def winner_and_score(evidence: Evidence, metric: str, score: float, ends: tuple[float, float]) -> list[str]:
    name, kind = evidence.standings[0].model, str(evidence.training.study.kind)
    middle, low, high = rounded([score, *ends], ends)
    values = {"rows": counted(len(evidence.holdout), "held-out row"), "metric": metric, "score": middle}
    sentences = [say("The winner is {name} ({title}).", name=name, title=title_of(kind, name))]
    if math.isnan(score):
        sentences.append(say("Its {metric} is undefined on {rows}, whose target does not vary.", **values))
    elif math.isnan(ends[0]):
        sentences.append(say("On {rows}, its {metric} is {score}. No interval can be given.", **values))
    else:
        sentences.append(
            say(
                "On {rows}, which played no part in training or in choosing it, its {metric} is {score} "
                "(95% interval {low} to {high}).",
                low=low,
                high=high,
                **values,
            )
        )
    return sentences


def validation_share(evidence: Evidence) -> float:
    """A fold's validation rows for each of its training rows."""
    pairs = evidence.folds.pairs(evidence.training)
    return float(np.mean([len(validation) / len(train) for train, validation in pairs]))


def corrected_t_test(differences: np.ndarray, ratio: float, step: float = 0.0) -> float:
    """Nadeau and Bengio's two-sided p-value, which allows for the folds sharing their training rows.

    `ratio` is that of validation to training rows. Scores that move by a `step` of one row often differ by
    the same amount in every fold. Their variance is then that of rounding to the step, and not zero.

    >>> round(corrected_t_test(np.array([0.02, 0.01, 0.03, 0.0, 0.04]), 0.25), 4)
    0.1324
    """
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or not differences.any():
        return 1.0
    variance = max(differences.var(ddof=1), step**2 / 12)
    error = math.sqrt(variance * (1 / len(differences) + ratio))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0
