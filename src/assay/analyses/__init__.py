"""What differs by kind of study. Looking up the kind's `Analysis` is the only dispatch."""

from importlib import import_module
from typing import TYPE_CHECKING

from assay import codec
from assay.study import Study

if TYPE_CHECKING:
    from assay.analyses.base import Analysis


def analysis_for(study: Study) -> "Analysis":
    """`ClusterAnalysis` of the package `cluster`, and so on. Until the kind is known, the supervised one."""
    kind: str = study.kind or "supervised"
    if kind in ("regress", "supervised") and study.layout.horizon:
        kind = "forecast"  # A regression too, whose features are built from the past.
    return getattr(import_module(f"{__name__}.{kind}.analysis"), f"{kind.capitalize()}Analysis")(study)


_OF_FORECASTS = ("Past", "SeasonalNaive", "Smoothed", "Regressed")
codec.on_unknown_class(lambda name: name in _OF_FORECASTS and import_module(f"{__name__}.forecast.past"))
