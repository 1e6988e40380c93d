"""MLflow's view of the workspace: an experiment per study, a parent run, and a child per candidate."""

import json
import logging
import math
import os
import sqlite3
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from sqlalchemy.exc import OperationalError

from assay.data.reading.sources import scrubbed, without_secrets
from assay.errors import InputError, TrackingError
from assay.workspace.entries import CHAMPION, Entry
from assay.workspace.home import Workspace
from assay.workspace.runs import Result

_RUN_TAG = "assay.run"
_LONGEST_VALUE = 6_000
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]

logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)
logging.getLogger("mlflow").setLevel(logging.WARNING)
logging.getLogger("alembic").setLevel(logging.WARNING)


def warm_up(workspace: Workspace) -> None:
    """Do the slow part of connecting, and of saving a model, before a run needs them."""
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        with connected(workspace) as client:
            client.search_experiments(max_results=1)
    with tempfile.TemporaryDirectory() as folder:
        _save_model(folder, None, Model())


def tracking_uri(workspace: Workspace) -> str:
    """The user's server, or else the workspace's database, brought up to date."""
    if given := os.environ.get("MLFLOW_TRACKING_URI"):
        return given
    database = workspace.root / "mlflow.db"
    uri = f"sqlite:///{database.as_posix().replace('%', '%25').replace('?', '%3F')}"

    def migrate() -> None:
        if database.exists():
            subprocess.run(
                [sys.executable, "-m", "mlflow", "db", "upgrade", uri], check=True, capture_output=True
            )
        else:
            from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

            # A client would put the default experiment's artifacts in the working directory.
            SqlAlchemyStore(uri, (workspace.root / "mlartifacts").as_uri())

    workspace.migrate(database, mlflow.__version__, migrate)
    _follow_move(database, (workspace.root / "mlartifacts").as_uri())
    return uri


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores full paths, and would go on writing where a moved or copied workspace used to be."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        (default,) = connection.execute(
            "SELECT artifact_location FROM experiments ORDER BY experiment_id"
        ).fetchone()
        if (before := default.removesuffix("/0")) != artifacts:
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, artifacts)
                )


@contextmanager
def connected(workspace: Workspace) -> Iterator[MlflowClient]:
    # MLflow's own default waits four minutes for a server that has gone.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    uri = os.environ.get("MLFLOW_TRACKING_URI") or str(workspace.root / "mlflow.db")
    try:
        yield MlflowClient(*[tracking_uri(workspace)] * 2)
    except (MlflowException, OperationalError, sqlite3.DatabaseError, OSError) as error:
        reason = scrubbed(str(error), uri).splitlines()[0][:300]
        raise TrackingError(f"MLflow at {without_secrets(uri)} failed: {reason}") from None


def record(workspace: Workspace, entry: Entry) -> tuple[str, str, str | None]:
    """Return the ids of the experiment, the parent run and the logged model."""
    result = entry.result
    with connected(workspace) as client:
        experiment = _experiment(client, workspace, result)
        tags = {_RUN_TAG: result.run, "assay.status": result.status, "assay.kind": result.kind, **entry.tags}
        notes = "\n\n".join([result.verdict, *(finding["message"] for finding in result.findings)])
        tags |= {
            "mlflow.note.content": _as_code(notes),
            "winner": result.winner or "",
            "data_digest": entry.data_digest,
        }
        parent = client.create_run(experiment, _milliseconds(result.created), tags, result.run).info.run_id
        try:
            model_id = entry.model and _log_model(client, experiment, parent, entry.model)
            scores = {
                f"holdout_{name}": [score] for name, score in result.holdout.items() if score is not None
            }
            _log(client, parent, _flattened(entry.settings) | {"rows": result.rows}, scores)
            source = json.dumps({"uri": result.source or "DataFrame"}, ensure_ascii=False)
            data = Dataset(_table_name(result), entry.data_digest, "local", source)
            client.log_inputs(parent, [DatasetInput(data, [InputTag("mlflow.data.context", "training")])])
            for folder in entry.artifacts:
                client.log_artifacts(parent, str(folder))
            for child in entry.children:
                tags = {
                    "mlflow.parentRunId": parent,
                    _RUN_TAG: result.run,
                    "status": child.status,
                    "reason": child.reason[:_LONGEST_VALUE],
                }
                run = client.create_run(experiment, tags=tags, run_name=child.name).info.run_id
                _log(client, run, {"model": child.name, **child.parameters}, child.metrics)
                client.set_terminated(run, "FAILED" if child.status == "failed" else "FINISHED")
        except BaseException:
            close_abandoned(workspace, result.run)
            raise
        client.set_terminated(parent, "FAILED" if result.status == "stopped" else "FINISHED")
    return experiment, parent, model_id or None


