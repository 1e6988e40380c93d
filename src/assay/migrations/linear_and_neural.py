"""Format 1 of the linear models, naive Bayes, the support vector machines and the neural networks."""

from collections.abc import Callable
from typing import Any


def _rename_level(state: dict[str, Any]) -> None:
    if "level_" in state:  # An unfitted estimator has none.
        state["intercept_at_origin_"] = state.pop("level_")


CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = dict.fromkeys(
    ["LinearRegression", "Ridge", "Lasso", "LogisticRegression", "LinearDiscriminantAnalysis"], _rename_level
)
