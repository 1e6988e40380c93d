"""The other candidates against the winner: how each fits, and which would do as well."""

import math

import pandas as pd

from assay.analyses.comparing import LEVEL, corrected_t_test, fold_score, validation_share
from assay.analyses.metrics import shown
from assay.analyses.records import Evidence, Standing
from assay.analyses.registry import BASELINE, BLEND, algorithms_for
from assay.analyses.supervised.scoring import SupervisedScoring
from assay.blocks import Block, Finding, Table, Text
from assay.language import listed, paragraph, say

READABLE = (
    "naive_bayes",
    "lda",
    "logistic",
    "perceptron",
    "ols",
    "ridge",
    "lasso",
    "cls",
    "id3",
    "cart",
    "c45",
)
"""The models whose every step a person can follow."""

_EQUAL_GAIN = 0.75
_COUNTED = ("accuracy", "error_rate", "balanced_accuracy", "f1_macro", "f1", "precision", "recall")
# As shares of the baseline's error.
_OVERFIT_GAP, _UNDERFIT_GAP = 0.25, 0.15


def compare(scoring: SupervisedScoring, evidence: Evidence) -> pd.DataFrame:
    """For each candidate: its two scores, a verdict on its fit, and the test against the winner."""
    metric, standings, folds = scoring.metric, evidence.standings, evidence.folds.pairs(evidence.training)
    winner, ratio = standings[0], validation_share(evidence)
    step = 1 / min(len(validation) for _, validation in folds) if metric in _COUNTED else 0.0

    def error(score: float) -> float:
        return 1 - score if scoring.higher_is_better else score

    def training_score(standing: Standing) -> float:
        return float(pd.Series([fold.training.get(metric, math.nan) for fold in standing.folds]).mean())

    trivial = error(next(standing for standing in standings if standing.model == BASELINE).mean(metric))
    best = min(standings, key=lambda standing: error(standing.mean(metric)))
    least = error(best.mean(metric))
    lines = {}
    for standing in standings:
        seen, unseen = error(training_score(standing)), error(standing.mean(metric))
        # Noise keeps every model's error high, so only a model that another beats can be said to underfit.
        is_beaten = corrected_t_test(best.scores(metric) - standing.scores(metric), ratio, step) <= LEVEL
        underfit = is_beaten and seen - least > _UNDERFIT_GAP * trivial
        fit = "overfit" if unseen - seen > _OVERFIT_GAP * trivial else "underfit" if underfit else "balanced"
        p_value = corrected_t_test(winner.scores(metric) - standing.scores(metric), ratio, step)
        lines[standing.model] = (
            training_score(standing),
            standing.mean(metric),
            "" if math.isnan(seen) else fit,
            math.nan if standing is winner else p_value,
        )
    compared = pd.DataFrame.from_dict(lines, "index", columns=["training", "validation", "fit", "p_value"])
    if scoring.merit(winner.mean(metric)) <= scoring.merit(compared.at[BASELINE, "validation"]):
        compared.at[BASELINE, "p_value"] = math.nan  # A named model may be clearly worse than the baseline.
    return compared


def comparison_table(compared: pd.DataFrame) -> Table:
    words = {"overfit": say("overfit"), "underfit": say("underfit"), "balanced": say("balanced")}
    frame = compared.replace({"fit": words}).rename_axis(say("Model"))
    names = {"training": say("Training"), "validation": say("Validation"), "fit": say("Fit")}
    note = say(
        "Overfit: validation error exceeds training error by over a quarter of the baseline's error. "
        "Underfit: even the training error is well above the best validation error. p is from the corrected "
        "paired t test against the winner, over the folds."
    )
    return Table(say("Training against validation"), frame.rename(columns=names), note)


def alternatives(scoring: SupervisedScoring, evidence: Evidence) -> list[Block]:
    """What a blend is made of, and the best of the single and of the readable models."""
    winner, metric = evidence.standings[0], scoring.metric
    single = next(standing for standing in evidence.standings if standing.model != BLEND)
    readable = next((standing for standing in evidence.standings if standing.model in READABLE), None)
    sentences = []
    if winner.model == BLEND:
        weights = evidence.validation(BLEND).weights
        members = say(", ").join(f"{name} {weight:.0%}" for name, weight in weights.items())
        sentences += [
            say("The blend mixes {members}.", members=members),
            say(
                "In cross-validation it scores {blend}, and the best single model, {name}, {score}.",
                blend=fold_score(winner, metric, winner),
                name=single.model,
                score=fold_score(single, metric, winner),
            ),
        ]
    if readable is not None and readable is not winner:
        sentences.append(
            say(
                "The best model that a person can read is {name}, with {score} in cross-validation.",
                name=readable.model,
                score=fold_score(readable, metric, winner),
            )
        )
    return [Text(paragraph(*sentences))] if sentences else []


def doubts(scoring: SupervisedScoring, compared: pd.DataFrame) -> list[Block]:
    """About a winner that is better than the baseline."""
    winner, found = compared.index[0], []
    by_simplicity = [*algorithms_for(str(scoring.study.kind)), winner]
    # An erratic model escapes the test however poor it is, so it must also keep most of the winner's gain.
    gains = (compared["validation"] - compared.at[BASELINE, "validation"]).map(scoring.merit)
    close = compared.index[(compared["p_value"] > LEVEL) & (gains > _EQUAL_GAIN * gains[winner])]
    simpler = [name for name in by_simplicity[: by_simplicity.index(winner)] if name in READABLE]
    if rivals := [name for name in simpler if name in close]:
        message = say(
            "The folds cannot tell the winner from these simpler models: {names}.", names=listed(rivals)
        )
        remedy = say("The simplest is named first. Prefer it if the model must be explained.")
        found.append(Finding("simpler_model_as_good", message, remedy, "note"))
    if compared.at[winner, "fit"] == "overfit":
        message = say(
            "The winner overfits: its {metric} is {training} on the rows it learned from and {validation} on "
            "others.",
            metric=scoring.metric,
            training=shown(compared.at[winner, "training"]),
            validation=shown(compared.at[winner, "validation"]),
        )
        remedy = say("The hold-out score allows for this. More rows would probably improve it.")
        found.append(Finding("overfit", message, remedy, "note"))
    return [*found]
