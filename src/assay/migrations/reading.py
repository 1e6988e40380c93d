"""Format 1 of what the reader learned about columns."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {}
