"""runs, show and models."""

from assay.cli.options import JsonOption, KindOption, RunArgument, WorkspaceOption
from assay.cli.output import print_json, print_line, print_result, print_table
from assay.errors import unknown
from assay.workspace.home import Workspace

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
    from assay.workspace.entries import table_name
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
                    *(result.run, result.name or table_name(result.source), result.kind, result.rows),
                    *(result.status, result.winner, result.metric, result.holdout.get(result.metric)),
                )
                for result in results
            ],
        )


def show(run: RunArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show a run's leaderboard and findings again."""
    from assay.workspace.runs import find_run

    print_result(find_run(Workspace.at(workspace), run).result)


def models(kind: KindOption = None, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the algorithms that --models can name."""
    from assay.analyses.registry import BLEND, all_algorithms, title_of

    kinds = dict.fromkeys(algorithm.kind for algorithm in all_algorithms())
    if kind is not None and kind not in kinds:
        raise unknown("kind", kind, kinds)
    header = ("kind", "name", "class", "title")
    lines: list[tuple[str, str, str | None, str]] = []
    for each_kind in [kind] if kind else kinds:
        algorithms = [
            algorithm for algorithm in all_algorithms(of_series=True) if algorithm.kind == each_kind
        ]
        lines += [(each_kind, each.name, each.class_name, each.title) for each in algorithms]
        if each_kind in ("classify", "regress"):
            lines.append((each_kind, BLEND, None, title_of(each_kind, BLEND)))
    if as_json:
        print_json([dict(zip(header, line, strict=True)) for line in lines])
    else:
        print_table(header, lines)
