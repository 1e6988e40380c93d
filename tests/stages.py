"""A study's real stages, run one after another without Prefect or MLflow."""

import tempfile
from functools import cached_property

import pandas as pd

from assay import tasks
from assay.analyses import analysis_for
from assay.blocks import Finding, Section
from assay.models.threads import one_blas_thread
from assay.services.secrets import set_aside
from assay.study import build_study
from assay.tasks.graph import Task
from assay.tasks.job import Job
from assay.tasks.summary import leaderboard
from assay.workspace.home import Workspace
from assay.workspace.outputs import Outputs

TEMPORARY = tempfile.TemporaryDirectory(prefix="assay-stages-")


class Stages:
    """Reads and splits at once. Each later stage runs when its result is first asked for."""

    def __init__(self, source, workspace=None, **settings):
        frame = source if isinstance(source, pd.DataFrame) else None
        home = Workspace.at(workspace or tempfile.mkdtemp(dir=TEMPORARY.name)).create()
        self.done = {}
        with set_aside(build_study(source if frame is None else None, settings), frame) as study:
            self.job = Job(home, study)
            self.table = self.run(tasks.acquire)
        self.job = self.job.for_table(self.table)
        self.study, self.data = self.job.study, self.table.data
        self.analysis = analysis_for(self.study)
        self.division = self.run(tasks.split)
        self.split = self.division.split
        self.training = self.table.take(self.study, self.split.training)
        self.holdout = self.table.take(self.study, self.split.holdout)
        self.folds = self.split.folds.pairs(self.training)

    @one_blas_thread()
    def run(self, stage):
        """With the tasks whose outputs it takes. The data checks, which are slow, are not among them."""
        for task in self.job.graph.of_stage(stage):
            self._produce(task)
        return self.outputs.each(stage.gives) if stage.for_each_candidate else self.outputs.find(stage.gives)

    def produce(self, name):
        self._produce(Task(*name.split(":")))

    def _produce(self, task: Task):
        if task.name not in self.done:
            for needed in self.job.graph.inputs(task):
                self._produce(needed)
            if not self.job.follows_a_loss(task, self.done):
                self.done[task.name] = self.job.skipped(task, self.done) or self.job.produce(task, self.done)

    @property
    def outputs(self):
        names = [task.name for task in self.job.graph.tasks if task.name in self.done]
        return Outputs(self.job.store, {name: self.done[name] for name in names})

    @cached_property
    def explored(self):
        return self.run(tasks.visualize).blocks

    @cached_property
    def preprocessed(self):
        return self.run(tasks.preprocess)

    @cached_property
    def trained(self):
        return self.run(tasks.train)

    @cached_property
    def standings(self):
        self.run(tasks.cross_validate)
        self.run(tasks.blend)
        return [standing for standing in leaderboard(self.study, self.outputs) if standing.status == "ok"]

    @property
    def winner(self):
        """As it was fitted on the training rows."""
        return self.trained[self.standings[0].model].model

    @cached_property
    def evaluation(self):
        return self.run(tasks.evaluate)

    @property
    def saved(self):
        return self.evaluation.saved

    @property
    def notes(self):
        return [finding.message for finding in self.table.findings if finding.code == "reading"]

    @property
    def data_findings(self):
        """By code: what is found before any model is trained, beyond the reader's notes."""
        found = findings([*self.table.findings, *self.division.blocks, *self.explored])
        return {code: finding for code, finding in found.items() if code != "reading"}

    @property
    def verdict_findings(self):
        return findings(self.evaluation.blocks)

    @property
    def sections(self):
        """Everything that the stages said, ready to be rendered."""
        return [
            Section("Verdict", self.evaluation.blocks),
            Section("Data", [*self.division.blocks, *self.explored, *self.preprocessed.blocks]),
            *self.evaluation.sections,
            *(Section(name, trained.blocks) for name, trained in self.trained.items()),
        ]

    def block(self, title):
        """The evaluation's table or figure of this title."""
        return next(
            block
            for block in nested([*self.evaluation.sections, *self.evaluation.blocks])
            if getattr(block, "title", None) == title
        )


def table_in(evaluation, name):
    """A table that the evaluation puts beside the report."""
    return pd.read_csv(evaluation.files[name], encoding="utf-8-sig", keep_default_na=False, na_values=[""])


def nested(blocks):
    for block in blocks:
        yield block
        yield from nested(getattr(block, "blocks", []))


def findings(blocks):
    return {block.code: block for block in blocks if isinstance(block, Finding)}
