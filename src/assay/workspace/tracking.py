"""MLflow's view of the workspace: an experiment per study, a parent run, and a child per candidate."""

import hashlib
import json
import math
import re
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Param, RunTag
from mlflow.models import Model

from assay.errors import TrackingError
from assay.workspace.entries import RUN_TAG, Child, Entry, Heading, given_tracking_uri, table_name
from assay.workspace.home import Workspace
from assay.workspace.logged_model import save_model
from assay.workspace.mlflow_client import connected, every_page, is_own_database, tracking_uri
from assay.workspace.registry import aliased_run, register, share

__all__ = ["TrackedRun", "aliased_run", "close_abandoned", "register", "share", "tracking_uri", "warm_up"]

_LONGEST_VALUE = 6_000
_LONGEST_KEY = 250
_KEY_PART = re.compile(r"[\w -]{1,60}")
_DESCRIPTION = "mlflow.note.content"


def warm_up(workspace: Workspace) -> None:
    """Do the slow part of connecting, and of saving a model, before a run needs them."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder), None, Model())
    if is_own_database(workspace):
        with connected(workspace) as client:
            client.search_experiments(max_results=1)
            client.search_registered_models(max_results=1)


@dataclass
class TrackedRun:
    """A run in MLflow, which can be watched there as it goes."""

    workspace: Workspace
    heading: Heading
    experiment: str | None = None
    parent: str | None = None
    _logged_children: set[str] = field(default_factory=set)
    _model_id: str | None = None
    _is_reachable: bool = True
    _background: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    _pending: list[Future[None]] = field(default_factory=list)

    def show_progress(self, *children: Child) -> None:
        """On another thread, where Ctrl-C cannot leave a write half done and the database locked."""
        if children or not self._pending:
            self._pending.append(self._background.submit(self._log_progress, list(children)))

    def _log_progress(self, children: list[Child]) -> None:
        """After a failure this does nothing. `finish` tries again, and reports what it meets."""
        if self._is_reachable:
            try:
                with self._connection() as (client, parent):
                    self._log_children(client, parent, children)
            except TrackingError:
                self._is_reachable = False

    def log_model(self, saved_model: Path, winner: Child) -> tuple[str, str]:
        """Return the ids of the parent run and of the logged model."""
        with self._opened() as (client, parent):
            self._model_id = _log_model(client, str(self.experiment), parent, saved_model, winner)
        return parent, self._model_id

    def finish(self, entry: Entry) -> str:
        """Return the id of the parent run."""
        result = entry.result
        with self._opened() as (client, parent):
            self._log_children(client, parent, entry.children)
            source = json.dumps({"uri": result.source or "DataFrame"}, ensure_ascii=False)
            data = Dataset(table_name(result.source), entry.data_digest, "local", source)
            client.log_inputs(parent, [DatasetInput(data, [InputTag("mlflow.data.context", "training")])])
            for folder, place in entry.artifacts.items():
                client.log_artifacts(parent, str(folder), place)

            scores = {
                f"holdout_{name}": [score] for name, score in result.holdout.items() if score is not None
            }
            for child in entry.children:
                if child.name == result.winner:
                    scores |= {
                        name: values for name, values in child.metrics.items() if name.startswith("cv_")
                    }
            tags = {"assay.status": result.status, "assay.kind": result.kind}
            tags |= {"winner": result.winner or "", "data_digest": entry.data_digest}
            messages = [f"{finding['message']} {finding['remedy']}" for finding in result.findings]
            tags[_DESCRIPTION] = _as_code("\n\n".join([result.verdict, *messages]))
            client.log_batch(
                parent,
                _metrics(scores, self._model_id),
                _parameters(_flattened(entry.settings) | {"rows": result.rows}),
                [RunTag(name, value) for name, value in tags.items()],
            )
            client.set_terminated(parent, "FAILED" if result.status == "stopped" else "FINISHED")
        return parent

    def fail(self, reason: str, status: str = "FAILED") -> None:
        """Record why the run ended. If MLflow fails too, the run's own error matters more."""
        wait(self._pending)
        self._pending.clear()
        if self._is_reachable or self.parent:
            with suppress(TrackingError), self._opened() as (client, parent):
                _close(client, parent, status, reason)

    def _opened(self) -> AbstractContextManager[tuple[MlflowClient, str]]:
        """Once the progress is written."""
        while self._pending:
            self._pending.pop(0).result()
        return self._connection()

    @contextmanager
    def _connection(self) -> Iterator[tuple[MlflowClient, str]]:
        heading = self.heading
        with connected(self.workspace) as client:
            if self.parent is None:
                self.experiment = experiment_for(client, self.workspace, heading)
                start = int(datetime.fromisoformat(heading.created).timestamp() * 1000)
                tags = {RUN_TAG: heading.run, "assay.status": "running", **heading.tags}
                self.parent = client.create_run(self.experiment, start, tags, heading.run).info.run_id
            yield client, self.parent

    def _log_children(self, client: MlflowClient, parent: str, children: list[Child]) -> None:
        for child in children:
            if child.name in self._logged_children:
                continue
            tags = {"mlflow.parentRunId": parent, RUN_TAG: self.heading.run, "status": child.status}
            tags["reason"] = child.reason[:_LONGEST_VALUE]
            # A chart's legend shows only the name, for the children of many parents.
            name = f"{child.name} {self.heading.run}"
            run = client.create_run(str(self.experiment), tags=tags, run_name=name).info.run_id
            client.log_batch(
                run, _metrics(child.metrics), _parameters({"model": child.name, **child.parameters})
            )
            client.set_terminated(run, "FAILED" if child.status == "failed" else "FINISHED")
            self._logged_children.add(child.name)


