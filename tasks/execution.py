"""Run a study's tasks in Prefect, each as soon as its inputs are ready."""

import logging
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, cast
from uuid import UUID

import pandas as pd
import prefect
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import RunInput, TaskRunResult
from prefect.futures import PrefectFuture
from prefect.states import Cancelled, Completed, Failed, State
from prefect.task_runners import TaskRunner
from prefect.utilities.engine import link_state_to_task_run_result

from assay.analyses.registry import BASELINE
from assay.errors import AssayError, InputError
from assay.extensions import specs, storage
from assay.intake import study_for
from assay.language import speaking
from assay.models.threads import on_first_compile, one_blas_thread, start_numba
from assay.services.runners import task_runner
from assay.services.secrets import set_aside
from assay.services.signals import noting_signals
from assay.tasks.acquire import Acquired, acquire
from assay.tasks.cross_validate import cross_validate
from assay.tasks.graph import STAGES, Task
from assay.tasks.job import Job
from assay.tasks.promote import promote
from assay.tasks.recording import Recorder, progress, recording
from assay.tasks.report import report
from assay.tasks.stage import Result as StageResult
from assay.tasks.stage import Stage
from assay.tasks.validate import Validated, validate
from assay.workspace.home import Workspace
from assay.workspace.outputs import Output, digest
from assay.workspace.runs import Result


@contextmanager
def start(
    source: str | Path | pd.DataFrame, *, workspace: str | Path | None = None, **settings: Any
) -> Iterator["StudyRun"]:
    """Begin a study inside a Prefect flow of your own. The arguments are those of `assay.run`."""
    study, frame = study_for(source, settings)
    with set_aside(study, frame) as public, running(Job(Workspace.at(workspace).create(), public)) as run:
        yield run


@contextmanager
def running(job: Job) -> Iterator["StudyRun"]:
    specs.use_folders(job.study.code)
    storage.trust(job.study.import_paths())
    # Tasks and folds already fill the cores, and one BLAS thread keeps sums the same on every machine size.
    with (
        recording(job) as recorder,
        speaking(job.study.language),
        one_blas_thread(),
        _noting_compilation(),
        ExitStack() as resources,
    ):
        yield StudyRun(recorder, resources)


class StudyRun:
    """A study in progress. Give it to a stage to run that stage, and end with `finish`."""

    def __init__(self, recorder: Recorder, resources: ExitStack) -> None:
        self._recorder = recorder
        self._resources = resources
        self._runners: dict[str | None, TaskRunner[Any]] = {}
        self._states: dict[Task, State] = {}
        self._left_out: set[Task] = set()

    @property
    def _job(self) -> Job:
        return self._recorder.job

    def complete(self, stage: Stage[StageResult], wait_for: Sequence[Any] = ()) -> StageResult:
        """Run the stage, after the futures in `wait_for` and the stages that it needs."""
        self._run_through(stage, wait_for)
        if not self._job.graph.of_stage(stage):
            raise InputError(f"This study has no task {stage.name}. The manual says which studies have it.")
        if self._recorder.stopped_by_checks() and stage not in (acquire, report):
            self.finish()  # Records the run, and raises the DataCheckError.
        outputs = self._recorder.outputs
        if stage.for_each_candidate:
            return cast(StageResult, outputs.each(stage.gives))
        output = outputs.get(stage.gives)
        link_state_to_task_run_result(self._states[Task(stage.name)], output)  # For the arrows to your tasks.
        return cast(StageResult, output)

    def finish(self, wait_for: Sequence[Any] = ()) -> Result:
        """Run what is left, record the run and return its result."""
        self._run_through(report, wait_for)
        result = self._recorder.finish()
        link_state_to_task_run_result(self._states[Task(report.name)], result)
        return result

    def _run_through(self, stage: Stage[Any], wait_for: Sequence[Any]) -> None:
        if Task(acquire.name) not in self._states:
            self._run({Task(acquire.name)}, wait_for if stage is acquire else ())
            self._recorder.job = self._job.for_table(self._recorder.outputs.get(Acquired))
            start_numba()
        graph = self._job.graph
        last = set(graph.of_stage(stage))
        self._run(last.union(*map(graph.ancestors, last)), wait_for, last)

    def _run(self, wanted: set[Task], wait_for: Sequence[Any], last: set[Task] | None = None) -> None:
        graph = self._job.graph
        # Later candidates are slower. They start first, so that the cores finish together.
        waiting = [task for task in reversed(graph.tasks) if task in wanted and not self._is_settled(task)]
        submitted: dict[PrefectFuture[Any], Task] = {}
        with noting_signals() as repeat_signals:
            while waiting or submitted:
                ready = [task for task in waiting if all(map(self._is_settled, graph.predecessors(task)))]
                for task in ready:
                    waiting.remove(task)
                    if self._is_left_out(task):
                        self._left_out.add(task)
                    else:
                        submitted[self._submit(task, wait_for if task in (last or wanted) else ())] = task
                if submitted and not ready:
                    future = _first_finished(submitted, repeat_signals)
                    self._collect(submitted.pop(future), future)

    def _is_settled(self, task: Task) -> bool:
        return task in self._states or task in self._left_out

    def _is_left_out(self, task: Task) -> bool:
        done = self._recorder.references
        if self._recorder.stopped_by_checks():
            return task.stage is not report
        if self._job.follows_a_loss(task, done):
            return True
        if not task.candidate and Task(cross_validate.name, BASELINE) in self._job.graph.ancestors(task):
            _require_a_model(done)
        if skipped := self._job.skipped(task, done):
            self._recorder.add(skipped)
        return skipped is not None

    def _submit(self, task: Task, wait_for: Sequence[Any]) -> PrefectFuture[Any]:
        job, graph = self._job, self._job.graph
        if task.stage is promote:  # Runs of one study take turns from the comparison to the registry.
            self._resources.enter_context(job.workspace.lock(f"champion-{digest(job.study.name)}"))
        scheduler = job.study.dask if task.candidate else None
        if scheduler not in self._runners:
            self._runners[scheduler] = self._resources.enter_context(task_runner(job.workspace, scheduler))
        upstream = graph.direct(each for each in graph.ancestors(task) if each in self._states)
        arrows: set[RunInput] = {
            TaskRunResult(id=cast(UUID, self._states[each].state_details.task_run_id)) for each in upstream
        }
        order = _Order(job, task, dict(self._recorder.references))
        return self._runners[scheduler].submit(
            _prefect_task(task.stage_name),
            {"name": task.name, "inputs": order},
            list(wait_for) or None,
            {"inputs": arrows},
        )

    def _collect(self, task: Task, future: PrefectFuture[Any]) -> None:
        outcome = future.result(raise_on_failure=False)
        self._states[task] = future.state
        if isinstance(outcome, _NotCompleted):
            outcome = outcome.args[1]
        elif isinstance(outcome, BaseException):
            # A full disk or an interruption is no fault of the task.
            if not task.stage.may_fail or isinstance(outcome, OSError) or not isinstance(outcome, Exception):
                raise outcome
            logging.getLogger(__name__).debug("%s failed", task.name, exc_info=outcome)
            reason = (
                str(outcome) if isinstance(outcome, AssayError) else f"{type(outcome).__name__}: {outcome}"
            )
            outcome = Output(task.name, "failed", reason=reason)
        self._recorder.add(outcome)


