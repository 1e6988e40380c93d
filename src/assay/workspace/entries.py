"""What MLflow is told about a run. Importing this does not load MLflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from assay.workspace.runs import Result

CHAMPION = "champion"


class Child(NamedTuple):
    name: str
    status: str
    reason: str
    parameters: Mapping[str, Any]
    metrics: Mapping[str, list[float]]
    """A value for each fold, or just one."""


class Entry(NamedTuple):
    """All that MLflow is told about one run."""

    result: Result
    settings: Mapping[str, Any]
    data_digest: str
    children: list[Child]
    artifacts: list[Path]
    """Folders whose contents become the run's artifacts."""
    model: Path | None
    tags: Mapping[str, str]
