"""Batch prediction as a flow, for schedules and the Prefect UI."""

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from assay.predictor import load_predictor
from assay.tasks.acquire import RETRIES
from assay.workspace.home import Workspace


@flow(name="assay-predict", persist_result=False)
def predict_batch(
    model: str,
    source: str | None,
    output: str,
    workspace: str | None = None,
    keep: str = "",
    overwrite: bool = False,
    reasons: int = 0,
    dask: str | None = None,
) -> int:
    """Score a table with a saved model.

    Args:
        model: A run's id, `latest` or NAME@champion.
        source: The rows to score: a full path or a URL. None for the next steps of a forecast.
        output: The full path of a .csv, .parquet or .xlsx file.
        workspace: The workspace's folder.
        keep: Columns to copy to the output, separated by commas, or `all`.
        overwrite: Replace the output even if it holds something other than earlier predictions.
        reasons: How many of each row's leading reasons to add, in words.
        dask: The address of a Dask scheduler whose workers score the rows.
    """
    return _predict(model, source, output, workspace, keep, overwrite, reasons, dask)


@task(name="predict", task_run_name="predict", cache_policy=NO_CACHE, persist_result=False, **RETRIES)
def _predict(
    model: str,
    source: str | None,
    output: str,
    workspace: str | None,
    keep: str,
    overwrite: bool,
    reasons: int,
    dask: str | None,
) -> int:
    predictor = load_predictor(Workspace.at(workspace), model)
    get_run_logger().info(
        "Using the model of run %s (version %s).", predictor.run, predictor.version or "none"
    )
    rows = predictor.predict_to_file(
        source, output, keep=keep, reasons=reasons, overwrite=overwrite, dask=dask
    )
    for finding in predictor.findings:
        get_run_logger().warning("%s: %s %s", finding.code, finding.message, finding.remedy)
    return rows
