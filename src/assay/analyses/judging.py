"""The verdict on a supervised study's winner."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr

from assay.analyses import probing
from assay.analyses.metrics import METRICS, interval
from assay.analyses.records import Evaluation, Evidence, Standing
from assay.blocks import Block, Finding, Section, Table, Text
from assay.language import listed, say
from assay.models.registry import BASELINE, algorithms_for

if TYPE_CHECKING:
    from assay.analyses.supervised import Supervised

_LEVEL = 0.05
# As shares of the baseline's error.
_OVERFIT_GAP, _UNDERFIT_GAP = 0.25, 0.15


def judge(analysis: "Supervised", evidence: Evidence) -> Evaluation:
    metric, holdout, rng = analysis.metric, evidence.holdout, evidence.rng
    model = evidence.trained(evidence.winner.algorithm.name).model
    outcomes = analysis.outcomes(model, model.prepare(holdout), holdout.labels)
    scores = {name: METRICS[name](outcomes) for name in analysis.metrics}
    scores = {name: score for name, score in scores.items() if name == metric or not math.isnan(score)}
    baseline = analysis.score(evidence.trained(BASELINE).model, holdout, list(scores))
    low, high = interval(metric, outcomes, holdout, rng)
    comparison = _compare(analysis, evidence)

    sentences = [
        say(
            "The winner is {name} ({title}). On {rows:,} held-out rows, which played no part in training or in "
            "choosing it, its {metric} is {score:.4g} (95% interval {low:.4g} to {high:.4g}).",
            name=model.name,
            title=evidence.winner.algorithm.described(),
            rows=len(holdout),
            metric=metric,
            score=scores[metric],
            low=low,
            high=high,
        ),
        say(
            "The baseline, which ignores the features, scores {baseline:.4g}: a difference of {gain:+.4g}.",
            baseline=baseline[metric],
            gain=scores[metric] - baseline[metric],
        ),
    ]
    ahead = analysis.merit(scores[metric]) > analysis.merit(baseline[metric])
    table = pd.DataFrame({model.name: scores, BASELINE: baseline}).rename_axis(say("Metric"))
    return Evaluation(
        scores,
        [Text(" ".join(sentences)), *_doubts(analysis, evidence, comparison, ahead)],
        [
            Section(
                say("Fit and significance"),
                [_comparison_table(comparison), *probing.learning_curve(analysis, evidence)],
            ),
            Section(
                say("The winner on the hold-out"),
                [
                    Table(say("Hold-out scores"), table),
                    *analysis.diagnose(model, outcomes, holdout, rng),
                    *probing.importance(analysis, model, holdout, rng),
                ],
            ),
        ],
    )


def corrected_t_test(differences: np.ndarray, scored_per_learned: float) -> float:
    """Nadeau and Bengio's two-sided p-value, which allows for the folds sharing their training rows.

    >>> round(corrected_t_test(np.array([0.02, 0.01, 0.03, 0.0, 0.04]), 0.25), 4)
    0.1324
    """
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or not differences.any():
        return 1.0
    error = math.sqrt(differences.var(ddof=1) * (1 / len(differences) + scored_per_learned))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0


def _compare(analysis: "Supervised", evidence: Evidence) -> pd.DataFrame:
    """For each candidate: its training and validation scores, a verdict on its fit, and the test against the winner."""
    metric, standings = analysis.metric, evidence.standings
    ratio = float(
        np.mean([len(scored) / len(learned) for learned, scored in evidence.folds.pairs(evidence.training)])
    )

    def error(score: float) -> float:
        return 1 - score if analysis.metrics[metric] else score

    def training(standing: Standing) -> float:
        return float(pd.Series([fold.training[metric] for fold in standing.folds]).mean())

    trivial = error(next(standing for standing in standings if standing.model == BASELINE).mean(metric))
    lines = {}
    for standing in standings:
        seen, unseen = error(training(standing)), error(standing.mean(metric))
        underfit = seen - error(standings[0].mean(metric)) > _UNDERFIT_GAP * trivial or seen > 0.95 * trivial
        fit = "overfit" if unseen - seen > _OVERFIT_GAP * trivial else "underfit" if underfit else "balanced"
        p_value = corrected_t_test(standings[0].scores(metric) - standing.scores(metric), ratio)
        lines[standing.model] = (
            training(standing),
            standing.mean(metric),
            fit,
            math.nan if standing is standings[0] else p_value,
        )
    return pd.DataFrame.from_dict(lines, "index", columns=["training", "validation", "fit", "p_value"])


def _comparison_table(comparison: pd.DataFrame) -> Table:
    words = {"overfit": say("overfit"), "underfit": say("underfit"), "balanced": say("balanced")}
    frame = comparison.replace({"fit": words}).rename_axis(say("Model"))
    names = {"training": say("Training"), "validation": say("Validation"), "fit": say("Fit")}
    note = say(
        "Overfit: validation error exceeds training error by over a quarter of the baseline's error. Underfit: "
        "even the training error is well above the winner's validation error, or near the baseline's. p is "
        "from the corrected paired t test against the winner, over the folds."
    )
    return Table(say("Training against validation"), frame.rename(columns=names), note)


def _doubts(analysis: "Supervised", evidence: Evidence, comparison: pd.DataFrame, ahead: bool) -> list[Block]:
    winner = comparison.index[0]
    if len(comparison) == 1:
        return []
    if winner == BASELINE or comparison.at[BASELINE, "p_value"] > _LEVEL or not ahead:
        message = say(
            "No model is clearly better than the baseline in {metric}, over the folds and on the hold-out.",
            metric=analysis.metric,
        )
        remedy = say("Do not rely on this model. Look for more telling features or more rows.")
        return [Finding("no_better_than_baseline", message, remedy)]
    doubts: list[Block] = []
    by_simplicity = list(algorithms_for(evidence.winner.algorithm.kind))
    rivals = [
        name
        for name in comparison.index[comparison["p_value"] > _LEVEL]
        if by_simplicity.index(name) < by_simplicity.index(winner)
    ]
    if rivals:
        message = say(
            "The folds cannot tell the winner from these simpler models: {names}.", names=listed(rivals)
        )
        doubts.append(
            Finding(
                "simpler_model_as_good",
                message,
                say("Prefer one of them if the model must be explained."),
                "note",
            )
        )
    if comparison.at[winner, "fit"] == "overfit":
        message = say(
            "The winner overfits: it scores {training:.4g} on its own training rows and {validation:.4g} on others.",
            training=comparison.at[winner, "training"],
            validation=comparison.at[winner, "validation"],
        )
        doubts.append(
            Finding(
                "overfit",
                message,
                say("The hold-out score still holds. More rows would probably raise it."),
                "note",
            )
        )
    return doubts
