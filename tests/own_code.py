"""The text of a module such as a user keeps beside a study."""

MODULE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

class Nearest(ClassifierMixin, BaseEstimator):
    def __init__(self, power=2):
        self.power = power

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres_ = np.array([np.asarray(X)[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        distances = (np.abs(np.asarray(X)[:, None] - self.centres_) ** self.power).sum(axis=2)
        return self.classes_[distances.argmin(axis=1)]

class PerYear(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(per_year=X["spend"] / X["age"])

def mistakes(truth, predicted):
    return float(np.mean(truth != predicted))
"""
