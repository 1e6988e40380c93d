"""Format 1 of the linear models, naive Bayes, the support vector machines and the neural networks."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _rename_level(state: dict[str, Any]) -> None:
    if "level_" in state:  # An unfitted estimator has none.
        state["intercept_at_origin_"] = state.pop("level_")


def _add_members(state: dict[str, Any]) -> None:
    if "network_" in state:
        state["other_members_"] = []


def _add_members_and_embeddings(state: dict[str, Any]) -> None:
    _add_members(state)
    if "network_" in state:
        state["embedded_"] = np.zeros(0, np.intp)


def _keep_breaking_ties(state: dict[str, Any]) -> None:
    state["break_ties"] = True


CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = dict.fromkeys(
    ["LinearRegression", "Ridge", "Lasso", "LogisticRegression", "LinearDiscriminantAnalysis"], _rename_level
)
STATES |= dict.fromkeys(["CNNClassifier", "RNNClassifier", "RNNRegressor"], _add_members)
STATES |= dict.fromkeys(["MLPClassifier", "MLPRegressor"], _add_members_and_embeddings)
STATES["SVC"] = _keep_breaking_ties