class _Order:
    """What a task needs. It is no dataclass, because Prefect would search one for arrows of its own."""

    def __init__(self, job: Job, task: Task, done: Mapping[str, Output]) -> None:
        self.job, self.task, self.done = job, task, done


class _NotCompleted(Exception):
    """Carries a message and an `Output` in a state that Prefect does not show as green."""

    def __str__(self) -> str:
        return str(self.args[0])


@cache
def _prefect_task(stage_name: str) -> "prefect.Task[..., State]":
    """The workspace keeps the outputs, in place of Prefect's own cache."""
    stage = STAGES[stage_name]
    return prefect.Task(
        _execute,
        name=stage_name,
        description=stage.description,
        task_run_name="{name}",
        cache_policy=NO_CACHE,
        persist_result=False,
        **stage.options,
    )


def _execute(name: str, inputs: _Order) -> State:
    job, task, log = inputs.job, inputs.task, prefect.get_run_logger()
    output = job.produce(task, inputs.done)
    if output.state == "stale":
        message = "Its inputs have changed. Rerun with `downstream` to bring it up to date."
        log.warning(message)
        return Cancelled(name="Stale", message=message, data=_NotCompleted(message, output))
    if output.state == "failed":  # In the run that this one reruns.
        return Failed(message=output.reason, data=_NotCompleted(output.reason, output))
    stored = job.store.open(output, task.stage.gives)
    used = ", ".join(job.inputs(task, inputs.done).references) or job.study.source or "a DataFrame"
    lines = [
        f"Used {used}.",
        stored.summary(),
        *(f"{finding.code}: {finding.message}" for finding in stored.findings),
    ]
    log.info("%s", "\n".join(lines))
    # An indented block stays text in Markdown, whatever the user's columns are called.
    create_markdown_artifact(textwrap.indent("\n".join(lines), "    "), description=name)
    if task.stage is validate and cast(Validated, stored).critical:
        return Failed(
            name="CheckFailed", message=stored.summary(), data=_NotCompleted(stored.summary(), output)
        )
    return Completed(name="Cached" if output.state == "reused" else "Completed", data=output)


def _require_a_model(done: Mapping[str, Output]) -> None:
    states = {name.partition(":")[2]: output for name, output in done.items() if ":" in name}
    failed = {name: output.reason for name, output in states.items() if output.state == "failed"}
    tried = {name for name, output in states.items() if output.state != "skipped"} - {BASELINE}
    if BASELINE in failed or (failed and failed.keys() == tried):
        reasons = [f"{name}: {reason}" for name, reason in failed.items()]
        raise InputError(" ".join(["No model could be fitted.", *reasons]))


def _noting_compilation() -> AbstractContextManager[object]:
    notice = "Compiling the algorithms that this study uses for the first time. Later runs skip this."
    return on_first_compile(partial(progress.info, notice))


def _first_finished(
    futures: Iterable[PrefectFuture[Any]], before_waiting: Callable[[], None]
) -> PrefectFuture[Any]:
    """In short waits, because on Windows Ctrl-C acts only once a wait has ended."""
    finished: SimpleQueue[PrefectFuture[Any]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    while True:
        before_waiting()
        with suppress(Empty):
            return finished.get(timeout=0.5)
