"""Format 1 of the preparation steps."""

from collections.abc import Callable
from typing import Any

CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {}
