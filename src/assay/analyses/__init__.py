"""What differs by kind of study. Looking up the kind's `Analysis` is the only dispatch."""

from importlib import import_module
from typing import TYPE_CHECKING

from assay.study import Study

if TYPE_CHECKING:
    from assay.analyses.base import Analysis


def analysis_for(study: Study) -> "Analysis":
    """`ClusterAnalysis` of the package `cluster`, and so on. Until the kind is known, the supervised one."""
    kind = study.kind or "supervised"
    return getattr(import_module(f"{__name__}.{kind}.analysis"), f"{kind.capitalize()}Analysis")(study)
