"""Report a killed run, and close what it left open in Prefect and in MLflow."""

import logging
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.states import Crashed

from assay.errors import TrackingError
from assay.frameworks import tracking
from assay.services import webhook
from assay.workspace import live
from assay.workspace.home import Workspace


def report_abandoned_runs(workspace: Workspace) -> None:
    for run_id, note in live.abandoned_runs(workspace).items():
        webhook.report_abandoned(workspace, run_id, note.get("study", {}))


def close_abandoned_runs(workspace: Workspace) -> None:
    report_abandoned_runs(workspace)
    try:
        for run_id, note in live.abandoned_runs(workspace).items():
            if note.get("flow_run"):
                _mark_crashed(note["flow_run"])
            tracking.close_abandoned(workspace, run_id, webhook.KILLED)
            live.forget(workspace, run_id)
    except TrackingError as error:
        logging.getLogger("assay.progress").warning("%s A later run will close the interrupted one.", error)


def _mark_crashed(flow_run_id: str) -> None:
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[UUID(flow_run_id)]))
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(flow_run_filter=this_run):
            if not (task_run.state and task_run.state.is_final()):
                client.set_task_run_state(task_run.id, Crashed(message=webhook.KILLED), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=this_run):
            if not (flow_run.state and flow_run.state.is_final()):
                client.set_flow_run_state(flow_run.id, Crashed(message=webhook.KILLED), force=True)
