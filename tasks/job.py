"""The one rule for whether a task runs, is reused or is stale. Nothing here knows of Prefect."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from assay.analyses import analysis_for
from assay.data.batches import working_at
from assay.errors import InputError, unknown
from assay.extensions import specs
from assay.language import speaking
from assay.study import Study, change_study
from assay.tasks.acquire import Acquired
from assay.tasks.graph import STAGES, Graph, Task
from assay.tasks.summary import candidate_of
from assay.workspace.cluster import Cluster
from assay.workspace.code import code_version
from assay.workspace.home import Workspace, temporary_name
from assay.workspace.outputs import Output, Outputs, Store, digest


@dataclass(frozen=True)
class Rerun:
    """An old run, and which of its tasks to execute again."""

    study: Study
    outputs: Mapping[str, Output]
    named: str
    """A task, or a stage for all of its tasks."""
    downstream: bool = False

    def __post_init__(self) -> None:
        if not any(self.names(task) for task in self.outputs):
            raise unknown("task", self.named, self.outputs)
        if self.named in self.outputs and self.outputs[self.named].state == "skipped":
            reason = self.outputs[self.named].reason
            raise InputError(f"{self.named} was skipped. {reason} Name it with --models in a new run.")

    def names(self, task: str) -> bool:
        return self.named in (task, task.partition(":")[0])

    def has_changed(self, task: str, output: Output) -> bool:
        before = self.outputs.get(task)
        return before is None or (before.key, before.reason) != (output.key, output.reason)


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    study: Study
    rerun: Rerun | None = None
    candidates: list[str] = field(default_factory=list)
    """Known once the table is read."""

    @property
    def store(self) -> Store:
        return Store(self.workspace)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.study, self.candidates)

    def __getstate__(self) -> dict[str, Any]:
        """A Dask worker builds its own graph."""
        return {name: value for name, value in vars(self).items() if name != "graph"}

    def for_table(self, table: Acquired) -> "Job":
        """With the settings that were inferred from the table, and the candidates that follow from them."""
        study = _with_inferred(self.study, table)
        specs.use_folders(study.code)
        candidates = analysis_for(study).fitting.candidates()
        if taken := [name for name in candidates if name in STAGES and not STAGES[name].is_candidate]:
            raise InputError(f"{taken[0]!r} is the name of a task. Give your estimator another.")
        if self.rerun is None:
            return replace(self, study=study, candidates=candidates)
        earlier = list(dict.fromkeys(filter(None, map(candidate_of, self.rerun.outputs))))
        before = _with_inferred(self.rerun.study, table)
        same_choice = (before.candidates, list(before.models)) == (study.candidates, list(study.models))
        if earlier and same_choice and not self.rerun.has_changed("acquire", table.reference):
            candidates = earlier  # A later release may have more default candidates.
        return replace(self, study=study, candidates=candidates, rerun=replace(self.rerun, study=before))

    def inputs(self, task: Task, done: Mapping[str, Output]) -> Outputs:
        names = [other.name for other in self.graph.inputs(task)]
        return Outputs(self.store, {name: done[name] for name in names if name in done})

    def follows_a_loss(self, task: Task, done: Mapping[str, Output]) -> bool:
        """Whether an earlier task of its candidate was skipped or failed, which leaves nothing to do."""
        own = [each.name for each in self.graph.inputs(task) if task.candidate and each.candidate]
        return any(done[name].state in ("skipped", "failed") for name in own)

    def skipped(self, task: Task, done: Mapping[str, Output]) -> Output | None:
        """The output of a candidate that does not suit the table."""
        stage, inputs = task.stage, self.inputs(task, done)
        if stage.skip is None or self._is_stale(task, done):
            return None
        same_choice = self.rerun is not None and self.rerun.study.candidates == self.study.candidates
        if same_choice and (kept := self._kept(task, inputs)):
            return kept if kept.state == "skipped" else None
        with speaking(self.study.language):
            reason = stage.skip(self.study, **stage.arguments(inputs, task.candidate))
        return Output(task.name, "skipped", reason=reason) if reason else None

    def produce(self, task: Task, done: Mapping[str, Output]) -> Output:
        """Reuse the task's output if it is stored whole, and otherwise compute and store it."""
        specs.use_folders(self.study.code)  # This may be a Dask worker.
        if self._is_stale(task, done):
            return Output(task.name, "stale")
        stage, inputs, forced = task.stage, self.inputs(task, done), self._is_forced(task)
        if not forced and (kept := self._kept(task, inputs)) and kept.state != "skipped":
            return kept
        study = stage.visible_settings(self.study, task.candidate)
        found = {name: look_up(self.workspace, self.study) for name, look_up in stage.lookups.items()}
        keys = {name: output.key or output.reason for name, output in inputs.references.items()}
        versions = [code_version(), *map(specs.version_of, study.import_paths())]
        key = digest(task.name, study.model_dump(mode="json"), found, keys, versions)
        if not forced and not stage.content and (seconds := self.store.seconds(key)) is not None:
            return Output(task.name, "reused", key, seconds)

        start = time.perf_counter()
        scratch = temporary_name(self.store.folder(key))
        with speaking(self.study.language), working_at(self._cluster_for(task), scratch):
            result = stage.function(study, **found, **stage.arguments(inputs, task.candidate))
            seconds = time.perf_counter() - start
            if stage.content:
                key = digest(task.name, stage.content(result), code_version())
            if not stage.content or self.store.seconds(key) is None:
                key = self.store.write(key, result, seconds)
        return Output(task.name, "ran", key, seconds)

    def _cluster_for(self, task: Task) -> Cluster | None:
        """Where its batches go. A candidate's task is on a worker already, and must not wait for others."""
        return Cluster(self.study.dask, self.workspace) if self.study.dask and not task.candidate else None

    def _is_forced(self, task: Task) -> bool:
        if self.rerun is None:
            return False
        tasks = [task, *(self.graph.ancestors(task) if self.rerun.downstream else ())]
        return any(self.rerun.names(each.name) for each in tasks)

    def _is_stale(self, task: Task, done: Mapping[str, Output]) -> bool:
        """Whether it follows from a task that a rerun changed, without being asked for itself."""
        rerun = self.rerun
        if rerun is None or self._is_forced(task):
            return False
        if any(
            done[each.name].state == "stale" for each in self.graph.predecessors(task) if each.name in done
        ):
            return True
        return any(
            rerun.names(name) and rerun.has_changed(name, output)
            for name, output in self.inputs(task, done).references.items()
        )

    def _kept(self, task: Task, inputs: Outputs) -> Output | None:
        """The output of the run that is being rerun, whichever release made it, if it still applies."""
        rerun, stage = self.rerun, task.stage
        if rerun is None or stage.lookups or not (before := rerun.outputs.get(task.name)):
            return None
        same_inputs = not any(rerun.has_changed(*each) for each in inputs.references.items())
        old, new = (stage.visible_settings(study, task.candidate) for study in (rerun.study, self.study))
        if not same_inputs or old.model_dump() != new.model_dump():
            return None
        if before.state in ("skipped", "failed"):
            return before
        return (
            replace(before, state="reused")
            if before.key and self.store.seconds(before.key) is not None
            else None
        )


def _with_inferred(study: Study, table: Acquired) -> Study:
    """A setting that the user changed from its default stands."""
    defaults = Study()
    unset = [name for name in table.inferred if attrgetter(name)(study) == attrgetter(name)(defaults)]
    return change_study(study, {name: table.inferred[name] for name in unset})
