"""A metric of the user's own: a scikit-learn scorer or its name, or a function such as f(y, predicted)."""

import inspect
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from assay.analyses.metrics import Metric, Outcomes, at_true_shares
from assay.errors import InputError
from assay.extensions import specs


class OwnMetric(NamedTuple):
    function: Metric
    higher_is_better: bool


def own_metric(setting: str | dict[str, Any], example_classes: list[list[object]]) -> OwnMetric | None:
    """None for a word that names nothing. `example_classes` are pairs of labels to try a function on."""
    from sklearn.metrics import get_scorer, get_scorer_names

    if not isinstance(setting, str):
        given = specs.build(setting)
    elif setting in get_scorer_names():
        given = get_scorer(setting)
    elif "." in setting or ":" in setting:
        given = specs.imported(setting)
    else:
        return None
    if not callable(given):
        raise InputError(f"The metric {specs.name_of(setting)} is no function. Name a function or a scorer.")
    required = [
        each
        for each in inspect.signature(given).parameters.values()
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    # A scorer accepts weights even where its function does not.
    takes_weights = "sample_weight" in inspect.signature(getattr(given, "_score_func", given)).parameters

    def function(outcomes: Outcomes) -> float:
        options = {}
        if outcomes.weights is not None and takes_weights:
            options["sample_weight"] = outcomes.weights
        elif outcomes.weights is not None:
            outcomes = outcomes.take(at_true_shares(outcomes.weights))
        model = _Regressor(outcomes) if outcomes.classes is None else _Classifier(outcomes)
        truth = outcomes.truth if outcomes.classes is None else np.array(outcomes.classes)[outcomes.truth]
        if len(required) >= 3:
            return float(given(model, np.zeros((len(truth), 1)), truth, **options))
        return float(given(truth, model.predict(None), **options))

    return OwnMetric(function, len(required) >= 3 or _rewards_being_right(function, example_classes, setting))


def _rewards_being_right(function: Metric, example_classes: list[list[object]], setting: Any) -> bool:
    """A plain function does not say which way is better, so it is shown right and wrong predictions."""
    classes, values = np.array([0, 0, 1, 1]), np.array([1.0, 2.0, 3.0, 5.0])
    examples = [Outcomes(classes, classes, classes=labels) for labels in example_classes]
    for right in examples or [Outcomes(values, values)]:
        with suppress(ValueError, TypeError, KeyError):
            difference = function(right) - function(right._replace(predicted=right.predicted[::-1]))
            if abs(difference) > 0:
                return difference > 0
    raise InputError(
        f"It is not clear whether a higher {specs.name_of(setting)} is better, or whether it takes "
        "probabilities. Give a scorer, made with sklearn.metrics.make_scorer."
    )


class _Answers(BaseEstimator):
    """Stands in for a model before a scorer, and gives the predictions that were made already."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes


class _Regressor(RegressorMixin, _Answers):
    def predict(self, X: object) -> np.ndarray:
        return self.outcomes.predicted


class _Classifier(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.outcomes.classes)

    def predict(self, X: object) -> np.ndarray:
        return self.classes_[self.outcomes.predicted]

    def predict_proba(self, X: object) -> np.ndarray | None:
        return self.outcomes.probabilities
