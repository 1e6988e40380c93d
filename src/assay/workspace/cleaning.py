"""Remove what no run needs. A workspace may hold the user's files too, so only what assay wrote goes."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from assay.errors import InputError
from assay.workspace import live
from assay.workspace.home import Workspace, read_json, write_json
from assay.workspace.runs import MODEL_TASKS, RECORD, RUN_ID, TRIMMED, Run, all_runs, record_files

_KEY = re.compile(r"[0-9a-f]{32}")
_PARTIAL = re.compile(r"\.partial-[0-9a-f]{32}")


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
        old = [] if keep is None else _beyond_the_newest(runs, keep)
        registered = _registered(workspace, old)
        dropped = [run for run in old if run not in registered]
        for run in registered:
            write_json(workspace.runs / run.result.run / TRIMMED, {})

        stored = _stored_outputs(workspace)
        unused = _unused_keys(workspace, set(stored), runs, dropped)
        outputs = [workspace.outputs / key for key in unused]
        outputs += [path for path in workspace.outputs.glob(".*") if _PARTIAL.fullmatch(path.name)]
        copied = {name.removeprefix("files/") for names in stored.values() for name in names}
        freed = sum(
            _remove_run(workspace.runs / run.result.run, _file_names(run) | copied) for run in dropped
        )
        freed += sum(_remove_run(folder, copied) for folder in _unrecorded_runs(workspace))
        # The registry has these, so they are fetched again when they are needed.
        freed += sum(_remove_run(folder, {RECORD}) for folder in _run_folders(workspace.fetched_runs))
        freed += sum(_remove_output(folder) for folder in outputs)
    return Removed(len(dropped), len(outputs), freed)


def _beyond_the_newest(runs: list[Run], keep: int) -> list[Run]:
    old = []
    seen: Counter[object] = Counter()
    for run in runs:
        study = run.result.name or (run.result.source, run.result.target, run.result.kind)
        seen[study] += 1
        if seen[study] > keep:
            old.append(run)
    return old


def _registered(workspace: Workspace, runs: list[Run]) -> list[Run]:
    tracked = [run.result for run in runs if run.result.mlflow_run_id]
    if not tracked:
        return []
    from assay.workspace.registry import runs_in_use

    in_use = runs_in_use(workspace, tracked)
    return [run for run in runs if run.result.run in in_use]


def _stored_outputs(workspace: Workspace) -> dict[str, list[str]]:
    """The files for the run's folder in each output, by its key. A folder without a manifest is not ours."""
    stored = {}
    for folder in workspace.outputs.glob("*"):
        if _KEY.fullmatch(folder.name) and not folder.is_symlink():
            with suppress(OSError, InputError, KeyError):
                names = read_json(folder / "manifest.json")["files"]
                stored[folder.name] = [name for name in names if name.startswith("files/")]
    return stored


def _unused_keys(workspace: Workspace, stored: set[str], runs: list[Run], dropped: list[Run]) -> set[str]:
    recorded, needed = set(), set()
    for run in runs:
        recorded |= run.output_keys()
        if run not in dropped:
            is_trimmed = (workspace.runs / run.result.run / TRIMMED).exists()
            needed |= run.output_keys(MODEL_TASKS if is_trimmed else None)
    readable = {run.result.run for run in runs}
    damaged = [record for record in record_files(workspace) if record.parent.name not in readable]
    for record in damaged:
        needed |= set(_KEY.findall(record.read_text(encoding="utf-8", errors="replace")))
    # A damaged record may be restored, and any output that no other run names may be one of its own.
    return (stored & recorded if damaged else stored) - needed


def _unrecorded_runs(workspace: Workspace) -> list[Path]:
    return [folder for folder in _run_folders(workspace.runs) if not (folder / RECORD).exists()]


def _run_folders(parent: Path) -> list[Path]:
    return [folder for folder in parent.glob("*") if RUN_ID.fullmatch(folder.name) and folder.is_dir()]


def _file_names(run: Run) -> set[str]:
    paths = [run.result.report, *run.result.files]
    return {RECORD, TRIMMED} | {Path(path).name for path in paths if path}


def _remove_run(folder: Path, names: set[str]) -> int:
    """What the user saved beside the report stays, with its folder."""
    paths = sorted(folder.rglob("*"), reverse=True)
    ours = [
        path
        for path in paths
        if path.relative_to(folder).as_posix() in names or _PARTIAL.fullmatch(path.name)
    ]
    size = _size(ours)
    for path in ours:
        path.unlink()
    for path in [*paths, folder]:
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
    return size


def _remove_output(folder: Path) -> int:
    size = _size(folder.rglob("*"))
    shutil.rmtree(folder)
    return size


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
