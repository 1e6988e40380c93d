"""What MLflow is told about a run, and where it is. Importing this does not load MLflow."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from assay.workspace.runs import Result

CHAMPION = "champion"
RUN_TAG = "assay.run"
MODEL_TRAINING_VIEW = "workflowType=machine_learning"
"""Without this in its address, MLflow's UI opens in its view for language models."""


class Heading(NamedTuple):
    """What is known of a run from its start."""

    run: str
    created: str
    name: str | None
    source: str | None
    target: str | None
    kind: str | None
    tags: Mapping[str, str]


class Child(NamedTuple):
    """One candidate."""

    name: str
    status: str
    reason: str
    parameters: Mapping[str, Any]
    metrics: Mapping[str, list[float]]
    """A value for each fold, or just one."""


class Entry(NamedTuple):
    """What is known of a run at its end."""

    result: Result
    settings: Mapping[str, Any]
    data_digest: str
    children: list[Child]
    artifacts: Mapping[Path, str | None]
    """Folders, each with its place among the run's artifacts."""


class Registration(NamedTuple):
    """What the registry did."""

    version: str
    promoted: bool
    champion: str | None
    """The run that holds the alias now."""


def table_name(source: str | None) -> str:
    return Path((source or "DataFrame").split("?")[0]).name[:200]


def given_tracking_uri() -> str | None:
    """MLFLOW_TRACKING_URI, with a full path if it names a SQLite file."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if uri and (path := uri.removeprefix("sqlite:///")) != uri and not Path(path).is_absolute():
        return f"{sqlite_uri(Path.cwd())}/{path}"
    return uri or None


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + "".join(quote(letter) if letter in "%?" else letter for letter in path.as_posix())
