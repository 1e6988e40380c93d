"""A run's page in Prefect: its name, its tags and the artifact that sums it up."""

import re
from collections.abc import Iterable
from contextlib import suppress

import httpx
from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from assay.data.reading.sources import without_secrets
from assay.services.schedules import prefect_name
from assay.services.servers import MLFLOW_PORT, MLFLOW_REDIRECT, published, uses_own_server
from assay.study import Study
from assay.workspace.entries import MODEL_TRAINING_VIEW, given_tracking_uri, table_name
from assay.workspace.home import Workspace
from assay.workspace.runs import Result

_OUR_FLOWS = "assay-"
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def label_flow_run(study: Study, run_id: str) -> None:
    """A flow of the user's own keeps its name."""
    if not (flow_run.flow_name or "").startswith(_OUR_FLOWS):
        return
    labels = [label for label in (study.name, table_name(study.source)) if label]
    with get_client(sync_client=True) as client:
        name = prefect_name(f"{labels[0]} {run_id}")
        client.update_flow_run(flow_run.id, name=name, tags=sorted({*flow_run.tags, *labels}))


def show_in_prefect(workspace: Workspace, result: Result, experiment: str | None) -> None:
    parts = [f"Run `{result.run}`: {result.status}."]
    if result.mlflow_run_id:
        page = f"{_mlflow_address(workspace)}#/experiments/{experiment}/runs/{result.mlflow_run_id}"
        links = [f"[Open the run in MLflow]({page}?{MODEL_TRAINING_VIEW})"]
        if result.report:
            links.append(f"[Open the report]({page}/artifacts/report.html?{MODEL_TRAINING_VIEW})")
        parts.append(" · ".join(links))
    parts += _section("Verdict", [result.verdict])
    if result.leaderboard:
        parts += ["### Leaderboard", _leaderboard(result)]
    parts += _section(
        "Candidates that failed or were skipped",
        (
            f"{line['model']} ({line['status']}): {line['reason']}"
            for line in result.leaderboard
            if line["reason"]
        ),
    )
    parts += _section(
        "Findings",
        (
            f"{each['severity']} ({each['code']}): {each['message']} {each['remedy']}"
            for each in result.findings
        ),
    )
    parts += _section("Files", [result.report or "", *result.files])
    create_markdown_artifact(
        "\n\n".join(parts), key="leaderboard", description="The verdict, the leaderboard and the findings"
    )


def show_failure(run_id: str, reason: str) -> None:
    text = "\n\n".join([f"Run `{run_id}`: failed.", *_section("Cause", [reason])])
    with suppress(httpx.HTTPError):  # The server may be what failed.
        create_markdown_artifact(text, description="Why the run failed")


def _mlflow_address(workspace: Workspace) -> str:
    if (remote := given_tracking_uri() or "").startswith("http"):
        return re.sub(r"//[^/]*@", "//", without_secrets(remote)).rstrip("/") + "/"
    if uses_own_server(workspace):
        return MLFLOW_REDIRECT
    return published(workspace).get("mlflow", f"http://127.0.0.1:{MLFLOW_PORT}") + "/"


def _leaderboard(result: Result) -> str:
    rows = [f"| Model | Status | Mean {result.metric} | SD |", "|---|---|---|---|"]
    for line in result.leaderboard:
        mean, deviation = (
            "" if line[name] is None else f"{line[name]:.4g}" for name in ("cv_mean", "cv_std")
        )
        rows.append(f"| {_as_text(line['model'])} | {line['status']} | {mean} | {deviation} |")
    return "\n".join(rows)


def _section(title: str, paragraphs: Iterable[str]) -> list[str]:
    texts = [_as_text(paragraph) for paragraph in paragraphs if paragraph]
    return [f"### {title}", *texts] if texts else []


def _as_text(text: str) -> str:
    r"""Escape what Markdown would read as markup, whatever the user's columns are called.

    >>> print(_as_text("log_loss of ![a](b) and\n<i>_c_"))
    log_loss of !\[a\](b) and \<i\>\_c\_
    """
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
