"""What differs by kind of study. Looking up the kind's `Analysis` is the only dispatch."""

from importlib import import_module
from typing import TYPE_CHECKING

from assay.study import Study

if TYPE_CHECKING:
    from assay.analyses.base import Analysis


def analysis_for(study: Study) -> "Analysis":
    """The class `Cluster` of the module `cluster`, and so on. Until the kind is known, `Supervised`."""
    kind = study.kind or "supervised"
    return getattr(import_module(f"{__name__}.{kind}.analysis"), kind.capitalize())(study)
