"""Turn a call into a study, and refuse the commonest slips before any service has to start."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.data.reading.sources import is_url
from assay.errors import InputError, unknown
from assay.study import Study, build_study, change_study

if TYPE_CHECKING:
    import pandas as pd


def study_for(
    source: "str | Path | pd.DataFrame", settings: Mapping[str, Any]
) -> "tuple[Study, pd.DataFrame | None]":
    """The study, and the source if that is a frame."""
    if isinstance(source, str | Path):
        study, frame = _with_sample_target(build_study(source, settings)), None
        _require_source(study.source or "")
    elif hasattr(source, "iloc"):
        study, frame = build_study(None, settings), source
    else:
        raise InputError(
            f"The source is a {type(source).__name__}. Give a pandas DataFrame, a path or a URL."
        )
    if study.target is None and study.kind in (None, "classify", "regress"):
        raise InputError(
            "Name the column to predict with --target, or give --kind cluster, reduce, rules or network."
        )
    return study, frame


def _require_source(source: str) -> None:
    is_pattern = any(mark in source for mark in "*?[")
    if not (is_url(source) or source.startswith("sample:") or is_pattern or Path(source).exists()):
        raise InputError(f"There is no file {source}. Check the path, or try sample:penguins.")


def _with_sample_target(study: Study) -> Study:
    is_sample = (study.source or "").startswith("sample:")
    if not is_sample or study.target or study.kind not in (None, "classify", "regress"):
        return study
    from assay.data.samples import SAMPLES

    name = str(study.source).removeprefix("sample:")
    if name not in SAMPLES:
        raise unknown("sample", name, SAMPLES)
    return change_study(study, {"target": SAMPLES[name].target})
