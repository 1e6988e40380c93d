"""Format 1 of clustering, reduction, rules and Bayesian networks."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {}
