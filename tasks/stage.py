"""How a stage is declared. Its order, cache key, reruns and arrows in Prefect all derive from that."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, get_args, get_origin

import numpy as np

from assay.study import Study
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs, Stored, seed_for

Result = TypeVar("Result")
_Output = TypeVar("_Output", bound=Stored)

ROW_SETTINGS = ("kind", "target", "language", "seed", "split.group", "split.time", "layout")
"""What any stage that takes rows from the table reads."""
KIND_SETTINGS = ("cluster", "reduce", "rules", "network")
SCORING_SETTINGS = (*ROW_SETTINGS, *KIND_SETTINGS, "metric", "loss", "prepare.balance", "decide.positive")
FITTING_SETTINGS = (*SCORING_SETTINGS, "models", "search", "sample", "tune", "effort")


class Input(NamedTuple):
    gives: type[Stored]
    of_every_candidate: bool


class _Executor(Protocol):
    def complete(self, stage: "Stage[Result]", wait_for: Sequence[Any]) -> Result: ...


@dataclass(frozen=True, eq=False)
class Stage(Generic[Result]):
    """A pure function, and all that it may see.

    The function takes `study`, then its inputs, which their annotations name:

    `Acquired`             the output of the stage that gives that type; for the same candidate, if it has one
    `dict[str, Fitted]`    that output of every candidate that has it
    `Blended | None`       an output that the study may lack
    `Outputs`              the outputs of all earlier tasks
    `candidate: str`       makes it a task for each candidate
    """

    function: Callable[..., Stored]
    reads: tuple[str, ...]
    """The settings in its key. The `study` that the function gets has no others."""
    also_reads: Callable[..., Sequence[str]] = lambda study, candidate: ()
    """Those that only some kinds of study, or some candidates, read."""
    after: tuple["Stage[Any]", ...] = ()
    """Stages that must come first, although their outputs change nothing here."""
    lookups: Mapping[str, Callable[[Workspace, Study], object]] = field(default_factory=dict)
    """Parameters that come from outside the run, such as the contract. Their `repr` is in the key."""
    applies: Callable[[Study], bool] = lambda study: True
    """Whether a study has this stage."""
    is_candidate: bool = False
    """Whether it makes a candidate of its own name from the others. Only a study with that one has it."""
    skip: Callable[..., str | None] | None = None
    """Takes the function's arguments, with the whole study, and says why a candidate is left out."""
    may_fail: bool = False
    """Whether the run goes on without it."""
    content: Callable[[Any], object] | None = None
    """For a stage that reads the outside world: it always runs, and this part of its output is its key."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of its Prefect task."""

    def __call__(self, run: _Executor, wait_for: Sequence[Any] = ()) -> Result:
        """Run this stage, after those that it needs, and return its output."""
        return run.complete(self, wait_for)

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def description(self) -> str:
        return str(inspect.getdoc(inspect.getmodule(self.function))).splitlines()[0]

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @cached_property
    def gives(self) -> type[Stored]:
        return inspect.signature(self.function).return_annotation

    @property
    def for_each_candidate(self) -> bool:
        return "candidate" in self._parameters

    @property
    def takes_everything(self) -> bool:
        return "outputs" in self._parameters

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """By the name of the parameter."""
        inputs = {}
        for name, parameter in self._parameters.items():
            if name not in ("study", "candidate", "outputs", *self.lookups):
                annotation = parameter.annotation
                gives = next(each for each in (*get_args(annotation), annotation) if _is_output(each))
                inputs[name] = Input(gives, get_origin(annotation) is dict)
        return inputs

    def visible_settings(self, study: Study, candidate: str | None) -> Study:
        """A candidate's task sees the parameters of that candidate alone."""
        if candidate is not None:
            sections = {name: getattr(study, name) for name in ("models", "search", "sample")}
            own = {
                name: {key: value for key, value in section.items() if key == candidate}
                for name, section in sections.items()
            }
            named = (candidate,) if candidate in (study.candidates or ()) else None
            study = study.model_copy(update={**own, "candidates": named})
        return study.restricted_to([*self.reads, *self.also_reads(study, candidate)])

    def arguments(self, outputs: Outputs, candidate: str | None) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for name, (gives, of_every_candidate) in self.inputs.items():
            arguments[name] = outputs.each(gives) if of_every_candidate else outputs.find(gives)
        if self.for_each_candidate:
            arguments["candidate"] = candidate
        if self.takes_everything:
            arguments["outputs"] = outputs
        return arguments


def stage(reads: Sequence[str], **options: Any) -> Callable[[Callable[..., _Output]], Stage[_Output]]:
    """Declare a stage. The options are the fields of `Stage`."""

    def declare(function: Callable[..., _Output]) -> Stage[_Output]:
        declared: Stage[_Output] = Stage(function, tuple(reads), **options)
        declared.gives.stage = declared.name
        return declared

    return declare


def candidate_stage(
    reads: Sequence[str], **options: Any
) -> Callable[[Callable[..., _Output]], Stage[dict[str, _Output]]]:
    """Declare a stage with a task for each candidate. One that fails does not stop the others."""
    declare: Any = stage(reads, may_fail=True, **options)
    return declare


def generator(study: Study, stage_name: str) -> np.random.Generator:
    return np.random.default_rng(seed_for(study.seed, stage_name))


def _is_output(annotation: object) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Stored)
