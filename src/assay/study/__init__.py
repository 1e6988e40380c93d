"""The settings of a study. The YAML file, the flags and the Python call all build one `Study`."""

from assay.study.building import build_study, change_study, parse_assignments
from assay.study.settings import KINDS, Kind, Study

__all__ = ["KINDS", "Kind", "Study", "build_study", "change_study", "parse_assignments"]
