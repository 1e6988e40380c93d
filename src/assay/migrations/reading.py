"""Format 1 of what the reader learned about columns."""

from collections.abc import Callable
from typing import Any


def _column(state: dict[str, Any]) -> None:
    """Only the categories that read as numbers were kept, and variants of a spelling stayed apart."""
    state.update(levels=state.pop("coded_as", ()), exact=True)
    state.update(stray_words=(), unit=None, zone=None, bounds=None, whole=False, limits="", flag_of=None)


CLASSES: dict[str, str] = {}
STATES: dict[str, Callable[[dict[str, Any]], object]] = {"Column": _column}
