"""The one flow of every kind of study, and the flow that runs part of one again."""

import logging
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import TaskRunner

from assay.analyses.registry import BASELINE
from assay.errors import AssayError, InputError, unknown
from assay.language import speaking
from assay.models.threads import on_first_compile, one_blas_thread, start_numba
from assay.services.runners import task_runner
from assay.services.secrets import set_aside
from assay.study import Study, build_study, change_study
from assay.tasks.acquire import acquire
from assay.tasks.cross_validate import cross_validate
from assay.tasks.evaluate import evaluate
from assay.tasks.job import Job, Rerun, only
from assay.tasks.preprocess import preprocess
from assay.tasks.promote import promote
from assay.tasks.recording import Recorder, progress, recording
from assay.tasks.report import report
from assay.tasks.split import split
from assay.tasks.train import train
from assay.tasks.validate import validate
from assay.tasks.visualize import visualize
from assay.workspace.home import Workspace
from assay.workspace.outputs import Output
from assay.workspace.runs import Result, find_run

STAGES = [
    "acquire",
    "validate",
    "split",
    "visualize",
    "preprocess",
    "train",
    "cross-validate",
    "evaluate",
    "promote",
    "report",
]


@flow(name="assay-study", persist_result=False)
def run_study(study: str | dict[str, Any], workspace: str | None = None) -> Result:
    """Run a study, given as the path of its file or as its settings."""
    with set_aside(build_study(study) if isinstance(study, str) else build_study(None, study)) as settings:
        return _run_stages(Job(Workspace.at(workspace).create(), settings))


@flow(name="assay-rerun", persist_result=False)
def rerun_task(
    run: str,
    task: str,
    settings: dict[str, Any] | None = None,
    downstream: bool = False,
    workspace: str | None = None,
) -> Result:
    """Make a new run from an old one, by executing one task (such as train:svm) on the stored inputs."""
    home = Workspace.at(workspace)
    old = find_run(home, run)
    previous = {name: Output(**fields) for name, fields in old.outputs.items()}
    named = set(only(previous, task))
    if not named:
        raise unknown("task", task, previous)
    if task in previous and previous[task].state == "skipped":
        raise InputError(f"{task} was skipped. {previous[task].reason} Name it with --models in a new run.")
    later = {name for name in previous if any(depends_on(name, target) for target in named)}
    rerun = Rerun(
        previous, frozenset(named | later if downstream else named), frozenset(() if downstream else later)
    )
    with set_aside(change_study(Study.model_validate(old.study), settings or {})) as study:
        return _run_stages(Job(home, study, rerun))


def depends_on(task: str, earlier: str) -> bool:
    (stage, _, candidate), (earlier_stage, _, earlier_candidate) = task.partition(":"), earlier.partition(":")
    if STAGES.index(stage) <= STAGES.index(earlier_stage):
        return False
    if earlier_stage == "visualize":
        return stage == "report"
    return not (candidate and earlier_candidate) or candidate == earlier_candidate


def _run_stages(given: Job) -> Result:
    # Tasks and folds already fill the cores, and one BLAS thread keeps sums the same on every machine size.
    with recording(given) as run, speaking(given.study.language), one_blas_thread(), _noting_compilation():
        done = run.outputs
        run.add(acquire(given))
        kind = given.store.load(done["acquire"], "facts")["kind"] if done["acquire"].key else given.study.kind
        job = run.job = replace(given, study=given.study.model_copy(update={"kind": kind}))
        candidates = job.analysis.candidates()
        start_numba()
        run.add(validate(job, dict(done)))
        if run.stopped_by_checks():
            run.add(report(job, dict(done)))
            return run.finish()
        run.add(split(job, _stale_or(done, "validate") | only(done, "acquire")))
        with task_runner(job.workspace, job.study.dask) as runner:
            figures = runner.submit(visualize, {"job": job, "inputs": only(done, "acquire", "split")})
            run.add(preprocess(job, only(done, "acquire", "split")))
            _compare(job, run, runner, candidates)
            run.add(figures.result())
        run.put_in_order(partial(_place, candidates))
        run.add(evaluate(job, only(done, "acquire", "split", "preprocess", "train", "cross-validate")))
        if job.study.name:
            run.challenge(
                lambda champion: promote(job, only(done, "acquire", "split", "train", "evaluate"), champion)
            )
        run.add(report(job, dict(done)))
        return run.finish()


def _noting_compilation() -> AbstractContextManager[object]:
    notice = "Compiling the algorithms that this study uses for the first time. Later runs skip this."
    return on_first_compile(partial(progress.info, notice))


def _place(candidates: list[str], task: str) -> tuple[int, int]:
    stage, _, candidate = task.partition(":")
    return STAGES.index(stage), ["", *candidates].index(candidate)


def _stale_or(done: dict[str, Output], task: str) -> dict[str, Output]:
    """Passed checks change nothing that is learned, so they are an input only while they are out of date."""
    return {task: done[task]} if done[task].state == "stale" else {}


def _compare(job: Job, run: Recorder, runner: TaskRunner[Any], candidates: list[str]) -> None:
    """Train and cross-validate the candidates side by side. One that fails does not stop the others."""
    shared = only(run.outputs, "acquire", "split", "preprocess")
    training: dict[PrefectFuture[Any], str] = {}
    for name in reversed(candidates):  # The slowest first, so that the cores finish together.
        if reason := _skip_reason(job, shared, name):
            run.add(Output(f"train:{name}", "skipped", reason=reason))
        else:
            training[runner.submit(train, {"job": job, "inputs": shared, "candidate": name})] = name
    scoring = {}
    for future in as_completed(list(training)):
        name = training[future]
        trained = run.add(_outcome(f"train:{name}", future))
        if trained.state != "failed":
            inputs = shared | {trained.task: trained}
            scoring[runner.submit(cross_validate, {"job": job, "inputs": inputs, "candidate": name})] = name
    for future in as_completed(list(scoring)):
        run.add(_outcome(f"cross-validate:{scoring[future]}", future))

    failed = {
        output.task.partition(":")[2]: output.reason
        for output in run.outputs.values()
        if output.state == "failed"
    }
    if BASELINE in failed or (failed and failed.keys() == set(training.values()) - {BASELINE}):
        raise InputError(
            " ".join(["No model could be fitted.", *(f"{name}: {reason}" for name, reason in failed.items())])
        )


def _skip_reason(job: Job, shared: dict[str, Output], name: str) -> str | None:
    if not shared["preprocess"].key:
        return None
    return job.analysis.plan(job.candidate(shared, name), job.training_rows(shared)).skip


def _outcome(task: str, future: PrefectFuture[Any]) -> Output:
    outcome = future.result(raise_on_failure=False)
    if isinstance(outcome, Output):
        return outcome
    if isinstance(outcome, OSError) or not isinstance(outcome, Exception):
        raise outcome  # A full disk or an interruption is no fault of the candidate.
    logging.getLogger(__name__).debug("%s failed", task, exc_info=outcome)
    return Output(
        task,
        "failed",
        reason=str(outcome) if isinstance(outcome, AssayError) else f"{type(outcome).__name__}: {outcome}",
    )
