"""Make a run's table the contract of its study."""

from pathlib import Path

from assay.data.rows import Rows
from assay.errors import InputError
from assay.expectations.contract import learn_contract
from assay.study import Study
from assay.tasks.acquire import Acquired
from assay.workspace.home import Workspace, write_text
from assay.workspace.outputs import Outputs
from assay.workspace.runs import Run, require_table


def write_contract(workspace: Workspace, run: Run) -> Path:
    """Expectations that the user added are kept, and the previous contract stays beside the new one."""
    study = Study.model_validate(run.study | {"kind": run.result.kind})
    if study.name is None:
        raise InputError(
            f"Run {run.result.run} belongs to no named study, so it has no contract. Set `name`."
        )
    require_table(workspace, run)
    data = Outputs.of_run(workspace, run).get(Acquired).data
    used = [column for column in data.columns if column.name in study.key_columns] + Rows.all(
        data, study
    ).features
    path = workspace.contract(study.name)
    with workspace.lock("contracts"):
        previous = path.read_text(encoding="utf-8-sig") if path.exists() else None
        text = learn_contract(study.name, data, used, path if previous else None)
        if previous:
            write_text(path.with_name(f"{path.stem}.before-{run.result.run}.json"), previous)
        write_text(path, text)
    return path