def close_abandoned(workspace: Workspace, run_id: str, reason: str) -> None:
    with connected(workspace) as client:
        experiments = [experiment.experiment_id for experiment in every_page(client.search_experiments)]
        for run in client.search_runs(experiments, f"tags.`{RUN_TAG}` = '{run_id}' and status = 'RUNNING'"):
            _close(client, run.info.run_id, "KILLED", reason)


def _close(client: MlflowClient, run: str, status: str, reason: str) -> None:
    tags = {"assay.status": status.lower(), "reason": reason[:_LONGEST_VALUE], _DESCRIPTION: _as_code(reason)}
    client.log_batch(run, tags=[RunTag(name, value) for name, value in tags.items()])
    client.set_terminated(run, status)


def experiment_for(client: MlflowClient, workspace: Workspace, heading: Heading) -> str:
    """A named study has its own. Otherwise the table, the target and the kind decide."""
    identity = {} if heading.name else {"assay.source": (heading.source or "DataFrame")[:_LONGEST_VALUE]}
    if heading.kind and not heading.name:
        identity["assay.kind"] = heading.kind
    with workspace.lock("experiments"):
        for name in _experiment_names(heading):
            if (experiment := client.get_experiment_by_name(name)) is None:
                is_served = (given_tracking_uri() or "").startswith(("http", "databricks"))
                location = None if is_served else workspace.mlflow_artifacts.as_uri()
                tags = {"mlflow.experimentKind": "custom_model_development", **identity}
                return client.create_experiment(name, location, tags)
            if all(experiment.tags.get(tag, value) == value for tag, value in identity.items()):
                break
        assert experiment is not None  # The last name is this study's alone.
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        for tag in identity.keys() - experiment.tags.keys():
            client.set_experiment_tag(experiment.experiment_id, tag, identity[tag])
        return experiment.experiment_id


def _experiment_names(heading: Heading) -> list[str]:
    """The plainest first. A later one is taken when another table or kind has the earlier."""
    if heading.name:
        return [heading.name]
    plain = f"{table_name(heading.source)}: {(heading.target or heading.kind or '')[:200]}"
    place = Path((heading.source or "").split("?")[0]).parent.name[:40]
    details = ", ".join(filter(None, [heading.kind, place]))
    fingerprint = hashlib.sha256(f"{heading.source} {heading.kind}".encode()).hexdigest()[:8]
    return [plain, f"{plain} ({details})", f"{plain} ({details}, {fingerprint})"]


def _log_model(client: MlflowClient, experiment: str, run: str, saved_model: Path, winner: Child) -> str:
    parameters = {each.key: each.value for each in _parameters({"model": winner.name, **winner.parameters})}
    logged = client.create_logged_model(
        experiment, "model", run, {"algorithm": winner.name}, parameters, model_type=winner.name
    )
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder), saved_model, Model(logged.artifact_location, run, model_id=logged.model_id))
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run, [LoggedModelOutput(logged.model_id, 0)])
    return logged.model_id


def _metrics(metrics: Mapping[str, list[float]], model_id: str | None = None) -> list[Metric]:
    now = int(time.time() * 1000)
    return [
        Metric(_key(name), value, now, step, model_id=model_id)
        for name, values in metrics.items()
        for step, value in enumerate(values)
        if math.isfinite(value)
    ]


def _parameters(parameters: Mapping[str, Any]) -> list[Param]:
    values = {_key(name): str(value)[:_LONGEST_VALUE] for name, value in parameters.items()}
    return [Param(key, value) for key, value in values.items()]


def _key(name: str) -> str:
    """MLflow refuses a whole batch for one key with other punctuation."""
    return re.sub(r"[^\w. -]|^\.", "_", name)[:_LONGEST_KEY]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A section whose keys are the user's own words is one parameter, so that they stay as written.

    >>> _flattened({"network": {"score": "bic", "hidden": {"天气（隐）": 2}}})
    {'network.score': 'bic', 'network.hidden': '{"天气（隐）": 2}'}
    """
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_section = isinstance(value, Mapping) and key not in ("columns", "loss")
        if is_section and all(map(_KEY_PART.fullmatch, value)):
            flat |= _flattened(value, f"{prefix}{key}.")
        elif value not in (None, {}, []):
            is_nested = isinstance(value, dict | list)
            flat[prefix + key] = json.dumps(value, ensure_ascii=False) if is_nested else value
    return flat


def _as_code(text: str) -> str:
    """MLflow renders a description as Markdown, where an indented block stays text."""
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, 110) or [""]]
    return "\n".join(f"    {line}" for line in lines)[:_LONGEST_VALUE]
