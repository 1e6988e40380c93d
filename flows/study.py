"""The one flow of every kind of study, and the flow that runs part of one again."""

from dataclasses import replace
from typing import Any

from prefect import flow

from assay import migrations
from assay.extensions import storage
from assay.intake import study_for
from assay.services.parameters import from_parameter
from assay.services.secrets import set_aside
from assay.services.webhook import reporting_failure
from assay.study import Study, build_study, change_study
from assay.tasks.execution import running
from assay.tasks.job import Job, Rerun
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs
from assay.workspace.runs import Result, find_run, require_table


@flow(name="assay-study", persist_result=False)
def run_study(study: str | dict[str, Any], workspace: str | None = None) -> Result:
    """Run a study.

    Args:
        study: The full path of a study file, or the study's settings.
        workspace: The folder that keeps the results.
    """
    file, settings = (study, {}) if isinstance(study, str) else (None, from_parameter(study))
    with (
        reporting_failure(file, settings),
        set_aside(study_for(file, {})[0] if file else build_study(None, settings)) as public,
        running(Job(Workspace.at(workspace).create(), public)) as run,
    ):
        return run.finish()


@flow(name="assay-rerun", persist_result=False)
def rerun_task(
    run: str,
    task: str,
    settings: dict[str, Any] | None = None,
    downstream: bool = False,
    workspace: str | None = None,
) -> Result:
    """Make a new run from an old one, by executing one task on the stored inputs.

    Args:
        run: The old run: its id in assay, Prefect or MLflow, or `latest`.
        task: The task's name, such as evaluate, train:svm or cross-validate:c45.
        settings: Settings to change, such as {"models.svm.C": 10}.
        downstream: Also run the tasks that depend on it. Without this, a change leaves them stale.
        workspace: The folder that keeps the results.
    """
    home, changes = Workspace.at(workspace), from_parameter(settings or {})
    old = find_run(home, run)
    require_table(home, old)
    document, outputs = migrations.run_to_rerun(old.study, old.outputs, old.result.metric, task)
    before = Study.model_validate(document)
    storage.require_trust(before.import_paths())
    rerun = Rerun(before, Outputs.of_run(home, replace(old, outputs=outputs)).references, task, downstream)
    with (
        reporting_failure(None, document | changes),
        set_aside(change_study(before, changes)) as study,
        running(Job(home, study, rerun)) as new,
    ):
        return new.finish()
