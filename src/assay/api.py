"""The Python interface. The commands call the same functions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.intake import study_for
from assay.services.parameters import as_parameter
from assay.services.servers import import_prefect
from assay.services.startup import flows_ready
from assay.services.webhook import reporting_failure
from assay.study import Study, change_study
from assay.workspace.home import Workspace
from assay.workspace.runs import Result, find_run

if TYPE_CHECKING:
    import pandas as pd

    from assay.predictor import Predictor
    from assay.tasks.assessment import Assessment
    from assay.tasks.comparison import RunComparison

_FLOWS = "assay.flows.study"


def run(
    source: "str | Path | pd.DataFrame", *, workspace: str | Path | None = None, **settings: Any
) -> Result:
    """Run a study on a frame, a table's path or URL, `sample:NAME` or a study file.

    Settings are those of the study file: `target="species"`, `models=["cart"]`, `split={"group": "id"}`.
    Raises `InputError` for a wrong input or call, and `DataCheckError` when a data check stops the run.
    """
    with reporting_failure(source, settings):
        study, frame = study_for(source, settings)
        home = Workspace.at(workspace).create()
        with flows_ready(home, _FLOWS):
            from assay.flows.study import run_study
            from assay.services.secrets import set_aside

            with set_aside(study, frame) as public:
                document = public.model_dump(mode="json", exclude_defaults=True)
                with as_parameter(document | {"candidates": public.candidates}) as parameter:
                    return run_study(parameter, str(home.root))


def rerun(
    run: str, task: str, *, downstream: bool = False, workspace: str | Path | None = None, **settings: Any
) -> Result:
    """Make a new run by executing one task of an old one and, with `downstream`, what depends on it."""
    home = Workspace.at(workspace)
    old = find_run(home, run)
    with reporting_failure(None, old.study | settings):
        study = change_study(Study.model_validate(old.study), settings)
        with flows_ready(home.create(), _FLOWS):
            from assay.flows.study import rerun_task
            from assay.services.secrets import set_aside

            with set_aside(study) as public:
                # As plain values, without secrets or objects.
                names = {key.partition(".")[0] for key in settings} | {"code"}
                names |= {"candidates"} if "models" in names else set()
                with as_parameter(public.model_dump(mode="json", include=names)) as changes:
                    return rerun_task(old.result.run, task, changes, downstream, str(home.root))


def load(model: str, workspace: str | Path | None = None) -> "Predictor":
    """The saved model of a run, given by the run's id, `latest` or NAME@champion."""
    from assay.predictor import load_predictor

    return load_predictor(Workspace.at(workspace), model)


def evaluate(
    model: str, source: "str | Path | pd.DataFrame", *, workspace: str | Path | None = None, **settings: Any
) -> "Assessment":
    """Score a model on a labelled table, against what its report promised, and log that to MLflow.

    `model` is as in `load`. The settings under `read` say how to read the source.
    """
    home = Workspace.at(workspace)
    import_prefect(home)
    from assay.tasks.assessment import assess

    return assess(home, model, source, **settings)


def compare(first: str, second: str, *, workspace: str | Path | None = None) -> "RunComparison":
    """What differs between two runs in data and settings, with a paired test of their models."""
    home = Workspace.at(workspace)
    runs = [
        find_run(home, str(load(name, workspace).run) if "@" in name else name) for name in (first, second)
    ]
    import_prefect(home)
    from assay.tasks.comparison import compare_runs

    return compare_runs(home, *runs)
