"""Reading sources, deciding types and roles, splitting rows and preparing columns."""

from importlib import import_module
from typing import Any

__all__ = [
    "Balance",
    "Discretize",
    "DropConstants",
    "Encode",
    "ExpandDates",
    "Extract",
    "HandleOutliers",
    "Impute",
    "NameStates",
    "Scale",
    "SelectFeatures",
    "StableWeights",
    "Step",
]


def __getattr__(name: str) -> Any:
    # Lazy, because the steps import scikit-learn, which `assay inspect` has no time for.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.steps"), name)
