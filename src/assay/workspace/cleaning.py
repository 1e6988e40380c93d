"""Remove what no run needs."""

import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from assay.errors import InputError
from assay.workspace import live
from assay.workspace.home import Workspace
from assay.workspace.runs import Run, all_runs


class Removed(NamedTuple):
    runs: int
    outputs: int
    bytes: int


def clean_workspace(workspace: Workspace, keep: int | None) -> Removed:
    """Without `keep` every run stays, and only what interrupted and failed runs left behind goes."""
    if not (workspace.root / "workspace.json").exists():
        raise InputError(f"{workspace.root} is not a workspace. Give --workspace.")
    # No run can start while this lock is held.
    with workspace.lock("starting"):
        if running := live.live_runs(workspace):
            raise InputError(
                f"Run {running[0]} is in progress, and its outputs are not recorded yet. Wait for it."
            )
        runs = all_runs(workspace)
        old = [] if keep is None else _beyond_the_newest(workspace, runs, keep)
        kept = [run for run in runs if run not in old]
        needed = {output["key"] for run in kept for output in run.outputs.values()} | {
            run.result.run for run in kept
        }
        outputs = [folder for folder in workspace.outputs.iterdir() if folder.name not in needed]
        records = [folder for folder in workspace.runs.iterdir() if folder.name not in needed]
        freed = sum(_remove(folder) for folder in [*records, *outputs] if folder.is_dir())
    return Removed(len(old), len(outputs), freed)


def _beyond_the_newest(workspace: Workspace, runs: list[Run], keep: int) -> list[Run]:
    from assay.workspace.tracking import registered_runs

    registered, old = registered_runs(workspace), []
    seen: Counter[object] = Counter()
    for run in runs:
        study = run.result.name or (run.result.source, run.result.target, run.result.kind)
        seen[study] += 1
        if seen[study] > keep and run.result.run not in registered:
            old.append(run)
    return old


def _remove(folder: Path) -> int:
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return size
