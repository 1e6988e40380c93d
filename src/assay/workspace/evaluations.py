"""MLflow's record of how a model did on labels that arrived later."""

from collections.abc import Mapping
from contextlib import suppress

from assay.errors import TrackingError
from assay.workspace.entries import Heading
from assay.workspace.home import Workspace
from assay.workspace.mlflow_client import connected
from assay.workspace.runs import Result
from assay.workspace.tracking import experiment_for


def log_evaluation(
    workspace: Workspace, model: Result, scores: Mapping[str, float | None], parameters: Mapping[str, object]
) -> str:
    """A run beside the model's own, whose scores show on the model's page too. Return its id."""
    model_id = None
    # The model's run may be in another MLflow, or deleted.
    with suppress(TrackingError), connected(workspace) as client:
        outputs = client.get_run(model.mlflow_run_id).outputs if model.mlflow_run_id else None
        model_id = outputs.model_outputs[0].model_id if outputs and outputs.model_outputs else None
    heading = Heading(model.run, model.created, model.name, model.source, model.target, model.kind, {})
    with connected(workspace) as client:
        experiment, tags = experiment_for(client, workspace, heading), {"assay.evaluated_run": model.run}
        run = client.create_run(experiment, tags=tags, run_name=f"evaluate {model.run}").info.run_id
        for name, value in parameters.items():
            client.log_param(run, name, value)
        for name, score in scores.items():
            if score is not None:
                client.log_metric(run, f"evaluation_{name}", score, model_id=model_id)
        client.set_terminated(run)
    return run
