"""What scikit-learn's inspection tools and scorers ask of a fitted estimator, for a saved model."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags
from sklearn.utils.metaestimators import available_if

from assay.analyses.records import SavedModel
from assay.data.prediction_files import PROBLEM
from assay.errors import InputError


def _is_classifier(model: "Inspectable") -> bool:
    return model.saved.settings["kind"] == "classify"


class Inspectable:
    saved: SavedModel
    predict: Callable[..., Any]

    @property
    def classes_(self) -> np.ndarray:
        if not _is_classifier(self):
            raise AttributeError("Only a classification has classes_.")
        target, classes = self.saved.settings["target"], self.saved.model.classes
        is_boolean = any(column.boolean for column in self.saved.columns if column.name == target)
        return classes == "True" if is_boolean else classes

    @available_if(_is_classifier)
    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """A column for each of `classes_`."""
        names = [f"probability_{label}" for label in self.saved.model.classes.tolist()]
        return self._answers(X)[names].to_numpy(np.float64)

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R², as scikit-learn's estimators give."""
        mixin = ClassifierMixin if _is_classifier(self) else RegressorMixin
        return float(mixin.score(self, X, y, sample_weight))

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """scikit-learn takes nothing for an estimator that lacks this method."""
        raise InputError("A saved model cannot be fitted again. Run a new study with assay.run.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        if _is_classifier(self):
            return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
        if self.saved.settings["kind"] == "regress":
            return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())
        return Tags(None, TargetTags(required=False))

    def _answers(self, X: pd.DataFrame) -> pd.DataFrame:
        """An array has no place for a row's problem, so any problem is an error."""
        if not isinstance(X, pd.DataFrame):
            raise InputError("Give scikit-learn a DataFrame: a saved model finds its columns by name.")
        answers = self.predict(X)
        if len(problems := answers[PROBLEM].dropna()):
            raise InputError(f"Row {problems.index[0]} has no prediction: {problems.iloc[0]}")
        return answers
