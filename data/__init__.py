"""Reading sources, deciding types and roles, splitting rows and preparing columns."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """The classes of `steps`. They import scikit-learn, which `assay inspect` has no time for."""
    if name[0].isupper() and name in (steps := import_module(f"{__name__}.steps")).__all__:
        return getattr(steps, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
