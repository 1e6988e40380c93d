"""runs, show and models."""

from assay.cli.options import JsonOption, KindOption, RunArgument, WorkspaceOption
from assay.cli.output import print_json, print_line, print_result, print_table
from assay.errors import unknown

_LISTED = (
    "run",
    "status",
    "created",
    "name",
    "source",
    "target",
    "kind",
    "rows",
    "metric",
    "winner",
    "holdout",
)


def runs(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the workspace's runs, the newest first."""
    from pathlib import PurePath

    from assay.workspace.home import Workspace
    from assay.workspace.runs import all_runs

    home = Workspace.at(workspace)
    results = [run.result for run in all_runs(home)]
    if as_json:
        print_json([{name: getattr(result, name) for name in _LISTED} for result in results])
    elif not results:
        print_line(f"{home.root} has no runs. Try: assay run sample:penguins")
    else:
        print_table(
            ["run", "study", "kind", "rows", "status", "winner", "metric", "hold-out"],
            [
                (
                    r.run,
                    r.name or PurePath(r.source or "DataFrame").name,
                    r.kind,
                    r.rows,
                    r.status,
                    r.winner,
                    r.metric,
                    r.holdout.get(r.metric),
                )
                for r in results
            ],
        )


def show(run: RunArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show a run's leaderboard and findings again."""
    from assay.workspace.home import Workspace
    from assay.workspace.runs import find_run

    print_result(find_run(Workspace.at(workspace), run).result)


def models(kind: KindOption = None, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the algorithms that --models can name."""
    from assay.analyses.registry import all_algorithms

    kinds = dict.fromkeys(algorithm.kind for algorithm in all_algorithms())
    if kind is not None and kind not in kinds:
        raise unknown("kind", kind, kinds)
    header = ("kind", "name", "class", "title")
    lines = [
        (each.kind, each.name, each.class_name, each.title)
        for each in all_algorithms()
        if kind in (None, each.kind)
    ]
    if as_json:
        print_json([dict(zip(header, line, strict=True)) for line in lines])
    else:
        print_table(header, lines)
