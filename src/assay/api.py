"""The Python interface. The commands call the same functions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.data.reading.sources import is_url
from assay.errors import InputError, unknown
from assay.services.startup import flows_ready
from assay.study import Study, build_study, change_study
from assay.workspace.home import Workspace
from assay.workspace.runs import Result, find_run

if TYPE_CHECKING:
    import pandas as pd

    from assay.predictor import Predictor


def run(
    source: "str | Path | pd.DataFrame", *, workspace: str | Path | None = None, **settings: Any
) -> Result:
    """Run a study on a frame, a table's path or URL, `sample:NAME` or a study file.

    Settings are those of the study file: `target="species"`, `models=["cart"]`, `split={"group": "id"}`.
    Raises `InputError` for a wrong input or call, and `DataCheckError` when a data check stops the run.
    """
    frame = None if isinstance(source, str | Path) else source
    study = _with_sample_target(build_study(source if isinstance(source, str | Path) else None, settings))
    _refuse_early(study, frame)
    home = Workspace.at(workspace).create()
    with flows_ready(home):
        from assay.flows.study import run_study
        from assay.services.secrets import set_aside

        with set_aside(study, frame) as public:
            return run_study(
                public.model_dump(mode="json", exclude_defaults=True) | {"candidates": public.candidates},
                str(home.root),
            )


def rerun(
    run: str, task: str, *, downstream: bool = False, workspace: str | Path | None = None, **settings: Any
) -> Result:
    """Make a new run by executing one task of an old one and, with `downstream`, what depends on it."""
    home = Workspace.at(workspace)
    old = find_run(home, run)
    study = change_study(Study.model_validate(old.study), settings)
    with flows_ready(home.create()):
        from assay.flows.study import rerun_task
        from assay.services.secrets import set_aside

        with set_aside(study) as public:
            changes = {
                key: getattr(public, key) if key in ("source", "notify") else value
                for key, value in settings.items()
            }
            return rerun_task(old.result.run, task, changes, downstream, str(home.root))


def load(model: str, workspace: str | Path | None = None) -> "Predictor":
    """The saved model of a run, given by the run's id, `latest` or NAME@champion."""
    from assay.predictor import load_predictor

    return load_predictor(Workspace.at(workspace), model)


def _with_sample_target(study: Study) -> Study:
    if (
        not (study.source or "").startswith("sample:")
        or study.target
        or study.kind not in (None, "classify", "regress")
    ):
        return study
    from assay.data.samples import SAMPLES

    name = str(study.source).removeprefix("sample:")
    if name not in SAMPLES:
        raise unknown("sample", name, SAMPLES)
    return change_study(study, {"target": SAMPLES[name].target})


def _refuse_early(study: Study, frame: object) -> None:
    """The commonest slips need not wait for the services."""
    source = study.source or ""
    if frame is None and not (is_url(source) or source.startswith("sample:") or Path(source).exists()):
        raise InputError(f"There is no file {source}. Check the path, or try sample:penguins.")
    if frame is not None and not hasattr(frame, "iloc"):
        raise InputError(f"The source is a {type(frame).__name__}. Give a pandas DataFrame, a path or a URL.")
    if study.target is None and study.kind in (None, "classify", "regress"):
        raise InputError(
            "Name the column to predict with --target, or give --kind cluster, reduce, rules or network."
        )
