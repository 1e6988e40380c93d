"""Batch prediction as a flow, for schedules and the Prefect UI."""

from pathlib import Path

from prefect import flow, get_run_logger

from assay.predictor import load_predictor
from assay.tasks.acquire import RETRIES
from assay.tasks.job import stage
from assay.workspace.home import Workspace


@flow(name="assay-predict", persist_result=False)
def predict_batch(model: str, source: str, output: str, workspace: str | None = None) -> int:
    """Score a table with a run's id or NAME@champion, into .csv, .parquet or .xlsx. Give full paths."""
    return _predict(model, source, output, workspace)


@stage("predict", **RETRIES)
def _predict(model: str, source: str, output: str, workspace: str | None) -> int:
    predictor = load_predictor(Workspace.at(workspace), model)
    rows = predictor.predict_to_file(source, Path(output))
    for finding in predictor.findings:
        get_run_logger().warning("%s: %s %s", finding.code, finding.message, finding.remedy)
    return rows
