"""Run records. A run never changes: it names its study, the outputs that it is made of, and its result."""

import logging
import math
import re
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay import frameworks
from assay.errors import InputError, unknown
from assay.workspace.home import Workspace, read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
RECORD = "run.json"
TRIMMED = "trimmed.json"
"""Stands beside the record of a run that keeps only the outputs of `MODEL_TASKS`."""
MODEL_TASKS = ("evaluate", "promote")
"""Their outputs are all that a model needs to predict, and to be compared as the champion."""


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
    split: str = "random"
    """How the rows were divided: random, group or time."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def leaderboard_frame(self) -> "pd.DataFrame":
        """The leaderboard, indexed by model."""
        return frameworks.notebook.leaderboard_frame(self)

    def charts(self) -> dict[str, Any]:
        """The report's figures as Altair charts, by title."""
        return frameworks.notebook.charts(self)

    def _repr_html_(self) -> str:
        return frameworks.notebook.summary(self)


@dataclass(frozen=True)
class Run:
    result: Result
    study: dict[str, Any]
    outputs: dict[str, dict[str, Any]]
    """The fields of each task's `Output`."""
    flow_run: str | None = None
    """Prefect's id for it."""

    def output_keys(self, tasks: Iterable[str] | None = None) -> set[str]:
        named = self.outputs.keys() if tasks is None else self.outputs.keys() & tasks
        return {self.outputs[task]["key"] for task in named} - {""}


def finite_or_none(score: float) -> float | None:
    """JSON has no NaN and no infinity. Adding 0 turns the -0.0 of a perfect log loss into 0.0."""
    return float(score) + 0.0 if math.isfinite(score) else None


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def save_run(workspace: Workspace, run: Run) -> Run:
    """The result names its files within the run's folder, so that a workspace can be moved."""
    record = workspace.runs / run.result.run / RECORD
    write_json(record, asdict(run))
    return read_run(record)


def find_run(workspace: Workspace, name: str) -> Run:
    """By its id, by `latest`, or by the id or the name that Prefect or MLflow shows for it."""
    if run_id := RUN_ID.fullmatch(name.rpartition(" ")[2]):
        for folder in (workspace.runs, workspace.fetched_runs):
            if (record := folder / run_id[0] / RECORD).exists():
                return read_run(record)
    runs = all_runs(workspace)
    if not runs:
        raise InputError(
            f"There is no run {name!r}: {workspace.root} has none. Run a study, or give --workspace."
        )
    for run in runs:
        if name in ("latest", run.flow_run, run.result.mlflow_run_id):
            return run
    raise unknown("run", name, [run.result.run for run in runs])


def all_runs(workspace: Workspace) -> list[Run]:
    """The newest first. A damaged record is named in a warning, and hides no other run."""
    runs = []
    for record in record_files(workspace):
        try:
            runs.append(read_run(record))
        except InputError as error:
            logging.getLogger("assay.progress").warning("Run %s is left out: %s", record.parent.name, error)
    return sorted(runs, key=lambda run: run.result.created, reverse=True)


def record_files(workspace: Workspace) -> list[Path]:
    return [path for path in workspace.runs.glob(f"*/{RECORD}") if RUN_ID.fullmatch(path.parent.name)]


def read_run(record: Path) -> Run:
    document = read_json(record)
    try:
        split = {"split": _split_of(document["study"])}  # Earlier releases did not record it.
        document["result"] = Result(**split | document["result"])
        run = Run(**document)
        datetime.fromisoformat(run.result.created)
        run.output_keys()
        report = run.result.report and str(record.parent / run.result.report)
        files = [str(record.parent / name) for name in run.result.files]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{record} is damaged ({error}). Restore it or delete it.") from error
    return replace(run, result=replace(run.result, report=report, files=files))


def _split_of(settings: dict[str, Any]) -> str:
    split = settings.get("split", {})
    if split.get("time") or settings.get("layout", {}).get("window"):
        return "time"
    return "group" if split.get("group") else "random"


def require_table(workspace: Workspace, run: Run) -> None:
    """Refuse a run whose copy of the table is not kept here."""
    folder = workspace.runs / run.result.run
    if not (folder / RECORD).exists():
        raise InputError(
            f"Run {run.result.run} was made in another workspace, and only its model was fetched. "
            "Give that workspace with --workspace, or run the study here."
        )
    if (folder / TRIMMED).exists():
        raise InputError(
            f"`assay clean --keep` removed the table of run {run.result.run}, and kept only its model and "
            "its report. Use a newer run, or run the study again."
        )
