"""The modules that wrap a framework which is slow to import. Each loads when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _LazyModule:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    from assay.expectations import validation
    from assay.reports import notebook, page
    from assay.workspace import tracking
else:
    validation = _LazyModule("assay.expectations.validation")
    notebook = _LazyModule("assay.reports.notebook")
    page = _LazyModule("assay.reports.page")
    tracking = _LazyModule("assay.workspace.tracking")

__all__ = ["notebook", "page", "tracking", "validation"]
