"""The modules that wrap a framework which is slow to import. Importing this loads none of them."""

from typing import TYPE_CHECKING

from assay.aside import Aside

if TYPE_CHECKING:
    from assay.expectations import validation
    from assay.reports import page
    from assay.workspace import tracking
else:
    validation = Aside("assay.expectations.validation")
    page = Aside("assay.reports.page")
    tracking = Aside("assay.workspace.tracking")

__all__ = ["page", "tracking", "validation"]
