"""The tasks of a study and what each depends on, as the stages' declarations imply."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from assay.study import Study
from assay.tasks.acquire import acquire
from assay.tasks.blend import blend
from assay.tasks.cross_validate import cross_validate
from assay.tasks.evaluate import evaluate
from assay.tasks.preprocess import preprocess
from assay.tasks.promote import promote
from assay.tasks.report import report
from assay.tasks.split import split
from assay.tasks.stage import Stage
from assay.tasks.train import train
from assay.tasks.validate import validate
from assay.tasks.visualize import visualize

STAGES: dict[str, Stage[Any]] = {
    stage.name: stage
    for stage in (
        acquire,
        validate,
        split,
        visualize,
        preprocess,
        train,
        cross_validate,
        blend,
        evaluate,
        promote,
        report,
    )
}
"""In the order in which a result lists them. They run as soon as their inputs are ready."""


class Task(NamedTuple):
    """A stage, for one candidate if it has a task for each."""

    stage_name: str
    candidate: str | None = None

    @property
    def stage(self) -> Stage[Any]:
        return STAGES[self.stage_name]

    @property
    def name(self) -> str:
        return f"{self.stage_name}:{self.candidate}" if self.candidate else self.stage_name


class Graph:
    def __init__(self, study: Study, candidates: Sequence[str]) -> None:
        single = [name for name in candidates if name not in STAGES]
        self.tasks = [
            Task(stage.name, candidate)
            for stage in STAGES.values()
            if stage.applies(study) and (stage.name in candidates or not stage.is_candidate)
            for candidate in (single if stage.for_each_candidate else [None])
        ]
        self.ancestors = cache(self._ancestors)

    def of_stage(self, stage: Stage[Any]) -> list[Task]:
        return [task for task in self.tasks if task.stage is stage]

    def inputs(self, task: Task) -> list[Task]:
        """The tasks whose outputs it can see, and which are therefore in its key."""
        if task.stage.takes_everything:
            return self.tasks[: self.tasks.index(task)]
        return [
            other
            for gives, of_every_candidate in task.stage.inputs.values()
            for other in self.of_stage(STAGES[gives.stage])
            if of_every_candidate or other.candidate in (None, task.candidate)
        ]

    def predecessors(self, task: Task) -> list[Task]:
        return [*self.inputs(task), *(other for stage in task.stage.after for other in self.of_stage(stage))]

    def _ancestors(self, task: Task) -> frozenset[Task]:
        predecessors = self.predecessors(task)
        return frozenset(predecessors).union(*map(self.ancestors, predecessors))

    def direct(self, tasks: Iterable[Task]) -> set[Task]:
        """Those that none of the others depends on. From a task's predecessors, they give its arrows."""
        remaining = set(tasks)
        return remaining.difference(*map(self.ancestors, remaining))
