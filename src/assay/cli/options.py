"""The options that commands share. `--workspace` and `--json` may stand before or after the command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer


@dataclass
class Shared:
    workspace: Path | None = None
    as_json: bool = False
    is_warm: bool = False
    """Whether this is the process of `assay ui` that a command was handed to."""


shared = Shared()


def _keep_workspace(folder: Path | None) -> Path | None:
    shared.workspace = folder or shared.workspace
    return shared.workspace


def _keep_json(as_json: bool) -> bool:
    shared.as_json |= as_json
    return shared.as_json


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        callback=_keep_workspace,
        help="Where everything is written. Default: $ASSAY_WORKSPACE, or ./assay-workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", callback=_keep_json, help="Print one JSON document.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as folds=10.")
]
TargetOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")]
KindOption = Annotated[str | None, typer.Option(help="classify, regress, cluster, reduce, rules or network.")]
SourceArgument = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A table, a URL, sample:NAME or a study .yaml.")
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or `latest`.")]
