"""run, rerun and predict."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import assay
from assay.cli.options import (
    JsonOption,
    KindOption,
    RunArgument,
    SetOption,
    SourceArgument,
    TargetOption,
    WorkspaceOption,
)
from assay.cli.output import print_findings, print_json, print_line, print_result
from assay.cli.working import showing_progress
from assay.workspace.home import Workspace


def run(
    source: SourceArgument,
    target: TargetOption = None,
    kind: KindOption = None,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="The candidates; see `assay models`.")
    ] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a study: check the data, compare models and write a report."""
    flags = {
        name: value
        for name, value in {"target": target, "kind": kind, "models": models}.items()
        if value is not None
    }
    with showing_progress():
        result = assay.run(source, workspace=workspace, **flags | _settings(assignments))
    print_result(result)


def rerun(
    run: RunArgument,
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="Such as evaluate, train:svm or cross-validate:c45.")
    ],
    assignments: SetOption = None,
    downstream: Annotated[
        bool, typer.Option("--downstream", help="Also run what depends on the task.")
    ] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a new run by executing one task of an old one again."""
    with showing_progress():
        result = assay.rerun(run, task, downstream=downstream, workspace=workspace, **_settings(assignments))
    print_result(result)


def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A run's id, `latest` or NAME@champion.")],
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="The rows to score. A forecast needs none.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".csv, .parquet or .xlsx. Default: print.")
    ] = None,
    keep: Annotated[
        str, typer.Option(metavar="A,B|all", help="Columns to copy to the output, besides the ids.")
    ] = "",
    reasons: Annotated[
        int, typer.Option(metavar="N", min=0, help="Add each row's N leading reasons, in words.")
    ] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the output even if it holds no earlier predictions.")
    ] = False,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score new rows with a run's model."""
    from assay.data.writing import csv_text
    from assay.predictor import load_predictor

    predictor, settings = load_predictor(Workspace.at(workspace), model), _settings(assignments)
    version = f", version {predictor.version} of {model.rpartition('@')[0]}" if predictor.version else ""
    print_line(f"Using the model of run {predictor.run}{version}", "dim", error=True)
    output = output and output.expanduser()
    document: dict[str, object] = {
        "run": predictor.run,
        "version": predictor.version,
        "output": output and str(output.resolve()),
    }
    if output:
        document["rows"] = predictor.predict_to_file(
            source, output, keep=keep, reasons=reasons, overwrite=overwrite, **settings
        )
        print_line(f"Wrote {document['rows']:,} rows to {output}", error=True)
    elif as_json:
        frame = predictor.predict(source, keep=keep, reasons=reasons, **settings)
        document |= {
            "rows": len(frame),
            "predictions": json.loads(
                frame.to_json(orient="records", double_precision=15, date_format="iso")
            ),
        }
    else:
        for place, batch in enumerate(
            predictor.predict_batches(source, keep=keep, reasons=reasons, as_text=True, **settings)
        ):
            sys.stdout.write(csv_text(batch, header=place == 0))
    findings = [asdict(finding) for finding in predictor.findings]
    print_findings(findings, error=True)
    if as_json:
        print_json(document | {"findings": findings})


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from assay.study import parse_assignments

    return parse_assignments(assignments or [])
