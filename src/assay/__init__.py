"""One command from a table to a tracked, explained, usable model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assay.api import compare, evaluate, load, rerun, run

__all__ = ["compare", "evaluate", "load", "rerun", "run"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `assay --help` and `assay.models` load only what they need.
    if name in __all__:
        return getattr(import_module("assay.api"), name)
    if name in ("models", "data", "errors"):
        return import_module(f"assay.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
