"""Format 1 of trees and their ensembles."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _pruning_path_as_pair(state: dict[str, Any]) -> None:
    if (line := state.get("pruning_path_")) is not None:
        state["pruning_path_"] = (line.x, line.y)


def _unknown_node_statistics(state: dict[str, Any]) -> None:
    state["weights"] = np.full(len(state["nodes"]), np.nan, np.float32)
    if not len(state["gains"]):  # Forests kept only their overall importances.
        state["gains"] = np.full(len(state["nodes"]), np.nan)


CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {
    "AdaBoostClassifier": lambda state: state.pop("first_trees_", None),
    "Members": _unknown_node_statistics,
    "DecisionTreeClassifier": _pruning_path_as_pair,
    "DecisionTreeRegressor": _pruning_path_as_pair,
}
