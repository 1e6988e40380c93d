"""Tell others about a run: its page in Prefect, and a webhook when it fails."""

import logging
import os
import re
from contextvars import ContextVar

import httpx
from prefect.artifacts import create_markdown_artifact

from assay.data.reading.sources import filled, without_secrets
from assay.errors import AssayError
from assay.services.servers import MLFLOW_PORT, published
from assay.study import Study
from assay.workspace.home import Workspace
from assay.workspace.runs import Result

given_webhook: ContextVar[str | None] = ContextVar("given_webhook", default=None)
"""A webhook's address is itself a secret, so it travels beside the study and not in it."""


def show_in_prefect(workspace: Workspace, result: Result, experiment: str | None) -> None:
    lines = [f"Run `{result.run}`: {result.status}.", ""]
    if result.mlflow_run_id:
        remote = os.environ.get("MLFLOW_TRACKING_URI", "")
        local = published(workspace).get("mlflow", f"http://127.0.0.1:{MLFLOW_PORT}")
        address = (
            re.sub(r"//[^/]*@", "//", without_secrets(remote)).rstrip("/")
            if remote.startswith("http")
            else local
        )
        page = f"experiments/{experiment}/runs/{result.mlflow_run_id}?workflowType=machine_learning"
        lines += [f"[Open it in MLflow]({address}/#/{page})", ""]
    lines += [f"| Model | Status | Mean {result.metric} | SD |", "|---|---|---|---|"]
    for line in result.leaderboard:
        mean, deviation = (
            "" if line[name] is None else f"{line[name]:.4g}" for name in ("cv_mean", "cv_std")
        )
        lines.append(f"| {line['model']} | {line['status']} | {mean} | {deviation} |")
    create_markdown_artifact(
        "\n".join(lines), key="leaderboard", description="The leaderboard, and the MLflow run"
    )


def notify_failure(study: Study, run_id: str, error: Exception) -> None:
    webhook = given_webhook.get() or study.notify
    if webhook is None:
        return
    reason = str(error) if isinstance(error, AssayError) else type(error).__name__
    text = f"assay: run {run_id} of {study.name or study.source} failed. {reason}"
    try:
        message = {"text": text, "study": study.name, "run": run_id, "error": reason}
        httpx.post(filled(webhook), json=message, timeout=10).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL, AssayError) as problem:
        # The run's own error matters more, and httpx's message would repeat the secret address.
        logging.getLogger("assay.progress").warning(
            "The webhook was not reached (%s).", type(problem).__name__
        )
