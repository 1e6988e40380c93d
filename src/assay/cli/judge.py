"""evaluate and compare."""

import json
from typing import Annotated, Any

import typer

import assay
from assay.cli.options import JsonOption, SetOption, WorkspaceOption
from assay.cli.output import print_findings, print_json, print_line, print_table
from assay.cli.working import showing_progress

_MODEL_HELP = "A run's id, `latest` or NAME@champion."


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)],
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Rows with their labels.")],
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on a labelled table, against what its report promised."""
    from assay.study import parse_assignments

    with showing_progress():
        result = assay.evaluate(model, source, workspace=workspace, **parse_assignments(assignments or []))
    if as_json:
        print_json(result.to_dict())
        return
    version = f" (version {result.version})" if result.version else ""
    print_line(f"The model of run {result.run}{version}\n", "bold")
    lines = [(name, score, result.promised.get(name)) for name, score in result.scores.items()]
    print_table(["metric", "now", "promised"], [line for line in lines if line[1] is not None])
    print_line(f"\n{result.verdict}")
    print_findings(result.findings)


def compare(
    first: Annotated[str, typer.Argument(metavar="RUN", help=_MODEL_HELP)],
    second: Annotated[str, typer.Argument(metavar="RUN", help="Another.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what differs between two runs, and test their models against each other."""
    with showing_progress():
        result = assay.compare(first, second, workspace=workspace)
    if as_json:
        print_json(result.to_dict())
        return
    data = result.data
    texts: dict[str, list[Any]] = {"winner": result.winners, "rows": [f"{rows:,}" for rows in data["rows"]]}
    texts |= {f"column {name}": ["", "added"] for name in data["added_columns"]}
    texts |= {f"column {name}": ["", "removed"] for name in data["removed_columns"]}
    texts |= {f"column {name}": pair for name, pair in data["changed_columns"].items()}
    for name, share in (data["drifted_columns"] or {}).items():
        texts[f"values of {name}"] = ["", f"{share:.0%} have moved"]
    lines: list[tuple[Any, ...]] = [(name, *pair) for name, pair in texts.items()]
    lines += [(name, *map(_spelled, pair)) for name, pair in result.settings.items()]
    lines += [(f"hold-out {name}", *pair) for name, pair in result.holdout.items()]
    print_table(["", *result.runs], lines)
    print_line()
    if data["same_table"] is not None:
        print_line("The tables are the same." if data["same_table"] else "The tables differ.")
    if not result.settings:
        print_line("The settings are the same.")
    print_line(result.verdict)


def _spelled(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
