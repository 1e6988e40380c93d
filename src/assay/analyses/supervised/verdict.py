"""The verdict on a supervised study's winner."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr

from assay.analyses.metrics import METRICS, interval, shown
from assay.analyses.records import Evaluation, Evidence, Standing
from assay.analyses.registry import BASELINE, algorithms_for
from assay.analyses.supervised import probing
from assay.blocks import Block, Finding, Section, Table, Text
from assay.language import counted, listed, paragraph, say

if TYPE_CHECKING:
    from assay.analyses.supervised.analysis import Supervised

LEVEL = 0.05
_EQUAL_GAIN = 0.75
_DECISIVE_ROWS = 20
_COUNTED = ("accuracy", "error_rate", "balanced_accuracy", "f1_macro")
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

    # The folds chose the winner, which flatters it there. So they count only if the hold-out agrees.
    merits = [analysis.merit(value) for value in (baseline[metric], scores[metric], low, high)]
    by_folds = comparison.at[BASELINE, "p_value"] <= LEVEL and (
        merits[1] > merits[0] or math.isnan(scores[metric])
    )
    by_holdout = len(holdout) >= _DECISIVE_ROWS and min(merits[2:]) > merits[0]
    better = model.name != BASELINE and (by_folds or by_holdout)
    verdict = _verdict(evidence, metric, scores[metric], (low, high), baseline[metric])
    table = pd.DataFrame({model.name: scores, BASELINE: baseline}).rename_axis(say("Metric"))
    return Evaluation(
        scores,
        [verdict, *_doubts(analysis, evidence, comparison, better)],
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
                    *probing.importance(analysis, model, evidence),
                ],
            ),
        ],
    )


def winner_and_score(evidence: Evidence, metric: str, score: float, ends: tuple[float, float]) -> list[str]:
    algorithm = evidence.winner.algorithm
    values = {"rows": counted(len(evidence.holdout), "held-out row"), "metric": metric, "score": shown(score)}
    sentences = [say("The winner is {name} ({title}).", name=algorithm.name, title=algorithm.described())]
    if math.isnan(score):
        sentences.append(say("Its {metric} is undefined on {rows}, whose target does not vary.", **values))
    elif math.isnan(ends[0]):
        sentences.append(say("On {rows}, its {metric} is {score}. No interval can be given.", **values))
    else:
        sentences.append(
            say(
                "On {rows}, which played no part in training or in choosing it, its {metric} is {score} "
                "(95% interval {low} to {high}).",
                low=shown(ends[0]),
                high=shown(ends[1]),
                **values,
            )
        )
    return sentences


def _verdict(
    evidence: Evidence, metric: str, score: float, ends: tuple[float, float], baseline: float
) -> Text:
    sentences = winner_and_score(evidence, metric, score, ends)
    if evidence.winner.algorithm.name != BASELINE and not math.isnan(score):
        sentences.append(
            say(
                "The baseline, which ignores the features, scores {baseline}: a difference of {gain}.",
                baseline=shown(baseline),
                gain=shown(score - baseline, "+"),
            )
        )
    return Text(paragraph(*sentences))


def scored_per_learned(evidence: Evidence) -> float:
    pairs = evidence.folds.pairs(evidence.training)
    return float(np.mean([len(scored) / len(learned) for learned, scored in pairs]))


def corrected_t_test(differences: np.ndarray, ratio: float, step: float = 0.0) -> float:
    """Nadeau and Bengio's two-sided p-value, which allows for the folds sharing their training rows.

    `ratio` is that of scored to learned rows. Scores that move by a `step` of one row often differ by the
    same amount in every fold. Their variance is then taken as that of rounding to the step, not as zero.

    >>> round(corrected_t_test(np.array([0.02, 0.01, 0.03, 0.0, 0.04]), 0.25), 4)
    0.1324
    """
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or not differences.any():
        return 1.0
    variance = max(differences.var(ddof=1), step**2 / 12)
    error = math.sqrt(variance * (1 / len(differences) + ratio))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0


def _compare(analysis: "Supervised", evidence: Evidence) -> pd.DataFrame:
    """For each candidate: its two scores, a verdict on its fit, and the test against the winner."""
    metric, standings, folds = analysis.metric, evidence.standings, evidence.folds.pairs(evidence.training)
    ratio = scored_per_learned(evidence)
    step = 1 / min(len(scored) for _, scored in folds) if metric in _COUNTED else 0.0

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
        p_value = corrected_t_test(standings[0].scores(metric) - standing.scores(metric), ratio, step)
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
        "Overfit: validation error exceeds training error by over a quarter of the baseline's error. "
        "Underfit: even the training error is well above the winner's validation error, or near the "
        "baseline's. p is from the corrected paired t test against the winner, over the folds."
    )
    return Table(say("Training against validation"), frame.rename(columns=names), note)


def _doubts(
    analysis: "Supervised", evidence: Evidence, comparison: pd.DataFrame, better: bool
) -> list[Block]:
    winner = comparison.index[0]
    if len(comparison) == 1:
        return []
    if not better:
        message = say(
            "No model is clearly better than the baseline in {metric}, over the folds and on the hold-out.",
            metric=analysis.metric,
        )
        remedy = say("Do not rely on this model. Look for more telling features or more rows.")
        return [Finding("no_better_than_baseline", message, remedy)]
    doubts: list[Block] = []
    by_simplicity = list(algorithms_for(evidence.winner.algorithm.kind))
    # An erratic model escapes the test however poor it is, so it must also keep most of the winner's gain.
    gains = (comparison["validation"] - comparison.at[BASELINE, "validation"]).map(analysis.merit)
    close = comparison.index[(comparison["p_value"] > LEVEL) & (gains > _EQUAL_GAIN * gains[winner])]
    rivals = [name for name in by_simplicity[: by_simplicity.index(winner)] if name in close]
    if rivals:
        message = say(
            "The folds cannot tell the winner from these simpler models: {names}.", names=listed(rivals)
        )
        doubts.append(
            Finding(
                "simpler_model_as_good",
                message,
                say("The simplest is named first. Prefer it if the model must be explained."),
                "note",
            )
        )
    if comparison.at[winner, "fit"] == "overfit":
        message = say(
            "The winner overfits: its {metric} is {training} on the rows it learned from and {validation} on "
            "others.",
            metric=analysis.metric,
            training=shown(comparison.at[winner, "training"]),
            validation=shown(comparison.at[winner, "validation"]),
        )
        doubts.append(
            Finding(
                "overfit",
                message,
                say("The hold-out score allows for this. More rows would probably improve it."),
                "note",
            )
        )
    return doubts
