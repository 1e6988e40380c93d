"""Run records. A run never changes: it names its study, the outputs that it is made of, and its result."""

import secrets
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from assay.errors import InputError, unknown
from assay.workspace.home import Workspace, read_json, write_json


@dataclass(frozen=True)
class Result:
    """What `assay.run` returns, and `assay run --json` prints."""

    run: str
    status: str
    """done; stopped, by a data check; or partial, after a rerun that left later results stale."""
    created: str
    name: str | None
    source: str | None
    target: str | None
    kind: str
    rows: int
    metric: str
    winner: str | None = None
    holdout: dict[str, float | None] = field(default_factory=dict)
    verdict: str = ""
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    findings: list[dict[str, str]] = field(default_factory=list)
    tasks: list[dict[str, Any]] = field(default_factory=list)
    report: str | None = None
    files: list[str] = field(default_factory=list)
    mlflow_run_id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Run:
    result: Result
    study: dict[str, Any]
    outputs: dict[str, dict[str, Any]]
    """The fields of each task's `Output`."""


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def save_run(workspace: Workspace, run: Run) -> Run:
    """The result names its files within the run's folder, so that a workspace can be moved."""
    write_json(workspace.runs / run.result.run / "run.json", asdict(run))
    return find_run(workspace, run.result.run)


def find_run(workspace: Workspace, name: str) -> Run:
    """By its id, or `latest`."""
    records = {path.parent.name: path for path in workspace.runs.glob("*/run.json")}
    if not records:
        raise InputError(
            f"There is no run {name!r}: {workspace.root} has none. Run a study, or give --workspace."
        )
    if name == "latest":
        return all_runs(workspace)[0]
    if name not in records:
        raise unknown("run", name, sorted(records, reverse=True))
    return _read(records[name])


def all_runs(workspace: Workspace) -> list[Run]:
    """The newest first."""
    runs = [_read(path) for path in workspace.runs.glob("*/run.json")]
    return sorted(runs, key=lambda run: run.result.created, reverse=True)


def _read(path: Path) -> Run:
    document = read_json(path)
    result = Result(**document["result"])
    report = result.report and str(path.parent / result.report)
    files = [str(path.parent / name) for name in result.files]
    return Run(replace(result, report=report, files=files), document["study"], document["outputs"])
