"""The baselines in a study."""

from assay.analyses.registry import BASELINE, Algorithm
from assay.blocks import Block, Text
from assay.data.prepared import TrainingRows
from assay.language import say
from assay.models.baseline import BaselineClassifier, BaselineRegressor


def explain_commonest(model: BaselineClassifier, rows: TrainingRows) -> list[Block]:
    label, share = str(model.classes_[model.class_prior_.argmax()]), model.class_prior_.max()
    sentence = say(
        "Always predicts {label!r}, the class of {share:.1%} of the training rows.", label=label, share=share
    )
    return [Text(sentence)]


def explain_mean(model: BaselineRegressor, rows: TrainingRows) -> list[Block]:
    return [Text(say("Always predicts {mean:.6g}, the mean of the training rows.", mean=model.mean_))]


ALGORITHMS = (
    Algorithm(
        "classify", BASELINE, "The commonest class", BaselineClassifier, "table", explain=explain_commonest
    ),
    Algorithm("regress", BASELINE, "The mean", BaselineRegressor, "table", explain=explain_mean),
)
