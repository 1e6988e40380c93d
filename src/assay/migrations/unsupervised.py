"""Format 1 of clustering, reduction, rules and Bayesian networks."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}


def _start_was_not_kept(state: dict[str, Any]) -> None:
    if "labels_" in state:
        state["start_"] = {}


STATES: dict[str, Callable[[dict[str, Any]], object]] = {
    "KMeans": _start_was_not_kept,
    "GaussianMixture": _start_was_not_kept,
}
