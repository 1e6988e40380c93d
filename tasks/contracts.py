"""Make a run's table the contract of its study."""

from pathlib import Path

from assay.data.rows import Rows
from assay.errors import InputError
from assay.expectations.contract import learn_contract, read_contract
from assay.study import Study, change_study
from assay.tasks.acquire import Acquired
from assay.workspace.home import Workspace, write_text
from assay.workspace.outputs import Outputs
from assay.workspace.runs import Run, require_table


def write_contract(workspace: Workspace, run: Run) -> Path:
    """Expectations that the user added are kept, and the previous contract stays beside the new one."""
    if (name := run.result.name) is None:
        raise InputError(
            f"Run {run.result.run} belongs to no named study, so it has no contract. Set `name`."
        )
    require_table(workspace, run)
    table = Outputs.of_run(workspace, run).get(Acquired)
    study = change_study(Study.model_validate(run.study), table.inferred)
    used = {*study.key_columns, *(column.name for column in Rows.all(table.data, study).features)}
    # A flag column is absent from a table in which no cell is beyond a limit.
    columns = [column for column in table.columns if column.name in used and not column.flag_of]
    path = workspace.contract(name)
    with workspace.lock("contracts"):
        previous = read_contract(path) if path.exists() else None
        text = learn_contract(name, table.whole, columns, study.target, previous)
        if previous:
            backup = path.with_name(f"{path.stem}.before-{run.result.run}.json")
            write_text(backup, path.read_text(encoding="utf-8-sig"))
        write_text(path, text)
    return path
