"""Models that ignore the features, or all but the time: what any other model has to beat."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from assay.models.base import Estimator
from assay.models.inputs import TableEstimator, check_classes, check_numbers, check_weights


class BaselineClassifier(ClassifierMixin, TableEstimator):
    """Predict the commonest class, with the classes' shares as probabilities.

    >>> BaselineClassifier().fit([[0], [1], [2]], ["a", "b", "b"]).predict([[0]]).tolist()
    ['b']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = len(self._learn_table(X))
        self.classes_, codes = check_classes(y, rows)
        totals = np.bincount(codes, check_weights(sample_weight, rows))
        self.class_prior_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = len(self._code_table(X, needed=lambda: ()))
        return np.tile(self.class_prior_, (rows, 1))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class BaselineRegressor(RegressorMixin, TableEstimator):
    """Predict the mean.

    >>> BaselineRegressor().fit([[0], [1]], [1, 3]).predict([[5]]).tolist()
    [2.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = len(self._learn_table(X))
        self.mean_ = float(np.average(check_numbers(y, rows), weights=check_weights(sample_weight, rows)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.full(len(self._code_table(X, needed=lambda: ())), self.mean_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class RecentValue(Estimator):
    """Predict the mean of the latest times, or of the latest at the same hour, weekday or month.

    `X` is a frame whose one column holds dates or numbers. The rule is the one that would have served the
    later training rows best.

    Attributes
    ----------
    cycle_
        "none", "hour", "day_of_week" or "month".
    count_
        How many of the latest times are averaged, for each place in the cycle.

    >>> RecentValue().fit(pd.DataFrame({"t": range(20)}), np.arange(20.0)).predict(pd.DataFrame({"t": [30]}))
    array([19.])
    """

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        means = pd.Series(y).groupby(X.iloc[:, 0].to_numpy()).mean()
        cycles = ["none", "day_of_week", "month", "hour"] if means.index.dtype.kind == "M" else ["none"]
        rules = [(cycle, count) for cycle in cycles for count in (30, 7, 3, 1, 100, len(means))]
        cuts = sorted({max(1, round(share * len(means))) for share in (0.6, 0.7, 0.8, 0.9)})

        def error(rule: tuple[str, int]) -> float:
            total = 0.0
            for cut in cuts:
                later = means.iloc[cut : cut + len(means) // 5 + 1]
                misses = self._learn(means.iloc[:cut], *rule)._at(later.index) - later.to_numpy()
                total += misses @ misses
            return total

        return self._learn(means, *min(rules, key=error))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._at(pd.Index(X.iloc[:, 0]))

    def _learn(self, means: pd.Series, cycle: str, count: int) -> Self:
        self.cycle_, self.count_ = cycle, min(count, len(means))
        places, values = self._places(means.index), means.to_numpy()
        self.values_ = np.full(25, values[-count:].mean())  # The last is for a row without a time.
        for place in np.unique(places):
            self.values_[place] = values[places == place][-count:].mean()
        return self

    def _at(self, times: pd.Index) -> np.ndarray:
        return self.values_[self._places(times)]

    def _places(self, times: pd.Index) -> np.ndarray:
        if self.cycle_ == "none":
            return np.zeros(len(times), np.intp)
        return np.nan_to_num(getattr(times, self.cycle_).to_numpy(np.float64), nan=-1).astype(np.intp)


class RepeatedLag(Estimator):
    """Of columns that hold earlier values of the target, repeat the one that was nearest to it.

    >>> lags = pd.DataFrame({"t-2": [1.0, 5, 1], "t-1": [5.0, 1, 5]})
    >>> RepeatedLag().fit(lags, np.array([1.0, 5, 1])).lag_
    't-2'
    """

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.mean_ = float(np.mean(y))
        self.lag_ = str((X.fillna(self.mean_).sub(y, axis=0) ** 2).mean().idxmin())
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return X[self.lag_].fillna(self.mean_).to_numpy(np.float64)
