"""The baselines in a study."""

from assay.analyses.registry import BASELINE, Algorithm
from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.language import counted, say
from assay.models.baseline import BaselineClassifier, BaselineRegressor, RecentValue, RepeatedLag


def explain_commonest(model: BaselineClassifier, rows: TrainingRows) -> list[Block]:
    label, share = str(model.classes_[model.class_prior_.argmax()]), model.class_prior_.max()
    sentence = say(
        "Always predicts {label!r}, the class of {share:.1%} of the training rows.", label=label, share=share
    )
    return [Text(sentence)]


def describe_recent(model: RecentValue | RepeatedLag) -> str:
    if isinstance(model, RepeatedLag):
        return say("The baseline repeats {lag!r}.", lag=model.lag_)
    value = say("the latest value")
    if model.count_ > 1:
        value = say("the mean of the latest {times}", times=counted(model.count_, "time"))
    return {
        "none": say("The baseline is {value} in training.", value=value),
        "hour": say("The baseline is {value} at the same hour.", value=value),
        "day_of_week": say("The baseline is {value} on the same weekday.", value=value),
        "month": say("The baseline is {value} in the same month.", value=value),
    }[model.cycle_]


def explain_mean(model: BaselineRegressor | RecentValue | RepeatedLag, rows: TrainingRows) -> list[Block]:
    if not isinstance(model, BaselineRegressor):
        return [Text(describe_recent(model))]
    return [Text(say("Always predicts {mean:.6g}, the mean of the training rows.", mean=model.mean_))]


ALGORITHMS = (
    Algorithm(
        "classify", BASELINE, "The commonest class", BaselineClassifier, "table", explain=explain_commonest
    ),
    Algorithm(
        "regress", BASELINE, "The mean, or a recent value", BaselineRegressor, "table", explain=explain_mean
    ),
)
