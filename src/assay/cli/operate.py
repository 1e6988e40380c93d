"""ui, schedule, accept and clean."""

import os
from pathlib import Path
from typing import Annotated

import typer

from assay.cli import warm
from assay.cli.options import JsonOption, RunArgument, WorkspaceOption
from assay.cli.output import print_json, print_line, print_table
from assay.cli.working import showing_progress
from assay.errors import InputError
from assay.workspace.home import Workspace

PrefectPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 4200, or any free port.")]
MlflowPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 5000, or any free port.")]


def ui(
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve the MLflow and Prefect UIs, and run what is scheduled, until Ctrl-C."""
    from assay.services.serving import serve

    serve(
        Workspace.at(workspace).create(),
        prefect_port,
        mlflow_port,
        warm.SERVER,
        lambda addresses: _announce(addresses, as_json),
    )


def _announce(addresses: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(addresses)
        return
    from assay.workspace.entries import MODEL_TRAINING_VIEW

    print_line(f"MLflow   {addresses['mlflow'].rstrip('/')}/#/experiments?{MODEL_TRAINING_VIEW}")
    print_line(f"Prefect  {addresses['prefect']}")
    if "password" in addresses:
        print_line(f"Password {addresses['password']}   (MLflow asks for a user name too: any will do)")
    sooner = ", and runs start sooner," if hasattr(os, "fork") else ""
    print_line(f"Schedules run{sooner} while this is up. Ctrl-C stops it.")


def schedule(
    study: Annotated[Path | None, typer.Argument(metavar="[STUDY.yaml]", help="The study file.")] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPR", help='When, such as "0 2 * * *" for 02:00 daily.')
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Such as Asia/Shanghai. Default: this machine's.")
    ] = None,
    serve_now: Annotated[
        bool, typer.Option("--serve/--no-serve", help="Stay up to run it, unless `assay ui` is.")
    ] = True,
    list_all: Annotated[bool, typer.Option("--list", help="List the schedules.")] = False,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Remove a schedule.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a study on a schedule; list or remove schedules."""
    from assay.services import schedules, serving
    from assay.services.servers import published

    if (study is None) != (cron is None) or sum([study is not None, list_all, remove is not None]) > 1:
        raise InputError("Give a study file with --cron, or --list, or --remove NAME.")
    home = Workspace.at(workspace).create()
    with showing_progress():
        if study and cron:
            listed = schedules.add(home, study, cron, timezone)
        else:
            listed = schedules.remove(home, remove) if remove else schedules.listed(home)
    stay_up = study is not None and serve_now and not published(home)
    if as_json:
        print_json(listed)
    elif listed:
        print_table(list(listed[0]), [list(line.values()) for line in listed])
    else:
        print_line("Nothing is scheduled.")
    if stay_up:
        announce = (lambda addresses: None) if as_json else (lambda addresses: _announce(addresses, False))
        serving.serve(home, None, None, warm.SERVER, announce)
    elif listed and not published(home):
        print_line("Schedules run only while `assay ui` is up.", "yellow", error=True)


def accept(run: RunArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Accept an intended change in the data: make this run's table its study's contract."""
    from assay.services.servers import import_prefect
    from assay.workspace.runs import find_run

    home = Workspace.at(workspace)
    accepted = find_run(home, run)
    import_prefect(home)
    from assay.tasks.contracts import write_contract

    path = write_contract(home, accepted)
    if as_json:
        print_json({"contract": str(path)})
    else:
        print_line(f"Wrote {path}. Later runs are checked against it.")


def clean(
    keep: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Also remove older runs than each study's N newest."),
    ] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Free space. Registered models, what a kept run needs, and your own files are never removed."""
    from assay import telemetry

    telemetry.switch_off()
    from assay.workspace.cleaning import clean_workspace

    removed = clean_workspace(Workspace.at(workspace), keep)
    if as_json:
        print_json(removed._asdict())
    else:
        print_line(
            f"Removed {removed.runs:,} runs and {removed.outputs:,} outputs: {removed.bytes / 1e6:,.1f} MB."
        )
