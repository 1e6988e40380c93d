"""Schedules are Prefect deployments, so they live in its database and survive a restart."""

from pathlib import Path
from typing import Any

from tzlocal import get_localzone_name

from assay.errors import InputError, unknown
from assay.services.servers import prefect_server
from assay.study import build_study
from assay.study.building import STUDY_SUFFIXES
from assay.workspace.home import Workspace

POOL = "assay"


def add(workspace: Workspace, study_file: Path, cron: str, timezone: str | None) -> list[dict[str, Any]]:
    """The file is read afresh for every run. Scheduling a study again replaces its schedule."""
    if study_file.suffix.lower() not in STUDY_SUFFIXES:
        raise InputError(f"{study_file} is not a study file (.yaml). `assay init {study_file}` writes one.")
    name = build_study(study_file).name or study_file.stem
    with prefect_server(workspace):
        from prefect.client.schemas.schedules import CronSchedule
        from pydantic import ValidationError

        from assay.flows.study import run_study

        try:
            schedule = CronSchedule(cron=cron, timezone=timezone or get_localzone_name())
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")[:200]
            raise InputError(f"{reason} Give, say, --cron '0 2 * * *' --timezone Asia/Shanghai.") from None
        path = str(study_file.resolve())
        for other in _listing():
            if other["name"] == name and other["study"] != path:
                raise InputError(
                    f"The schedule {name!r} already runs {other['study']}. Give this study another `name`, "
                    "or remove that schedule with --remove."
                )
        _deploy(workspace, run_study, name, {"study": path}, [schedule])
        return _listing()


def remove(workspace: Workspace, name: str) -> list[dict[str, Any]]:
    with prefect_server(workspace), _client() as client:
        scheduled = {deployment.name: deployment.id for deployment in _scheduled()}
        if name not in scheduled:
            raise unknown("schedule", name, scheduled)
        client.delete_deployment(scheduled[name])
        return _listing()


def listed(workspace: Workspace) -> list[dict[str, Any]]:
    with prefect_server(workspace):
        return _listing()


def deploy_tools(workspace: Workspace) -> None:
    """So that a task can be rerun, and a file scored, from the Prefect UI."""
    from assay.flows.predict import predict_batch
    from assay.flows.study import rerun_task

    _deploy(workspace, rerun_task, "rerun", {}, [])
    _deploy(workspace, predict_batch, "predict", {}, [])


def _deploy(
    workspace: Workspace, flow: Any, name: str, parameters: dict[str, str], schedules: list[Any]
) -> None:
    from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
    from prefect.workers.process import ProcessWorker

    with _client() as client:
        if POOL not in [pool.name for pool in client.read_work_pools()]:
            # With the template given, the server does not fetch it from the internet.
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=POOL, type="process", base_job_template=template))
        client.create_deployment(
            client.create_flow(flow),
            name,
            schedules=[DeploymentScheduleCreate(schedule=schedule) for schedule in schedules],
            parameters=parameters | {"workspace": str(workspace.root)},
            description=flow.description,
            work_pool_name=POOL,
            entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
            parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        )


def _client() -> Any:
    from prefect import get_client

    return get_client(sync_client=True)


def _scheduled() -> list[Any]:
    with _client() as client:
        deployments = client.read_deployments()
    return [
        each for each in deployments if each.schedules and (each.entrypoint or "").startswith("assay.flows.")
    ]


def _listing() -> list[dict[str, Any]]:
    return [
        {
            "name": deployment.name,
            "study": deployment.parameters.get("study"),
            "cron": getattr(entry.schedule, "cron", str(entry.schedule)),
            "timezone": entry.schedule.timezone or "UTC",
            "active": entry.active,
        }
        for deployment in _scheduled()
        for entry in deployment.schedules
    ]
