"""Schedules are Prefect deployments, so they live in its database and survive a restart."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tzlocal import get_localzone_name

from assay.errors import InputError, unknown
from assay.services.servers import prefect_server, uses_own_server
from assay.study import build_study
from assay.study.building import STUDY_SUFFIXES
from assay.workspace.home import Workspace, write_text

POOL = "assay"
_LOCATION = "location.txt"
"""Where the workspace was when its deployments were last looked at."""

# Stored deployments name these, as prefect.yaml does.
_STUDY_ENTRYPOINT = "assay.flows.study.run_study"
_TOOL_ENTRYPOINTS = {"rerun": "assay.flows.study.rerun_task", "predict": "assay.flows.predict.predict_batch"}


def add(workspace: Workspace, study_file: Path, cron: str, timezone: str | None) -> list[dict[str, Any]]:
    """The file is read afresh for every run. Scheduling a study again changes its times, and no more."""
    if study_file.suffix.lower() not in STUDY_SUFFIXES:
        raise InputError(f"{study_file} is not a study file (.yaml). `assay init {study_file}` writes one.")
    name, path = prefect_name(build_study(study_file).name or study_file.stem), str(study_file.resolve())
    with prefect_server(workspace), _client() as client:
        from prefect.client.schemas.actions import DeploymentScheduleCreate

        schedule = _cron_schedule(cron, timezone)
        _follow_move(client, workspace)
        previous = _scheduled(client).get(name)
        if previous and (other := previous.parameters.get("study")) != path:
            raise InputError(
                f"The schedule {name!r} already runs {other}. Give this study another `name`, "
                "or remove that schedule with --remove."
            )
        is_active = previous is None or any(entry.active for entry in previous.schedules)
        _deploy(
            client,
            _STUDY_ENTRYPOINT,
            name,
            parameters={"study": path, "workspace": str(workspace.root)},
            schedules=[DeploymentScheduleCreate(schedule=schedule, active=is_active)],
            paused=previous is not None and previous.paused,
        )
        return _listing(client)


def remove(workspace: Workspace, name: str) -> list[dict[str, Any]]:
    with prefect_server(workspace), _client() as client:
        scheduled = _scheduled(client)
        if prefect_name(name) not in scheduled:
            raise unknown("schedule", name, scheduled)
        client.delete_deployment(scheduled[prefect_name(name)].id)
        return _listing(client)


def listed(workspace: Workspace) -> list[dict[str, Any]]:
    with prefect_server(workspace), _client() as client:
        _follow_move(client, workspace)
        return _listing(client)


def prepare_after_move(workspace: Workspace) -> None:
    """Call this before the scheduler starts, or it may queue a run for the folder that has gone."""
    if (workspace.prefect / "prefect.db").exists() and _last_root(workspace) != str(workspace.root):
        listed(workspace)


def deploy_tools(workspace: Workspace) -> None:
    """So that a task can be rerun, and a file scored, from the Prefect UI."""
    with prefect_server(workspace), _client() as client:
        _follow_move(client, workspace)
        for name, entrypoint in _TOOL_ENTRYPOINTS.items():
            _deploy(client, entrypoint, name, parameters={"workspace": str(workspace.root)})


def prefect_name(name: str) -> str:
    """Without the characters that Prefect refuses.

    >>> prefect_name("R&D")
    'R_D'
    """
    return re.sub(r"[/%&<>]", "_", name)


def _cron_schedule(cron: str, timezone: str | None) -> Any:
    from prefect.client.schemas.schedules import CronSchedule
    from pydantic import ValidationError

    try:
        return CronSchedule(cron=cron, timezone=timezone or get_localzone_name())
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")[:200]
        raise InputError(f'{reason} Give, say, --cron "0 2 * * *" --timezone Asia/Shanghai.') from None


def _deploy(client: Any, entrypoint: str, name: str, **options: Any) -> None:
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectNotFound
    from prefect.flows import load_flow_from_entrypoint
    from prefect.workers.process import ProcessWorker

    try:
        client.read_work_pool(POOL)
    except ObjectNotFound:
        # With the template given, the server does not fetch it from the internet.
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name=POOL, type="process", base_job_template=template))
    flow: Any = load_flow_from_entrypoint(entrypoint)
    client.create_deployment(
        client.create_flow(flow),
        name,
        description=(flow.description or "").partition("\nArgs:")[0].strip(),  # The form shows the rest.
        work_pool_name=POOL,
        entrypoint=entrypoint,
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        **options,
    )


def _follow_move(client: Any, workspace: Workspace) -> None:
    """Point the deployments of a moved or copied workspace at it, and the runs that they have queued."""
    from prefect.client.schemas.actions import DeploymentUpdate
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter

    last_root = _last_root(workspace)
    for deployment in _deployments(client):
        old_root = deployment.parameters.get("workspace")
        if old_root in (None, str(workspace.root)):
            continue
        # The user's own server may serve other workspaces too, among them the original of this copy.
        if not uses_own_server(workspace) and (old_root != last_root or Path(old_root).exists()):
            continue
        changes = {"workspace": str(workspace.root)}
        if isinstance(study := deployment.parameters.get("study"), str) and not Path(study).exists():
            with suppress(ValueError):  # On another drive, it did not move with the workspace.
                moved_too = (workspace.root / os.path.relpath(study, old_root)).resolve()
                changes["study"] = str(moved_too) if moved_too.exists() else study
        client.update_deployment(deployment.id, DeploymentUpdate(parameters=deployment.parameters | changes))
        for queued in client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment.id]}}),
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": ["SCHEDULED"]}}}),
        ):
            client.update_flow_run(queued.id, parameters=queued.parameters | changes)
    if last_root != str(workspace.root):
        write_text(workspace.prefect / _LOCATION, str(workspace.root))


def _last_root(workspace: Workspace) -> str | None:
    location = workspace.prefect / _LOCATION
    return location.read_text(encoding="utf-8") if location.exists() else None


def _client() -> Any:
    from prefect import get_client

    return get_client(sync_client=True)


def _every_page(read: Callable[..., list[Any]]) -> list[Any]:
    items: list[Any] = []
    while page := read(offset=len(items)):
        items += page
    return items


def _deployments(client: Any) -> list[Any]:
    deployments = _every_page(client.read_deployments)
    return [each for each in deployments if (each.entrypoint or "").startswith("assay.flows.")]


def _scheduled(client: Any) -> dict[str, Any]:
    return {deployment.name: deployment for deployment in _deployments(client) if deployment.schedules}


def _listing(client: Any) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "study": deployment.parameters.get("study"),
            "cron": getattr(entry.schedule, "cron", str(entry.schedule)),
            "timezone": entry.schedule.timezone or "UTC",
            "active": entry.active and not deployment.paused,
        }
        for name, deployment in _scheduled(client).items()
        for entry in deployment.schedules
    ]
