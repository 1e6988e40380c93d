"""What every task is given, and the one rule for whether it runs or reuses."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from assay.analyses import analysis_for
from assay.analyses.base import Analysis
from assay.analyses.records import Candidate
from assay.analyses.registry import find_algorithm
from assay.blocks import Finding
from assay.data.reading import Dataset
from assay.data.rows import Rows
from assay.language import speaking
from assay.study import Study
from assay.workspace.code import code_version
from assay.workspace.home import Workspace
from assay.workspace.outputs import Output, Store, digest

Outputs = Mapping[str, Output]
"""By task name."""


@dataclass(frozen=True)
class Rerun:
    previous: Outputs = field(default_factory=dict)
    forced: frozenset[str] = frozenset()
    """Executed even though their outputs are stored."""
    held_back: frozenset[str] = frozenset()
    """Never executed: kept where their inputs are unchanged, and otherwise stale."""


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    study: Study
    rerun: Rerun = field(default_factory=Rerun)

    @property
    def analysis(self) -> Analysis:
        return analysis_for(self.study)

    @property
    def store(self) -> Store:
        return Store(self.workspace)

    def settings(self, *names: str) -> dict[str, Any]:
        """These settings, with those that every stage uses: the kind's own section among them."""
        return self.study.model_dump(
            mode="json", include={*names, "kind", "target", "language", str(self.study.kind)}
        )

    def seed(self, name: str) -> int:
        """From the study's seed and a name, so that no result depends on order, threads or workers."""
        return int(digest(self.study.seed, name)[:7], 16)

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng(self.seed(name))

    def produce(
        self, name: str, inputs: Outputs, settings: object, compute: Callable[[], dict[str, Any]]
    ) -> State:
        """Reuse the task's output if it is stored whole, and otherwise compute and store it."""
        if any(output.state == "stale" for output in inputs.values()):
            return finished(Output(name, "stale"))
        fingerprint = digest(
            name, settings, {task: output.key or output.reason for task, output in inputs.items()}
        )
        if kept := self.kept(name, fingerprint):
            return finished(kept)
        if name in self.rerun.held_back:
            return finished(Output(name, "stale"))
        key = digest(fingerprint, code_version())
        if name not in self.rerun.forced and (seconds := self.store.seconds(key)) is not None:
            return finished(Output(name, "reused", key, fingerprint, seconds))
        start = time.perf_counter()
        with speaking(self.study.language):
            values = compute()
        seconds = time.perf_counter() - start
        findings = [block for block in values.get("blocks", []) if isinstance(block, Finding)]
        self.store.write(key, {"findings": findings} | values, seconds)
        return finished(Output(name, "ran", key, fingerprint, seconds))

    def kept(self, name: str, fingerprint: str) -> Output | None:
        """The output of the run that is being rerun, whichever release made it, if it still applies."""
        previous = self.rerun.previous.get(name)
        if name in self.rerun.forced or previous is None or previous.fingerprint != fingerprint:
            return None
        return None if self.store.seconds(previous.key) is None else replace(previous, state="reused")

    def data(self, inputs: Outputs) -> Dataset:
        return Dataset(
            self.store.load(inputs["acquire"], "table.arrow"),
            self.store.load(inputs["acquire"], "columns"),
            [],
        )

    def training_rows(self, inputs: Outputs) -> Rows:
        return Rows(self.data(inputs), self.study, self.store.load(inputs["split"], "split").training)

    def candidate(self, inputs: Outputs, name: str) -> Candidate:
        recipe = self.store.load(inputs["preprocess"], "recipe")
        return Candidate(find_algorithm(str(self.study.kind), name), recipe, self.seed(name))


def stage(name: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A Prefect task whose outputs the workspace keeps, in place of Prefect's own cache."""
    return task(
        name=name.partition(":")[0],
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        **options,
    )


def finished(output: Output) -> State:
    return Completed(name={"reused": "Cached", "stale": "Stale"}.get(output.state, "Completed"), data=output)


def only(outputs: Outputs, *stages: str) -> dict[str, Output]:
    """A task's key covers exactly the inputs that it is given."""
    return {
        name: output for name, output in outputs.items() if name in stages or name.partition(":")[0] in stages
    }
