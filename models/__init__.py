"""The course's algorithms, as scikit-learn estimators. Each is imported when it is first used."""

from importlib import import_module
from typing import Any

if __name__ != "assay.models":
    # Numba's cache records the module's name, so a second name would corrupt it.
    raise ImportError("Import this package as assay.models.")

from assay import codec
from assay.models.registry import ALGORITHMS

_MODULES = {algorithm.class_name: algorithm.module for algorithm in ALGORITHMS} | {
    "svd": "reduction.svd",
    "load_model": "files",
    "save_model": "files",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


codec.on_unknown_class(lambda name: name in _MODULES and __getattr__(name))
