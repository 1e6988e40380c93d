"""Format 1 of the linear models, naive Bayes, the support vector machines and the neural networks."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {}
