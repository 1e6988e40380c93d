"""MLflow's registry: the versions of each named study's model, and which of them is the champion."""

import json
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from assay.errors import InputError
from assay.workspace.entries import CHAMPION, RUN_TAG, Registration
from assay.workspace.home import Workspace, move, write_text
from assay.workspace.mlflow_client import connected, every_page, is_own_database
from assay.workspace.runs import MODEL_TASKS, RECORD, RUN_ID, Result, read_run

_SHARED = "assay"
"""The folder of a logged model's artifacts that holds its run's record and `MODEL_TASKS`' outputs."""
_SAVED_MODEL = "model"
"""The folder of an output that the logged model has as its data already."""


def register(
    workspace: Workspace, result: Result, model_id: str, replaces: str | None, promote: bool
) -> Registration:
    """Add a version. It becomes the champion only if the run that it beat still holds the alias."""
    name = str(result.name)
    with workspace.lock("registry"), connected(workspace) as client:
        _ignoring("RESOURCE_ALREADY_EXISTS", client.create_registered_model, name)
        model = client.get_logged_model(model_id)
        score = result.holdout.get(result.metric)
        tags = {RUN_TAG: result.run, "algorithm": result.winner, f"holdout_{result.metric}": score}
        added = client.create_model_version(
            name, model.artifact_location, result.mlflow_run_id, tags, model_id=model_id
        )
        # The model's page finds its versions by this tag, which a client leaves to its caller.
        link = json.dumps([{"name": name, "version": int(added.version)}], ensure_ascii=False)
        client.set_logged_model_tags(model_id, {MLFLOW_MODEL_VERSIONS: link})
        if promote and _champion(client, name) == replaces:
            client.set_registered_model_alias(name, CHAMPION, added.version)
        champion = _champion(client, name)  # A run in another workspace does not wait for our lock.
    return Registration(str(added.version), champion == result.run, champion)


def share(workspace: Workspace, run_id: str, model_id: str) -> None:
    """Store with the logged model what another workspace needs to use it as its champion."""
    record = workspace.runs / run_id / RECORD
    run = read_run(record)
    with connected(workspace) as client:
        client.log_model_artifact(model_id, str(record), _SHARED)
        for key in run.output_keys(MODEL_TASKS):
            for path in (workspace.outputs / key).iterdir():
                if path.is_file():
                    client.log_model_artifact(model_id, str(path), f"{_SHARED}/{key}")
                elif path.name != _SAVED_MODEL:
                    client.log_model_artifacts(model_id, str(path), f"{_SHARED}/{key}/{path.name}")


def aliased_run(workspace: Workspace, name: str, alias: str) -> str | None:
    found = aliased_version(workspace, name, alias)
    return None if found is None else found[0]


def aliased_version(workspace: Workspace, name: str, alias: str) -> tuple[str, str] | None:
    """The run and the version behind NAME@alias. The registry decides, so its UI can move the alias.

    A run that another workspace made is fetched, so `find_run` finds it and its model.
    """
    if is_own_database(workspace) and not workspace.root.exists():
        return None
    with connected(workspace) as client:
        if (version := _version_with_alias(client, name, alias)) is None:
            return None
        if (run_id := _run_of(client, version)) is None:
            raise InputError(f"{name}@{alias} is not a model of assay's. Move the alias to one that is.")
        if not any(
            (folder / run_id / RECORD).exists() for folder in (workspace.runs, workspace.fetched_runs)
        ):
            _fetch(client, workspace.create(), version, run_id)
    return run_id, str(version.version)


def runs_in_use(workspace: Workspace, results: Iterable[Result]) -> set[str]:
    """Those whose models are registered, here or in a registry that MLFLOW_TRACKING_URI named earlier."""
    with connected(workspace) as client:
        registered = {version.run_id for version in every_page(client.search_model_versions)}

        def is_elsewhere(result: Result) -> bool:
            return bool(result.name) and _if_exists(client.get_run, result.mlflow_run_id) is None

        return {each.run for each in results if each.mlflow_run_id in registered or is_elsewhere(each)}


def _champion(client: MlflowClient, name: str) -> str | None:
    version = _version_with_alias(client, name, CHAMPION)
    return None if version is None else _run_of(client, version) or f"version {version.version}"


def _version_with_alias(client: MlflowClient, name: str, alias: str) -> ModelVersion | None:
    model = _if_exists(client.get_registered_model, name)
    return client.get_model_version(name, model.aliases[alias]) if model and alias in model.aliases else None


def _run_of(client: MlflowClient, version: ModelVersion) -> str | None:
    """A version that was registered from MLflow's page has no tags, but its MLflow run has."""
    tags = version.tags
    if RUN_TAG not in tags and version.run_id and (run := _if_exists(client.get_run, version.run_id)):
        tags = run.data.tags
    return tags[RUN_TAG] if RUN_ID.fullmatch(tags.get(RUN_TAG, "")) else None


def _fetch(client: MlflowClient, workspace: Workspace, version: ModelVersion, run_id: str) -> None:
    location = client.get_model_version_download_uri(version.name, version.version)
    artifacts = get_artifact_repository(location, tracking_uri=client.tracking_uri)
    with tempfile.TemporaryDirectory(dir=workspace.outputs) as folder:
        download = Path(artifacts.download_artifacts("", folder))
        if not (download / _SHARED / RECORD).exists():
            raise InputError(
                f"Version {version.version} of {version.name} comes from run {run_id} of another workspace, "
                f"and was stored without that run's record. There, `assay rerun {run_id} report` adds a "
                "version that has it."
            )
        model_key = read_run(download / _SHARED / RECORD).outputs["evaluate"]["key"]
        for output in list((download / _SHARED).iterdir()):
            if output.name == model_key:
                move(download / "data" / _SAVED_MODEL, output / _SAVED_MODEL)
            with workspace.lock("outputs"):
                if output.is_dir() and not (workspace.outputs / output.name).exists():
                    move(output, workspace.outputs / output.name)
        record = workspace.fetched_runs / run_id / RECORD
        write_text(record, (download / _SHARED / RECORD).read_text(encoding="utf-8"))


def _if_exists(get: Callable[[Any], Any], name: object) -> Any:
    return _ignoring("RESOURCE_DOES_NOT_EXIST", get, name)


def _ignoring(error_code: str, call: Callable[[Any], Any], name: object) -> Any:
    try:
        return call(name)
    except MlflowException as error:
        if error.error_code != error_code:
            raise
        return None