def close_abandoned(workspace: Workspace, run_id: str) -> None:
    with connected(workspace) as client:
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        for run in client.search_runs(experiments, f"tags.`{_RUN_TAG}` = '{run_id}' and status = 'RUNNING'"):
            client.set_terminated(run.info.run_id, "KILLED")


def register(
    workspace: Workspace, result: Result, model_id: str, replaces: str | None, promote: bool
) -> None:
    """Add a version. It becomes the champion only if the run that it beat still holds the alias."""
    name = str(result.name)
    with workspace.lock("registry"), connected(workspace) as client:
        if not _registered(client, name):
            client.create_registered_model(name)
        source = client.get_logged_model(model_id).artifact_location
        tags = {_RUN_TAG: result.run}
        added = client.create_model_version(name, source, result.mlflow_run_id, tags, model_id=model_id)
        if promote and aliased_run(workspace, name, CHAMPION) == replaces:
            client.set_registered_model_alias(name, CHAMPION, added.version)


def aliased_run(workspace: Workspace, name: str, alias: str) -> str | None:
    """The assay run behind NAME@alias. The registry decides, so an alias moved in its UI is followed."""
    with connected(workspace) as client:
        if not _registered(client, name) or alias not in (
            aliases := client.get_registered_model(name).aliases
        ):
            return None
        tags = client.get_model_version(name, aliases[alias]).tags
    if _RUN_TAG not in tags:
        raise InputError(f"{name}@{alias} was not registered by assay. Move the alias to a version that was.")
    return tags[_RUN_TAG]


def registered_runs(workspace: Workspace) -> set[str]:
    with connected(workspace) as client:
        page = client.search_model_versions()
        versions = list(page)
        while page.token:
            page = client.search_model_versions(page_token=page.token)
            versions += page
    return {version.tags[_RUN_TAG] for version in versions if _RUN_TAG in version.tags}


def _registered(client: MlflowClient, name: str) -> bool:
    return bool(client.search_registered_models(f"name = '{name}'"))


def _table_name(result: Result) -> str:
    return Path((result.source or "DataFrame").split("?")[0]).name[:200]


def _experiment(client: MlflowClient, workspace: Workspace, result: Result) -> str:
    name = result.name or f"{_table_name(result)}: {(result.target or result.kind)[:200]}"
    with workspace.lock("experiments"):
        if (found := client.get_experiment_by_name(name)) is None:
            own = not os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http", "databricks"))
            location = (workspace.root / "mlartifacts").as_uri() if own else None
            return client.create_experiment(
                name, location, {"mlflow.experimentKind": "custom_model_development"}
            )
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return found.experiment_id


def _log(
    client: MlflowClient, run: str, parameters: Mapping[str, Any], metrics: Mapping[str, list[float]]
) -> None:
    now = int(time.time() * 1000)
    client.log_batch(
        run,
        [
            Metric(name, value, now, step)
            for name, values in metrics.items()
            for step, value in enumerate(values)
            if math.isfinite(value)
        ],
        [Param(name, str(value)[:_LONGEST_VALUE]) for name, value in parameters.items()],
    )


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The user's column and class names go in values, because MLflow's keys refuse most punctuation."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and key not in ("columns", "loss"):
            flat |= _flattened(value, f"{prefix}{key}.")
        elif value not in (None, {}, []):
            flat[prefix + key] = (
                json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
            )
    return flat


def _log_model(client: MlflowClient, experiment: str, run: str, model: Path) -> str:
    logged = client.create_logged_model(experiment, "model", run)
    with tempfile.TemporaryDirectory() as folder:
        _save_model(folder, str(model), Model(logged.artifact_location, run, model_id=logged.model_id))
        client.log_model_artifacts(logged.model_id, folder)
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run, [LoggedModelOutput(logged.model_id, 0)])
    return logged.model_id


def _save_model(folder: str, data: str | None, description: Model) -> None:
    # No signature: MLflow's types refuse ordinary rows, such as a gap among integers.
    mlflow.pyfunc.save_model(
        folder,
        loader_module="assay.predictor",
        data_path=data,
        mlflow_model=description,
        pip_requirements=[f"mlflow=={mlflow.__version__}"],
        metadata={"assay_version": version("assay")},
    )


def _as_code(text: str) -> str:
    """MLflow renders a description as Markdown, where an indented block stays text."""
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, 110) or [""]]
    return "\n".join(f"    {line}" for line in lines)[:_LONGEST_VALUE]


def _milliseconds(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp() * 1000)
