"""Close what a killed run left open in Prefect and in MLflow."""

import logging
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.states import Crashed

from assay.errors import TrackingError
from assay.frameworks import tracking
from assay.workspace import live
from assay.workspace.home import Workspace


def close_abandoned_runs(workspace: Workspace) -> None:
    try:
        for run_id, flow_run_id in live.abandoned_runs(workspace):
            mark_crashed(flow_run_id)
            tracking.close_abandoned(workspace, run_id)
    except TrackingError as error:
        logging.getLogger("assay.progress").warning("%s A later run will close the interrupted one.", error)


def mark_crashed(flow_run_id: str) -> None:
    reason = "Its process ended. Run it again to resume from the finished tasks."
    this_run = FlowRunFilter(id=FlowRunFilterId(any_=[UUID(flow_run_id)]))
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(flow_run_filter=this_run):
            if not (task_run.state and task_run.state.is_final()):
                client.set_task_run_state(task_run.id, Crashed(message=reason), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=this_run):
            if not (flow_run.state and flow_run.state.is_final()):
                client.set_flow_run_state(flow_run.id, Crashed(message=reason), force=True)
