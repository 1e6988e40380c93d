"""Format 1 of a study's own records."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {}
